# cython: language_level=3
"""Every kind of function that Cython makes. Each spends its time on a line that names it."""
from libc.math cimport sqrt


cdef double inner(long n) noexcept:
    cdef double total = 0
    cdef long i
    for i in range(1, n): total += sqrt(<double>i) / (i % 7 + 1)  # inner
    return total


def typed(long n):
    return inner(n)  # typed


def untyped(n):
    total = 0
    for i in range(n):
        total += i * i % 7 * i * i % 11  # untyped
    return total


cpdef double both(long depth, long n):
    return sqrt(both(depth - 1, n) if depth else inner(n))  # both


def numbers(n):
    yield inner(n)  # numbers


def outer(n):
    def nested():
        return inner(n)  # nested
    return nested()  # outer


cdef class Grid:
    def __get__(self, owner, kind):
        return inner(1000000)  # __get__

    def __getitem__(self, n):
        return inner(n)  # __getitem__

    @property
    def total_area(self):
        return inner(1000000)  # total_area

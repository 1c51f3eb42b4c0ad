"""Spends its time after compiling in main > pairwise > distance, which numba compiles."""

import time

import numba
import numpy


@numba.njit
def distance(points, i, j):
    total = 0.0
    for k in range(points.shape[1]):
        total += (points[i, k] - points[j, k]) ** 2  # hot
    return total


@numba.njit
def pairwise(points):
    total = 0.0
    for i in range(len(points)):
        for j in range(len(points)):
            total += distance(points, i, j)
    return total


def main(points):
    end = time.process_time() + 1
    while time.process_time() < end:
        pairwise(points)


pairwise(numpy.zeros((1, 1)))
main(numpy.random.default_rng(1).random((200, 256)))

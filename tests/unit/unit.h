/* cmocka with the headers that it needs first, checks of errors, and seeded random numbers. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "formats/base/error.h"

/* Defines a test that needs no cmocka state. */
#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Both consume the error, and fail at the caller's line. */
#define assert_ok(error) check_error(error, NULL, __FILE__, __LINE__)
#define assert_error(error, part_of_message) check_error(error, part_of_message, __FILE__, __LINE__)

static inline void check_error(struct error *error, const char *part, const char *file, int line)
{
    if (part ? !error || !strstr(error->message, part) : error != NULL) {
        print_error("expected: %s\ngot: %s\n", part ? part : "no error",
                    error ? error->message : "no error");
        _fail(file, line);
    }
    error_free(error);
}

/* Xorshift: the same numbers on every machine. The seed must not be 0. */
static inline uint64_t random_bits(uint64_t *seed)
{
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    return *seed;
}

/* A number below 2^bits, in which every length is about as likely. */
static inline uint64_t random_magnitude(uint64_t *seed, unsigned bits)
{
    uint64_t value = random_bits(seed) >> (64 - bits);
    return value >> (random_bits(seed) % bits);
}

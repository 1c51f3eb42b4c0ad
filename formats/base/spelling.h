/* Finds the word that a user meant. */
#pragma once

#include <getopt.h>
#include <stddef.h>

#include "formats/base/error.h"

struct guess {
    const char *typed; /* Borrowed, as is `word`. */
    size_t typed_size;
    const char *word; /* The nearest so far, or null if none was near. */
    size_t distance;
};

void guess_consider(struct guess *guess, const char *word);

/*
 * The error for `argument`, such as --ouput=x. It names the nearest option, though never one that
 * means the opposite, or adds `otherwise`.
 */
struct error *guess_option(const char *argument, const struct option *options,
                           const char *otherwise);

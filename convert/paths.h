/* Shortens the paths of source files, by what the index says and without looking at the disk. */
#pragma once

#include "formats/index/reader.h"

/*
 * The endings, such as views.py, that several Python files have. Only files of one host and one
 * side of a comparison count as several: elsewhere one file may just be in another place. Zero it
 * to begin.
 */
struct namesakes {
    struct interner paths;   /* Each after its side and host. */
    struct interner endings; /* Likewise. */
    struct interner shared;
};

void namesakes_deinit(struct namesakes *namesakes);

/* Add every index before the first is shortened, and a file has the same name in all of them. */
MUST_USE struct error *namesakes_add(struct namesakes *namesakes, struct index *index,
                                     bool is_base);

/*
 * Sets skips[id], for the id of each path in the loaded index, to the number of bytes to leave off
 * its front. With `keep_apart`, Python files whose short paths would be the same keep more.
 * False when out of memory.
 */
MUST_USE bool paths_shorten(const struct index *index, const struct namesakes *namesakes,
                            bool keep_apart, uint32_t *skips);

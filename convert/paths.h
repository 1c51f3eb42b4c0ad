/* Shortens the paths of source files, by what the index says and without looking at the disk. */
#pragma once

#include "formats/index/reader.h"

/*
 * Sets skips[id], for the id of each path in the loaded index, to the number of bytes to leave off
 * its front. With `keep_apart`, Python files whose short paths would be the same keep more.
 * False when out of memory.
 */
MUST_USE bool paths_shorten(const struct index *index, bool keep_apart, uint32_t *skips);

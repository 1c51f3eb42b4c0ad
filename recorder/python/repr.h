/* Objects as text. No code of the program runs. What objects.h says holds here too. */
#pragma once

#include "recorder/python/objects.h"

/*
 * Appends numbers, strings, bytes and built-in containers much as repr would, but shortened, and
 * any other object as `<TYPE at ADDRESS>`.
 */
void repr_put(const struct reader *reader, uint64_t object, struct buffer *out);

/* From the symbols that compilers write to the names that people know. */
#pragma once

#include "formats/base/buffer.h"

/* A name that would be longer stays mangled. */
#define MAX_DEMANGLED_BYTES 16384

/* The length of the symbol without its version and the likes of .cold, .part.0 and .isra.0. */
size_t name_stem_length(const char *symbol);

/* Whether gcc split it off a function, whose first few lines remain and call it. */
bool name_is_part(const char *symbol);

/* Whether it is a symbol of C++ or Rust. */
bool name_is_mangled(const char *symbol);

/* Whether it is that of a function that numba compiled. These look like C++. */
bool name_is_numba(const char *symbol);

/* Appends the name as a profile shows it: demangled without parameters, or for numba as in Python.
 */
void name_put_readable(struct buffer *out, const char *stem);

/* Appends the name demangled in full, with the parameters of a C++ function. */
void name_put_signature(struct buffer *out, const char *symbol);

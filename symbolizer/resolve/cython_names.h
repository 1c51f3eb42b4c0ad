/* From the C functions that Cython writes to the functions of its source. */
#pragma once

#include "formats/base/interner.h"

/* One function of the source becomes up to four in C, which call each other in this order. */
enum cython_layer {
    CYTHON_NONE,
    CYTHON_SLOT,    /* Of a type, such as tp_descr_get. */
    CYTHON_WRAPPER, /* Unpacks the arguments. */
    CYTHON_DEF,
    CYTHON_CDEF,
};

/* Whether it is a helper that only leads from a slot to the next layer, of whatever function. */
bool cython_is_relay(const char *symbol);

/*
 * Appends `package.module.Class.method`, unless the symbol is none of these. Some spellings can be
 * read in two ways, which other `symbols` of the module may settle.
 */
enum cython_layer cython_put_name(struct buffer *out, const char *symbol,
                                  const struct interner *symbols);

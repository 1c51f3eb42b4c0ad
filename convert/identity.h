/* Tells raw files from indexes by their content. */
#pragma once

#include <stdint.h>

#include "formats/base/error.h"

struct identity {
    /* Owned. In hexadecimal; "" for a raw file that has lost its header, and null for an index. */
    char *recording_id;
    int64_t start_unix_ns; /* Of a raw file that has a header; otherwise 0. */
    uint64_t size;
};

/* A file that is neither a raw file nor an index is an error. */
MUST_USE struct error *identity_read(const char *path, const char *name,
                                     struct identity *identity_ret);
void identity_deinit(struct identity *identity);
#define AUTO_IDENTITY CLEANUP(identity_deinit)

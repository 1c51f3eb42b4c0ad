/* Tells raw files from indexes by their content. */
#pragma once

#include <stdint.h>

#include "formats/base/error.h"

/*
 * For a raw file: its length, and its recording id in hexadecimal, which is "" if it has lost its
 * header. The caller frees the id. For an index the id is null. Any other file is an error.
 */
MUST_USE struct error *identity_read(const char *path, const char *name, char **recording_id_ret,
                                     uint64_t *size_ret);

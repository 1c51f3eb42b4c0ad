/* Writes raw format version 1, so that every release can be timed on the same files. */
#pragma once

#include "formats/raw/chunk_writer.h"
#include "formats/raw/sample_block.h"

void version_1_put_file_header(struct chunk_writer *writer);

MUST_USE struct error *version_1_put_samples(struct chunk_writer *writer,
                                             const struct sample_block *block);

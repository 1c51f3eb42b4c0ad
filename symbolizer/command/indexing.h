/* Makes the indexes of whole raw files. */
#pragma once

#include "formats/base/progress.h"
#include "symbolizer/index/indexer.h"

/* Set the first two fields of a zeroed one. It must then stay where it is. */
struct indexing {
    const char *raw; /* This and the next are borrowed. */
    const char *index;
    struct error *error; /* Owned. One that is there from the start leaves the file out. */
    struct recording recording;
    struct coverage coverage;
    struct indexer *indexer;
};

void indexing_deinit(struct indexing *indexing);

/*
 * Reads all the files, resolves their code in one run, and writes their indexes, on as many threads
 * as the resolver has jobs. Each then has its error, or its coverage. Only a single file shows its
 * progress.
 */
void indexing_run(struct indexing *indexings, size_t count, struct resolver *resolver,
                  bool is_quiet);

/* Copies the sampled binaries into a folder, a little at a time. Failures are only warned of. */
#pragma once

#include "formats/base/file.h"
#include "recorder/unwind/mapping.h"
#include "recorder/writer/writer.h"

struct store_job {
    int source;
    uint64_t size;
    char *path; /* Owned. */
};

struct binary_store {
    const struct writer_options *options; /* Borrowed. */
    VECTOR(struct store_job) jobs;        /* The first is being copied. */
    struct pending_file copy;
    uint64_t copied;
    bool has_failed; /* Writing failed, so nothing more is tried. */
};

/* Creates the folder, if the options name one. */
MUST_USE struct error *binary_store_init(struct binary_store *store,
                                         const struct writer_options *options);

/* Gives up what is not copied yet. */
void binary_store_deinit(struct binary_store *store);

/* Opens the files of a prepared mapping now, while they can be reached, unless they are stored. */
void binary_store_add(struct binary_store *store, const struct mapping *mapping);

/* Copies at most so many bytes. */
void binary_store_work(struct binary_store *store, uint64_t bytes);

/* Reads many indexes on other cores, while the caller takes them one by one. */
#pragma once

#include "formats/index/reader.h"

struct index_consumer {
    /* Fills a zeroed index, or leaves it. Runs on another thread, beside calls of both. */
    struct error *(*read)(void *context, size_t item, struct index *index);
    /* Gets the items in order, and owns the error of `read`. An error from it ends the reading. */
    struct error *(*take)(void *context, size_t item, struct index *index, struct error *error);
    void *context;
};

/* For the items below `count`. Only a few indexes are in memory at a time. */
MUST_USE struct error *read_ahead(size_t count, struct index_consumer consumer);

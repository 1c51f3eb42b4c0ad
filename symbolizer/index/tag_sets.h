/* The distinct sets of tags of an index. A zeroed collection is empty. */
#pragma once

#include "formats/base/interner.h"
#include "formats/index/index_writer.h"
#include "schema/raw.pb-c.h"

struct tag_sets {
    struct interner sets;
};

void tag_sets_deinit(struct tag_sets *sets);

/*
 * The id of the run's tags together with the sample's own, which override them; 0 if there are
 * none. Either may be null. Writes the rows of a new set. False when out of memory.
 */
MUST_USE bool tag_sets_add(struct tag_sets *sets, struct index_writer *writer,
                           const Raw__Header *run, const Raw__TagSet *own, uint32_t *id_ret);

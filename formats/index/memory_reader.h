/* The tables of an index that are about memory. Call these after index_load. */
#pragma once

#include "formats/index/allocation.h"
#include "formats/index/reader.h"

struct index_resident_size {
    uint32_t process;
    int64_t time_ns;
    uint64_t bytes; /* At most MOST_BYTES. */
};

struct index_memory {
    VECTOR(struct index_resident_size) sizes; /* In the file's order. */
    bool is_of_linux;
    /* How the recording ended. */
    bool is_finished;
    bool was_killed;
    uint64_t oom_kills;
};

/* Fills a zeroed one. Call index_memory_deinit even if this fails. */
MUST_USE struct error *index_load_memory(struct index *index, struct index_memory *memory);
void index_memory_deinit(struct index_memory *memory);

/* The fields are the columns of `allocations`. */
struct index_allocation {
    uint32_t thread;
    uint32_t stack;
    uint32_t tag_set; /* A position in `tag_sets`. */
    enum allocator allocator;
    uint64_t size;  /* From 1 to `bytes`. */
    uint64_t bytes; /* At most MOST_BYTES. */
    int64_t allocated_ns;
    int64_t start_ns;
    int64_t end_ns; /* 0 for FATE_OPEN. */
    enum allocation_birth birth;
    enum allocation_fate fate;
};

typedef struct error *allocation_visitor(void *context, const struct index_allocation *allocation);

/* Visits them in the file's order, and stops at the first error. */
MUST_USE struct error *index_visit_allocations(struct index *index, allocation_visitor *visit,
                                               void *context);

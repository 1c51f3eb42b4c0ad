/* Writes the tables `sample_sums` and `sample_times`. A zeroed packer is ready. */
#pragma once

#include "formats/base/buffer.h"
#include "formats/base/vector.h"
#include "formats/index/index_writer.h"

/* So many samples are looked up at once, so that their cache misses overlap. */
#define PACKER_BATCH 128

/* The samples that are equal in all this are added up. */
struct sum_key {
    uint32_t thread;
    uint32_t stack;
    uint32_t tag_set;
    uint32_t state;
};

struct packed_sample {
    struct sum_key key;
    uint64_t time_us;
    uint64_t wall_us;
    uint64_t cpu_us;
};

struct sample_sum {
    struct sum_key key;
    uint64_t count;
    uint64_t wall_us;
    uint64_t cpu_us;
};

struct sample_packer {
    struct packed_sample batch[PACKER_BATCH];
    size_t batch_count;
    VECTOR(struct sample_sum) sums; /* In order of first appearance. */
    uint32_t *slots;                /* Positions plus 1, by hash. */
    size_t slot_count;
    uint64_t sums_written;
    struct buffer times;
    struct packed_sample last;
    bool is_void; /* Memory ran out, or a time is beyond what an index holds. */
};

void sample_packer_deinit(struct sample_packer *packer);

/* Takes each row of `samples`, in order. */
void sample_packer_add(struct sample_packer *packer, struct index_writer *writer,
                       const struct packed_sample *sample);

/* Where the tables cannot stand for `samples`, it leaves them empty. */
void sample_packer_finish(struct sample_packer *packer, struct index_writer *writer);

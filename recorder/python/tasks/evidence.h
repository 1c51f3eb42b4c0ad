/*
 * The words of memory that a reading of a task rests on. The program runs on while it is read, so a
 * reading counts only if its words are all found unchanged afterwards. The same test shows later
 * that the task has not moved, at a fraction of the cost of reading it again.
 */
#pragma once

#include "formats/base/buffer.h"
#include "formats/base/map.h"
#include "formats/base/vector.h"
#include "recorder/python/target.h"

struct evidence_word {
    uint64_t address;
    uint64_t value;
};

/* A zeroed one is empty. */
struct evidence {
    VECTOR(struct evidence_word) words;
    bool holds; /* False once a word could not be read, or was found changed. */
};

static inline void evidence_begin(struct evidence *evidence)
{
    evidence->words.count = 0;
    evidence->holds = true;
}

/* Like target_follow, and notes the word. The target must give the same bytes each time. */
uint64_t evidence_follow(struct evidence *evidence, const struct target *target, uint64_t base,
                         int offset);

/* Of the words so far. */
uint64_t evidence_hash(const struct evidence *evidence);

/* Storage for checking many at once. A zeroed one is ready. */
struct evidence_check {
    VECTOR(struct evidence *) queue; /* Borrowed. */
    VECTOR(struct os_read) reads;
    struct map pages; /* To a position in `reads`, plus 1. */
    VECTOR(uint32_t) read_of_word;
    struct buffer copies;
};

void evidence_check_deinit(struct evidence_check *check);
void evidence_check_add(struct evidence_check *check, struct evidence *evidence);

/* Reads the words of all that were added, in few system calls, and updates their `holds`. */
void evidence_check_run(struct evidence_check *check, struct os_process *process);

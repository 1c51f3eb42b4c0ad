/* What the writer keeps of a recorded process. */
#pragma once

#include "recorder/writer/epoch.h"
#include "recorder/writer/jit_names.h"
#include "recorder/writer/source_witness.h"

/* A code object or a set of tags, as the sampler announced it. */
struct slot {
    uint8_t *packed; /* Owned. Its message without the id. Null if the slot was never filled. */
    uint32_t size;
    uint32_t id; /* In that epoch. */
    uint32_t epoch;
};

struct slots {
    VECTOR(struct slot) all;
};

struct process {
    uint64_t id;
    os_pid pid;
    os_pid parent_pid;
    struct buffer command;
    struct buffer python_version;
    bool has_interpreter;
    bool has_python_jit;                  /* A snapshot had a frame that CPython's JIT ran. */
    struct interpreter_event interpreter; /* Without its version. */
    uint64_t resident_bytes;
    uint64_t resident_since_ns;

    struct binary_set *binaries; /* Borrowed. */
    struct address_space space;  /* Owns the life of its mappings. */
    struct mapping *kernel;      /* Likewise. Null until it is needed. */
    uint64_t last_unknown_pc;    /* Of those that the sampler was asked about. */
    struct slots functions;
    struct slots tag_sets;
    struct jit_names jit_names;
    struct source_access *source_access; /* Owned. Null if the process was out of reach. */
};

/* Null when out of memory. */
MUST_USE struct process *process_create(const struct process_event *event,
                                        struct binary_set *binaries);
void process_destroy(struct process *process, uint64_t time_ns);

void process_declare(const struct process *process, struct batch *batch);

/* These report a lack of memory to the epoch's batch. */
void process_set_interpreter(struct process *process, const struct interpreter_event *event,
                             struct epoch *epoch);
void process_map(struct process *process, const struct mapping_event *event,
                 struct bytes heap_library, uint64_t time_ns, struct epoch *epoch);
void process_unmap(struct process *process, uint64_t start, uint64_t time_ns, struct epoch *epoch);
void process_set_function(struct process *process, const struct function_event *event,
                          struct source_witness *witness, struct epoch *epoch);
void process_set_tags(struct process *process, const struct tag_set_event *event,
                      struct epoch *epoch);

/* The prepared mapping that stands for the kernel's code. Null when out of memory. */
struct mapping *process_kernel(struct process *process);

/* The id of what is in the slot; 0 if nothing is. */
static inline uint32_t slots_id(struct slots *slots, uint32_t number, enum declaration_kind kind,
                                struct epoch *epoch)
{
    if (number >= slots->all.count)
        return 0;
    struct slot *slot = &slots->all.items[number];
    if (slot->epoch != epoch->number && slot->packed) {
        slot->id = epoch_intern(epoch, kind, (struct bytes){slot->packed, slot->size});
        slot->epoch = epoch->number;
    }
    return slot->id;
}

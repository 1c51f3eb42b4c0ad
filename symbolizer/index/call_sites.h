/*
 * Tells which Python locations are calls of native code, without any native function's name, so
 * that the answer is the same with every build of CPython and with or without its symbols.
 *
 * The recorder says which instructions are calls. What they call shows in the samples: if the cost
 * of calling the Python functions that were seen below a call explains its own time, it is a call
 * of Python code. Any other is one of native code. A zeroed set is empty.
 */
#pragma once

#include "formats/base/vector.h"
#include "formats/index/index_writer.h"
#include "schema/raw.pb-c.h"

/* What a frame's instruction is. SITE_FIRST_CALL + N is the function's Nth call. */
enum {
    SITE_UNKNOWN, /* The recorder did not say. */
    SITE_NO_CALL,
    SITE_FIRST_CALL,
};

/* Counts of snapshots. */
struct call_tally {
    uint64_t own;       /* No deeper Python frame was running. */
    uint64_t in_python; /* One was. */
    uint64_t overhead;  /* How many of `own` the calling of those frames could explain. */
};

struct call_location {
    bool is_python;
    bool is_constructor;
    uint8_t direct_gap; /* The most native frames between a Python caller and this function. */
    uint32_t site;
    struct call_tally tally;
};

struct call_stack {
    uint32_t parent;
    uint32_t location;
    uint8_t
        gap; /* Native frames since the last Python one; 255 for more, or if none are recorded. */
    bool is_direct; /* A Python frame that its Python caller called, and no native function. */
    struct call_tally tally;
};

struct call_sites {
    VECTOR(struct call_location) locations; /* By id. Those after the last Python one are absent. */
    VECTOR(struct call_stack) stacks;       /* By id. */
};

void call_sites_deinit(struct call_sites *sites);

/* The SITE_ number of the instruction at a raw frame's offset. */
uint32_t call_site_at(const Raw__Function *function, uint64_t offset);

/* These take the index's ids, and yield false when out of memory. */
MUST_USE bool call_sites_add_location(struct call_sites *sites, uint32_t id,
                                      const Raw__Function *function, uint32_t site);
MUST_USE bool call_sites_add_stack(struct call_sites *sites, uint32_t id, uint32_t parent,
                                   uint32_t location);

static inline void call_sites_prefetch(const struct call_sites *sites, uint32_t stack)
{
    __builtin_prefetch(&sites->stacks.items[stack].tally.own);
}

/* Counts a snapshot of a running thread. */
static inline void call_sites_add_sample(struct call_sites *sites, uint32_t stack)
{
    sites->stacks.items[stack].tally.own++;
}

/* Writes the table `python_locations`, once, after the last sample. */
void call_sites_write(struct call_sites *sites, struct index_writer *writer);

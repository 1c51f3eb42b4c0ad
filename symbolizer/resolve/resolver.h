/*
 * Resolves native addresses, each once. Every module is read by a worker of its own, so modules
 * resolve in parallel, and a damaged one harms no other. Ask for addresses, run, then read.
 */
#pragma once

#include "formats/object/file_facts.h"
#include "symbolizer/resolve/module.h"
#include "symbolizer/worker.h"

/* What a resolver keeps between runs is bounded by these. */
#define RESOLVER_MAX_LOADED 32
#define RESOLVER_MAX_MODULES 4096
#define RESOLVER_MAX_ADDRESSES 500000

struct resolver_module {
    /* For reading after a run. */
    enum module_source source;
    char *problem; /* What is wrong with its files, or null. */
    struct resolution known;
    bool was_reported; /* This and the next are for the caller to set. */
    struct file_facts facts;

    Raw__Mapping *identity;
    const struct search_paths *paths;
    enum module_effort effort;
    struct worker *worker;
    struct map places; /* From an address to its position in known.places. */
    VECTOR(uint64_t) wanted;
    uint64_t last_run;
};

/* Set the first four fields of a zeroed resolver. */
struct resolver {
    const struct search_paths *paths; /* Borrowed. */
    unsigned jobs;
    bool keeps_loaded; /* More runs will follow. */
    struct worker_watcher watcher;

    struct interner identities;
    VECTOR(struct resolver_module *) modules; /* By the id of their identity. */
    uint64_t runs;
};

void resolver_deinit(struct resolver *resolver);

/* Appends the bytes that are equal for all mappings of the same file. */
void resolver_put_identity(struct buffer *out, const Raw__Mapping *mapping);

/* Borrowed until resolver_trim. Null when out of memory. */
struct resolver_module *resolver_module(struct resolver *resolver, const void *identity,
                                        size_t size);

/* False when out of memory. */
MUST_USE bool resolver_want(struct resolver_module *module, uint64_t address);

MUST_USE struct error *resolver_run(struct resolver *resolver);

/* Null if nothing is known of the address. */
const struct resolved_place *resolver_find(const struct resolver_module *module, uint64_t address);

/* Brings the resolver back within its bounds. Call it between runs. */
void resolver_trim(struct resolver *resolver);

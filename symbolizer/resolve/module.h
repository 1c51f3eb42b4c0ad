/* One module's files, opened and ready to resolve addresses. This runs in a worker. */
#pragma once

#include "symbolizer/lookup/resolution.h"
#include "symbolizer/lookup/search.h"

/* How much to read. A worker that failed is tried again with less. */
enum module_effort {
    EFFORT_LINES,
    EFFORT_SYMBOLS,
    EFFORT_NOTHING,
};

enum module_source {
    SOURCE_MISSING,
    SOURCE_REPLACED, /* Missing, and another file is at its path. */
    SOURCE_SYMBOLS,
    SOURCE_DWARF,
};

struct module;

/* Borrows the arguments. Finding no file is not a failure. Null when out of memory. */
struct module *module_create(const Raw__Mapping *identity, const struct search_paths *paths,
                             enum module_effort effort);
void module_destroy(struct module *module);

enum module_source module_source(const struct module *module);

/* What is wrong with the debug information read so far, or "". Borrowed. */
const char *module_problem(struct module *module);

/* The size of what there is to read. */
uint64_t module_bytes(const struct module *module);

/* Appends a place for each address. They are sorted and distinct. */
void module_resolve(struct module *module, const uint64_t *addresses, size_t count,
                    struct resolution *out);

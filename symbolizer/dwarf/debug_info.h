/* Functions, inlined calls and lines from a module's DWARF. */
#pragma once

#include "symbolizer/lookup/resolution.h"
#include "symbolizer/lookup/search.h"

/* A function's code, or one inlined call of it. Strings are ids in the resolution. */
struct scope {
    uint32_t caller;                /* The scope that it is inlined in, counted from 1, or 0. */
    struct resolved_frame function; /* Its position is that of the call, in the caller. */
};

/* What DWARF says of one address. A field is 0 if it says nothing. */
struct finding {
    uint32_t unit;
    uint32_t scope; /* The innermost, counted from 1. */
    uint32_t file, line, column;
};

struct lookup {
    const uint64_t *addresses; /* Sorted. */
    size_t count;
    struct resolution *strings;
    struct finding *findings; /* One for each address, zeroed by the caller. */
    VECTOR(struct scope) scopes;
};

struct debug_info;

/* Borrows the arguments. `path` is that of the binary, as recorded. Null when out of memory. */
struct debug_info *debug_info_create(struct object *object, const char *path,
                                     const struct search_paths *paths);
void debug_info_destroy(struct debug_info *info);

void debug_info_look_up(struct debug_info *info, struct lookup *lookup);

/* Whether anything read so far was malformed, so that no finding can be trusted. */
bool debug_info_is_damaged(const struct debug_info *info);

/* The name of a file that the DWARF refers to and that was not found, or null. Borrowed. */
const char *debug_info_missing_file(const struct debug_info *info);

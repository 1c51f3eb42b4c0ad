/*
 * Tells the user's own code from libraries. Own are the Python files outside the standard library
 * and installed packages, and the native modules built beside them. A program that has no such file
 * owns the package that it was started from. It goes by paths alone, and never looks at the disk.
 */
#pragma once

#include "formats/profile/profile.h"

/* The values of --own, which replace the rule above. A zeroed list is empty. */
struct own_list {
    struct interner paths; /* With slashes between their folders. */
    struct interner typed;
};

void own_list_deinit(struct own_list *list);

/* Takes a path or a dotted name, as typed. */
MUST_USE struct error *own_list_add(struct own_list *list, const char *text);

/* After index_load_python_files. */
bool ownership_finds_own_files(const struct index *index);

/*
 * Sets provenances[id] for each function of a loaded index. `has_own_files` is what
 * ownership_finds_own_files says of any of the inputs, so that all of them are judged alike.
 */
MUST_USE struct error *ownership_judge(const struct index *index, const struct own_list *list,
                                       bool has_own_files, uint8_t *provenances);

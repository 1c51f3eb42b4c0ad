/* Functions, inlining and lines from the PDB file beside a PE image, by way of llvm-symbolizer. */
#pragma once

#include "symbolizer/lookup/resolution.h"
#include "symbolizer/object/object.h"

struct pdb;

/* *pdb_ret is null if the binary has no PDB file. Fails if it has one that cannot be used. */
MUST_USE struct error *pdb_create(const struct object *binary, struct pdb **pdb_ret);
void pdb_destroy(struct pdb *pdb);

/* Appends the address's place and frames. False, with nothing appended, if the file lacks it. */
bool pdb_resolve(struct pdb *pdb, uint64_t address, struct resolution *out);

/* Whether llvm-symbolizer has stopped answering. */
bool pdb_has_failed(const struct pdb *pdb);

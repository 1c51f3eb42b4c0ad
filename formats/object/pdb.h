/* The identity of a PDB file, which is not trusted. */
#pragma once

#include "formats/object/pe.h"

/* False if it is no PDB file. */
MUST_USE bool pdb_read_identity(struct pe_source file, struct pe_codeview *identity_ret);

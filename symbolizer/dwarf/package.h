/* DWARF packages (.dwp): many .dwo files joined, with an index of each one's part of a section. */
#pragma once

#include "symbolizer/object/object.h"

/*
 * Fills a zeroed object with the sections that the unit's .dwo file had. They borrow from the
 * package, so free only the vector. False if the package lacks the unit, or is damaged.
 */
MUST_USE bool package_extract(struct object *package, uint64_t unit_id, struct object *unit_ret);

/* The tasks of one process as a tree, for `--to stacks`. Those that stand alike are shown once. */
#pragma once

#include "formats/export/sink.h"
#include "formats/profile/profile.h"

/* Writes nothing if it has none. */
void task_tree_put(const struct profile *profile, uint32_t process, struct sink *sink);

/* What a worker is told of its module, for systems where it does not inherit our memory. */
#pragma once

#include "formats/base/cursor.h"

struct buffer;

/* These are a worker_role's put_context and get_context for a struct resolver_module. */
void task_put(const void *module, struct buffer *out);
const void *task_get(struct cursor *in);

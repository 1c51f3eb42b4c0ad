/* conv --to top --follow: the table of a recording that is still growing. */
#pragma once

#include "convert/inputs.h"

/* Returns when the recording ends. */
MUST_USE struct error *live_top(struct session *session, const input_vector *inputs);

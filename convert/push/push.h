/* conv --push. Each recording is sent on its own, with its own date. */
#pragma once

#include "convert/inputs.h"

MUST_USE struct error *push_inputs(struct session *session, input_vector *inputs);

/* Sends each file of the rotating recording `pattern` as it is finished. Returns only to fail. */
MUST_USE struct error *push_series(struct session *session, const char *pattern);

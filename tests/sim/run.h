/* One recording of a scenario by the real sampler, from its start to the last check. */
#pragma once

#include "tests/sim/audit.h"
#include "tests/sim/disturbance.h"

/*
 * False if an invariant broke; world.failure then says which, and the sampler's memory has leaked.
 * The observer and the trace may be null.
 */
bool run(const struct scenario *scenario, struct plan *plan, const struct observer *observer,
         FILE *trace);

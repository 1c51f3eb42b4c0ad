/* One run of rec, on the writer's side: starts the sampler, and writes what it sends. */
#pragma once

#include "recorder/options.h"

/* Returns the exit status, unless it ends the process as the command ended. */
int session_run(struct options *options);

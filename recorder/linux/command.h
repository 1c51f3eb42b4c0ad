/* The launched command, as its parent the sampler sees it. */
#pragma once

#include "recorder/linux/link.h"

/* Starts it with all that rec inherited, in rec's process group. Errors are os_tracker_launch's. */
MUST_USE struct error *command_launch(struct os_link *link, char *const *arguments, pid_t *pid_ret);

/* Has the writer stop or continue as the command just did. `signal` is 0 for continuing. */
void command_mirror_stop(struct os_link *link, int signal);

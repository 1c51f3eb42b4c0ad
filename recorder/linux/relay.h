/* What the writer does with the signals that it is sent. They must all be blocked. */
#pragma once

#include "recorder/linux/link.h"

struct relay;

/* Call it before the command is launched. */
MUST_USE struct error *relay_create(struct os_link *link, struct relay **relay_ret);
void relay_destroy(struct relay *relay);

/* Starts the thread that takes the signals, so call it after the last fork. */
MUST_USE struct error *relay_start(struct relay *relay);

/* Has the signal act on the caller as if it were neither caught, ignored nor blocked. */
void relay_take_default_action(int signal);

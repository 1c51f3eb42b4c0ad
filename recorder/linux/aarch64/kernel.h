/* What only aarch64 adds to linux/kernel.h. The thread must be in a stop. */
#pragma once

#include "recorder/linux/kernel.h"

/* Sets the call that the kernel takes the thread to be in; -1 for none. */
bool kernel_set_call_number(os_tid tid, int number);

/* Ends the signal mask that a call such as epoll_pwait has set for its own duration. */
void kernel_restore_signal_mask(os_tid tid);

/* ptrace and waitid. The requests return 0 or an errno, and fail the run if they do harm. */
#pragma once

#include "tests/sim/world.h"

int tracing_seize(os_tid tid, bool yields_to_reports);
int tracing_interrupt(os_tid tid);
int tracing_resume(os_tid tid, int signal, bool detaches);

/* Null unless the sampler traces it and it is in a stop. */
struct task *tracing_find_trapped(os_tid tid);

bool tracing_next_report(struct kernel_report *report_ret);

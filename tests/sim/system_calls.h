/* The system calls of the simulated program. They take their arguments from its registers. */
#pragma once

#include "tests/sim/world.h"

/* The thread executes its syscall instruction. */
void system_call_enter(struct task *task);

/* The thread whose stream that descriptor of the process is, or null. */
struct task *system_call_find_stream(const struct process *process, int fd);

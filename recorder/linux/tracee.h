/* A thread while it is traced: from asking it to stop until it runs on by itself. */
#pragma once

#include <sys/user.h>

#include "recorder/linux/kernel.h"
#include "recorder/linux/remainder.h"

enum tracee_phase {
    TRACEE_STOPPING,
    TRACEE_HELD,
    TRACEE_ENTERING_REMAINDER,
    TRACEE_IN_REMAINDER,
    TRACEE_FREE,
};

struct tracee {
    os_pid pid;
    os_tid tid;
    struct os_thread *thread; /* Borrowed; null if nobody wants the stop any more. */
    enum tracee_phase phase;
    uint64_t asked_ns;
    bool was_prompt;                   /* It stopped so soon that it must have been on a core. */
    int signal;                        /* That it was about to take when it stopped. */
    struct user_regs_struct registers; /* As it stopped. */
    struct remainder remainder;
};

/* Takes the report of a stop, and sets the phase. */
void tracee_handle_stop(struct tracee *tracee, const struct kernel_report *report);

/* Of one that is held. */
void tracee_get_registers(const struct tracee *tracee, struct registers *registers_ret);
bool tracee_is_waiting(const struct tracee *tracee);
bool tracee_is_in_call(const struct tracee *tracee);

/* Undoes what the stop did to a system call, and lets it run. It is free unless a remainder runs.
 */
void tracee_release(struct tracee *tracee);

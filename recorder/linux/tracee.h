/* A thread while it is traced: from asking it to stop until it runs on by itself. */
#pragma once

#include <sys/user.h>

#include "recorder/arch/x86_64.h"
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

/*
 * Starts tracing a thread. Returns 0 or an errno. If `may_deadlock`, other threads of its process
 * are traced; then EINTR means that they have something to report, and that it may not have worked.
 */
int tracee_seize(os_tid tid, bool may_deadlock);

/* Asks it to stop. False if it is not traced. */
bool tracee_interrupt(os_tid tid);

/* Takes the status of a ptrace stop, as waitpid gives it shifted by 8, and sets the phase. */
void tracee_handle_stop(struct tracee *tracee, int status);

/*
 * Call it first for each such status. If the thread stopped in exec, it is now its process's first
 * and only one: this frees it, and returns the id that it had before. Otherwise it returns 0.
 */
os_tid tracee_free_after_exec(os_tid tid, int status);

/* Of one that is held. */
void tracee_get_registers(const struct tracee *tracee, struct registers *registers_ret);
bool tracee_is_waiting(const struct tracee *tracee);
bool tracee_is_in_call(const struct tracee *tracee);

/* Undoes what the stop did to a system call, and lets it run. It is free unless a remainder runs.
 */
void tracee_release(struct tracee *tracee);

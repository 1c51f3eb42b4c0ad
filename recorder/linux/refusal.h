/* Why the kernel will not let us trace a process, and what the user can do about it. */
#pragma once

#include "formats/base/error.h"
#include "recorder/os_types.h"

#include <stdbool.h>

/* What decides it. See ptrace(2), "Ptrace access mode checking". */
struct refusal_facts {
    os_pid pid;
    os_pid tracer; /* That is attached already, or 0. */
    char tracer_name[16];
    uint32_t own_uid;
    uint32_t target_uid;
    bool same_ids; /* All its user and group ids are ours. */
    bool is_dumpable;
    bool has_more_capabilities;
    bool have_cap_sys_ptrace;
    bool under_seccomp;
    int yama_scope; /* 0 without Yama. */
};

RETURNS_ERROR struct error *refusal_explain(const struct refusal_facts *facts);

/*
 * Names the tracer in the thread's status file. Null if there is none, if it does not last, or if
 * it is another rec, which traces only for a moment.
 */
MUST_USE struct error *refusal_by_debugger(os_pid pid, os_tid tid, const char *status);

/* Gathers the facts about a thread that was refused, and explains them. Null if it is ending. */
MUST_USE struct error *refusal_diagnose(os_pid pid, os_tid tid);

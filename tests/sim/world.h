/*
 * The state of the simulated kernel, and its clock.
 *
 * Threads follow scripts, and are taken through system calls, signals and ptrace stops as Linux
 * takes them, by the rules of this architecture. Time passes only in the sampler's calls, so a run
 * is decided by its scenario and its disturbances. test_real_kernel.c tests what the model assumes
 * of Linux.
 */
#pragma once

#include <setjmp.h>
#include <stdio.h>

#include "formats/base/duration.h"
#include "recorder/linux/kernel.h"
#include "tests/sim/scenario.h"

#define NEVER UINT64_MAX

enum {
    INIT_PID = 1,
    WRITER_PID = 50,
    SAMPLER_PID = 51,
    DEBUGGER_PID = 52,
    FIRST_PID = 100,
};

/* What exec loads. A forked child has a number of its own, but its parent's random bytes. */
struct program {
    struct process *process;
    unsigned number; /* Its place in world.programs. Its command line is "program NUMBER". */
    uint64_t random;
    bool is_loaded;
    unsigned stacks; /* Given out so far. */
};

struct process {
    os_pid pid;
    struct process *parent; /* Null for a child of the sampler or of init, and once it has ended. */
    os_pid parent_pid;
    bool is_stranger;             /* The recording must hold nothing of it. */
    const struct process *origin; /* That forked it, or null. */
    bool is_elusive; /* Its id was in use before, or it was orphaned before it was found. */
    bool is_announced;
    struct program *program;
    struct task *leader;
    struct task *in_exec; /* It holds the lock that a seize needs. */
    unsigned unreaped;    /* Of its threads. */
    bool is_ending;
    int fatal_signal;
    bool is_stopped;
    uint64_t continue_ns;          /* When SIGCONT comes. */
    struct kernel_report job_news; /* For its parent; none if the id is 0. */
    uint64_t end_ns;
    uint64_t reaped_cpu_ns; /* Of its dead threads. */
    uint64_t children_cpu_ns;
};

/* A thread id, from when it is given out until it is free. In exec it can pass to another task. */
struct identity {
    os_tid tid;
    struct process *process;
    struct task *task; /* Null once it is free. */
    enum heir {
        HEIR_NONE,
        HEIR_STRANGER,
        HEIR_CHILD
    } heir; /* Who gets the id then. */

    /* The truth, counted while the recording runs. */
    uint64_t wall_ns;
    uint64_t cpu_ns;
    uint64_t unloaded_ns;        /* Of the wall time: while an exec had left it no program. */
    uint64_t computed_unseen_ns; /* Since its last snapshot. */

    uint64_t recorded_wall_ns;
    uint64_t recorded_cpu_ns;
};

enum task_state {
    TASK_RUNNING,
    TASK_QUEUED, /* For a core. */
    TASK_SLEEPING,
    TASK_BLOCKED, /* In a sleep that no signal ends. */
    TASK_STOPPED, /* With its process. */
    TASK_TRAPPED, /* In a ptrace stop. */
    TASK_ZOMBIE,
    TASK_REAPED,
};

/* A pipe or a socket, whose reader takes all that it holds some time after it is full. */
struct stream {
    uint64_t inode;
    uint64_t room;
    uint64_t drain_ns;
};

/* A system call as the program sees it: one, however often the kernel is entered for it. */
struct program_call {
    bool is_open;
    struct user_regs_struct registers;
    uint64_t began_ns;
    uint64_t began_delay_ns; /* What task_delay gave then. */
    uint64_t ready_ns;       /* When what it waits for comes. */
    uint64_t moved;
    uint64_t inode;     /* That the bytes went to. */
    bool may_end_early; /* A handler ran, the process was stopped, or the descriptor was closed. */
};

/* One entry into the kernel. */
struct kernel_call {
    uint64_t deadline_ns;
    uint64_t inode;
    uint64_t address;
    uint64_t left;
    uint64_t moved;
};

/* What Linux on Arm keeps of a call, out of a tracer's sight. */
struct hidden_registers {
    int64_t call_number;
    uint64_t first_argument;
    int restart_code;
};

typedef void task_action(struct task *task);

#define STACK_SIZE 4096U

struct task {
    struct identity *id;
    struct process *process;
    uint64_t born_ns;
    uint64_t exited_ns; /* 0 until it begins to exit. */

    enum task_state state;
    uint64_t state_since_ns; /* On the sampler's own clock. */
    task_action *next;       /* What it does at due_ns, or once it is woken. */
    uint64_t due_ns;
    uint64_t work_left_ns; /* Before `next`, while it is queued. */

    uint64_t charged_ns;
    uint64_t cpu_ns;
    uint64_t queued_ns;
    uint64_t dispatches;
    uint64_t dispatched_ns;
    uint64_t settled_cpu_ns; /* As /proc shows them. */
    uint64_t settled_queued_ns;
    struct cpu_timer *timer; /* The probe's, or null. */

    const struct step *script;
    const struct step *next_step;
    const struct step *step;
    const struct step *forced_step; /* Comes before next_step. */
    bool is_in_user_code;
    uint64_t step_ends_cpu_ns;
    uint64_t slice_ends_cpu_ns;
    struct user_regs_struct registers;
    struct hidden_registers hidden;
    struct program_call call;
    struct kernel_call entry;
    bool is_entering_call; /* It has yet to look at its arguments. */
    os_tid tid_before_exec;
    struct stream stream;
    uint64_t stack_address;
    uint8_t stack[STACK_SIZE];

    bool looks_for_signals; /* TIF_SIGPENDING. */
    uint64_t pending;
    bool owes_group_stop;
    bool is_killed;
    bool took_fatal_signal; /* PF_SIGNALED. */
    bool has_execed;

    bool is_traced;
    bool has_debugger;
    bool owes_interrupt;
    bool stops_at_calls;
    struct kernel_report trap;
    bool is_trap_reported;
    int resume_signal;
};

struct timer {
    uint64_t due_ns;
    void (*fire)(struct process *process);
    struct process *process;
};

struct world {
    const struct scenario *scenario;
    struct plan *plan;
    struct os_link *link;
    uint64_t now_ns;
    uint64_t give_up_ns; /* The sampler must have ended by then. */
    bool is_stalled;
    uint64_t stalled_ns; /* That the sampler has been kept from running. */
    uint64_t nothing_due_before_ns;
    bool is_recording;
    uint64_t lag_at_start_ns; /* CPU time from before the recording that was not yet shown. */

    /* These own what they list, which lives until the run ends. */
    VECTOR(struct task *) tasks;
    VECTOR(struct identity *) identities;
    VECTOR(struct process *) processes;
    VECTOR(struct program *) programs;
    VECTOR(struct timer) timers;
    struct process *root;
    os_tid unused_id;
    os_tid newest_id;
    uint64_t last_inode;
    uint64_t reaped_cpu_ns; /* By the sampler. */

    bool has_child_signal;
    bool has_wake_signal;
    bool writer_is_gone;
    bool fails_next_call;
    bool has_failed_call;
    bool has_met_debugger;

    FILE *trace; /* May be null. */
    const char *failed_rule;
    char failure[256];
    jmp_buf on_failure;
};

/* A global, since the functions of kernel.h have no parameter that could carry it. */
extern struct world world;

void world_init(const struct scenario *scenario, FILE *trace);
void world_deinit(void);

/* Ends the run. Failures of one kind share a format. */
PRINTF_LIKE(1, 2) _Noreturn void world_fail(const char *format, ...);

#define world_trace(...) (world.trace ? world_print(__VA_ARGS__) : (void)0)
PRINTF_LIKE(1, 2) void world_print(const char *format, ...);

/* These two abort when out of memory. The memory is zeroed. */
void *world_allocate(size_t size);
#define world_append(vector, ...) (vector_append(vector, __VA_ARGS__) ? (void)0 : abort())

/* Does the next thing that is due by then. If there is none, goes to that time and says false. */
bool world_step(uint64_t until_ns);
void world_pass(uint64_t duration_ns);
void world_set_timer(struct timer timer);

/* Stands still while the sampler is stalled, since it cannot be blamed for that time. */
static inline uint64_t world_sampler_time(void)
{
    return world.now_ns - world.stalled_ns;
}

/* Begins each call of the sampler: it may be disturbed, and takes time. `subject` may be null. */
void world_enter_call(struct task *subject, bool is_ptrace);

/* For a call that needs memory in the kernel. Sets errno if it is to fail. */
bool world_call_fails(void);

/* Null if the id is free. */
struct task *world_find(os_tid tid);

/* `task` is declared as a pointer to a pointer to each of its threads that is not reaped. */
#define for_each_thread(task, of_process) \
    vector_for_each (task, &world.tasks)  \
        if ((*(task))->process == (of_process) && (*(task))->state != TASK_REAPED)

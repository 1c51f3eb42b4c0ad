#include "recorder/linux/tracer.h"

#include <ctype.h>
#include <errno.h>

#include "recorder/linux/procfs.h"

#define SIGNAL_BIT(signal) (UINT64_C(1) << ((signal)-1))

struct signals {
    uint64_t pending;
    uint64_t blocked;
    uint64_t ignored; /* These would not have woken a thread that is not traced. */
};

static struct signals read_signals(os_tid tid)
{
    const uint64_t ignored_by_default =
        SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH);
    AUTO_FREE char *status = procfs_read(tid, "status");
    if (!status)
        return (struct signals){0};
    return (struct signals){
        .pending = procfs_number(status, "SigPnd", 16) | procfs_number(status, "ShdPnd", 16),
        .blocked = procfs_number(status, "SigBlk", 16),
        .ignored = procfs_number(status, "SigIgn", 16) |
                   (ignored_by_default & ~procfs_number(status, "SigCgt", 16)),
    };
}

/* A signal that the program notices would have ended the whole call, so it ends the remainder. */
static bool is_noticed(os_tid tid, int signal)
{
    return signal && !(read_signals(tid).ignored & SIGNAL_BIT(signal));
}

/* The moves. Each acts on a thread that is in a stop, and returns its next state. */

static enum tracee_state detach(struct tracee *tracee, int signal)
{
    /* One that has been killed cannot be let go. An exec waits until we have reaped it. */
    return kernel_detach(tracee->tid, signal) ? TRACEE_FREE : TRACEE_STOPPING;
}

static enum tracee_state run_on(struct tracee *tracee, int signal)
{
    kernel_resume(tracee->tid, signal);
    return tracee->state;
}

static void give_result(struct tracee *tracee, int64_t result)
{
    convention_set_result(&tracee->registers, result);
    kernel_set_registers(tracee->tid, &tracee->registers);
}

static enum tracee_state finish(struct tracee *tracee, int signal)
{
    give_result(tracee, tracee->remainder.result);
    return detach(tracee, signal);
}

static enum tracee_state go_back_in(struct tracee *tracee)
{
    struct system_call call;
    if (!remainder_next_call(&tracee->remainder, &call))
        return finish(tracee, 0);
    struct user_regs_struct registers = tracee->registers;
    convention_call_again(&registers, &call);
    kernel_set_registers(tracee->tid, &registers);
    kernel_resume(tracee->tid, 0);
    return TRACEE_ENTERING;
}

static bool needs_restart(const struct landing *landing)
{
    return landing->call.number >= 0 && landing->result == -EINTR &&
           system_call_rule(&landing->call)->interruption != IS_FINAL;
}

bool tracer_may_have_harmed(const struct tracee *tracee)
{
    const struct landing *landing = &tracee->landing;
    return landing->has_lost_argument && !tracee->is_suspended &&
           (needs_restart(landing) || remainder_may_be_owed(tracee->tid, landing)) &&
           !is_noticed(tracee->tid, tracee->signal);
}

static enum tracee_state release(struct tracee *tracee)
{
    if (tracee->landing.has_lost_argument)
        return detach(tracee, tracee->signal);
    uint64_t stack_pointer = convention_registers(&tracee->registers).values[REGISTER_STACK];
    if (!tracee->is_suspended &&
        remainder_plan(&tracee->remainder, tracee->tid, &tracee->landing, stack_pointer) &&
        !is_noticed(tracee->tid, tracee->signal))
        return go_back_in(tracee);
    /* This turns back into EINTR if one of the program's own handlers runs. */
    if (needs_restart(&tracee->landing))
        give_result(tracee, -KERNEL_ERESTARTNOHAND);
    return detach(tracee, tracee->signal);
}

static enum tracee_state hold(struct tracee *tracee, int signal)
{
    tracee->signal = signal;
    if (!kernel_get_registers(tracee->tid, &tracee->registers))
        return detach(tracee, signal);
    tracee->found_stopped_ns = os_now_ns();
    tracee->landing = landing_find(tracee->tid, &tracee->registers);
    return tracee->owner ? TRACEE_HELD : release(tracee);
}

/* It must not run now. SIGSTOP would have cut its call short without us, too. */
static enum tracee_state hold_suspended(struct tracee *tracee, int signal)
{
    tracee->is_suspended = true;
    return hold(tracee, signal);
}

static enum tracee_state enter_call(struct tracee *tracee, int signal)
{
    struct system_call call;
    struct user_regs_struct registers;
    if (remainder_abandon_if_reused(&tracee->remainder, &call) &&
        kernel_get_registers(tracee->tid, &registers)) {
        convention_set_arguments(&registers, &call);
        kernel_set_registers(tracee->tid, &registers);
    }
    kernel_resume(tracee->tid, signal);
    return TRACEE_IN_CALL;
}

/* A send that has moved some data raises no SIGPIPE, so neither may its remainder. */
static enum tracee_state finish_without_sigpipe(struct tracee *tracee)
{
    struct signals signals = read_signals(tracee->tid);
    if (!(signals.pending & SIGNAL_BIT(SIGPIPE)))
        return finish(tracee, 0);
    if (signals.blocked & SIGNAL_BIT(SIGPIPE)) {
        /* It cannot be taken back. A program that blocks it expects it along with this error. */
        tracee->remainder.result = -EPIPE;
        return finish(tracee, 0);
    }
    give_result(tracee, tracee->remainder.result);
    kernel_resume(tracee->tid, 0);
    return TRACEE_DROPPING_SIGPIPE;
}

static enum tracee_state leave_call(struct tracee *tracee, int signal)
{
    struct user_regs_struct registers;
    if (!kernel_get_registers(tracee->tid, &registers))
        return finish(tracee, signal);
    int64_t result = convention_result(&registers);
    enum remainder_progress progress = remainder_advance(&tracee->remainder, result);
    if (result == -EPIPE && tracee->remainder.sends_to_socket)
        return finish_without_sigpipe(tracee);
    bool goes_on = progress == REMAINDER_GOES_ON;
    if (progress == REMAINDER_INTERRUPTED || progress == REMAINDER_FELL_SHORT) {
        struct signals signals = read_signals(tracee->tid);
        uint64_t due = signals.pending & ~signals.blocked;
        goes_on = due ? !(due & ~signals.ignored) : progress == REMAINDER_INTERRUPTED;
    }
    return goes_on ? go_back_in(tracee) : finish(tracee, signal);
}

static enum tracee_state finish_if_noticed(struct tracee *tracee, int signal)
{
    return is_noticed(tracee->tid, signal) ? finish(tracee, signal) : run_on(tracee, 0);
}

static enum tracee_state drop_if_sigpipe(struct tracee *tracee, int signal)
{
    return signal == SIGPIPE ? detach(tracee, 0) : run_on(tracee, signal);
}

typedef enum tracee_state move(struct tracee *tracee, int signal);

/* A held thread reports no stop, unless it was killed and an exec has given its id to another. */
static move *const moves[TRACEE_FREE][KERNEL_EXEC] = {
    /* The columns: KERNEL_INTERRUPTED, KERNEL_GROUP_STOP, KERNEL_SIGNAL, KERNEL_SYSTEM_CALL. */
    [TRACEE_STOPPING] = {hold, hold_suspended, hold, detach},
    [TRACEE_HELD] = {hold, hold_suspended, hold, detach},
    [TRACEE_ENTERING] = {run_on, finish, finish_if_noticed, enter_call},
    [TRACEE_IN_CALL] = {run_on, finish, finish_if_noticed, leave_call},
    [TRACEE_DROPPING_SIGPIPE] = {run_on, detach, drop_if_sigpipe, detach},
};

/* The list */

struct tracee *tracer_find(struct tracer *tracer, os_tid tid)
{
    vector_for_each (tracee, &tracer->tracees) {
        if (tracee->tid == tid)
            return tracee;
    }
    return NULL;
}

static void set_state(struct tracer *tracer, struct tracee *tracee, enum tracee_state state)
{
    tracee->state = state;
    if (state == TRACEE_FREE)
        *tracee = tracer->tracees.items[--tracer->tracees.count];
}

static void forget(struct tracer *tracer, os_tid tid)
{
    struct tracee *tracee = tracer_find(tracer, tid);
    if (tracee)
        set_state(tracer, tracee, TRACEE_FREE);
}

static bool list(struct tracer *tracer, os_pid pid, os_tid tid, struct os_thread *owner)
{
    return vector_append(&tracer->tracees, (struct tracee){pid, tid, TRACEE_STOPPING, owner,
                                                           .asked_ns = os_now_ns()});
}

/* The letter of its state if the kernel says that we trace it, 0 if not, and '?' if it cannot say.
 */
static char traced_state(os_tid tid)
{
    AUTO_FREE char *status = procfs_read(tid, "status");
    if (!status)
        return procfs_says_gone() ? 0 : '?';
    return procfs_number(status, "TracerPid", 10) == kernel_own_pid()
               ? *procfs_field(status, "State")
               : 0;
}

int tracer_seize(struct tracer *tracer, os_pid pid, os_tid tid)
{
    if (!vector_reserve(&tracer->tracees, tracer->tracees.count + 1))
        return ENOMEM;
    /* exec holds a lock that seizing needs, while it waits for us to reap the threads it killed. */
    bool may_deadlock = false;
    vector_for_each (tracee, &tracer->tracees)
        may_deadlock |= tracee->pid == pid;
    if (kernel_seize(tid, may_deadlock))
        return 0;
    /* We may have it all the same: if the try was cut off, or from before its exec changed its id.
     */
    int cause = errno;
    if ((cause == EINTR || cause == EPERM) && isalpha(traced_state(tid)))
        return 0;
    return cause == EINTR ? EAGAIN : cause;
}

void tracer_follow_exec(struct tracer *tracer, os_pid pid)
{
    if (kernel_interrupt(pid)) {
        forget(tracer, pid);
        list(tracer, pid, pid, NULL);
    }
}

bool tracer_ask(struct tracer *tracer, os_pid pid, os_tid tid, struct os_thread *owner,
                bool is_dying)
{
    /* Even a dead one is listed, since an exec waits until we reap it. */
    if (is_dying ? traced_state(tid) : kernel_interrupt(tid))
        return list(tracer, pid, tid, owner);
    /* The seize waited for the thread's own exec, which ended the first thread and took its id. */
    if (tid != pid && !traced_state(tid))
        tracer_follow_exec(tracer, pid);
    return false;
}

void tracer_take_report(struct tracer *tracer, const struct kernel_report *report)
{
    os_tid tid = report->tid;
    if (report->event == KERNEL_EXEC) {
        forget(tracer, (os_tid)report->value);
        forget(tracer, tid);
        if (!kernel_detach(tid, 0))
            list(tracer, tid, tid, NULL);
    } else if (report->event == KERNEL_EXITED || report->event == KERNEL_KILLED) {
        forget(tracer, tid);
    } else if (report->event < KERNEL_EXEC) {
        /* One that is not listed (see tracer_seize) still needs its call repaired. */
        struct tracee *tracee = tracer_find(tracer, tid);
        if (!tracee && list(tracer, tid, tid, NULL))
            tracee = tracer_find(tracer, tid);
        if (tracee)
            set_state(tracer, tracee, moves[tracee->state][report->event](tracee, report->value));
        else
            kernel_detach(tid, report->value);
    }
}

void tracer_release(struct tracer *tracer, struct tracee *tracee)
{
    tracee->owner = NULL;
    if (tracee->state == TRACEE_HELD)
        set_state(tracer, tracee, release(tracee));
}

char tracer_check(struct tracer *tracer, struct tracee *tracee)
{
    char state = traced_state(tracee->tid);
    /* Any other thread vanishes only by its own exec, and is then still ours under the pid. */
    if (!state && !tracer_find(tracer, tracee->pid) && (state = traced_state(tracee->pid))) {
        tracee->tid = tracee->pid;
        tracee->owner = NULL;
    }
    if (!state)
        set_state(tracer, tracee, TRACEE_FREE);
    return state;
}

bool tracer_wind_down(struct tracer *tracer)
{
    /* From the end, since a tracee that is freed gives its place to the last. */
    for (size_t i = tracer->tracees.count; i-- > 0;)
        tracer_release(tracer, &tracer->tracees.items[i]);
    /* A first thread that has ended is not reported while others live. */
    for (size_t i = tracer->tracees.count; i-- > 0;) {
        struct tracee *tracee = &tracer->tracees.items[i];
        if (tracer_check(tracer, tracee) == 'Z')
            set_state(tracer, tracee, TRACEE_FREE);
    }
    return tracer->tracees.count == 0;
}

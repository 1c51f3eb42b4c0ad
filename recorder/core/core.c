#include "recorder/core/core.h"

/* What goes with a thread's move, in this order. */
enum thread_action {
    TAKE_ID = 1 << 0,
    SLEEP_ON = 1 << 1,
    WAKE = 1 << 2,
    WRITE_OFF = 1 << 3,
    REPORT = 1 << 4,
    CLOSE = 1 << 5,
};

/* An input that has no entry in a table is ignored. */
struct move {
    bool exists;
    unsigned next;
    unsigned actions;
};

#define TO(state, actions)   \
    {                        \
        true, state, actions \
    }

/* clang-format off */
static const struct move thread_moves[THREAD_STATE_COUNT][THREAD_INPUT_COUNT] = {
    [THREAD_NEW] = {
        [ON_ANNOUNCED] = TO(THREAD_AWAKE, TAKE_ID),
        [ON_EXITED]    = TO(THREAD_GONE, 0),
    },
    [THREAD_AWAKE] = {
        [ON_OVERDUE]   = TO(THREAD_HIDDEN, WRITE_OFF),
        [ON_SAMPLED]   = TO(THREAD_AWAKE, REPORT),
        [ON_PARKED]    = TO(THREAD_ASLEEP, REPORT),
        [ON_FINISHED]  = TO(THREAD_DONE, 0),
        [ON_REPLACED]  = TO(THREAD_NEW, CLOSE),
        [ON_EXITED]    = TO(THREAD_GONE, CLOSE),
    },
    [THREAD_ASLEEP] = {
        [ON_UNMOVED]   = TO(THREAD_ASLEEP, SLEEP_ON),
        [ON_MOVED]     = TO(THREAD_AWAKE, WAKE),
        [ON_SAMPLED]   = TO(THREAD_AWAKE, WAKE | REPORT),
        [ON_FINISHED]  = TO(THREAD_DONE, 0),
        [ON_REPLACED]  = TO(THREAD_NEW, CLOSE),
        [ON_EXITED]    = TO(THREAD_GONE, CLOSE),
    },
    [THREAD_HIDDEN] = {
        [ON_OVERDUE]   = TO(THREAD_HIDDEN, WRITE_OFF),
        [ON_SAMPLED]   = TO(THREAD_AWAKE, REPORT),
        [ON_PARKED]    = TO(THREAD_ASLEEP, REPORT),
        [ON_REPLACED]  = TO(THREAD_NEW, WRITE_OFF | CLOSE),
        [ON_EXITED]    = TO(THREAD_GONE, WRITE_OFF | CLOSE),
    },
    [THREAD_DONE] = {
        [ON_REPLACED]  = TO(THREAD_NEW, CLOSE),
        [ON_EXITED]    = TO(THREAD_GONE, CLOSE),
    },
};

static const struct move process_moves[PROCESS_STATE_COUNT][PROCESS_INPUT_COUNT] = {
    [PROCESS_STARTING] = {
        [ON_NEW_PROGRAM]  = TO(PROCESS_RECORDING, DUTY_BEGIN_PROGRAM),
    },
    [PROCESS_RECORDING] = {
        [ON_MISMATCH]     = TO(PROCESS_DOUBTFUL, 0),
        [ON_PAUSE]        = TO(PROCESS_PAUSED, DUTY_SWITCH),
        [ON_END]          = TO(PROCESS_STARTING, DUTY_END_PROGRAM),
    },
    [PROCESS_PAUSED] = {
        [ON_MISMATCH]     = TO(PROCESS_DOUBTFUL_PAUSED, 0),
        [ON_RESUME]       = TO(PROCESS_RECORDING, DUTY_SWITCH),
        [ON_END]          = TO(PROCESS_STARTING, DUTY_END_PROGRAM),
    },
    /* A process that is ending looks like one that is between programs, and keeps its name. */
    [PROCESS_DOUBTFUL] = {
        [ON_NEW_PROGRAM]  = TO(PROCESS_RECORDING, DUTY_END_PROGRAM | DUTY_BEGIN_PROGRAM),
        [ON_SAME_PROGRAM] = TO(PROCESS_RECORDING, 0),
        [ON_END]          = TO(PROCESS_STARTING, DUTY_END_PROGRAM),
    },
    [PROCESS_DOUBTFUL_PAUSED] = {
        [ON_NEW_PROGRAM]  = TO(PROCESS_RECORDING, DUTY_END_PROGRAM | DUTY_BEGIN_PROGRAM),
        [ON_SAME_PROGRAM] = TO(PROCESS_PAUSED, 0),
        [ON_END]          = TO(PROCESS_STARTING, DUTY_END_PROGRAM),
    },
};
/* clang-format on */

bool core_step_thread(struct core *core, struct core_thread *thread, enum thread_input input,
                      uint64_t time_ns, const struct snapshot_event *snapshot)
{
    struct move move = thread_moves[thread->state][input];
    struct ledger *ledger = &core->ledger;
    const struct schedule *schedule = &core->schedule;
    struct thread_account *account = &thread->account;
    if (!move.exists)
        return false;

    if (move.actions & TAKE_ID)
        ledger_announce(account, ++core->last_thread_id);
    if (move.actions & SLEEP_ON &&
        schedule_sleeper(schedule, &thread->schedule, time_ns, account->until_ns))
        ledger_sleep(ledger, account, time_ns);
    /* It was taken to be asleep in the last round that began before this time. */
    if (move.actions & WAKE)
        ledger_sleep(ledger, account,
                     schedule->round_ns < time_ns ? schedule->round_ns : schedule->last_round_ns);
    if (move.actions & WRITE_OFF)
        ledger_write_off(ledger, account, time_ns);
    if (move.actions & REPORT)
        ledger_snapshot(ledger, account, time_ns, schedule->round_ns - schedule->last_round_ns,
                        snapshot);
    if (move.actions & CLOSE)
        ledger_end_thread(ledger, account, time_ns, thread->state == THREAD_ASLEEP);

    if (move.actions & (REPORT | CLOSE))
        thread->schedule.unsampled_looks = 0;
    if (move.next != thread->state)
        schedule_restart_looks(schedule, &thread->schedule);
    thread->state = move.next;
    if (move.actions & REPORT && schedule->pace == PACE_ONCE)
        thread->state = thread_moves[thread->state][ON_FINISHED].next;
    return true;
}

unsigned core_step_process(struct core_process *process, enum process_input input)
{
    struct move move = process_moves[process->state][input];
    if (move.exists)
        process->state = move.next;
    return move.actions;
}

void core_begin_program(struct core *core, struct core_process *process)
{
    process->account.id = ++core->last_process_id;
}

void core_end_program(struct core *core, struct core_process *process, uint64_t end_ns,
                      uint64_t tree_cpu_ns)
{
    ledger_end_process(&core->ledger, &process->account, end_ns, tree_cpu_ns);
    process->schedule.known_gap_ns = 0;
}

void core_switch(struct core_process *process)
{
    process->account.is_paused = process->state == PROCESS_PAUSED;
}

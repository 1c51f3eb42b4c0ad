/*
 * Without a timer, a snapshot stands for the time since the one before.
 *
 * With a timer, running and sleeping are sampled by different clocks, and that rule would favour
 * whatever follows work. So a running snapshot stands for the timer's period, a sleeping one for a
 * round, and each also for its waits for a core. Their sum is right only on average. The difference
 * stays in owed_wall_ns, and sleeping snapshots even it out.
 */
#include "recorder/core/ledger.h"

#include "formats/base/duration.h"

/* The counter of a thread on a core lags by up to a clock tick. No system has a longer one. */
#define COUNTER_LAG_NS (20 * NS_PER_MS)

/* Each sleeping snapshot evens out one part in this many of the difference. */
#define EVENING_PARTS 8

/* Chance explains no larger difference. The rest was lost in another way, as to a hypervisor. */
#define MOST_OWED_WALL_NS (200 * NS_PER_MS)

/* A snapshot that seems to be all waiting still gets one part in this many of a full CPU share. */
#define LEAST_CLAIM_PARTS 8

static uint64_t minus(uint64_t amount, uint64_t less)
{
    return amount - MIN_OF(amount, less);
}

/* Takes up to `most` out of `*pool`. */
static uint64_t draw(uint64_t *pool, uint64_t most)
{
    uint64_t drawn = MIN_OF(*pool, most);
    *pool -= drawn;
    return drawn;
}

void ledger_skip_past(struct ledger *ledger, struct process_account *process, uint64_t children_ns)
{
    uint64_t past_ns = minus(process->clock_ns, process->explained_ns);
    process->explained_ns += past_ns;
    ledger->past_cpu_ns += past_ns + children_ns;
}

void ledger_end_attach(struct process_account *process)
{
    process->early_ns = ledger_unexplained(process);
}

void ledger_open(struct thread_account *account, struct process_account *process, uint64_t start_ns,
                 const struct reading *past)
{
    *account = (struct thread_account){.process = process,
                                       .looked_ns = start_ns,
                                       .cpu_ns = past->cpu_ns,
                                       .queued_ns = past->queued_ns,
                                       .until_ns = start_ns};
}

void ledger_announce(struct thread_account *account, uint64_t id)
{
    account->id = id;
    account->throttled_ns = account->process->throttled_ns;
}

bool ledger_observe(struct thread_account *account, const struct reading *reading)
{
    /* Counters go back only when they have become another thread's, in an exec. */
    bool is_same = reading->cpu_ns >= account->cpu_ns && reading->queued_ns >= account->queued_ns;
    uint64_t used_ns = is_same ? reading->cpu_ns - account->cpu_ns : 0;
    uint64_t waited_ns = is_same ? reading->queued_ns - account->queued_ns : 0;
    uint64_t passed_ns = minus(reading->time_ns, account->looked_ns);
    account->owed_cpu_ns += used_ns;
    account->process->explained_ns += used_ns;

    /* A thread waits when it has woken, and when it has woken another, as in passing the GIL on. */
    if (account->has_timer && (account->was_asleep || reading->is_asleep))
        account->owed_sleep_wait_ns += waited_ns;
    else
        account->owed_run_wait_ns += waited_ns;
    if (waited_ns) {
        uint64_t throttled_ns = minus(account->process->throttled_ns, account->throttled_ns);
        account->owed_throttled_ns += MIN_OF(throttled_ns, waited_ns);
        account->throttled_ns = account->process->throttled_ns;
    }
    /* One that has woken looks unmoved for as long as it waits for a core. */
    if (used_ns + waited_ns)
        account->awake_by_ns =
            MIN_OF(account->awake_by_ns, minus(reading->time_ns, used_ns + waited_ns));
    account->looked_ns += passed_ns;
    account->cpu_ns = reading->cpu_ns;
    account->queued_ns = reading->queued_ns;
    account->was_asleep = reading->is_asleep;
    account->read_by_ns = reading->read_by_ns;
    account->ticks_since_look = 0;
    return used_ns > passed_ns + COUNTER_LAG_NS;
}

static void forget_waits(struct thread_account *account)
{
    account->owed_run_wait_ns = account->owed_sleep_wait_ns = 0;
    account->owed_throttled_ns = account->small_waits_ns = 0;
}

void ledger_check_exec(struct thread_account *first, uint64_t clock_ns)
{
    /* A clock that shows less than this one thread has used does not work, and proves nothing. */
    if (first->process->explained_ns <= clock_ns || clock_ns < first->cpu_ns)
        return;
    first->process->explained_ns -= draw(&first->owed_cpu_ns, UINT64_MAX);
    first->awake_by_ns = UINT64_MAX;
    forget_waits(first);
}

uint64_t ledger_unexplained(const struct process_account *process)
{
    return minus(process->clock_ns, process->explained_ns);
}

void ledger_defer_unexplained(struct process_account *process)
{
    process->clock_ns -= ledger_unexplained(process);
}

static bool counts_time(const struct ledger *ledger, const struct thread_account *account)
{
    return !ledger->is_instant && !account->process->is_paused;
}

/* Counts the wall time until then as owed, and returns how much that added. */
static uint64_t advance(const struct ledger *ledger, struct thread_account *account,
                        uint64_t time_ns)
{
    uint64_t wall_ns = counts_time(ledger, account) ? minus(time_ns, account->until_ns) : 0;
    account->until_ns = MAX_OF(account->until_ns, time_ns);
    account->owed_wall_ns += wall_ns;
    return wall_ns;
}

static uint64_t take_cpu(struct ledger *ledger, struct thread_account *account, uint64_t kept_ns)
{
    uint64_t cpu_ns = draw(&account->owed_cpu_ns, minus(account->owed_cpu_ns, kept_ns));
    ledger->total_cpu_ns += cpu_ns;
    return counts_time(ledger, account) ? cpu_ns : 0;
}

/* Every thread waits a few microseconds at times. Those are saved up, so that they cost no rows. */
static struct core_wait take_wait(const struct ledger *ledger, struct thread_account *account,
                                  uint64_t wall_ns, uint64_t waited_ns)
{
    account->small_waits_ns += waited_ns;
    if (account->small_waits_ns < ledger->period_ns)
        return (struct core_wait){0};
    uint64_t queued_ns = draw(&account->small_waits_ns, wall_ns);
    return (struct core_wait){queued_ns, draw(&account->owed_throttled_ns, queued_ns)};
}

/* All that is owed, for an event that is no snapshot. */
static struct still_event take_rest(struct ledger *ledger, struct thread_account *account,
                                    uint64_t until_ns, uint64_t kept_cpu_ns)
{
    advance(ledger, account, until_ns);
    uint64_t wall_ns = draw(&account->owed_wall_ns, UINT64_MAX);
    uint64_t waited_ns = draw(&account->owed_run_wait_ns, wall_ns);
    waited_ns += draw(&account->owed_sleep_wait_ns, wall_ns - waited_ns);
    account->ticks = account->owed_ticks_ns = 0;
    return (struct still_event){.thread = account->id,
                                .wall_ns = wall_ns,
                                .cpu_ns = take_cpu(ledger, account, kept_cpu_ns),
                                .wait = take_wait(ledger, account, wall_ns, waited_ns)};
}

static void send_still(struct ledger *ledger, const struct thread_account *account,
                       struct still_event still)
{
    if (still.wall_ns || still.cpu_ns)
        event_put(
            ledger->events,
            &(struct event){.type = EVENT_STILL, .time_ns = account->until_ns, .still = still});
}

static void write_off(struct ledger *ledger, struct thread_account *account, uint64_t until_ns,
                      uint64_t kept_cpu_ns)
{
    struct still_event still = take_rest(ledger, account, until_ns, kept_cpu_ns);
    still.is_unsampled = true;
    send_still(ledger, account, still);
}

void ledger_write_off(struct ledger *ledger, struct thread_account *account, uint64_t until_ns)
{
    write_off(ledger, account, until_ns, 0);
}

void ledger_discard(struct ledger *ledger, struct thread_account *account, uint64_t until_ns)
{
    account->owed_wall_ns -= advance(ledger, account, until_ns);
    account->ticks = account->owed_ticks_ns = 0;
    take_cpu(ledger, account, 0);
    forget_waits(account);
}

void ledger_set_timer(struct ledger *ledger, struct thread_account *account, bool has_timer,
                      bool is_running, uint64_t now_ns)
{
    uint64_t period_ns = ledger->timer_period_ns;
    if (has_timer && !account->has_timer && is_running &&
        now_ns > account->until_ns + 2 * period_ns)
        write_off(ledger, account, now_ns - period_ns, period_ns);
    account->has_timer = has_timer;
}

void ledger_tick(struct thread_account *account, uint64_t count, uint64_t time_ns)
{
    account->ticks += count;
    /* Of the first sample's ticks, only the last is known to have come after the look. */
    if (time_ns > account->read_by_ns)
        account->ticks_since_look += account->ticks_since_look ? count : MIN_OF(count, 1);
}

void ledger_observe_exit(const struct ledger *ledger, struct thread_account *account)
{
    /* Only the periods between those ticks are sure to have come after the look. */
    uint64_t used_ns = minus(account->ticks_since_look, 1) * ledger->timer_period_ns;
    account->owed_cpu_ns += used_ns;
    account->process->explained_ns += used_ns;
}

void ledger_sleep(struct ledger *ledger, struct thread_account *account, uint64_t until_ns)
{
    uint64_t slept_ns = advance(ledger, account, MIN_OF(until_ns, account->awake_by_ns));
    account->owed_wall_ns -= slept_ns;
    if (ledger->records_idle)
        send_still(ledger, account,
                   (struct still_event){.thread = account->id, .wall_ns = slept_ns});
}

/* Each of these three sets the snapshot's wall time and claim, and returns how much was waiting. */

static uint64_t weigh_by_interval(const struct ledger *ledger, struct thread_account *account,
                                  struct snapshot_event *snapshot)
{
    snapshot->wall_ns = draw(&account->owed_wall_ns, UINT64_MAX);
    /* The kernel reports a wait when it ends, so it can exceed this snapshot's time. */
    uint64_t waited_ns = draw(&account->owed_run_wait_ns, snapshot->wall_ns);
    uint64_t least_ns = MIN_OF(snapshot->wall_ns, ledger->period_ns) / LEAST_CLAIM_PARTS + 1;
    if (snapshot->state & SAMPLE_RUNNING)
        snapshot->cpu_claim_ns = MAX_OF(snapshot->wall_ns - waited_ns, least_ns);
    return waited_ns;
}

static uint64_t weigh_timed_run(const struct ledger *ledger, struct thread_account *account,
                                struct snapshot_event *snapshot)
{
    snapshot->cpu_claim_ns = ledger->timer_period_ns * MAX_OF(account->ticks, 1);
    account->owed_ticks_ns += ledger->timer_period_ns * draw(&account->ticks, UINT64_MAX);
    uint64_t *owed = &account->owed_wall_ns;
    uint64_t ran_ns = draw(owed, draw(&account->owed_ticks_ns, *owed));
    uint64_t waited_ns = draw(owed, draw(&account->owed_run_wait_ns, *owed));
    snapshot->wall_ns =
        ran_ns + waited_ns + draw(owed, MIN_OF(ran_ns, minus(*owed, MOST_OWED_WALL_NS)));
    return waited_ns;
}

static uint64_t weigh_timed_sleep(const struct ledger *ledger, struct thread_account *account,
                                  uint64_t round_ns, struct snapshot_event *snapshot)
{
    uint64_t free_ns = minus(account->owed_wall_ns, account->owed_ticks_ns);
    uint64_t waited_ns = draw(&free_ns, draw(&account->owed_sleep_wait_ns, free_ns));
    /* Aim to keep a reserve, so that no snapshot gets less for coming soon after another. */
    uint64_t reserve_ns = round_ns + ledger->timer_period_ns + account->owed_run_wait_ns;
    uint64_t slept_ns = minus((EVENING_PARTS - 1) * round_ns + free_ns, reserve_ns) / EVENING_PARTS;
    snapshot->wall_ns = draw(&account->owed_wall_ns, waited_ns + MIN_OF(slept_ns, free_ns));
    return waited_ns;
}

void ledger_snapshot(struct ledger *ledger, struct thread_account *account, uint64_t time_ns,
                     uint64_t round_ns, const struct snapshot_event *snapshot)
{
    account->awake_by_ns = UINT64_MAX;
    if (account->process->is_paused) {
        ledger_discard(ledger, account, time_ns);
        return;
    }
    advance(ledger, account, time_ns);
    struct event event = {
        .type = EVENT_SNAPSHOT, .time_ns = account->until_ns, .snapshot = *snapshot};
    struct snapshot_event *sent = &event.snapshot;
    bool is_running = sent->state & SAMPLE_RUNNING;
    uint64_t waited_ns = !account->has_timer ? weigh_by_interval(ledger, account, sent)
                         : is_running        ? weigh_timed_run(ledger, account, sent)
                                             : weigh_timed_sleep(ledger, account, round_ns, sent);
    sent->thread = account->id;
    sent->wait = take_wait(ledger, account, sent->wall_ns, waited_ns);
    sent->cpu_ns = take_cpu(ledger, account, 0);
    if (ledger->is_instant) {
        sent->wall_ns = ledger->period_ns;
        sent->cpu_ns = is_running ? ledger->period_ns : 0;
    }
    if (is_running || ledger->records_idle)
        event_put(ledger->events, &event);
    else
        send_still(ledger, account,
                   (struct still_event){.thread = account->id, .cpu_ns = sent->cpu_ns});
}

void ledger_end_thread(struct ledger *ledger, struct thread_account *account, uint64_t end_ns,
                       bool is_asleep)
{
    struct still_event rest = take_rest(ledger, account, end_ns, 0);
    struct thread_end_event end = {account->id, rest.wall_ns, rest.cpu_ns, rest.wait};
    if (is_asleep && !ledger->records_idle)
        end = (struct thread_end_event){.id = account->id, .cpu_ns = rest.cpu_ns};
    event_put(
        ledger->events,
        &(struct event){.type = EVENT_THREAD_END, .time_ns = account->until_ns, .thread_end = end});
    forget_waits(account);
    account->id = 0;
    account->has_timer = false;
    account->ticks_since_look = 0;
}

void ledger_end_process(struct ledger *ledger, struct process_account *process, uint64_t end_ns,
                        uint64_t tree_cpu_ns)
{
    uint64_t unseen_ns = ledger_unexplained(process);
    process->explained_ns += unseen_ns;
    ledger->total_cpu_ns += draw(&unseen_ns, draw(&process->early_ns, UINT64_MAX));
    unseen_ns = MAX_OF(unseen_ns, minus(tree_cpu_ns, ledger->total_cpu_ns));
    ledger->total_cpu_ns += unseen_ns;
    event_put(ledger->events,
              &(struct event){.type = EVENT_PROCESS_END,
                              .time_ns = end_ns,
                              .process_end = {process->id, ledger->is_instant ? 0 : unseen_ns}});
    process->id = 0;
    process->is_paused = false;
}

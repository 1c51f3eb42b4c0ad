#include "recorder/sampler/round.h"

#include "recorder/os_resident.h"
#include "recorder/sampler/roster.h"
#include "recorder/sampler/task_round.h"

static void count_hold(struct sampler *sampler, struct thread *thread,
                       const struct snapshot *snapshot)
{
    uint64_t held_ns = snapshot->time_ns - snapshot->held_since_ns;
    sampler->counters.stops++;
    sampler->counters.unrepaired += snapshot->is_unrepaired;
    sampler->counters.held_ns += held_ns;
    sampler->counters.longest_hold_ns = MAX_OF(sampler->counters.longest_hold_ns, held_ns);
    schedule_count_hold(&thread->core.schedule, snapshot->held_since_ns, snapshot->time_ns);
    if (thread->was_refused)
        roster_refuse(sampler, thread->process, NULL);
    thread->was_refused = false;
}

static void want_stop(struct sampler *sampler, struct thread *thread)
{
    if (!thread->wants_stop)
        thread->wants_stop = vector_append(&sampler->to_stop, thread);
}

void round_take_snapshot(void *context, const struct snapshot *snapshot)
{
    struct sampler *sampler = context;
    struct thread *thread = (struct thread *)snapshot->subject;
    struct schedule *schedule = &sampler->core.schedule;
    enum outcome outcome = snapshot->outcome;
    if (snapshot->held_since_ns)
        count_hold(sampler, thread, snapshot);
    ledger_tick(&thread->core.account, snapshot->ticks, snapshot->time_ns);
    sampler->counters.copies += snapshot->ticks && outcome != NEEDS_STOP;
    sampler->counters.spared += snapshot->spared_ticks;
    if (outcome == INCOMPLETE || outcome == NEEDS_STOP)
        schedule->last_activity_ns = schedule->round_ns;
    sampler->counters.torn += outcome == TORN;
    sampler->counters.unusable +=
        outcome == INCOMPLETE || (outcome == NEEDS_STOP && thread->wants_stop);
    if (outcome == NEEDS_STOP)
        want_stop(sampler, thread);
    if (outcome == MISMATCH)
        roster_step(sampler, thread->process, ON_MISMATCH);
    if (outcome != COPIED)
        return;

    if (snapshot->asks_for_pause)
        roster_step(sampler, thread->process, ON_PAUSE);
    /* The kernel reports a wait for a core when it ends, and one may have since the last look. */
    bool has_waited =
        snapshot->held_since_ns > thread->core.account.looked_ns &&
        schedule_is_long_wait(snapshot->held_since_ns - thread->core.account.looked_ns);
    if (has_waited || thread->core.state == THREAD_ASLEEP)
        roster_recount(thread, os_now_ns());
    struct snapshot_event event = snapshot->event;
    if (thread->process->program.tasks)
        tasks_find_running(thread->process->program.tasks, &event);
    core_step_thread(&sampler->core, &thread->core, snapshot->is_parked ? ON_PARKED : ON_SAMPLED,
                     snapshot->time_ns, &event);
}

static void drain_timers(struct sampler *sampler, bool drops)
{
    struct capturer *capture = &sampler->capture;
    if (capture->method->drain)
        sampler->counters.lost += capture->method->drain(capture, drops);
}

static void take_runner(struct sampler *sampler, struct thread *thread)
{
    struct capturer *capture = &sampler->capture;
    if (os_now_ns() < thread->core.schedule.next_stop_ns) {
        sampler->counters.spared += !thread->process->refusal;
        return;
    }
    struct error *error = capture->method->take(capture, &thread->subject);
    if (error) {
        thread->was_refused = true;
        roster_refuse(sampler, thread->process, error);
        schedule_retry_stop(&sampler->core.schedule, &thread->core.schedule);
    }
}

static void stop_runners(struct sampler *sampler)
{
    vector_for_each (item, &sampler->to_stop) {
        struct thread *thread = *item;
        thread->wants_stop = false;
        /* One that its timer could not copy was listed without a look. */
        struct os_look look = {.activity = OS_RUNNING};
        if (thread->core.account.has_timer)
            roster_look(sampler, thread, os_now_ns(), &look);
        if (look.activity == OS_RUNNING && thread->subject.id &&
            roster_prepare(sampler, thread->process))
            take_runner(sampler, thread);
    }
    sampler->to_stop.count = 0;
}

void round_serve_timers(struct sampler *sampler, bool drops)
{
    vector_for_each (process, &sampler->processes) {
        if (!drops && (*process)->task_pace.debt_ns && sampler->capture.method->drain)
            task_round_run(sampler, *process);
    }
    drain_timers(sampler, drops);
    stop_runners(sampler);
}

/* Its time must not go to the stack that it had before, or the one that it is next seen with. */
static void check_sight(struct sampler *sampler, struct thread *thread)
{
    struct core *core = &sampler->core;
    uint64_t now_ns = core->schedule.round_ns;
    bool is_spared = now_ns < thread->core.schedule.next_stop_ns && !thread->process->refusal;
    /* A new timer cures it if the kernel has taken the old one. */
    if (!is_spared &&
        schedule_is_overdue(&core->schedule, &thread->core.schedule,
                            thread->core.account.owed_cpu_ns) &&
        core_step_thread(core, &thread->core, ON_OVERDUE, now_ns, NULL))
        roster_set_timer(sampler, thread, false, false);
}

/* Of a thread that has moved. False if it is worth another look at once. */
static bool sample(struct sampler *sampler, struct thread *thread, const struct os_look *look,
                   bool was_asleep)
{
    struct schedule *schedule = &sampler->core.schedule;
    struct subject *subject = &thread->subject;
    bool is_asleep = look->activity == OS_ASLEEP;
    bool is_paused = thread->process->core.state == PROCESS_PAUSED;
    subject->stack_root = channel_stack_root(sampler->channel, subject->id);
    /* A thread that has only ever slept is not worth a timer. */
    bool has_timer = (!is_asleep || was_asleep || thread->core.account.has_timer) &&
                     roster_set_timer(sampler, thread, true, !is_asleep);
    if (!has_timer || was_asleep || is_asleep)
        schedule->last_activity_ns = schedule->round_ns;

    if (is_asleep)
        return capture_sleeper(&sampler->capture, subject, &look->registers,
                               sampler->options->records_idle && !is_paused);
    if (is_paused)
        core_step_thread(&sampler->core, &thread->core, ON_SAMPLED, schedule->round_ns,
                         &(struct snapshot_event){0});
    else if (!sampler->capture.method->holds_threads)
        take_runner(sampler, thread);
    else if (look->activity == OS_RUNNING && !has_timer)
        want_stop(sampler, thread);
    return true;
}

/* False if it is worth another look at once. */
static bool visit(struct sampler *sampler, struct thread *thread)
{
    struct core *core = &sampler->core;
    uint64_t now_ns = core->schedule.round_ns;
    struct os_look look;
    roster_look(sampler, thread, now_ns, &look);
    if (look.activity == OS_UNMOVED)
        core_step_thread(core, &thread->core, ON_UNMOVED, now_ns, NULL);
    if (look.activity == OS_UNMOVED || look.activity == OS_GONE)
        return true;

    /* What its timer took comes before this look, and before any change of mappings. */
    drain_timers(sampler, false);
    bool was_asleep = core_step_thread(core, &thread->core, ON_MOVED, now_ns, NULL);
    thread->may_be_renamed = thread->process->core.schedule.has_moved = true;
    thread->process->owes_task_look = true;
    if (thread->subject.is_first && thread->core.account.owed_cpu_ns > core->ledger.timer_period_ns)
        roster_check_timer(sampler, thread);
    if (look.activity == OS_RUNNING)
        check_sight(sampler, thread);
    return thread->core.state == THREAD_DONE || !roster_prepare(sampler, thread->process) ||
           sample(sampler, thread, &look, was_asleep);
}

static bool read_clock_if_due(struct sampler *sampler, struct process *process)
{
    if (!schedule_reads_clock(&sampler->core.schedule, &process->core.schedule))
        return false;
    uint64_t start_ns = os_now_ns();
    bool is_read = roster_read_clock(sampler, process);
    schedule_count_clock(&process->core.schedule, start_ns, os_now_ns());
    return is_read;
}

static void visit_if_due(struct sampler *sampler, struct thread *thread, bool sweeps)
{
    const struct thread_schedule *plan = &thread->core.schedule;
    uint64_t unmoved_ns = schedule_proven_unmoved(&thread->process->core.schedule, plan);
    if (unmoved_ns)
        core_step_thread(&sampler->core, &thread->core, ON_UNMOVED, unmoved_ns, NULL);
    if (!sweeps && sampler->core.schedule.round_ns < plan->next_look_ns)
        return;
    if (!visit(sampler, thread))
        visit(sampler, thread);
    /* A thread that was slow to stop must not wait for all the looks. */
    capture_wait(&sampler->capture, 0);
    roster_note_births(sampler);
}

/* Returns how many of its threads sleep. */
static size_t visit_process(struct sampler *sampler, struct process *process)
{
    const struct schedule *schedule = &sampler->core.schedule;
    struct process_schedule *plan = &process->core.schedule;
    const struct process_account *account = &process->core.account;
    roster_poll(sampler, process);
    /* These two come before the looks, so that what happens meanwhile raises no alarm. */
    bool has_clock = read_clock_if_due(sampler, process);
    size_t counted = plan->skips_sleepers ? os_process_thread_count(process->program.os) : SIZE_MAX;

    bool sweeps = schedule_sweeps(schedule, plan);
    uint64_t sweep_start_ns = sweeps ? os_now_ns() : 0;
    struct thread **threads = process->threads.items;
    size_t visits = schedule_begin_visits(schedule, plan, process->threads.count, sweeps);
    size_t sleepers = process->threads.count - visits;
    /* The kernel counts the first thread until the end. */
    size_t living = sleepers + process->has_lost_first_thread;
    plan->skips_sleepers = sleepers != 0;
    plan->near_count = 0;
    for (size_t i = 0; i < visits; i++) {
        struct thread *thread = threads[i];
        visit_if_due(sampler, thread, sweeps);
        sleepers += thread->core.state == THREAD_ASLEEP;
        living += thread->core.state != THREAD_GONE;
        plan->skips_sleepers |= thread->core.schedule.next_look_ns > schedule->round_ns;
        if (thread->subject.is_first || !schedule_set_aside(plan, &thread->core.schedule)) {
            threads[i] = threads[plan->near_count];
            threads[plan->near_count++] = thread;
        }
    }
    if (sweeps)
        schedule_count_sweep(plan, sweep_start_ns, os_now_ns());
    if (has_clock)
        schedule_judge_clock(schedule, plan, ledger_unexplained(account), sweeps);
    if (has_clock && os_cpu_time_is_exact)
        schedule_judge_gap(plan, account->clock_ns - account->explained_ns);
    schedule_judge_runnable(schedule, plan, sampler->sightings.runnable,
                            living - sleepers - process->has_lost_first_thread);
    schedule_judge_count(schedule, plan, counted, living);
    return sleepers;
}

static void read_resident_size(struct sampler *sampler, struct process *process)
{
    const struct schedule *schedule = &sampler->core.schedule;
    bool has_run = process->prepared_round == schedule->round;
    if (!core_knows_program(&process->core) ||
        !resident_pace_is_due(&process->resident_pace, schedule->round_ns, has_run))
        return;
    uint64_t bytes = os_process_resident_size(process->program.os);
    if (resident_pace_count(&process->resident_pace, schedule->round_ns, bytes))
        event_put(&sampler->outbox, &(struct event){.type = EVENT_RESIDENT,
                                                    .time_ns = schedule->round_ns,
                                                    .resident = {process->program.id, bytes}});
}

void round_run(struct sampler *sampler)
{
    roster_discover(sampler, false);
    size_t sleepers = 0;
    vector_for_each (process, &sampler->processes) {
        const struct process_schedule *plan = &(*process)->core.schedule;
        bool was_calm = plan->sweep_until_ns <= sampler->core.schedule.round_ns;
        size_t asleep = visit_process(sampler, *process);
        /* Its clock has just shown that some sleeper runs. The sweep need not wait for a round. */
        if (was_calm && plan->sweep_until_ns > sampler->core.schedule.round_ns)
            asleep = visit_process(sampler, *process);
        sleepers += asleep;
        task_round_run(sampler, *process);
        stop_runners(sampler);
        roster_upkeep(sampler, *process, false);
        read_resident_size(sampler, *process);
    }
    sampler->core.schedule.sleepers = sleepers;
    roster_remove_gone(sampler);
}

void round_run_last(struct sampler *sampler)
{
    drain_timers(sampler, false);
    sampler->to_stop.count = 0;
    vector_for_each (process, &sampler->processes) {
        roster_upkeep(sampler, *process, true);
        roster_read_clock(sampler, *process);
        vector_for_each (thread, &(*process)->threads) {
            struct os_look look;
            roster_look(sampler, *thread, sampler->core.schedule.round_ns, &look);
        }
    }
    roster_remove_gone(sampler);
}

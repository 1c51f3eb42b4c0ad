/*
 * A sleeper that has not been on a core since its snapshot has the same stack, and learning that
 * takes one small read. Even so, thousands of them would fill a core. So where there are many, a
 * thread is looked at the less often the longer it has slept, for as long as its process's CPU
 * clock shows no time that the known runners do not explain.
 */
#include "recorder/sampler/round.h"

#include "formats/base/duration.h"
#include "recorder/sampler/probed.h"
#include "recorder/sampler/roster.h"
#include "recorder/sampler/snapshot.h"

/* Up to this many looks a second, every sleeper is looked at in every round. */
#define CHEAP_LOOKS_PER_SECOND 2000U
#define SLEEP_PER_LOOK 4
#define LONGEST_LOOK_INTERVAL_NS (400 * NS_PER_MS)
#define STILL_INTERVAL_NS (100 * NS_PER_MS)

/* A process is restless if unexplained CPU time exceeds this, and one part in so many. */
#define RESTLESS_CPU_NS (300 * NS_PER_US)
#define RESTLESS_TIME_PER_CPU 50
#define RESTLESS_NS (250 * NS_PER_MS)

/* A thread that uses this much CPU time over so many looks, without a sample, is out of sight. */
#define OUT_OF_SIGHT_CPU_NS (100 * NS_PER_MS)
#define OUT_OF_SIGHT_LOOKS 4U

/* Bound the sampler's own CPU time: each of these waits so many times what it cost. */
#define SWEEP_INTERVAL_PER_COST 4
#define CLOCK_INTERVAL_PER_COST 50

static void look_at(struct thread *thread, struct os_look *look)
{
    os_thread_look(thread->os, look);
    thread->is_gone = look->activity == OS_GONE;
    if (thread->is_gone)
        return;
    /* A thread that takes over the first one's id in exec brings its own counters along. */
    if (look->cpu_ns < thread->cpu_ns || look->queued_ns < thread->queued_ns) {
        thread->cpu_ns = thread->told_cpu_ns = look->cpu_ns;
        thread->queued_ns = thread->told_queued_ns = look->queued_ns;
    }
    /*
     * A wait for a core next to a sleep is part of it, not of the probe's next sample: a thread
     * waits when it has woken, and when it has woken another, as in handing over the GIL.
     */
    if (thread->orders && (thread->looked_asleep || look->activity == OS_ASLEEP))
        thread->told_queued_ns += look->queued_ns - thread->queued_ns;
    if (look->activity != OS_UNMOVED)
        thread->looked_asleep = look->activity == OS_ASLEEP;
    thread->process->seen_cpu_ns += look->cpu_ns - thread->cpu_ns;
    thread->cpu_ns = look->cpu_ns;
    thread->queued_ns = look->queued_ns;
}

static void visit_unmoved(struct sampler *sampler, struct thread *thread)
{
    uint64_t now_ns = sampler->round_ns;
    if (!thread->id || !thread->asleep_since_ns)
        return;
    if (now_ns >= thread->told_until_ns + STILL_INTERVAL_NS)
        thread_send_still(sampler, thread, now_ns);
    if (sampler->sleepers * NS_PER_S > CHEAP_LOOKS_PER_SECOND * sampler->round_period_ns)
        thread->next_look_ns = now_ns + MIN_OF((now_ns - thread->asleep_since_ns) / SLEEP_PER_LOOK,
                                               LONGEST_LOOK_INTERVAL_NS);
}

/* Its time must not go to the stack that it had before, or the one that it is next seen with. */
static void check_sight(struct sampler *sampler, struct thread *thread)
{
    bool is_spared = sampler->round_ns < thread->next_stop_ns && !thread->process->is_refused;
    if (!thread->id || is_spared || ++thread->unsampled_looks < OUT_OF_SIGHT_LOOKS ||
        thread->cpu_ns - thread->told_cpu_ns <
            OUT_OF_SIGHT_CPU_NS + 2 * sampler->options->period_ns)
        return;
    thread->is_out_of_sight = true;
    thread->unsent_samples = 0;
    thread_send_unsampled(sampler, thread, sampler->round_ns, 0);
    /* A new timer cures it if the kernel has taken the old one. */
    probed_unwatch(sampler, thread);
}

/* False if it is worth another look at once. */
static bool visit(struct sampler *sampler, struct thread *thread)
{
    struct os_look look;
    look_at(thread, &look);
    if (look.activity == OS_UNMOVED)
        visit_unmoved(sampler, thread);
    if (look.activity == OS_UNMOVED || look.activity == OS_GONE)
        return true;

    /* What the probe took of it comes before this look, and before any change of mappings. */
    probed_drain(sampler);
    bool was_asleep = thread->asleep_since_ns != 0;
    if (was_asleep)
        thread_send_still(sampler, thread, sampler->last_round_ns);
    thread->asleep_since_ns = thread->next_look_ns = 0;
    thread->has_moved = thread->process->has_moved = true;
    if (look.activity == OS_RUNNING)
        check_sight(sampler, thread);
    if ((sampler->options->is_once && thread->is_sampled) ||
        !roster_prepare(sampler, thread->process))
        return true;
    /* A thread that has only ever slept is not worth a timer. */
    bool is_probed = (look.activity != OS_ASLEEP || was_asleep || thread->orders) &&
                     probed_watch(sampler, thread, look.activity != OS_ASLEEP);
    if (!is_probed || was_asleep || look.activity == OS_ASLEEP)
        sampler->last_stir_ns = sampler->round_ns;
    if (thread->process->is_paused) {
        /* Parked, a sleeper costs little until the program resumes. */
        if (look.activity == OS_ASLEEP)
            os_thread_slept_on(thread->os);
        thread_take_wall(thread, sampler->round_ns);
        thread_take_cpu(sampler, thread);
    } else if (look.activity == OS_ASLEEP) {
        if (!snapshot_sleeping(sampler, thread, &look.registers))
            return false;
        thread->asleep_since_ns = sampler->round_ns;
    } else if (sampler->options->capture == CAPTURE_PEEK) {
        snapshot_running(sampler, thread);
    } else if (look.activity == OS_RUNNING && !is_probed) {
        (void)vector_append(&sampler->runners, thread);
    }
    return true;
}

/* A thread that was slow to stop must not wait for all the looks. */
static void serve_stopped(struct sampler *sampler)
{
    for (struct os_stop stop; os_tracker_wait(sampler->tracker, 0, &stop);)
        snapshot_stopped(sampler, &stop);
}

static bool read_clock_if_due(struct sampler *sampler, struct process *process)
{
    if (!process->skips_sleepers || sampler->round_ns < process->next_clock_ns)
        return false;
    uint64_t start_ns = os_now_ns();
    bool is_read = os_process_cpu_time(process->os, &process->clock_ns);
    process->next_clock_ns =
        start_ns + MIN_OF((os_now_ns() - start_ns) * CLOCK_INTERVAL_PER_COST, STILL_INTERVAL_NS);
    return is_read;
}

/* The clock was read before the looks, so time that a runner used meanwhile raises no alarm. */
static void judge_restlessness(struct sampler *sampler, struct process *process, bool was_swept)
{
    uint64_t gap_ns = process->clock_ns - MIN_OF(process->clock_ns, process->seen_cpu_ns);
    uint64_t allowed_ns =
        RESTLESS_CPU_NS + (sampler->round_ns - process->last_sweep_ns) / RESTLESS_TIME_PER_CPU;
    if (was_swept)
        process->known_gap_ns = MAX_OF(process->known_gap_ns, gap_ns);
    else if (gap_ns > process->known_gap_ns + allowed_ns)
        process->restless_until_ns = sampler->round_ns + RESTLESS_NS;
    if (was_swept || gap_ns <= process->known_gap_ns)
        process->last_sweep_ns = sampler->round_ns;
}

/* Returns how many of its threads sleep. */
static size_t visit_process(struct sampler *sampler, struct process *process)
{
    uint64_t now_ns = sampler->round_ns;
    roster_poll(sampler, process);
    bool has_clock = read_clock_if_due(sampler, process);
    bool sweeps = now_ns < process->restless_until_ns && now_ns >= process->next_sweep_ns;
    uint64_t sweep_start_ns = sweeps ? os_now_ns() : 0;
    size_t sleepers = 0;
    process->skips_sleepers = false;
    vector_for_each (item, &process->threads) {
        struct thread *thread = *item;
        if (sweeps || now_ns >= thread->next_look_ns) {
            if (!visit(sampler, thread))
                visit(sampler, thread);
            serve_stopped(sampler);
        }
        sleepers += thread->asleep_since_ns != 0;
        process->skips_sleepers |= thread->next_look_ns > now_ns;
    }
    if (sweeps)
        process->next_sweep_ns =
            sweep_start_ns + (os_now_ns() - sweep_start_ns) * SWEEP_INTERVAL_PER_COST;
    if (has_clock)
        judge_restlessness(sampler, process, sweeps);
    return sleepers;
}

static void stop_runner(struct sampler *sampler, struct thread *thread)
{
    if (os_now_ns() < thread->next_stop_ns) {
        sampler->counters.spared += !thread->process->is_refused;
        return;
    }
    bool is_asked;
    struct error *error = os_thread_request_stop(thread->os, &is_asked);
    if (error) {
        roster_refuse(sampler, thread->process, error);
        thread->next_stop_ns = sampler->round_ns + STILL_INTERVAL_NS;
    }
    struct os_stop stop;
    if (is_asked && os_tracker_wait_briefly(sampler->tracker, &stop))
        snapshot_stopped(sampler, &stop);
    serve_stopped(sampler);
}

void round_serve_probe(struct sampler *sampler)
{
    probed_drain(sampler);
    vector_for_each (tid, &sampler->to_stop) {
        struct thread *thread = map_find_pointer(&sampler->thread_by_tid, *tid);
        if (!thread)
            continue;
        struct os_look look;
        thread->wants_stop = false;
        look_at(thread, &look);
        if (look.activity != OS_RUNNING || !roster_prepare(sampler, thread->process))
            continue;
        if (thread->asleep_since_ns)
            thread_send_still(sampler, thread, os_now_ns() - sampler->probe_period_ns);
        thread->asleep_since_ns = thread->next_look_ns = 0;
        stop_runner(sampler, thread);
    }
    sampler->to_stop.count = 0;
}

void round_run(struct sampler *sampler)
{
    roster_discover(sampler, false);
    size_t sleepers = 0;
    vector_for_each (process, &sampler->processes) {
        sampler->runners.count = 0;
        sleepers += visit_process(sampler, *process);
        vector_for_each (thread, &sampler->runners)
            stop_runner(sampler, *thread);
        roster_upkeep(sampler, *process, false);
    }
    sampler->sleepers = sleepers;
    roster_remove_gone(sampler);
}

void round_run_last(struct sampler *sampler)
{
    probed_drain(sampler);
    vector_for_each (process, &sampler->processes) {
        roster_upkeep(sampler, *process, true);
        vector_for_each (thread, &(*process)->threads) {
            struct os_look look;
            look_at(*thread, &look);
        }
    }
    roster_remove_gone(sampler);
}

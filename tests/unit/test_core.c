/* The sampler's core on its own: its tables, its ledger and its schedule, on a made-up clock. */
#include "formats/base/duration.h"
#include "recorder/core/core.h"
#include "tests/unit/unit.h"

#define MS NS_PER_MS
#define PERIOD (10 * MS)
#define START (1000 * MS)

struct sums {
    uint64_t wall_ns;
    uint64_t running_ns; /* Of the wall time, as are the next four. */
    uint64_t asleep_ns;
    uint64_t unsampled_ns;
    uint64_t queued_ns;
    uint64_t throttled_ns;
    uint64_t cpu_ns;
    uint64_t unseen_cpu_ns;
    unsigned snapshots;
    unsigned waits;
    unsigned ends;
};

/* One process with one thread, and the kernel's counters for that. */
struct rig {
    struct core core;
    struct buffer events;
    struct core_process process;
    struct core_thread thread;
    struct reading kernel;
    struct sums sums;
};

static void count(struct sums *sums, uint64_t *kind, uint64_t wall_ns, uint64_t cpu_ns,
                  struct core_wait wait)
{
    assert_true(wait.throttled_ns <= wait.queued_ns && wait.queued_ns <= wall_ns);
    if (kind)
        *kind += wall_ns - wait.queued_ns;
    sums->wall_ns += wall_ns;
    sums->cpu_ns += cpu_ns;
    sums->queued_ns += wait.queued_ns;
    sums->throttled_ns += wait.throttled_ns;
    sums->waits += wait.queued_ns != 0;
}

static void take_events(struct rig *rig)
{
    struct sums *sums = &rig->sums;
    struct event event;
    for (size_t at = 0; at < rig->events.size;) {
        at += event_get(rig->events.data + at, rig->events.size - at, &event);
        if (event.type == EVENT_SNAPSHOT)
            count(sums, event.snapshot.state ? &sums->running_ns : &sums->asleep_ns,
                  event.snapshot.wall_ns, event.snapshot.cpu_ns, event.snapshot.wait);
        else if (event.type == EVENT_STILL)
            count(sums, event.still.is_unsampled ? &sums->unsampled_ns : &sums->asleep_ns,
                  event.still.wall_ns, event.still.cpu_ns, event.still.wait);
        else if (event.type == EVENT_THREAD_END)
            count(sums, NULL, event.thread_end.wall_ns, event.thread_end.cpu_ns,
                  event.thread_end.wait);
        else
            sums->unseen_cpu_ns += event.process_end.unclaimed_cpu_ns;
        sums->snapshots += event.type == EVENT_SNAPSHOT;
        sums->ends += event.type == EVENT_THREAD_END;
    }
    buffer_deinit(&rig->events);
}

static bool step(struct rig *rig, enum thread_input input, bool is_running)
{
    struct snapshot_event snapshot = {.state = is_running ? SAMPLE_RUNNING : 0};
    bool has_moved =
        core_step_thread(&rig->core, &rig->thread, input, rig->kernel.time_ns, &snapshot);
    take_events(rig);
    return has_moved;
}

static void start(struct rig *rig, enum pace pace)
{
    *rig = (struct rig){.kernel.time_ns = START};
    rig->core.ledger = (struct ledger){.events = &rig->events,
                                       .period_ns = PERIOD,
                                       .timer_period_ns = PERIOD,
                                       .records_idle = true,
                                       .is_instant = pace == PACE_ONCE};
    schedule_init(&rig->core.schedule, pace, PERIOD, START, 0);
    schedule_begin_round(&rig->core.schedule, START);
    assert_int_equal(core_step_process(&rig->process, ON_NEW_PROGRAM), DUTY_BEGIN_PROGRAM);
    core_begin_program(&rig->core, &rig->process);
    ledger_open(&rig->thread.account, &rig->process.account, START, &rig->kernel);
    assert_true(step(rig, ON_ANNOUNCED, false));
    ledger_set_timer(&rig->core.ledger, &rig->thread.account, pace == PACE_TIMERS, true, START);
}

static void pass(struct rig *rig, uint64_t slept_ns, uint64_t queued_ns, uint64_t ran_ns)
{
    rig->kernel.time_ns += slept_ns + queued_ns + ran_ns;
    rig->kernel.queued_ns += queued_ns;
    rig->kernel.cpu_ns += ran_ns;
}

/* Begins a round with a look. */
static bool look(struct rig *rig, bool is_asleep)
{
    schedule_begin_round(&rig->core.schedule, rig->kernel.time_ns);
    rig->kernel.is_asleep = is_asleep;
    return ledger_observe(&rig->thread.account, &rig->kernel);
}

static void sample_runner(struct rig *rig)
{
    look(rig, false);
    step(rig, ON_MOVED, true);
    ledger_tick(&rig->thread.account, 1, rig->kernel.time_ns);
    assert_true(step(rig, ON_SAMPLED, true));
}

static void sample_sleeper(struct rig *rig)
{
    look(rig, true);
    step(rig, ON_MOVED, false);
    assert_true(step(rig, ON_PARKED, false));
}

static void end_program(struct rig *rig, uint64_t clock_ns, uint64_t tree_cpu_ns)
{
    step(rig, ON_REPLACED, false);
    rig->process.account.clock_ns = clock_ns;
    core_end_program(&rig->core, &rig->process, rig->kernel.time_ns, tree_cpu_ns);
    take_events(rig);
}

/* The tables */

TEST(every_sequence_of_five_inputs_accounts_for_the_life_once)
{
    enum {
        LENGTH = 5
    };
    unsigned sequences = 1;
    for (int i = 0; i < LENGTH; i++)
        sequences *= THREAD_INPUT_COUNT;
    for (unsigned number = 0; number < 2 * sequences; number++) {
        struct rig rig;
        start(&rig, number % 2 ? PACE_TIMERS : PACE_ROUNDS);
        uint64_t counted_ns = 0;
        uint64_t used_ns = 0;
        for (unsigned i = 0, left = number / 2; i <= LENGTH; i++, left /= THREAD_INPUT_COUNT) {
            enum thread_input input = i < LENGTH ? left % THREAD_INPUT_COUNT : ON_EXITED;
            bool is_asleep = input == ON_UNMOVED;
            pass(&rig, is_asleep ? 200 * MS : 0, is_asleep ? 0 : 7 * MS, is_asleep ? 0 : 4 * MS);
            look(&rig, is_asleep);
            bool had_id = rig.thread.account.id != 0;
            unsigned ends = rig.sums.ends;
            step(&rig, input, input != ON_PARKED);
            bool has_id = rig.thread.account.id != 0;
            assert_int_equal(has_id,
                             rig.thread.state != THREAD_NEW && rig.thread.state != THREAD_GONE);
            assert_int_equal(rig.sums.ends - ends, had_id && !has_id);
            assert_true(rig.sums.wall_ns <= rig.kernel.time_ns - START);
            if (had_id && !has_id) {
                counted_ns = rig.kernel.time_ns - START;
                used_ns = rig.kernel.cpu_ns;
            }
        }
        assert_int_equal(rig.thread.state, THREAD_GONE);
        assert_int_equal(rig.sums.wall_ns, counted_ns);
        assert_int_equal(rig.sums.cpu_ns, used_ns);
        assert_true(rig.sums.queued_ns <= rig.kernel.queued_ns);
    }
}

TEST(programs_begin_and_end_in_turn_whatever_happens)
{
    for (unsigned state_now = 0; state_now < PROCESS_STATE_COUNT; state_now++) {
        for (unsigned input = 0; input < PROCESS_INPUT_COUNT; input++) {
            struct core_process process = {.state = state_now};
            unsigned duties = core_step_process(&process, input);
            bool had_program = state_now != PROCESS_STARTING;
            bool keeps_program = had_program && !(duties & DUTY_END_PROGRAM);
            assert_true(had_program || !(duties & DUTY_END_PROGRAM));
            assert_false(keeps_program && duties & DUTY_BEGIN_PROGRAM);
            assert_int_equal(process.state != PROCESS_STARTING,
                             keeps_program || duties & DUTY_BEGIN_PROGRAM);
            assert_false(input == ON_END && process.state != PROCESS_STARTING);
            assert_false(input == ON_MISMATCH && core_knows_program(&process));
        }
    }
}

TEST(a_pause_outlasts_a_doubt_and_its_time_is_left_out)
{
    struct rig rig;
    start(&rig, PACE_ROUNDS);
    assert_int_equal(core_step_process(&rig.process, ON_PAUSE), DUTY_SWITCH);
    core_switch(&rig.process);
    core_step_process(&rig.process, ON_MISMATCH);
    core_step_process(&rig.process, ON_SAME_PROGRAM);
    pass(&rig, 0, 50 * MS, 50 * MS);
    sample_runner(&rig);
    assert_int_equal(core_step_process(&rig.process, ON_RESUME), DUTY_SWITCH);
    core_switch(&rig.process);
    pass(&rig, 0, 0, PERIOD);
    sample_runner(&rig);
    end_program(&rig, rig.kernel.cpu_ns, rig.kernel.cpu_ns);
    assert_int_equal(rig.sums.snapshots, 1);
    assert_int_equal(rig.sums.running_ns, PERIOD);
    assert_int_equal(rig.sums.cpu_ns + rig.sums.unseen_cpu_ns, PERIOD);
}

TEST(a_single_snapshot_stands_for_one_period)
{
    struct rig rig;
    start(&rig, PACE_ONCE);
    pass(&rig, 0, 30 * MS, 3 * MS);
    sample_runner(&rig);
    pass(&rig, 0, 0, 3 * MS);
    look(&rig, false);
    assert_false(step(&rig, ON_SAMPLED, true));
    end_program(&rig, 99 * MS, 99 * MS);
    assert_int_equal(rig.sums.snapshots, 1);
    assert_int_equal(rig.sums.wall_ns, PERIOD);
    assert_int_equal(rig.sums.cpu_ns + rig.sums.unseen_cpu_ns + rig.sums.queued_ns, PERIOD);
}

/* The ledger */

TEST(a_third_of_a_core_is_two_thirds_waiting)
{
    for (enum pace pace = PACE_ROUNDS; pace <= PACE_TIMERS; pace++) {
        struct rig rig;
        start(&rig, pace);
        for (int i = 0; i < 100; i++) {
            pass(&rig, 0, 2 * PERIOD, PERIOD);
            rig.process.account.throttled_ns += i < 25 ? 2 * PERIOD : 0;
            sample_runner(&rig);
        }
        assert_int_equal(rig.sums.running_ns, 100 * PERIOD);
        assert_int_equal(rig.sums.queued_ns, 200 * PERIOD);
        assert_int_equal(rig.sums.throttled_ns, 50 * PERIOD);
    }
}

TEST(short_waits_are_saved_up)
{
    struct rig rig;
    start(&rig, PACE_ROUNDS);
    for (int i = 0; i < 1000; i++) {
        pass(&rig, 0, 25 * NS_PER_US, PERIOD);
        sample_runner(&rig);
    }
    assert_int_equal(rig.sums.waits, 2);
    assert_int_equal(rig.sums.queued_ns, 2 * PERIOD);
}

TEST(a_wait_after_waking_is_no_sleep)
{
    struct rig rig;
    start(&rig, PACE_ROUNDS);
    sample_sleeper(&rig);
    /* The kernel shows nothing of the wait, which is the last 50 ms, until it is over. */
    for (int i = 0; i < 8; i++) {
        pass(&rig, PERIOD, 0, 0);
        look(&rig, true);
        step(&rig, ON_UNMOVED, false);
    }
    rig.kernel.queued_ns += 50 * MS;
    pass(&rig, 0, 0, MS);
    sample_runner(&rig);
    assert_int_equal(rig.sums.asleep_ns, 30 * MS);
    assert_int_equal(rig.sums.queued_ns, 50 * MS);
    assert_int_equal(rig.sums.running_ns, MS);
}

TEST(with_a_timer_work_and_sleep_get_their_shares_and_never_too_much)
{
    struct rig rig;
    start(&rig, PACE_TIMERS);
    uint64_t seed = 1;
    uint64_t next_round_ns = START;
    for (int ms = 0; ms < 20000; ms++) {
        bool runs = ms % 15 < 5;
        pass(&rig, runs ? 0 : MS, 0, runs ? MS : 0);
        if (runs && rig.kernel.cpu_ns % PERIOD == 0) {
            ledger_tick(&rig.thread.account, 1, rig.kernel.time_ns);
            step(&rig, ON_SAMPLED, true);
        } else if (rig.kernel.time_ns >= next_round_ns) {
            next_round_ns = rig.kernel.time_ns + (8 + random_bits(&seed) % 5) * MS;
            look(&rig, !runs);
            step(&rig, ON_MOVED, runs);
            if (!runs)
                step(&rig, ON_PARKED, false);
        }
        assert_true(rig.sums.wall_ns <= rig.kernel.time_ns - START);
    }
    assert_in_range(rig.sums.running_ns, rig.kernel.cpu_ns - 2 * PERIOD, rig.kernel.cpu_ns);
    assert_in_range(rig.sums.wall_ns, 20000 * MS - 10 * PERIOD, 20000 * MS);
}

TEST(the_counters_that_an_exec_brings_are_not_counted_again)
{
    /* A small gain could be the first thread's own. It is found out when the program ends. */
    for (uint64_t other_ns = 5 * MS; other_ns <= 500 * MS; other_ns *= 100) {
        struct rig rig;
        start(&rig, PACE_ROUNDS);
        rig.process.account.explained_ns = other_ns;
        pass(&rig, PERIOD, 0, 0);
        rig.kernel.cpu_ns = other_ns + MS;
        assert_int_equal(look(&rig, false), other_ns > PERIOD);
        ledger_check_exec(&rig.thread.account, other_ns + MS);
        end_program(&rig, other_ns + MS, 0);
        assert_int_equal(rig.sums.cpu_ns + rig.sums.unseen_cpu_ns, MS);
    }
}

TEST(cpu_time_that_no_look_saw_is_made_up_from_the_clocks)
{
    struct rig rig;
    start(&rig, PACE_ROUNDS);
    pass(&rig, 0, 0, 10 * MS);
    look(&rig, false);
    ledger_check_exec(&rig.thread.account, 0);
    sample_runner(&rig);
    end_program(&rig, 13 * MS, 20 * MS);
    assert_int_equal(rig.sums.cpu_ns, 10 * MS);
    assert_int_equal(rig.sums.unseen_cpu_ns, 10 * MS);
}

TEST(the_cpu_time_after_the_last_look_is_told_by_ticks_spared_or_not)
{
    struct rig rig;
    start(&rig, PACE_TIMERS);
    pass(&rig, 0, 0, 2 * PERIOD);
    rig.kernel.read_by_ns = rig.kernel.time_ns;
    look(&rig, false);
    for (int sample = 0; sample < 3; sample++) {
        pass(&rig, 0, 0, (sample ? 5 : 3) * PERIOD);
        ledger_tick(&rig.thread.account, 5, rig.kernel.time_ns);
        step(&rig, ON_SAMPLED, true);
    }
    ledger_observe_exit(&rig.core.ledger, &rig.thread.account);
    end_program(&rig, rig.kernel.cpu_ns, 0);
    /* Nothing says how many of the first sample's ticks came after the look. */
    assert_int_equal(rig.sums.cpu_ns, 12 * PERIOD);
    assert_int_equal(rig.sums.unseen_cpu_ns, 3 * PERIOD);
}

TEST(a_thread_out_of_sight_gives_its_time_to_no_stack)
{
    struct rig rig;
    start(&rig, PACE_ROUNDS);
    do {
        pass(&rig, 0, 0, PERIOD);
        look(&rig, false);
    } while (!schedule_is_overdue(&rig.core.schedule, &rig.thread.schedule,
                                  rig.thread.account.owed_cpu_ns));
    step(&rig, ON_OVERDUE, true);
    pass(&rig, 0, 0, PERIOD);
    step(&rig, ON_EXITED, true);
    assert_int_equal(rig.sums.unsampled_ns, 130 * MS);
}

/* The schedule */

TEST(rounds_keep_the_rate_with_jitter_and_count_what_they_miss)
{
    struct schedule schedule;
    schedule_init(&schedule, PACE_ROUNDS, PERIOD, START, 0);
    uint64_t shortest_ns = UINT64_MAX;
    for (int i = 0; i < 1000; i++) {
        uint64_t now_ns = schedule.due_ns;
        assert_int_equal(schedule_next_round(&schedule, now_ns), 0);
        assert_in_range(schedule.due_ns - now_ns, PERIOD * 3 / 4, PERIOD * 5 / 4);
        shortest_ns = MIN_OF(shortest_ns, schedule.due_ns - now_ns);
    }
    assert_true(shortest_ns < PERIOD * 4 / 5);
    assert_in_range(schedule.due_ns - START, 980 * PERIOD, 1020 * PERIOD);
    assert_int_equal(schedule_next_round(&schedule, schedule.due_ns + 3 * PERIOD), 3);
}

static uint64_t time_held(uint64_t hold_ns, uint64_t span_ns)
{
    struct thread_schedule thread = {0};
    uint64_t held_ns = 0;
    for (uint64_t now_ns = START; now_ns < START + span_ns; now_ns += hold_ns) {
        if (now_ns < thread.next_stop_ns)
            continue;
        schedule_count_hold(&thread, now_ns, now_ns + hold_ns);
        held_ns += hold_ns;
    }
    return held_ns;
}

TEST(a_thread_is_held_for_a_quarter_of_its_time_at_most)
{
    assert_in_range(time_held(MS / 50, NS_PER_S), 250 * MS, 261 * MS);
    assert_in_range(time_held(MS, NS_PER_S), 125 * MS, 135 * MS);
}

TEST(one_long_hold_leaves_no_gap_in_the_samples_but_a_second_one_does)
{
    struct thread_schedule thread = {0};
    schedule_count_hold(&thread, START, START + 12 * MS);
    assert_true(thread.next_stop_ns <= START + 12 * MS);
    schedule_count_hold(&thread, START + 100 * MS, START + 112 * MS);
    assert_true(thread.next_stop_ns > START + 150 * MS);
    schedule_count_hold(&thread, START + 2000 * MS, START + 2100 * MS);
    assert_true(thread.next_stop_ns <= START + 2100 * MS);
}

TEST(holds_that_are_all_long_are_still_rationed)
{
    for (uint64_t hold_ns = 3 * MS; hold_ns < NS_PER_S; hold_ns *= 4)
        assert_in_range(time_held(hold_ns, 100 * NS_PER_S), 12 * NS_PER_S, 14 * NS_PER_S);
}

TEST(a_skipped_sleeper_ends_when_the_kernel_first_lacked_it)
{
    struct schedule schedule;
    schedule_init(&schedule, PACE_ROUNDS, PERIOD, START, 0);
    struct process_schedule process = {0};
    for (int round = 0; round < 10; round++) {
        schedule_begin_round(&schedule, START + round * PERIOD);
        assert_int_equal(schedule_sweeps(&schedule, &process), round > 5);
        schedule_judge_count(&schedule, &process, round < 5 ? 50 : 49, 50);
    }
    assert_int_equal(schedule_time_of_exit(&schedule, &process, START, 0), START + 4 * PERIOD);
    assert_int_equal(schedule_time_of_exit(&schedule, &process, START, START + 1), START + 1);

    struct process_schedule uncounted = {0};
    schedule_judge_count(&schedule, &uncounted, 0, 50);
    assert_false(schedule_sweeps(&schedule, &uncounted));
}

/* Returns whether another is due after `pause_ns`. */
static bool upkeep(struct schedule *schedule, struct process_schedule *process, uint64_t cost_ns,
                   uint64_t pause_ns)
{
    schedule_count_upkeep(process, 1, schedule->round_ns, schedule->round_ns + cost_ns);
    schedule_begin_round(schedule, schedule->round_ns + cost_ns + pause_ns);
    process->has_moved = true;
    return schedule_upkeep_is_due(schedule, process, true);
}

TEST(upkeep_backs_off_when_it_is_slow_but_not_for_one_lost_core)
{
    struct schedule schedule;
    schedule_init(&schedule, PACE_ROUNDS, PERIOD, START, 0);
    struct process_schedule process = {0};
    assert_true(upkeep(&schedule, &process, MS / 10, 10 * MS));
    assert_true(upkeep(&schedule, &process, 20 * MS, 10 * MS));
    assert_false(upkeep(&schedule, &process, 20 * MS, 1999 * MS));
    assert_true(upkeep(&schedule, &process, 20 * MS, 2000 * MS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_sequence_of_five_inputs_accounts_for_the_life_once),
        cmocka_unit_test(programs_begin_and_end_in_turn_whatever_happens),
        cmocka_unit_test(a_pause_outlasts_a_doubt_and_its_time_is_left_out),
        cmocka_unit_test(a_single_snapshot_stands_for_one_period),
        cmocka_unit_test(a_third_of_a_core_is_two_thirds_waiting),
        cmocka_unit_test(short_waits_are_saved_up),
        cmocka_unit_test(a_wait_after_waking_is_no_sleep),
        cmocka_unit_test(with_a_timer_work_and_sleep_get_their_shares_and_never_too_much),
        cmocka_unit_test(the_counters_that_an_exec_brings_are_not_counted_again),
        cmocka_unit_test(cpu_time_that_no_look_saw_is_made_up_from_the_clocks),
        cmocka_unit_test(the_cpu_time_after_the_last_look_is_told_by_ticks_spared_or_not),
        cmocka_unit_test(a_thread_out_of_sight_gives_its_time_to_no_stack),
        cmocka_unit_test(rounds_keep_the_rate_with_jitter_and_count_what_they_miss),
        cmocka_unit_test(a_thread_is_held_for_a_quarter_of_its_time_at_most),
        cmocka_unit_test(one_long_hold_leaves_no_gap_in_the_samples_but_a_second_one_does),
        cmocka_unit_test(holds_that_are_all_long_are_still_rationed),
        cmocka_unit_test(a_skipped_sleeper_ends_when_the_kernel_first_lacked_it),
        cmocka_unit_test(upkeep_backs_off_when_it_is_slow_but_not_for_one_lost_core),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/*
 * Programs whose time is easy to misjudge, on the virtual clock and under both captures. Each run
 * also keeps the invariants, so that every thread's wall and CPU time add up.
 */
#include "formats/base/duration.h"
#include "tests/sim/timesheet.h"
#include "tests/unit/unit.h"

#define MS 1000U
#define SECOND (1000 * MS)

/* The state is the capture. */
static struct scenario scenario_of(void **state, unsigned rate, uint32_t life_us,
                                   const struct step *script)
{
    return (struct scenario){
        .script = script,
        .life_us = life_us,
        .options = {.command = scenario_command,
                    .period_ns = NS_PER_S / rate,
                    .capture = *(enum capture *)*state,
                    .records_native = true,
                    .records_idle = true,
                    .follows_children = true},
        .tick_us = 4 * MS,
    };
}

static struct timesheet record(struct scenario scenario)
{
    struct timesheet timesheet;
    const char *failure = timesheet_record(&scenario, &timesheet);
    if (failure)
        fail_msg("%s", failure);
    return timesheet;
}

#define assert_near(value, wanted, margin) assert_float_equal(value, wanted, margin)
#define CPU_SHARE(sheet, step) ((sheet).steps[step].cpu_ms / (sheet).total.cpu_ms)
#define WALL_SHARE(sheet, step) ((sheet).steps[step].wall_ms / (sheet).total.wall_ms)

static const struct step shares[] = {
    {STEP_COMPUTE, 30 * MS, NULL}, {STEP_COMPUTE, 15 * MS, NULL}, {STEP_COMPUTE, 5 * MS, NULL},
    {STEP_NAP, 25 * MS, NULL},     {STEP_REPEAT, 0, NULL},
};
static const struct step sleeps[] = {{STEP_NAP, 3600 * SECOND, NULL}};

static void cpu_shares_are_right_and_a_sleep_has_none(void **state)
{
    static const unsigned rates[] = {100, 1000};
    for (size_t i = 0; i < ARRAY_COUNT(rates); i++) {
        struct timesheet sheet = record(scenario_of(state, rates[i], 15 * SECOND, shares));
        assert_near(CPU_SHARE(sheet, 0), 0.6, 0.02);
        assert_near(CPU_SHARE(sheet, 1), 0.3, 0.02);
        assert_near(CPU_SHARE(sheet, 2), 0.1, 0.02);
        assert_near(CPU_SHARE(sheet, 3), 0, 0.002);
        assert_near(WALL_SHARE(sheet, 3), 1.0 / 3, 0.02);
    }
}

static void a_sleep_does_not_get_the_wall_time_of_the_work_before_it(void **state)
{
    static const struct step naps[] = {{STEP_COMPUTE, 5 * MS, NULL},
                                       {STEP_NAP, 5 * MS, NULL},
                                       {STEP_NAP, 5 * MS, NULL},
                                       {STEP_REPEAT, 0, NULL}};
    struct timesheet sheet = record(scenario_of(state, 200, 15 * SECOND, naps));
    for (size_t step = 0; step < 3; step++)
        assert_near(WALL_SHARE(sheet, step), 1.0 / 3, 0.03);
}

static void a_program_in_step_with_the_rate_is_not_misjudged(void **state)
{
    /* A sampler that keeps step gives the short beat none of the time, or all of it. */
    static const struct step beats[] = {
        {STEP_COMPUTE, 7 * MS, NULL}, {STEP_COMPUTE, 3 * MS, NULL}, {STEP_REPEAT, 0, NULL}};
    struct timesheet sheet = record(scenario_of(state, 100, 20 * SECOND, beats));
    assert_near(CPU_SHARE(sheet, 1), 0.3, 0.05);
}

static void the_start_of_a_short_thread_is_sampled(void **state)
{
    static const struct step brief[] = {
        {STEP_COMPUTE, 5 * MS, NULL}, {STEP_COMPUTE, 5 * MS, NULL}, {STEP_EXIT, 0, NULL}};
    static const struct step starter[] = {
        {STEP_THREAD, 0, brief}, {STEP_NAP, 10 * MS + 100, NULL}, {STEP_REPEAT, 0, NULL}};
    struct timesheet sheet = record(scenario_of(state, 100, 5 * SECOND, starter));
    /* Each lives for one period, and what it uses after its sample goes to no stack. */
    assert_true(CPU_SHARE(sheet, 0) > 0.06);
}

static void the_last_work_of_a_thread_stays_its_own(void **state)
{
    /* Timers go on sampling after the last look at its counters, which end with it. */
    for (uint32_t work_ms = 600; work_ms < 625; work_ms += 3) {
        const struct step job[] = {{STEP_COMPUTE, work_ms * MS, NULL}, {STEP_EXIT, 0, NULL}};
        struct timesheet sheet = record(scenario_of(state, 1000, SECOND, job));
        assert_near(sheet.steps[0].cpu_ms, work_ms, 3);
    }
}

static void time_is_right_with_more_threads_than_cores(void **state)
{
    struct scenario scenario = scenario_of(state, 200, 4 * SECOND, busy_script);
    scenario.extra_threads = 7;
    scenario.extra_script = busy_script;
    scenario.crowding = 3;
    struct timesheet sheet = record(scenario);
    assert_near(sheet.steps[0].wall_ms, 8 * 4000, 100);
    assert_near(sheet.steps[0].cpu_ms, 8 * 1000, 100);
    assert_near(sheet.steps[0].queued_ms, 8 * 3000, 300);
}

static void short_work_in_a_pool_of_long_sleepers_is_seen(void **state)
{
    /* A hundred of them take turns, each sleeping for as long as the others work. */
    static const struct step worker[] = {
        {STEP_NAP, 594 * MS, NULL}, {STEP_COMPUTE, 6 * MS, NULL}, {STEP_REPEAT, 0, NULL}};
    static const struct step starter[] = {
        {STEP_THREAD, 0, worker}, {STEP_NAP, 6 * MS, NULL}, {STEP_REPEAT, 0, NULL}};
    struct scenario scenario = scenario_of(state, 1000, 2400 * MS, starter);
    scenario.most_threads = 101;
    struct timesheet sheet = record(scenario);
    assert_near(sheet.total.cpu_ms, 1800, 30);
    assert_true(CPU_SHARE(sheet, 1) > 0.9);
}

static void each_of_a_crowd_of_sleepers_has_its_life_and_no_cpu_time(void **state)
{
    static const struct step mortal[] = {{STEP_NAP, 700 * MS, NULL}, {STEP_EXIT, 0, NULL}};
    static const struct step starter[] = {{STEP_THREAD, 0, mortal},
                                          {STEP_NAP, 90 * MS, NULL},
                                          {STEP_THREAD, 0, mortal},
                                          {STEP_COMPUTE, 10 * SECOND, NULL}};
    struct scenario scenario = scenario_of(state, 200, 1500 * MS, starter);
    scenario.extra_threads = 300;
    scenario.extra_script = sleeps;
    struct timesheet sheet = record(scenario);
    assert_near(sheet.steps[0].wall_ms, 300 * 1500 + 2 * 700, 300 * 5);
    assert_near(sheet.steps[0].cpu_ms, 0, 1);
}

/* Taking in the crowd makes one round last for many periods. */
static void a_sleeper_born_in_a_long_round_has_its_life(void **state)
{
    static const struct step mortal[] = {{STEP_COMPUTE, 0, NULL},
                                         {STEP_COMPUTE, 0, NULL},
                                         {STEP_COMPUTE, 0, NULL},
                                         {STEP_NAP, 200 * MS, NULL},
                                         {STEP_EXIT, 0, NULL}};
    for (uint32_t nap_ms = 1; nap_ms < 40; nap_ms += 3) {
        const struct step starter[] = {
            {STEP_NAP, nap_ms * MS, NULL}, {STEP_THREAD, 0, mortal}, {STEP_NAP, SECOND, NULL}};
        struct scenario scenario = scenario_of(state, 1000, 300 * MS, starter);
        scenario.extra_threads = 300;
        scenario.extra_script = sleeps;
        scenario.read_us = 50;
        assert_near(record(scenario).steps[3].wall_ms, 200, 3);
    }
}

static void work_after_a_long_sleep_in_a_still_crowd_is_seen(void **state)
{
    static const struct step late[] = {{STEP_NAP, 3 * SECOND, NULL},
                                       {STEP_COMPUTE, 300 * MS, NULL},
                                       {STEP_NAP, 2 * SECOND, NULL},
                                       {STEP_COMPUTE, 20, NULL},
                                       {STEP_NAP, 3600 * SECOND, NULL}};
    static const struct step starter[] = {
        {STEP_COMPUTE, MS, NULL}, {STEP_THREAD, 0, late},  {STEP_COMPUTE, 0, NULL},
        {STEP_COMPUTE, 0, NULL},  {STEP_COMPUTE, 0, NULL}, {STEP_COMPUTE, 100 * SECOND, NULL}};
    struct scenario scenario = scenario_of(state, 200, 8 * SECOND, starter);
    scenario.extra_threads = 300;
    scenario.extra_script = sleeps;
    struct timesheet sheet = record(scenario);
    /* It has no timer until a round finds it at work. Up to a calm round stays unsampled. */
    double unsampled_ms = scenario.options.capture == CAPTURE_BPF ? 25 : 0;
    assert_in_range(sheet.steps[1].cpu_ms, 290 - unsampled_ms, 310);
    assert_near(sheet.steps[0].cpu_ms + sheet.steps[2].cpu_ms, 0, 1);
    assert_near(sheet.steps[1].wall_ms, 300, 50);
    /* Too short a run to cause a sweep still ends the proof that nobody has moved. */
    assert_near(sheet.steps[2].wall_ms, 2000, 450);
    assert_near(sheet.steps[4].wall_ms, 2700, 450);
}

static void an_exec_among_sleepers_is_followed_whenever_it_comes(void **state)
{
    for (uint32_t nap_us = 2 * MS; nap_us < 12 * MS; nap_us += 100) {
        const struct step late[] = {
            {STEP_NAP, nap_us, NULL}, {STEP_COMPUTE, 500, NULL}, {STEP_EXEC, 20 * MS, busy_script}};
        const struct step starter[] = {{STEP_THREAD, 0, late}, {STEP_EXIT, 0, NULL}};
        struct scenario scenario = scenario_of(state, 1000, 40 * MS, starter);
        scenario.options.command = NULL;
        scenario.extra_threads = 3;
        scenario.extra_script = sleeps;
        assert_true(record(scenario).steps[0].cpu_ms > 10);
    }
}

/* A process's clock and its threads' counters cannot be read at one moment, at either end. */
static void attaching_and_leaving_invent_no_unseen_threads(void **state)
{
    static const struct step forks[] = {{STEP_FORK, SECOND, busy_script},
                                        {STEP_COMPUTE, SECOND, NULL}};
    for (uint32_t tick_us = 1; tick_us <= 4 * MS; tick_us *= 2) {
        struct scenario scenario = scenario_of(state, 1000, SECOND, forks);
        scenario.options.command = NULL;
        scenario.options.duration_ns = 50 * NS_PER_MS;
        scenario.tick_us = tick_us;
        struct timesheet sheet = record(scenario);
        assert_true(sheet.total.cpu_ms > 50);
        assert_near(sheet.unseen_cpu_ms, 0, 0);
    }
}

static void without_idle_time_a_sleep_has_no_row(void **state)
{
    struct scenario scenario = scenario_of(state, 1000, 3 * SECOND, shares);
    scenario.options.records_idle = false;
    struct timesheet sheet = record(scenario);
    assert_near(WALL_SHARE(sheet, 3), 0, 0.001);
    assert_near(sheet.total.wall_ms, 2000, 100);
}

static void expensive_samples_slow_the_rate_and_not_the_program(void **state)
{
    struct scenario scenario = scenario_of(state, 20000, 2 * SECOND, busy_script);
    scenario.read_us = 400;
    struct timesheet sheet = record(scenario);
    assert_true(sheet.spared_stops > 0);
    assert_near(sheet.held_ms, 2000.0 / 8, 30);
    assert_near(sheet.steps[0].cpu_ms, 2000.0 * 7 / 8, 30);
}

#define UNDER(way, test)                                   \
    {                                                      \
#test ", " #way, test, NULL, NULL, &(enum capture) \
        {                                                  \
            way                                            \
        }                                                  \
    }
#define UNDER_BOTH(test) UNDER(CAPTURE_STOP, test), UNDER(CAPTURE_BPF, test)

int main(void)
{
    const struct CMUnitTest tests[] = {
        UNDER_BOTH(cpu_shares_are_right_and_a_sleep_has_none),
        UNDER_BOTH(a_sleep_does_not_get_the_wall_time_of_the_work_before_it),
        UNDER_BOTH(a_program_in_step_with_the_rate_is_not_misjudged),
        UNDER_BOTH(the_start_of_a_short_thread_is_sampled),
        UNDER_BOTH(the_last_work_of_a_thread_stays_its_own),
        UNDER_BOTH(time_is_right_with_more_threads_than_cores),
        UNDER_BOTH(short_work_in_a_pool_of_long_sleepers_is_seen),
        UNDER_BOTH(each_of_a_crowd_of_sleepers_has_its_life_and_no_cpu_time),
        UNDER_BOTH(a_sleeper_born_in_a_long_round_has_its_life),
        UNDER_BOTH(work_after_a_long_sleep_in_a_still_crowd_is_seen),
        UNDER(CAPTURE_STOP, an_exec_among_sleepers_is_followed_whenever_it_comes),
        UNDER_BOTH(attaching_and_leaving_invent_no_unseen_threads),
        UNDER_BOTH(without_idle_time_a_sleep_has_no_row),
        UNDER(CAPTURE_STOP, expensive_samples_slow_the_rate_and_not_the_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Runs the real sampler on the simulated kernel. See docs/testing.md. */
#include <inttypes.h>

#include "formats/base/hash.h"
#include "tests/sim/run.h"

#define USAGE                                                                          \
    "usage: simulate sweep [SCENARIO]    every disturbance before every call\n"        \
    "       simulate random FIRST COUNT  random scenarios and disturbances, by seed\n" \
    "       simulate replay CASE...      one run, as a failure names it, with its trace\n"

#define MOST_RANDOM_DISTURBANCES 6U

struct breach {
    const char *rule;
    const struct disturbance *disturbance; /* Null unless there was just one. */
};

/* Each kind of breach is printed once, with the first run that showed it. */
struct tally {
    const char *command;
    uint64_t runs;
    uint64_t failures;
    VECTOR(struct breach) breaches;
};

static bool is_news(struct tally *tally, bool has_passed, const struct disturbance *disturbance)
{
    tally->runs++;
    tally->failures += !has_passed;
    if (has_passed)
        return false;
    vector_for_each (breach, &tally->breaches) {
        if (breach->rule == world.failed_rule && breach->disturbance == disturbance)
            return false;
    }
    world_append(&tally->breaches, (struct breach){world.failed_rule, disturbance});
    return true;
}

static void sweep_one(struct tally *tally, const struct scenario *scenario, struct plan plan)
{
    bool has_passed = run(scenario, &plan, NULL, NULL);
    if (plan.has_acted && is_news(tally, has_passed, plan.disturbance))
        printf("FAILED: %s\n    %s replay %s %zu %s %zu %u\n", world.failure, tally->command,
               scenario->name, plan.call, plan.disturbance->name, plan.thread, plan.stall_us);
}

/* Each comes once with no time to take effect before the call, and once with enough. */
static void sweep_call(struct tally *tally, const struct scenario *scenario, size_t call,
                       size_t threads)
{
    for (const struct disturbance *next = disturbances; next < disturbances + disturbance_count;
         next++) {
        for (size_t thread = 0; thread < (next->concerns_thread ? threads : 1); thread++) {
            struct plan plan = {.disturbance = next, .call = call, .thread = thread};
            sweep_one(tally, scenario, plan);
            plan.stall_us = next->settle_us;
            if (plan.stall_us)
                sweep_one(tally, scenario, plan);
        }
    }
}

static void sweep(struct tally *tally, const struct scenario *scenario)
{
    struct plan calm = {0};
    if (is_news(tally, run(scenario, &calm, NULL, NULL), NULL))
        printf("FAILED: %s\n    %s replay %s 0 stall 0 0\n", world.failure, tally->command,
               scenario->name);
    size_t threads = world.unused_id - FIRST_PID;
    for (size_t call = 0; call < calm.calls; call++)
        sweep_call(tally, scenario, call, threads);
}

static bool run_seed(uint64_t seed, FILE *trace)
{
    struct plan plan = {.random = hash_mix(0, seed)};
    struct random_scenario generated;
    scenario_generate(&plan.random, &generated);
    plan.disturbances_left = 1 + random_below(&plan.random, MOST_RANDOM_DISTURBANCES);
    return run(&generated.scenario, &plan, NULL, trace);
}

static void run_seeds(struct tally *tally, uint64_t first, uint64_t count)
{
    for (uint64_t seed = first; seed - first < count; seed++) {
        if (is_news(tally, run_seed(seed, NULL), NULL))
            printf("FAILED: %s\n    %s replay %" PRIu64 "\n", world.failure, tally->command, seed);
    }
}

static _Noreturn void refuse(void)
{
    fputs(USAGE, stderr);
    exit(2);
}

static uint64_t number(const char *word)
{
    char *rest;
    uint64_t value = strtoull(word, &rest, 10);
    if (rest == word || *rest)
        refuse();
    return value;
}

static const struct scenario *find_scenario(const char *name)
{
    for (const struct scenario *scenario = swept_scenarios; scenario->name; scenario++) {
        if (strcmp(scenario->name, name) == 0)
            return scenario;
    }
    refuse();
}

static const struct disturbance *find_disturbance(const char *name)
{
    for (size_t i = 0; i < disturbance_count; i++) {
        if (strcmp(disturbances[i].name, name) == 0)
            return &disturbances[i];
    }
    refuse();
}

static bool replay(int count, char **words)
{
    if (count == 1)
        return run_seed(number(words[0]), stdout);
    if (count != 5)
        refuse();
    struct plan plan = {.call = number(words[1]),
                        .disturbance = find_disturbance(words[2]),
                        .thread = number(words[3]),
                        .stall_us = (uint32_t)number(words[4])};
    return run(find_scenario(words[0]), &plan, NULL, stdout);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct tally tally = {.command = argv[0]};
    const char *mode = argc > 1 ? argv[1] : "";
    if (strcmp(mode, "replay") == 0) {
        bool has_passed = replay(argc - 2, argv + 2);
        printf("%s%s\n", has_passed ? "passed" : "FAILED: ", world.failure);
        return !has_passed;
    }
    if (strcmp(mode, "random") == 0 && argc == 4) {
        run_seeds(&tally, number(argv[2]), number(argv[3]));
    } else if (strcmp(mode, "sweep") == 0 && argc == 3) {
        sweep(&tally, find_scenario(argv[2]));
    } else if (strcmp(mode, "sweep") == 0 && argc == 2) {
        for (const struct scenario *scenario = swept_scenarios; scenario->name; scenario++)
            sweep(&tally, scenario);
    } else {
        refuse();
    }
    printf("%" PRIu64 " runs, of which %" PRIu64 " failed\n", tally.runs, tally.failures);
    vector_deinit(&tally.breaches);
    return tally.failures != 0;
}

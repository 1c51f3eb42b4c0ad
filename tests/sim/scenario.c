#include "tests/sim/scenario.h"

#include "formats/base/duration.h"
#include "formats/base/hash.h"

char *const scenario_command[] = {"program", NULL};

const struct step busy_script[] = {{STEP_COMPUTE, 100000, NULL}, {STEP_REPEAT, 0, NULL}};

static const struct step waiting_script[] = {
    {STEP_COMPUTE, 300, NULL}, {STEP_POLL, 1000, NULL}, {STEP_COMPUTE, 600, NULL},
    {STEP_NAP, 900, NULL},     {STEP_READ, 700, NULL},  {STEP_REPEAT, 0, NULL},
};

static const struct step writing_script[] = {
    {STEP_WRITE, 1, NULL}, {STEP_SEND, 1, NULL}, {STEP_REPEAT, 0, NULL}};

static const struct step child_script[] = {{STEP_COMPUTE, 400, NULL}, {STEP_EXEC, 0, busy_script}};

static const struct step parent_script[] = {
    {STEP_FORK, 2400, child_script}, {STEP_POLL, 2000, NULL}, {STEP_REPEAT, 1, NULL}};

#define OPTIONS .period_ns = NS_PER_MS, .records_idle = true, .follows_children = true
#define STOPPING OPTIONS, .capture = CAPTURE_STOP, .records_native = true

const struct scenario swept_scenarios[] = {
    {"threads", busy_script, 1, busy_script, 2500, .options = {scenario_command, STOPPING},
     .tick_us = 1000},
    {"waits", waiting_script, 1, busy_script, 6000,
     .options = {STOPPING, .duration_ns = 3 * NS_PER_MS}, .tick_us = 1000, .has_one_core = true},
    {"writes", writing_script, 0, NULL, 6000, .options = {STOPPING, .duration_ns = 3 * NS_PER_MS},
     .tick_us = 1000, .has_one_core = true},
    {"children", parent_script, 0, NULL, 3500, .options = {scenario_command, STOPPING},
     .tick_us = 4000, .has_one_core = true},
    {"peek", waiting_script, 1, busy_script, 2500, .options = {OPTIONS, .capture = CAPTURE_PEEK},
     .tick_us = 4000},
    {"bpf", waiting_script, 1, busy_script, 21000,
     .options = {scenario_command, .period_ns = BPF_ROUND_MS * NS_PER_MS, .capture = CAPTURE_BPF,
                 .records_native = true, .records_idle = true, .follows_children = true},
     .tick_us = 4000},
    {"once", waiting_script, 2, busy_script, 6000, .options = {STOPPING, .is_once = true},
     .tick_us = 4000, .has_one_core = true},
    {0},
};

uint32_t random_below(uint64_t *random, uint32_t limit)
{
    return (uint32_t)(hash_mix(0x5eed, ++*random) % limit);
}

static bool one_in(uint64_t *random, uint32_t count)
{
    return random_below(random, count) == 0;
}

static struct step random_step(uint64_t *random)
{
    static const enum step_kind kinds[] = {STEP_COMPUTE, STEP_COMPUTE, STEP_COMPUTE, STEP_NAP,
                                           STEP_POLL,    STEP_READ,    STEP_WRITE,   STEP_SEND};
    enum step_kind kind = kinds[random_below(random, ARRAY_COUNT(kinds))];
    uint32_t longest_us = 4U << random_below(random, 11);
    uint32_t us = 1 + random_below(random, longest_us);
    /* Time-outs count in milliseconds, and brief steps in a loop would make runs slow. */
    return (struct step){kind,
                         kind == STEP_POLL      ? 1000 + us / 1000 * 1000
                         : kind == STEP_COMPUTE ? 50 + us
                                                : us,
                         NULL};
}

/* `offspring` is for the threads, children and programs that it starts, and may be null. */
static void generate_script(uint64_t *random, const struct step *offspring, struct step *script)
{
    uint32_t count = 0;
    for (uint32_t left = offspring ? random_below(random, 3) : 0; left; left--) {
        if (one_in(random, 2))
            script[count++] = random_step(random);
        enum step_kind kind = one_in(random, 3) ? STEP_FORK : STEP_THREAD;
        script[count++] = (struct step){kind, random_below(random, 8000), offspring};
    }
    uint32_t loop = count;
    script[count++] = (struct step){STEP_COMPUTE, 100 + random_below(random, 1000), NULL};
    for (uint32_t left = random_below(random, 4); left; left--)
        script[count++] = random_step(random);
    if (one_in(random, 8))
        script[count] = (struct step){STEP_EXIT, 0, NULL};
    else if (offspring && one_in(random, 6))
        script[count] = (struct step){STEP_EXEC, 0, offspring};
    else
        script[count] = (struct step){STEP_REPEAT, loop, NULL};
}

void scenario_generate(uint64_t *random, struct random_scenario *generated)
{
    struct step(*scripts)[MOST_STEPS] = generated->scripts;
    generate_script(random, NULL, scripts[0]);
    generate_script(random, one_in(random, 3) ? scripts[0] : NULL, scripts[1]);
    generate_script(random, one_in(random, 3) ? scripts[0] : NULL, scripts[2]);
    generate_script(random, scripts[1], scripts[3]);

    /* One statement each: the order in which an initializer is evaluated depends on the compiler.
     */
    struct scenario *scenario = &generated->scenario;
    *scenario = (struct scenario){
        .name = "random", .script = scripts[3], .extra_script = scripts[2], .options = {STOPPING}};
    scenario->extra_threads = random_below(random, 3);
    scenario->life_us = 1000 + random_below(random, 9000);
    scenario->start_us = random_below(random, 4000);
    scenario->tick_us = one_in(random, 2) ? 1000 : 4000;
    scenario->crowding = one_in(random, 8);
    scenario->has_one_core = one_in(random, 2);

    struct sampler_options *options = &scenario->options;
    options->command = one_in(random, 2) ? scenario_command : NULL;
    options->duration_ns = one_in(random, 3) ? (1000 + random_below(random, 9000)) * NS_PER_US : 0;
    options->waits_for_all = one_in(random, 2);
    options->is_once = !options->command && one_in(random, 10);
    if (one_in(random, 10)) {
        options->capture = CAPTURE_PEEK;
        options->records_native = false;
    } else if (one_in(random, 6)) {
        /* At a higher rate its rounds are no more frequent. */
        options->capture = CAPTURE_BPF;
        options->period_ns *= BPF_ROUND_MS;
        options->duration_ns *= BPF_ROUND_MS;
        scenario->life_us *= BPF_ROUND_MS;
    }
}

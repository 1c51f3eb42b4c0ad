#include "tests/sim/run.h"

#include "recorder/linux/link.h"
#include "recorder/sampler/channel.h"
#include "tests/sim/lifecycle.h"
#include "tests/sim/proc_files.h"
#include "tests/sim/scheduler.h"

/* That a process has run for when the sampler attaches. */
#define PAST_NS (300 * NS_PER_US)
/* Beyond the scenario's own life. */
#define PATIENCE_NS (500 * NS_PER_MS)
/* For the program to notice what was done to its last calls. */
#define AFTERMATH_NS (2 * NS_PER_MS)

static void start_before_attaching(void)
{
    lifecycle_start(INIT_PID);
    world_pass(PAST_NS);
    vector_for_each (task, &world.tasks) {
        task_charge(*task);
        world.lag_at_start_ns += (*task)->cpu_ns - task_shown_cpu(*task);
    }
}

/* The end of its tracer frees a zombie with no harm done. */
static void check_all_are_free(void)
{
    vector_for_each (task, &world.tasks) {
        if ((*task)->is_traced && task_is_alive(*task))
            world_fail("thread %u was left %s", (*task)->id->tid,
                       (*task)->state == TASK_TRAPPED ? "stopped" : "traced");
    }
    size_t open = proc_close_all();
    if (open)
        world_fail("the sampler left %zu files open", open);
}

static void record(const struct observer *observer)
{
    /* The ring is large, and only what is written to it is read. */
    static struct channel channel;
    static struct link_shared shared;
    static struct os_link link = {.shared = &shared,
                                  .memory = &channel,
                                  .writer_pid = WRITER_PID,
                                  .sampler_pid = SAMPLER_PID};
    memset(&channel, 0, offsetof(struct channel, ring));
    memset(&shared, 0, sizeof(shared));
    world.link = &link;
    world.give_up_ns = world.now_ns + world.scenario->life_us * NS_PER_US + PATIENCE_NS;

    struct sampler_options options = world.scenario->options;
    if (!options.command) {
        start_before_attaching();
        options.pid = FIRST_PID;
    }
    audit_begin(observer);
    sampler_run(&link, &options);
    check_all_are_free();
    audit_check_totals();
    world_pass(AFTERMATH_NS);
}

bool run(const struct scenario *scenario, struct plan *plan, const struct observer *observer,
         FILE *trace)
{
    world_init(scenario, trace);
    world.plan = plan;
    if (!setjmp(world.on_failure))
        record(observer);
    proc_close_all();
    audit_deinit();
    world_deinit();
    return !world.failed_rule;
}

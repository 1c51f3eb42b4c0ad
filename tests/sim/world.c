#include "tests/sim/world.h"

#include <errno.h>
#include <stdarg.h>

#include "tests/sim/disturbance.h"
#include "tests/sim/scheduler.h"

#define BOOT_NS (1000 * NS_PER_S)
#define CALL_NS (2 * NS_PER_US)

struct world world;

void world_init(const struct scenario *scenario, FILE *trace)
{
    world = (struct world){
        .scenario = scenario,
        .now_ns = BOOT_NS + scenario->start_us * NS_PER_US,
        .unused_id = FIRST_PID,
        .newest_id = FIRST_PID - 1,
        .trace = trace,
    };
}

#define free_all(vector)                 \
    do {                                 \
        vector_for_each (item, (vector)) \
            free(*item);                 \
        vector_deinit(vector);           \
    } while (0)

void world_deinit(void)
{
    free_all(&world.tasks);
    free_all(&world.identities);
    free_all(&world.processes);
    free_all(&world.programs);
    vector_deinit(&world.timers);
}

void world_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(world.failure, sizeof(world.failure), format, arguments);
    va_end(arguments);
    world.failed_rule = format;
    longjmp(world.on_failure, 1);
}

void world_print(const char *format, ...)
{
    fprintf(world.trace, "%10.1f us  ", (double)(world.now_ns - BOOT_NS) / NS_PER_US);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(world.trace, format, arguments);
    va_end(arguments);
    fputc('\n', world.trace);
}

void *world_allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

void world_set_timer(struct timer timer)
{
    world_append(&world.timers, timer);
    world.nothing_due_before_ns = MIN_OF(world.nothing_due_before_ns, timer.due_ns);
}

/* Sets nothing_due_before_ns, and returns the timer if it is one that comes first. */
static struct timer *find_earliest(struct task **task_ret)
{
    struct timer *earliest = NULL;
    uint64_t due_ns = NEVER;
    vector_for_each (task, &world.tasks) {
        if ((*task)->due_ns < due_ns) {
            *task_ret = *task;
            due_ns = (*task)->due_ns;
        }
    }
    vector_for_each (timer, &world.timers) {
        if (timer->due_ns < due_ns) {
            earliest = timer;
            due_ns = timer->due_ns;
        }
    }
    world.nothing_due_before_ns = due_ns;
    return earliest;
}

bool world_step(uint64_t until_ns)
{
    struct task *task = NULL;
    struct timer *timer = world.nothing_due_before_ns <= until_ns ? find_earliest(&task) : NULL;
    uint64_t then_ns = MAX_OF(world.now_ns, MIN_OF(world.nothing_due_before_ns, until_ns));
    world.stalled_ns += world.is_stalled ? then_ns - world.now_ns : 0;
    world.now_ns = then_ns;
    if (world.nothing_due_before_ns > until_ns)
        return false;
    if (timer) {
        struct timer due = *timer;
        *timer = world.timers.items[--world.timers.count];
        due.fire(due.process);
    } else if (task) {
        task_take_turn(task);
    }
    return true;
}

void world_pass(uint64_t duration_ns)
{
    for (uint64_t until_ns = world.now_ns + duration_ns; world_step(until_ns);) {
    }
}

void world_enter_call(struct task *subject, bool is_ptrace)
{
    if (world.now_ns > world.give_up_ns)
        world_fail("the sampler does not end");
    plan_before_call(world.plan, subject, is_ptrace);
    world_pass(CALL_NS);
}

bool world_call_fails(void)
{
    if (!world.fails_next_call)
        return false;
    world_trace("    the call fails");
    world.fails_next_call = false;
    world.has_failed_call = true;
    errno = ENOMEM;
    return true;
}

struct task *world_find(os_tid tid)
{
    vector_for_each (id, &world.identities) {
        if ((*id)->tid == tid && (*id)->task)
            return (*id)->task;
    }
    return NULL;
}

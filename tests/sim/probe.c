#include "tests/sim/probe.h"

#include "recorder/arch/linux/convention.h"
#include "recorder/os_probe.h"
#include "tests/sim/processor.h"
#include "tests/sim/program.h"
#include "tests/sim/scheduler.h"

#define SAMPLE_ROOM (2 * ARCH_PAGE_SIZE)

struct cpu_timer {
    struct probe_orders orders; /* First, since the sampler names the timer by them. */
    struct os_probe *probe;
    struct task *task;
    uint64_t due_cpu_ns;
    bool is_steady;
};

struct record {
    size_t size;
    struct probe_sample sample;
    uint8_t data[SAMPLE_ROOM];
};

struct os_probe {
    uint64_t period_ns;
    VECTOR(struct record *) records; /* Owned. Oldest first. */
};

struct error *os_probe_create(struct os_tracker *tracker, uint64_t period_ns,
                              struct os_probe **probe_ret)
{
    (void)tracker;
    *probe_ret = world_allocate(sizeof(**probe_ret));
    (*probe_ret)->period_ns = period_ns;
    return NULL;
}

void os_probe_destroy(struct os_probe *probe)
{
    if (!probe)
        return;
    vector_for_each (task, &world.tasks) {
        if ((*task)->timer)
            world_fail("the timer of thread %u was left running", (*task)->id->tid);
    }
    vector_for_each (record, &probe->records)
        free(*record);
    vector_deinit(&probe->records);
    free(probe);
}

struct probe_orders *os_probe_watch(struct os_probe *probe, os_tid tid, uint64_t first_period_ns,
                                    const struct probe_orders *orders)
{
    world_enter_call(world_find(tid), false);
    struct task *task = world_find(tid);
    /* A real thread can have two timers for a moment, after exec has changed its id. */
    if (!task || task->exited_ns || task->timer || world_call_fails())
        return NULL;
    world_trace("watch %u", tid);
    task_charge(task);
    task->timer = world_allocate(sizeof(*task->timer));
    *task->timer = (struct cpu_timer){*orders, probe, task, task->cpu_ns + first_period_ns, false};
    return &task->timer->orders;
}

void os_probe_steady(struct os_probe *probe, struct probe_orders *orders)
{
    struct cpu_timer *timer = (struct cpu_timer *)orders;
    if (!timer->is_steady)
        timer->due_cpu_ns = timer->task->cpu_ns + probe->period_ns;
    timer->is_steady = true;
}

void os_probe_unwatch(struct os_probe *probe, struct probe_orders *orders)
{
    (void)probe;
    struct task *task = ((struct cpu_timer *)orders)->task;
    free(TAKE(task->timer));
}

static size_t copy_stack(const struct task *task, const struct probe_orders *orders,
                         struct record *record)
{
    struct probe_sample *sample = &record->sample;
    sample->stack_address = REGISTER(task->registers, ROLE_STACK) - ARCH_RED_ZONE;
    size_t wanted = MIN_OF(orders->stack_top - sample->stack_address, ARCH_PAGE_SIZE);
    if (orders->copies_stack)
        sample->stack_size = (uint32_t)program_read(task->process->program, sample->stack_address,
                                                    record->data, wanted);
    return sample->stack_size;
}

static struct record *take_sample(const struct task *task, uint64_t time_ns)
{
    const struct probe_orders *orders = &task->timer->orders;
    struct record *record = malloc(sizeof(*record));
    if (!record)
        abort();
    record->sample =
        (struct probe_sample){.thread_id = orders->thread_id, .time_ns = time_ns, .ticks = 1};
    struct registers registers = convention_registers(&task->registers);
    memcpy(record->sample.registers, registers.values, sizeof(registers.values));
    size_t size = copy_stack(task, orders, record);
    for (size_t i = 0; i < PROBE_MAX_RANGES && orders->ranges[i].size; i++) {
        struct memory_range range = orders->ranges[i];
        size_t end = size + sizeof(range) + (range.size + 7) / 8 * 8;
        if (end > SAMPLE_ROOM ||
            program_read(task->process->program, range.address, record->data + size + sizeof(range),
                         range.size) != range.size)
            continue;
        memcpy(record->data + size, &range, sizeof(range));
        size = end;
    }
    record->size = sizeof(record->sample) + size;
    return record;
}

void probe_tick(struct task *task)
{
    struct cpu_timer *timer = task->timer;
    struct os_probe *probe = timer->probe;
    for (; timer->due_cpu_ns <= task->cpu_ns; timer->due_cpu_ns += probe->period_ns) {
        if (task->exited_ns)
            continue;
        struct record *record =
            take_sample(task, world.now_ns - (task->cpu_ns - timer->due_cpu_ns));
        world_append(&probe->records, record);
        struct record **at = &probe->records.items[probe->records.count - 1];
        for (; at > probe->records.items && at[-1]->sample.time_ns > record->sample.time_ns; at--)
            at[0] = at[-1];
        *at = record;
    }
}

void os_probe_drain(struct os_probe *probe,
                    void (*take)(void *context, const struct probe_sample *sample, size_t size),
                    void *context)
{
    vector_for_each (task, &world.tasks) {
        if ((*task)->timer)
            task_charge(*task);
    }
    /* Taking a sample makes calls, during which more come. */
    __typeof__(probe->records) records = probe->records;
    memset(&probe->records, 0, sizeof(probe->records));
    vector_for_each (record, &records) {
        take(context, &(*record)->sample, (*record)->size);
        free(*record);
    }
    vector_deinit(&records);
}

uint64_t os_probe_lost(const struct os_probe *probe)
{
    (void)probe;
    return 0;
}

uint64_t os_probe_exit_time(const struct os_probe *probe, os_tid tid)
{
    (void)probe;
    uint64_t exited_ns = 0;
    vector_for_each (task, &world.tasks) {
        if ((*task)->id->tid == tid)
            exited_ns = MAX_OF(exited_ns, (*task)->exited_ns);
    }
    return exited_ns;
}

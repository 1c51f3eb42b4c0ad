#include "tests/sim/timesheet.h"

#include "recorder/linux/link.h"
#include "recorder/sampler/channel.h"
#include "recorder/writer/rows.h"
#include "tests/sim/program.h"
#include "tests/sim/run.h"

/* As often as the writer flushes. */
#define SETTLING_NS (500 * NS_PER_MS)
#define MOST_THREADS 1024U

/* Has a stack for each step, whose id is the step's number + 1. */
struct clerk {
    struct batch batch;
    struct epoch epoch;
    struct rows rows;
    struct account accounts[MOST_THREADS];
    uint64_t settled_ns;
    uint64_t unseen_cpu_ns;
};

static struct account *find_account(struct clerk *clerk, uint64_t thread)
{
    if (thread >= MOST_THREADS)
        abort();
    clerk->accounts[thread].thread_id = thread;
    return &clerk->accounts[thread];
}

static void see(void *context, const struct event *event)
{
    struct clerk *clerk = context;
    struct rows *rows = &clerk->rows;
    const struct snapshot_event *snapshot = &event->snapshot;
    const struct still_event *still = &event->still;
    const struct thread_end_event *end = &event->thread_end;
    if (event->type == EVENT_SNAPSHOT) {
        uint64_t step = (snapshot->registers.values[REGISTER_PC] - CODE_ADDRESS) / CODE_PER_STEP;
        rows_add_snapshot(rows, find_account(clerk, snapshot->thread), event->time_ns, snapshot,
                          (struct activity){.stack = (uint32_t)step + 1, .state = snapshot->state});
    } else if (event->type == EVENT_STILL) {
        (still->is_unsampled ? rows_add_unsampled : rows_add_time)(
            rows, find_account(clerk, still->thread), event->time_ns, still->wall_ns, still->cpu_ns,
            still->wait);
    } else if (event->type == EVENT_THREAD_END) {
        rows_add_time(rows, find_account(clerk, end->id), event->time_ns, end->wall_ns, end->cpu_ns,
                      end->wait);
    } else if (event->type == EVENT_PROCESS_END) {
        clerk->unseen_cpu_ns += event->process_end.unclaimed_cpu_ns;
    }
    if (event->time_ns > clerk->settled_ns + SETTLING_NS) {
        rows_settle(rows);
        clerk->settled_ns = event->time_ns;
    }
}

static void add_row(struct times *times, const struct raw_sample *row)
{
    times->wall_ms += (double)row->wall_us / 1000;
    times->cpu_ms += (double)row->cpu_us / 1000;
    times->queued_ms += row->state & SAMPLE_QUEUED ? (double)row->wall_us / 1000 : 0;
}

static void add_up(struct clerk *clerk, struct timesheet *timesheet)
{
    rows_settle(&clerk->rows);
    for (size_t i = 0; i < MOST_THREADS; i++)
        rows_write_off(&clerk->rows, &clerk->accounts[i]);
    vector_for_each (row, &clerk->batch.block.samples) {
        add_row(&timesheet->total, row);
        if (row->stack - 1 < MOST_STEPS)
            add_row(&timesheet->steps[row->stack - 1], row);
    }
    const struct channel *channel = world.link->memory;
    timesheet->unseen_cpu_ms = (double)clerk->unseen_cpu_ns / NS_PER_MS;
    timesheet->held_ms = (double)channel->counters.held_ns / NS_PER_MS;
    timesheet->spared_stops = channel->counters.spared;
}

const char *timesheet_record(const struct scenario *scenario, struct timesheet *timesheet_ret)
{
    AUTO_FREE struct clerk *clerk = world_allocate(sizeof(*clerk));
    if (!epoch_init(&clerk->epoch, &clerk->batch, 1, 0))
        abort();
    clerk->rows.epoch = &clerk->epoch;
    for (uint64_t step = 0; step < MOST_STEPS; step++)
        epoch_push(&clerk->epoch, 0, frame_key_of(RAW_FRAME_PYTHON, 1, step));

    bool has_passed = run(scenario, &(struct plan){0}, &(struct observer){see, clerk}, NULL);
    *timesheet_ret = (struct timesheet){0};
    add_up(clerk, timesheet_ret);
    rows_deinit(&clerk->rows);
    epoch_deinit(&clerk->epoch);
    batch_deinit(&clerk->batch);
    return has_passed ? NULL : world.failure;
}

#include "recorder/writer/rows.h"

#include "formats/base/duration.h"

void rows_deinit(struct rows *rows)
{
    vector_deinit(&rows->open);
    vector_deinit(&rows->claims);
}

static void credit(struct rows *rows, struct account *account, uint64_t time_ns, uint64_t wall_ns,
                   uint64_t cpu_ns)
{
    if (!account->is_open)
        account->is_open = batch_check(rows->epoch->batch, vector_append(&rows->open, account));
    account->time_ns = MAX_OF(account->time_ns, time_ns);
    account->wall_ns += wall_ns;
    account->cpu_ns += cpu_ns;
}

/* Leaves the remainder for the next row. */
static uint64_t take_us(uint64_t *ns)
{
    uint64_t us = *ns / NS_PER_US;
    *ns %= NS_PER_US;
    return us;
}

static uint64_t time_us(const struct rows *rows, const struct account *account)
{
    return epoch_file_time(rows->epoch, account->time_ns) / NS_PER_US;
}

static uint64_t take_wall_us(const struct rows *rows, struct account *account)
{
    uint64_t us = take_us(&account->wall_ns);
    /* With the remainder of the time itself, wall times equal the steps in time, and pack well. */
    if (!account->has_rows)
        account->wall_ns = epoch_file_time(rows->epoch, account->time_ns) % NS_PER_US;
    account->has_rows = true;
    return us;
}

static void add_row(struct rows *rows, struct account *account, struct activity activity,
                    uint64_t wall_us, uint64_t cpu_us)
{
    struct batch *batch = rows->epoch->batch;
    struct raw_sample row = {
        .thread = account->thread_id,
        .time_us = time_us(rows, account),
        .wall_us = wall_us,
        .cpu_us = cpu_us,
        .state = activity.state,
        .stack = activity.stack,
        .tag_set = activity.tag_set,
    };
    batch_check(batch, vector_append(&batch->block.samples, row));
    account->span = 0;
}

static void add_to_span(struct rows *rows, struct account *account, struct activity activity)
{
    struct sample_block *block = &rows->epoch->batch->block;
    struct raw_sample *samples = block->samples.items;
    struct raw_sample *row = samples && account->span ? &samples[account->span - 1] : NULL;
    uint64_t wall_us = take_wall_us(rows, account);
    if (row && row->stack == activity.stack && row->tag_set == activity.tag_set &&
        (row->state | SAMPLE_NO_SNAPSHOT) == (activity.state | SAMPLE_NO_SNAPSHOT)) {
        row->state &= activity.state;
        row->time_us = time_us(rows, account);
        row->wall_us += wall_us;
    } else {
        add_row(rows, account, activity, wall_us, 0);
        account->span = block->samples.count;
    }
}

static struct activity unsampled(struct rows *rows)
{
    return (struct activity){.stack = epoch_push(rows->epoch, 0, marker_key(RAW_MARKER_UNSAMPLED))};
}

/* Gives the start of the wall time to rows of their own. Returns the rest. */
static uint64_t add_wait(struct rows *rows, struct account *account, uint64_t time_ns,
                         uint64_t wall_ns, struct core_wait wait, struct activity activity)
{
    const struct {
        uint64_t ns;
        uint32_t state;
    } parts[] = {{wait.throttled_ns, SAMPLE_THROTTLED}, {wait.queued_ns - wait.throttled_ns, 0}};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
        if (parts[i].ns < NS_PER_US)
            continue;
        struct activity waiting = activity.stack ? activity : unsampled(rows);
        waiting.state |= SAMPLE_RUNNING | SAMPLE_NO_SNAPSHOT | SAMPLE_QUEUED | parts[i].state;
        wall_ns -= parts[i].ns;
        credit(rows, account, time_ns - MIN_OF(time_ns, wall_ns), parts[i].ns, 0);
        add_row(rows, account, waiting, take_wall_us(rows, account), 0);
    }
    return wall_ns;
}

void rows_add_snapshot(struct rows *rows, struct account *account, uint64_t time_ns,
                       const struct snapshot_event *snapshot, struct activity activity)
{
    struct batch *batch = rows->epoch->batch;
    uint64_t wall_ns =
        add_wait(rows, account, time_ns, snapshot->wall_ns, snapshot->wait, activity);
    credit(rows, account, time_ns, wall_ns, snapshot->cpu_ns);
    account->last = activity;
    if (!(activity.state & SAMPLE_RUNNING)) {
        add_to_span(rows, account, activity);
        return;
    }
    account->last_running = activity;
    struct claim claim = {account, batch->block.samples.count, MAX_OF(snapshot->cpu_claim_ns, 1)};
    add_row(rows, account, activity, take_wall_us(rows, account), 0);
    if (!batch->error && batch_check(batch, vector_append(&rows->claims, claim)))
        account->claims += claim.weight;
}

static struct activity without_snapshot(struct activity activity)
{
    activity.state |= SAMPLE_NO_SNAPSHOT;
    return activity;
}

void rows_add_time(struct rows *rows, struct account *account, uint64_t time_ns, uint64_t wall_ns,
                   uint64_t cpu_ns, struct core_wait wait)
{
    wall_ns = add_wait(rows, account, time_ns, wall_ns, wait, account->last);
    credit(rows, account, time_ns, wall_ns, cpu_ns);
    if (account->last.stack && account->wall_ns >= NS_PER_US)
        add_to_span(rows, account, without_snapshot(account->last));
}

void rows_settle(struct rows *rows)
{
    struct raw_sample *samples = rows->epoch->batch->block.samples.items;
    /* Each row takes its part of what is left, so the last leaves less than a microsecond. */
    vector_for_each (claim, &rows->claims) {
        struct account *account = claim->account;
        uint64_t share_ns = account->cpu_ns;
        if (claim->weight < account->claims)
            share_ns =
                (uint64_t)((double)share_ns * (double)claim->weight / (double)account->claims);
        samples[claim->row].cpu_us = MIN_OF(share_ns + NS_PER_US / 2, account->cpu_ns) / NS_PER_US;
        account->cpu_ns -= samples[claim->row].cpu_us * NS_PER_US;
        account->claims -= claim->weight;
    }
    vector_for_each (item, &rows->open) {
        struct account *account = *item;
        if (account->last_running.stack && account->cpu_ns >= NS_PER_US)
            add_row(rows, account, without_snapshot(account->last_running), 0,
                    take_us(&account->cpu_ns));
        account->span = 0;
        account->is_open = false;
    }
    rows->claims.count = rows->open.count = 0;
}

static void add_unsampled_row(struct rows *rows, struct account *account, uint64_t wall_us,
                              uint64_t cpu_us)
{
    if (!wall_us && !cpu_us)
        return;
    struct activity activity = unsampled(rows);
    activity.state = SAMPLE_NO_SNAPSHOT | (cpu_us ? SAMPLE_RUNNING : 0);
    add_row(rows, account, activity, wall_us, cpu_us);
}

void rows_add_unsampled(struct rows *rows, struct account *account, uint64_t time_ns,
                        uint64_t wall_ns, uint64_t cpu_ns, struct core_wait wait)
{
    wall_ns = add_wait(rows, account, time_ns, wall_ns, wait, (struct activity){0});
    credit(rows, account, time_ns, wall_ns % NS_PER_US, cpu_ns % NS_PER_US);
    add_unsampled_row(rows, account, wall_ns / NS_PER_US, cpu_ns / NS_PER_US);
}

void rows_write_off(struct rows *rows, struct account *account)
{
    add_unsampled_row(rows, account, take_us(&account->wall_ns), take_us(&account->cpu_ns));
}

static void carry_activity(struct epoch *epoch, const struct epoch *earlier,
                           struct activity *activity)
{
    activity->stack = epoch_carry_stack(epoch, earlier, activity->stack);
    activity->tag_set = epoch_carry_tag_set(epoch, earlier, activity->tag_set);
}

void rows_carry(struct rows *rows, struct account *account, const struct epoch *earlier)
{
    account->has_rows &= rows->epoch->file_start_ns == earlier->file_start_ns;
    carry_activity(rows->epoch, earlier, &account->last);
    carry_activity(rows->epoch, earlier, &account->last_running);
}

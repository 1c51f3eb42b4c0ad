#include "recorder/writer/ledger.h"

#include "formats/base/duration.h"

void ledger_deinit(struct ledger *ledger)
{
    vector_deinit(&ledger->open);
    vector_deinit(&ledger->claims);
}

static void credit(struct ledger *ledger, struct account *account, uint64_t time_ns,
                   uint64_t wall_ns, uint64_t cpu_ns)
{
    if (!account->is_open)
        account->is_open = batch_check(ledger->epoch->batch, vector_append(&ledger->open, account));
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

static uint64_t time_us(const struct ledger *ledger, const struct account *account)
{
    return epoch_file_time(ledger->epoch, account->time_ns) / NS_PER_US;
}

static uint64_t take_wall_us(const struct ledger *ledger, struct account *account)
{
    uint64_t us = take_us(&account->wall_ns);
    /* With the remainder of the time itself, wall times equal the steps in time, and pack well. */
    if (!account->has_rows)
        account->wall_ns = epoch_file_time(ledger->epoch, account->time_ns) % NS_PER_US;
    account->has_rows = true;
    return us;
}

static void add_row(struct ledger *ledger, struct account *account, struct activity activity,
                    uint64_t wall_us, uint64_t cpu_us)
{
    struct batch *batch = ledger->epoch->batch;
    struct raw_sample row = {
        .thread = account->thread_id,
        .time_us = time_us(ledger, account),
        .wall_us = wall_us,
        .cpu_us = cpu_us,
        .state = activity.state,
        .stack = activity.stack,
        .tag_set = activity.tag_set,
    };
    batch_check(batch, vector_append(&batch->block.samples, row));
    account->span = 0;
}

static void add_to_span(struct ledger *ledger, struct account *account, struct activity activity)
{
    struct sample_block *block = &ledger->epoch->batch->block;
    struct raw_sample *rows = block->samples.items;
    struct raw_sample *row = rows && account->span ? &rows[account->span - 1] : NULL;
    uint64_t wall_us = take_wall_us(ledger, account);
    if (row && row->stack == activity.stack && row->tag_set == activity.tag_set &&
        (row->state | SAMPLE_NO_SNAPSHOT) == (activity.state | SAMPLE_NO_SNAPSHOT)) {
        row->state &= activity.state;
        row->time_us = time_us(ledger, account);
        row->wall_us += wall_us;
    } else {
        add_row(ledger, account, activity, wall_us, 0);
        account->span = block->samples.count;
    }
}

void ledger_add_snapshot(struct ledger *ledger, struct account *account, uint64_t time_ns,
                         const struct snapshot_event *snapshot, struct activity activity)
{
    struct batch *batch = ledger->epoch->batch;
    credit(ledger, account, time_ns, snapshot->wall_ns, snapshot->cpu_ns);
    account->last = activity;
    if (!(activity.state & SAMPLE_RUNNING)) {
        add_to_span(ledger, account, activity);
        return;
    }
    account->last_running = activity;
    struct claim claim = {account, batch->block.samples.count, MAX_OF(snapshot->cpu_claim_ns, 1)};
    add_row(ledger, account, activity, take_wall_us(ledger, account), 0);
    if (!batch->error && batch_check(batch, vector_append(&ledger->claims, claim)))
        account->claims += claim.weight;
}

static struct activity without_snapshot(struct activity activity)
{
    activity.state |= SAMPLE_NO_SNAPSHOT;
    return activity;
}

void ledger_add_time(struct ledger *ledger, struct account *account, uint64_t time_ns,
                     uint64_t wall_ns, uint64_t cpu_ns)
{
    credit(ledger, account, time_ns, wall_ns, cpu_ns);
    if (account->last.stack && account->wall_ns >= NS_PER_US)
        add_to_span(ledger, account, without_snapshot(account->last));
}

void ledger_settle(struct ledger *ledger)
{
    struct raw_sample *rows = ledger->epoch->batch->block.samples.items;
    /* Each row takes its part of what is left, so the last leaves less than a microsecond. */
    vector_for_each (claim, &ledger->claims) {
        struct account *account = claim->account;
        uint64_t share_ns = account->cpu_ns;
        if (claim->weight < account->claims)
            share_ns =
                (uint64_t)((double)share_ns * (double)claim->weight / (double)account->claims);
        rows[claim->row].cpu_us = MIN_OF(share_ns + NS_PER_US / 2, account->cpu_ns) / NS_PER_US;
        account->cpu_ns -= rows[claim->row].cpu_us * NS_PER_US;
        account->claims -= claim->weight;
    }
    vector_for_each (item, &ledger->open) {
        struct account *account = *item;
        if (account->last_running.stack && account->cpu_ns >= NS_PER_US)
            add_row(ledger, account, without_snapshot(account->last_running), 0,
                    take_us(&account->cpu_ns));
        account->span = 0;
        account->is_open = false;
    }
    ledger->claims.count = ledger->open.count = 0;
}

static void add_unsampled_row(struct ledger *ledger, struct account *account, uint64_t wall_us,
                              uint64_t cpu_us)
{
    if (!wall_us && !cpu_us)
        return;
    struct activity unsampled = {
        .stack = epoch_push(ledger->epoch, 0, marker_key(RAW_MARKER_UNSAMPLED)),
        .state = SAMPLE_NO_SNAPSHOT | (cpu_us ? SAMPLE_RUNNING : 0),
    };
    add_row(ledger, account, unsampled, wall_us, cpu_us);
}

void ledger_add_unsampled(struct ledger *ledger, struct account *account, uint64_t time_ns,
                          uint64_t wall_ns, uint64_t cpu_ns)
{
    credit(ledger, account, time_ns, wall_ns % NS_PER_US, cpu_ns % NS_PER_US);
    add_unsampled_row(ledger, account, wall_ns / NS_PER_US, cpu_ns / NS_PER_US);
}

void ledger_write_off(struct ledger *ledger, struct account *account)
{
    add_unsampled_row(ledger, account, take_us(&account->wall_ns), take_us(&account->cpu_ns));
}

static void carry_activity(struct epoch *epoch, const struct epoch *earlier,
                           struct activity *activity)
{
    activity->stack = epoch_carry_stack(epoch, earlier, activity->stack);
    activity->tag_set = epoch_carry_tag_set(epoch, earlier, activity->tag_set);
}

void ledger_carry(struct ledger *ledger, struct account *account, const struct epoch *earlier)
{
    account->has_rows &= ledger->epoch->file_start_ns == earlier->file_start_ns;
    carry_activity(ledger->epoch, earlier, &account->last);
    carry_activity(ledger->epoch, earlier, &account->last_running);
}

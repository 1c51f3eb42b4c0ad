/*
 * Each sample is a row, unless that makes too many. Then the samples of a thread that end within
 * one step of time and share a cell become one row, and such rows are laid end to end. That loses
 * their order within the step, and none of their time. The step doubles until the rows are few
 * enough.
 */
#include "formats/export/html/rows.h"

enum {
    MOST_ROWS = 1 << 20, /* About 7 MB of the file, if no two neighbours are alike. */
    LEAST_STEPS = 32,    /* A timeline needs this many, however large that makes the file. */
};

struct sum {
    uint32_t cell;
    struct cost cost;
};

struct encoder {
    struct rows *rows;
    size_t row_limit;
    int64_t end_us; /* Of the last row. */

    /* The step that is being summed. */
    int64_t step_number;
    int64_t start_ns;
    VECTOR(struct sum) sums;
    id_vector sum_of_cell; /* Its position plus 1. */
    bool failed;
};

static void encoder_deinit(struct encoder *encoder)
{
    vector_deinit(&encoder->sums);
    vector_deinit(&encoder->sum_of_cell);
}

static void put_row(struct encoder *encoder, int64_t start_us, struct sum sum)
{
    struct buffer *columns = encoder->rows->columns;
    int64_t wall_us = rounded_us((int64_t)sum.cost.wall_ns);
    buffer_put_zigzag(&columns[ROW_GAP], start_us - encoder->end_us);
    buffer_put_varint(&columns[ROW_WALL], (uint64_t)wall_us);
    buffer_put_varint(&columns[ROW_CPU], (uint64_t)rounded_us((int64_t)sum.cost.cpu_ns));
    buffer_put_varint(&columns[ROW_SNAPSHOTS], sum.cost.snapshots);
    buffer_put_varint(&columns[ROW_CELL], sum.cell);
    encoder->end_us = start_us + wall_us;
    encoder->rows->count++;
}

static void end_step(struct encoder *encoder)
{
    vector_for_each (sum, &encoder->sums) {
        bool is_first = sum == encoder->sums.items;
        put_row(encoder, is_first ? rounded_us(encoder->start_ns) : encoder->end_us, *sum);
        encoder->sum_of_cell.items[sum->cell] = 0;
    }
    encoder->sums.count = 0;
}

static bool add_sample(void *context, const struct timeline_sample *sample)
{
    struct encoder *encoder = context;
    struct rows *rows = encoder->rows;
    int64_t step_number =
        rows->step_ns ? sample->time_ns / rows->step_ns : encoder->step_number + 1;
    if (step_number != encoder->step_number || !encoder->sums.count) {
        end_step(encoder);
        encoder->step_number = step_number;
        encoder->start_ns = sample->time_ns - (int64_t)sample->wall_ns;
    }
    uint32_t cell = tree_child(&rows->cells, sample->stack, sample->origin);
    encoder->failed |= !vector_resize(&encoder->sum_of_cell, rows->cells.nodes.count) ||
                       (!encoder->sum_of_cell.items[cell] &&
                        !vector_append(&encoder->sums, (struct sum){.cell = cell}));
    if (encoder->failed)
        return false;
    uint32_t *number = &encoder->sum_of_cell.items[cell];
    *number = *number ? *number : (uint32_t)encoder->sums.count;
    struct cost *cost = &encoder->sums.items[*number - 1].cost;
    cost->snapshots += sample->is_snapshot;
    cost->cpu_ns += sample->cpu_ns;
    cost->wall_ns += sample->wall_ns;
    return rows->count <= encoder->row_limit;
}

/* Stops early once there are more rows than the limit. */
static struct error *encode_timeline(struct encoder *encoder, const struct timeline *timeline)
{
    struct rows *rows = encoder->rows;
    vector_for_each (track, &timeline->tracks) {
        struct error *error = timeline_visit(timeline, track, add_sample, encoder);
        if (error)
            return error;
        if (encoder->failed)
            return error_no_memory();
        end_step(encoder);
        if (!vector_append(&rows->track_ends, rows->count))
            return error_no_memory();
    }
    return NULL;
}

static struct error *encode_tracks(struct encoder *encoder, const struct profile *profile)
{
    struct rows *rows = encoder->rows;
    for (size_t i = 0; i < ROW_COLUMN_COUNT; i++)
        buffer_clear(&rows->columns[i]);
    rows->count = rows->track_ends.count = 0;
    encoder->end_us = 0;
    struct error *error = encode_timeline(encoder, &profile->task_timeline);
    return error ? error : encode_timeline(encoder, &profile->timeline);
}

static void encode_base(struct encoder *encoder, const struct profile *profile)
{
    for (size_t i = 0; i < profile_total_count(profile); i++) {
        struct profile_total total = profile_total(profile, i);
        if (!total.origin.is_base)
            continue;
        uint32_t origin = profile->totals.nodes.items[i + 1].item;
        uint32_t cell = tree_child(&encoder->rows->cells, total.stack, origin);
        put_row(encoder, encoder->end_us, (struct sum){cell, *total.cost});
    }
}

struct error *rows_init(struct rows *rows, const struct profile *profile)
{
    *rows = (struct rows){0};
    if (!tree_init(&rows->cells))
        return error_no_memory();
    CLEANUP(encoder_deinit) struct encoder encoder = {.rows = rows};
    int64_t longest_step_ns = (profile->until_ns - profile->from_ns) / LEAST_STEPS;
    for (int64_t next_ns = 2 * (int64_t)MAX_OF(profile->period_ns, 1);; next_ns *= 2) {
        encoder.row_limit = next_ns > longest_step_ns ? SIZE_MAX : MOST_ROWS;
        struct error *error = encode_tracks(&encoder, profile);
        if (error)
            return error;
        if (rows->count <= encoder.row_limit)
            break;
        rows->step_ns = next_ns;
    }
    encode_base(&encoder, profile);
    return rows->cells.failed ? error_no_memory() : NULL;
}

void rows_deinit(struct rows *rows)
{
    for (size_t i = 0; i < ROW_COLUMN_COUNT; i++)
        buffer_deinit(&rows->columns[i]);
    vector_deinit(&rows->track_ends);
    tree_deinit(&rows->cells);
}

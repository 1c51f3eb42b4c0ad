#include "convert/replay.h"

#include "formats/index/packed_reader.h"

struct run {
    const struct replay *replay;
    int64_t offset_ns;
    struct timeline *timeline;
};

void replay_deinit(struct replay *replay)
{
    vector_deinit(&replay->sums);
}

struct error *replay_note(struct replay *replay, size_t number, struct replayed_sum sum)
{
    if (number >= replay->sums.count && !vector_resize(&replay->sums, number + 1))
        return error_no_memory();
    replay->sums.items[number] = sum;
    return NULL;
}

static const struct replayed_sum *sum_of(const struct replay *replay, uint64_t number)
{
    static const struct replayed_sum left_out;
    return number < replay->sums.count ? &replay->sums.items[number] : &left_out;
}

static struct error *add_times(void *context, const struct sample_time *times, size_t count)
{
    const struct run *run = context;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(sum_of(run->replay, times[i].sum));
    struct error *error = NULL;
    for (size_t i = 0; !error && i < count; i++) {
        const struct replayed_sum *sum = sum_of(run->replay, times[i].sum);
        struct timeline_sample sample = {
            .time_ns = times[i].time_ns + run->offset_ns,
            .wall_ns = (uint64_t)times[i].wall_ns,
            .stack = sum->stack,
            .origin = sum->origin,
        };
        error = sum->thread ? timeline_add(run->timeline, sum->thread, &sample) : NULL;
    }
    return error;
}

struct error *replay_run(const struct replay *replay, struct index *index, int64_t offset_ns,
                         struct timeline *timeline)
{
    struct run run = {replay, offset_ns, timeline};
    return replay->sums.count ? index_visit_times(index, add_times, &run) : NULL;
}

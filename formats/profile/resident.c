#include "formats/profile/resident.h"

#include "formats/base/duration.h"

/* Rotated files meet only as well as their clocks do, so so brief an absence is none. */
#define SEAM_NS ((int64_t)(100 * NS_PER_MS))

/* Imports and warming up take a moment, and some megabytes. */
#define LEAST_GROWTH_NS ((int64_t)(2 * NS_PER_S))
#define LEAST_GROWTH_BYTES UINT64_C(16000000)

/* A process can stand still at its limit for seconds, while the kernel looks for pages to take. */
#define SHORTEST_ENDING_NS ((int64_t)NS_PER_S)
#define LONGEST_ENDING_NS ((int64_t)(30 * NS_PER_S))

enum {
    LEAST_GROWTH_SHARE = 20, /* As a fraction of the size. */
    /* A process's time is cut into this many stretches, and the first and last are left out. */
    STRETCHES = 7,
};

void resident_deinit(struct resident *resident)
{
    vector_for_each (track, &resident->tracks)
        vector_deinit(&track->points);
    vector_deinit(&resident->tracks);
    map_deinit(&resident->numbers);
}

bool resident_add(struct resident *resident, uint32_t process, struct resident_point point)
{
    uint64_t *number = map_slot(&resident->numbers, process);
    if (number && !*number &&
        vector_append(&resident->tracks, (struct resident_track){.process = process}))
        *number = resident->tracks.count;
    if (!number || !*number)
        return false;
    struct resident_track *track = &resident->tracks.items[*number - 1];
    for (; track->points.count; track->points.count--) {
        struct resident_point last = track->points.items[track->points.count - 1];
        if (!last.bytes && !point.bytes && last.time_ns <= point.time_ns)
            return true;
        if (last.time_ns < point.time_ns - (last.bytes ? 0 : SEAM_NS))
            break;
    }
    return (!point.bytes && !track->points.count) || vector_append(&track->points, point);
}

/* The least and the greatest size, where there is one. */
static void find_bounds(const struct resident_track *track, int64_t from_ns, int64_t until_ns,
                        uint64_t *least_ret, uint64_t *most_ret)
{
    *least_ret = *most_ret = 0;
    for (size_t i = 0; i + 1 < track->points.count; i++) {
        const struct resident_point *point = &track->points.items[i];
        if (!point->bytes || point->time_ns >= until_ns || point[1].time_ns <= from_ns)
            continue;
        *least_ret = *least_ret ? MIN_OF(*least_ret, point->bytes) : point->bytes;
        *most_ret = MAX_OF(*most_ret, point->bytes);
    }
}

uint64_t resident_most(const struct resident_track *track, int64_t from_ns, int64_t until_ns)
{
    uint64_t least;
    uint64_t most;
    find_bounds(track, from_ns, until_ns, &least, &most);
    return most;
}

struct step {
    int64_t time_ns;
    uint64_t before;
    uint64_t after;
};

/* Falls come first, so that a program and the one that replaces it are never added up. */
static int compare_steps(const void *first, const void *second)
{
    const struct step *a = first;
    const struct step *b = second;
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns ? -1 : 1;
    return (a->after > a->before) - (b->after > b->before);
}

bool resident_find_peak(const struct resident *resident, struct resident_peak *peak_ret)
{
    AUTO_VECTOR VECTOR(struct step) steps = {0};
    vector_for_each (track, &resident->tracks) {
        uint64_t before = 0;
        vector_for_each (point, &track->points) {
            if (!vector_append(&steps, (struct step){point->time_ns, before, point->bytes}))
                return false;
            before = point->bytes;
        }
    }
    vector_sort(&steps, compare_steps);
    struct resident_peak now = *peak_ret = (struct resident_peak){0};
    vector_for_each (step, &steps) {
        now.time_ns = step->time_ns;
        now.bytes += step->after - step->before;
        now.process_count += (size_t)(step->after != 0) - (step->before != 0);
        now.largest_bytes = MAX_OF(now.largest_bytes, step->after);
        if (now.bytes > peak_ret->bytes)
            *peak_ret = now;
    }
    peak_ret->largest_bytes = now.largest_bytes;
    return true;
}

static bool is_large_rise(uint64_t before, uint64_t after)
{
    return after >= before + MAX_OF(LEAST_GROWTH_BYTES, before / LEAST_GROWTH_SHARE);
}

/* It goes by each stretch's least size, which neither a spike nor a sawtooth raises. */
static struct resident_growth growth_of(const struct resident_track *track)
{
    struct resident_growth none = {0};
    int64_t start_ns = track->points.items->time_ns;
    int64_t span_ns = track->points.items[track->points.count - 1].time_ns - start_ns;
    if (span_ns < LEAST_GROWTH_NS)
        return none;
    int64_t stretch_ns = span_ns / STRETCHES;
    uint64_t floors[STRETCHES - 2];
    for (size_t i = 0; i < ARRAY_COUNT(floors); i++) {
        int64_t from_ns = start_ns + (int64_t)(i + 1) * stretch_ns;
        find_bounds(track, from_ns, from_ns + stretch_ns, &floors[i], &(uint64_t){0});
    }
    size_t steps = ARRAY_COUNT(floors) - 1;
    if (!floors[0] || !is_large_rise(floors[0], floors[steps]))
        return none;
    uint64_t bytes = floors[steps] - floors[0];
    for (size_t i = 0; i < steps; i++) {
        /* Each step must have a fifth of its even share. */
        if (floors[i + 1] < floors[i] + bytes / steps / 5)
            return none;
    }
    return (struct resident_growth){track->process, bytes, steps * (uint64_t)stretch_ns};
}

struct resident_growth resident_find_growth(const struct resident *resident)
{
    struct resident_growth most = {0};
    vector_for_each (track, &resident->tracks) {
        struct resident_growth growth =
            track->points.count ? growth_of(track) : (struct resident_growth){0};
        most = growth.bytes > most.bytes ? growth : most;
    }
    return most;
}

bool resident_ends_high(const struct resident *resident, bool must_rise)
{
    const struct resident_track *largest = NULL;
    uint64_t peak = 0;
    vector_for_each (track, &resident->tracks) {
        uint64_t most = resident_most(track, INT64_MIN, INT64_MAX);
        largest = most > peak ? track : largest;
        peak = MAX_OF(peak, most);
    }
    if (!largest)
        return false;
    const struct resident_point *end = &largest->points.items[largest->points.count - 1];
    int64_t third_ns = (end->time_ns - largest->points.items->time_ns) / 3;
    uint64_t least;
    uint64_t most;
    find_bounds(largest, end->time_ns - SHORTEST_ENDING_NS, end->time_ns, &least, &most);
    if (most < peak - peak / 10)
        return false;
    if (third_ns > SHORTEST_ENDING_NS)
        find_bounds(largest, end->time_ns - MIN_OF(third_ns, LONGEST_ENDING_NS), end->time_ns,
                    &least, &(uint64_t){0});
    return !must_rise || is_large_rise(least, most);
}

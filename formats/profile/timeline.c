/*
 * A sample is a word that gives the sizes of six numbers, and then those, without their leading
 * zero bytes. Unlike varints they take no branch, at the price of touching some bytes past the end.
 */
#include "formats/profile/timeline.h"

#include "formats/base/file.h"
#include "formats/base/folder.h"

#define SPILL_NAME "a temporary file"

enum {
    MAX_RECENT_SIZE = 8 << 20,
    FIELD_COUNT = 6,
    SIZES_SIZE = 3, /* Four bits for each field. */
    OVERREACH = sizeof(uint64_t),
    MOST_SAMPLE_SIZE = SIZES_SIZE + FIELD_COUNT * sizeof(uint64_t) + OVERREACH,
};

void timeline_deinit(struct timeline *timeline)
{
    vector_for_each (track, &timeline->tracks) {
        vector_deinit(&track->spilled);
        buffer_deinit(&track->recent);
    }
    vector_deinit(&timeline->tracks);
    vector_deinit(&timeline->track_of_thread);
    if (timeline->spill_size)
        file_close(&timeline->spill_fd);
}

static struct error *spill(struct timeline *timeline)
{
    struct error *error = timeline->spill_size ? NULL : nameless_file_open(&timeline->spill_fd);
    for (size_t i = 0; !error && i < timeline->tracks.count; i++) {
        struct track *track = &timeline->tracks.items[i];
        struct timeline_extent extent = {timeline->spill_size, track->recent.size};
        if (extent.size == 0)
            continue;
        timeline->spill_size += extent.size;
        if (!vector_append(&track->spilled, extent))
            return error_no_memory();
        error = file_write_all(timeline->spill_fd, SPILL_NAME, track->recent.data, extent.size);
        buffer_deinit(&track->recent);
    }
    timeline->recent_size = 0;
    return error;
}

static struct track *track_for(struct timeline *timeline, uint32_t thread, int64_t time_ns)
{
    if (thread >= timeline->track_of_thread.count &&
        !vector_resize(&timeline->track_of_thread, thread + 1))
        return NULL;
    uint32_t *number = &timeline->track_of_thread.items[thread];
    if (*number == 0 || time_ns < timeline->tracks.items[*number - 1].last_time_ns) {
        if (!vector_append(&timeline->tracks, (struct track){.thread = thread}))
            return NULL;
        *number = (uint32_t)timeline->tracks.count;
    }
    return &timeline->tracks.items[*number - 1];
}

/* This and the next return where the sample ends. Every supported machine is little-endian. */
static uint8_t *store_fields(uint8_t *start, const uint64_t fields[FIELD_COUNT])
{
    uint8_t *at = start + SIZES_SIZE;
    uint32_t sizes = 0;
#pragma GCC unroll 6
    for (unsigned i = 0; i < FIELD_COUNT; i++) {
        uint32_t size = (uint32_t)(71 - __builtin_clzll(fields[i] | 1)) / 8 - !fields[i];
        memcpy(at, &fields[i], sizeof(fields[i]));
        at += size;
        sizes |= size << 4 * i;
    }
    memcpy(start, &sizes, SIZES_SIZE);
    return at;
}

static const uint8_t *load_fields(const uint8_t *at, uint64_t fields[FIELD_COUNT])
{
    static const uint64_t masks[16] = {
        0,          0xff,         0xffff,         0xffffff,
        0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff,
        UINT64_MAX,
    };
    uint32_t sizes;
    memcpy(&sizes, at, sizeof(sizes));
    at += SIZES_SIZE;
#pragma GCC unroll 6
    for (unsigned i = 0; i < FIELD_COUNT; i++) {
        uint32_t size = sizes >> 4 * i & 15;
        memcpy(&fields[i], at, sizeof(fields[i]));
        fields[i] &= masks[size];
        at += size;
    }
    return at;
}

struct error *timeline_add(struct timeline *timeline, uint32_t thread,
                           const struct timeline_sample *sample)
{
    struct track *track = track_for(timeline, thread, sample->time_ns);
    if (!track)
        return error_no_memory();
    uint8_t *start = buffer_room(&track->recent, MOST_SAMPLE_SIZE);
    if (!start)
        return error_no_memory();
    const uint64_t fields[FIELD_COUNT] = {
        (uint64_t)sample->time_ns - (uint64_t)track->last_time_ns,
        sample->wall_ns,
        sample->weight_ns,
        sample->stack,
        (uint64_t)sample->origin << 1 | sample->is_snapshot,
        sample->cpu_ns,
    };
    const uint8_t *at = store_fields(start, fields);
    track->recent.size += (size_t)(at - start);
    track->last_time_ns = sample->time_ns;
    track->weight_ns += sample->weight_ns;
    timeline->recent_size += (size_t)(at - start);
    return timeline->recent_size > MAX_RECENT_SIZE ? spill(timeline) : NULL;
}

static bool visit_bytes(const uint8_t *bytes, size_t size, struct timeline_sample *sample,
                        timeline_visitor *visit, void *context)
{
    for (size_t done = 0; done < size;) {
        uint64_t fields[FIELD_COUNT];
        done = (size_t)(load_fields(bytes + done, fields) - bytes);
        sample->time_ns = (int64_t)((uint64_t)sample->time_ns + fields[0]);
        sample->wall_ns = fields[1];
        sample->weight_ns = fields[2];
        sample->stack = (uint32_t)fields[3];
        sample->origin = (uint32_t)(fields[4] >> 1);
        sample->is_snapshot = fields[4] & 1;
        sample->cpu_ns = fields[5];
        if (!visit(context, sample))
            return false;
    }
    return true;
}

struct error *timeline_visit(const struct timeline *timeline, const struct track *track,
                             timeline_visitor *visit, void *context)
{
    AUTO_BUFFER struct buffer bytes = {0};
    struct timeline_sample sample = {0};
    vector_for_each (extent, &track->spilled) {
        uint8_t *room = buffer_room(&bytes, extent->size + OVERREACH);
        if (!room)
            return error_no_memory();
        if (!file_read_at(timeline->spill_fd, extent->offset, room, extent->size))
            return error_new("cannot read back " SPILL_NAME);
        if (!visit_bytes(room, extent->size, &sample, visit, context))
            return NULL;
    }
    visit_bytes(track->recent.data, track->recent.size, &sample, visit, context);
    return NULL;
}

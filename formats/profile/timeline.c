#include "formats/profile/timeline.h"

#include "formats/base/cursor.h"
#include "formats/base/file.h"
#include "formats/base/folder.h"

#define SPILL_NAME "a temporary file"

enum {
    MAX_RECENT_SIZE = 8 << 20,
    MOST_SAMPLE_SIZE = 6 * VARINT_MAX_SIZE,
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

struct error *timeline_add(struct timeline *timeline, uint32_t thread,
                           const struct timeline_sample *sample)
{
    struct track *track = track_for(timeline, thread, sample->time_ns);
    if (!track)
        return error_no_memory();
    uint8_t *start = buffer_room(&track->recent, MOST_SAMPLE_SIZE);
    if (!start)
        return error_no_memory();
    uint8_t *at = varint_store(start, (uint64_t)sample->time_ns - (uint64_t)track->last_time_ns);
    at = varint_store(at, sample->wall_ns);
    at = varint_store(at, sample->weight_ns);
    at = varint_store(at, sample->stack);
    at = varint_store(at, (uint64_t)sample->origin << 1 | sample->is_snapshot);
    at = varint_store(at, sample->cpu_ns);
    track->recent.size += (size_t)(at - start);
    track->last_time_ns = sample->time_ns;
    track->weight_ns += sample->weight_ns;
    timeline->recent_size += (size_t)(at - start);
    return timeline->recent_size > MAX_RECENT_SIZE ? spill(timeline) : NULL;
}

static bool visit_bytes(struct cursor cursor, struct timeline_sample *sample,
                        timeline_visitor *visit, void *context)
{
    while (cursor_left(&cursor)) {
        sample->time_ns = (int64_t)((uint64_t)sample->time_ns + cursor_varint(&cursor));
        sample->wall_ns = cursor_varint(&cursor);
        sample->weight_ns = cursor_varint(&cursor);
        sample->stack = (uint32_t)cursor_varint(&cursor);
        uint64_t origin = cursor_varint(&cursor);
        sample->origin = (uint32_t)(origin >> 1);
        sample->is_snapshot = origin & 1;
        sample->cpu_ns = cursor_varint(&cursor);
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
        uint8_t *room = buffer_room(&bytes, extent->size);
        if (!room)
            return error_no_memory();
        if (!file_read_at(timeline->spill_fd, extent->offset, room, extent->size))
            return error_new("cannot read back " SPILL_NAME);
        if (!visit_bytes(cursor_over(room, extent->size), &sample, visit, context))
            return NULL;
    }
    visit_bytes(cursor_over(track->recent.data, track->recent.size), &sample, visit, context);
    return NULL;
}

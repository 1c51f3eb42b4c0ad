#include "formats/export/html/data.h"

#include <inttypes.h>

#include "formats/export/export.h"
#include "formats/export/gzip.h"
#include "formats/export/html/memory_data.h"
#include "formats/export/html/rows.h"
#include "formats/export/html/stack_table.h"
#include "formats/export/sink.h"
#include "formats/profile/label.h"
#include "formats/profile/stalls.h"

/* The page has one more activity, so that a task that is kept from running has its own colour. */
#define ACTIVITY_READY ACTIVITY_COUNT

struct writer {
    const struct profile *profile;
    struct catalog catalog;
    struct rows rows;
    struct blocks blocks;
    struct stack_table stacks;
    stall_vector stalls;
    struct map origin_ids; /* The report's, by the profile's. */
    struct map listed_threads;
    struct map listed_processes;
    struct buffer cell_stacks;
    struct buffer cell_origins;
    struct buffer json;
    struct buffer label;
};

static void writer_deinit(struct writer *writer)
{
    catalog_deinit(&writer->catalog);
    rows_deinit(&writer->rows);
    blocks_deinit(&writer->blocks);
    stack_table_deinit(&writer->stacks);
    vector_deinit(&writer->stalls);
    map_deinit(&writer->origin_ids);
    map_deinit(&writer->listed_threads);
    map_deinit(&writer->listed_processes);
    buffer_deinit(&writer->cell_stacks);
    buffer_deinit(&writer->cell_origins);
    buffer_deinit(&writer->json);
    buffer_deinit(&writer->label);
}

/* Moves `label` into the JSON, as a string. */
static void put_label(struct writer *writer)
{
    put_json_string(&writer->json, buffer_string(&writer->label));
    writer->json.failed |= writer->label.failed;
    buffer_clear(&writer->label);
}

/* Ends an array whose items are each followed by a comma, and follows it with one. */
static void end_array(struct buffer *json)
{
    json->size -= json->size && json->data[json->size - 1] == ',';
    buffer_put_string(json, "],");
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static void put_origin(struct writer *writer, struct profile_origin origin)
{
    const struct profile *profile = writer->profile;
    struct buffer *json = &writer->json;
    struct activity activity = origin.activity;
    buffer_printf(json,
                  "{\"activity\":%u,\"description\":\"%s\",\"isCollecting\":%s,\"isImporting\":%s,"
                  "\"holdsGil\":%s,\"isMapped\":%s,\"isAwait\":%s,\"isBase\":%s,\"tags\":[",
                  activity.wait == WAIT_TURN ? ACTIVITY_READY : activity.kind,
                  activity_describe(activity), truth(activity.marks & MARK_COLLECTING),
                  truth(activity.marks & MARK_IMPORTING), truth(activity.marks & MARK_HOLDS_GIL),
                  truth(activity.marks & MARK_MAPPED),
                  truth(activity.marks & MARK_SUSPENDED && activity.wait != WAIT_TURN),
                  truth(origin.is_base));
    const struct tree_node *tag_sets = profile->tag_sets.nodes.items;
    for (uint32_t set = origin.tag_set; set != TREE_ROOT; set = tag_sets[set].parent) {
        struct profile_tag tag = profile_tag(profile, tag_sets[set].item);
        buffer_printf(&writer->label, "%s=%s", profile_text(profile, tag.key),
                      profile_text(profile, tag.value));
        put_label(writer);
        buffer_put_string(json, tag_sets[set].parent ? "," : "");
    }
    buffer_put_string(json, "]},");
}

/* Fills the two columns of the cells, and writes the origins that they use. */
static void put_cells(struct writer *writer)
{
    buffer_printf(&writer->json, "\"cellCount\":%zu,\"origins\":[", writer->rows.cells.nodes.count);
    int64_t previous = 0;
    vector_for_each (cell, &writer->rows.cells.nodes) {
        int64_t stack = writer->stacks.ids[cell->parent];
        buffer_put_zigzag(&writer->cell_stacks, stack - previous);
        previous = stack;

        const uint64_t *known = map_find(&writer->origin_ids, cell->item);
        uint64_t id = known ? *known : writer->origin_ids.count;
        buffer_put_varint(&writer->cell_origins, id);
        if (!known) {
            writer->json.failed |= !map_put(&writer->origin_ids, cell->item, id);
            put_origin(writer, profile_origin(writer->profile, cell->item));
        }
    }
    end_array(&writer->json);
}

static void put_owner(struct writer *writer, struct profile_process process)
{
    struct buffer *json = &writer->json;
    buffer_printf(json, ",\"owner\":{\"pid\":%u,\"host\":", process.pid);
    put_json_string(json, profile_text(writer->profile, process.host));
    buffer_put_string(json, ",\"command\":");
    label_put_command(&writer->label, profile_text(writer->profile, process.command));
    put_label(writer);
    buffer_put_u8(json, '}');
}

static void put_track(struct writer *writer, uint32_t id, size_t end, bool is_beside)
{
    const struct profile *profile = writer->profile;
    struct buffer *json = &writer->json;
    struct profile_thread thread = profile_thread(profile, id);
    buffer_printf(json, "{\"end\":%zu,\"thread\":%u,\"process\":%u,\"tid\":%u,\"name\":", end, id,
                  thread.process, thread.tid);
    put_json_string(json, profile_text(profile, thread.name));
    buffer_printf(json, ",\"isBeside\":%s", truth(is_beside));
    if (!map_find(&writer->listed_processes, thread.process))
        put_owner(writer, profile_process(profile, thread.process));
    json->failed |= !map_slot(&writer->listed_processes, thread.process) ||
                    !map_slot(&writer->listed_threads, id);
    buffer_put_string(json, "},");
}

static void put_tracks(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    size_t task_count = profile->task_timeline.tracks.count;
    size_t end = 0;
    buffer_put_string(&writer->json, "\"tracks\":[");
    for (size_t i = 0; i < writer->rows.track_ends.count; i++) {
        uint32_t id = i < task_count ? profile->task_timeline.tracks.items[i].thread
                                     : profile->timeline.tracks.items[i - task_count].thread;
        end = writer->rows.track_ends.items[i];
        put_track(writer, id, end, i < task_count);
    }
    /* A thread can hold memory without having any of the selected time. */
    vector_for_each (block, &profile->heaps[false].blocks) {
        if (!map_find(&writer->listed_threads, block->thread))
            put_track(writer, block->thread, end, false);
    }
    end_array(&writer->json);
}

static void put_stalls(struct writer *writer)
{
    buffer_put_string(&writer->json, "\"stalls\":[");
    vector_for_each (stall, &writer->stalls) {
        buffer_printf(&writer->json,
                      "{\"number\":%zu,\"thread\":%u,\"stack\":%u,\"frame\":%u,\"start\":%" PRId64
                      ",\"length\":%" PRId64 ",\"cause\":\"%s\"},",
                      (size_t)(stall - writer->stalls.items) + 1, stall->thread,
                      writer->stacks.ids[stall->stack],
                      catalog_add_frame(&writer->catalog, stall->frame),
                      rounded_us(stall->start_ns), rounded_us((int64_t)stall->length_ns),
                      activity_describe(stall->activity));
    }
    end_array(&writer->json);
}

/* The page shows the terminal's own words, so the two cannot disagree. */
static void put_snapshot(struct writer *writer)
{
    struct sink text = {.fd = -1};
    struct error *error =
        writer->profile->is_snapshot ? stacks_write(writer->profile, &text) : NULL;
    buffer_put_string(&writer->json, "\"snapshot\":[");
    for (const char *line = buffer_string(&text.out), *end; (end = strchr(line, '\n'));
         line = end + 1) {
        buffer_put(&writer->label, line, (size_t)(end - line));
        put_label(writer);
        buffer_put_u8(&writer->json, ',');
    }
    end_array(&writer->json);
    writer->json.failed |= error || text.out.failed;
    error_free(error);
    buffer_deinit(&text.out);
}

static void put_tables(struct writer *writer)
{
    static const char *const measures[] = {
        [MODE_CPU] = "cpu",
        [MODE_WALL] = "wall",
        [MODE_GIL] = "gil",
        [MODE_TASK] = "task",
        [MODE_PEAK] = "peak",
        [MODE_LEAKS] = "leaks",
        [MODE_ALLOCATED] = "allocated",
    };
    static const char *const activities[ACTIVITY_COUNT] = {
        [ACTIVITY_PYTHON] = "python",   [ACTIVITY_NATIVE] = "native",
        [ACTIVITY_KERNEL] = "kernel",   [ACTIVITY_GIL] = "gil",
        [ACTIVITY_CORE] = "core",       [ACTIVITY_THROTTLED] = "throttled",
        [ACTIVITY_BLOCKED] = "blocked", [ACTIVITY_IDLE] = "idle",
    };
    const struct profile *profile = writer->profile;
    struct buffer *json = &writer->json;
    buffer_put_string(json, "{\"activities\":[");
    for (enum activity_kind kind = 0; kind < ACTIVITY_COUNT; kind++) {
        buffer_printf(json, "{\"name\":\"%s\",\"label\":\"%s\",\"isRunning\":%s},",
                      activities[kind], activity_name(kind),
                      truth(activity_is_running((struct activity){.kind = (uint8_t)kind})));
    }
    buffer_printf(json, "{\"name\":\"ready\",\"label\":\"%s\",\"isRunning\":false},",
                  wait_name(WAIT_TURN));
    end_array(json);
    put_cells(writer);
    put_tracks(writer);
    put_stalls(writer);
    put_snapshot(writer);
    memory_put_members(json, &writer->blocks, profile);
    catalog_put(&writer->catalog, json);
    buffer_printf(
        json,
        "\"stackCount\":%u,\"rowCount\":%zu,\"measure\":\"%s\",\"hasBase\":%s,"
        "\"startUnixMs\":%" PRId64 ",\"from\":%" PRId64 ",\"until\":%" PRId64
        ",\"resolution\":%" PRId64 ",\"period\":%" PRId64 ",\"basePeriod\":%" PRId64 ",\"title\":",
        writer->stacks.count, writer->rows.count, measures[profile->mode], truth(profile->has_base),
        profile->start_unix_ns / 1000000, rounded_us(profile->from_ns),
        MAX_OF(rounded_us(profile->until_ns), rounded_us(profile->from_ns) + 1),
        rounded_us(writer->rows.step_ns), rounded_us((int64_t)profile->longest_period_ns[false]),
        rounded_us((int64_t)profile->longest_period_ns[true]));
    label_put_title(&writer->label, profile);
    put_label(writer);
    buffer_put(json, "}", 2);
}

static void compress_all(struct writer *writer, struct buffer *out)
{
    CLEANUP(gzip_deinit) struct gzip gzip;
    gzip_init(&gzip, out);
    gzip_consume(&gzip, &writer->json, false);
    for (size_t i = 0; i < STACK_COLUMN_COUNT; i++)
        gzip_consume(&gzip, &writer->stacks.columns[i], false);
    gzip_consume(&gzip, &writer->cell_stacks, false);
    gzip_consume(&gzip, &writer->cell_origins, false);
    for (size_t i = 0; i < BLOCK_COLUMN_COUNT; i++)
        gzip_consume(&gzip, &writer->blocks.columns[i], false);
    for (size_t i = 0; i < ROW_COLUMN_COUNT; i++)
        gzip_consume(&gzip, &writer->rows.columns[i], i + 1 == ROW_COLUMN_COUNT);
}

struct error *html_put_data(struct buffer *out, const struct profile *profile)
{
    CLEANUP(writer_deinit) struct writer writer = {.profile = profile};
    catalog_init(&writer.catalog, profile);
    struct error *error = rows_init(&writer.rows, profile);
    if (!error)
        error = blocks_add(&writer.blocks, profile, &writer.rows.cells);
    if (!error)
        error = stack_table_init(&writer.stacks, &writer.catalog, &writer.rows.cells);
    if (!error)
        error = stalls_find(profile, &writer.stalls);
    if (error)
        return error;
    put_tables(&writer);
    compress_all(&writer, out);
    return buffer_error(out);
}

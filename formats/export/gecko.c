/*
 * Version 24 of Firefox Profiler's Gecko format, which Perfetto reads too. Its samples have no
 * weight, so time is dealt out in whole periods, each placed within the span that it comes from.
 */
#include <inttypes.h>

#include "formats/base/duration.h"
#include "formats/base/text.h"
#include "formats/export/export.h"
#include "formats/profile/label.h"

/* About 3 GB of JSON, which no viewer opens. */
#define MOST_SAMPLES UINT64_C(200000000)

/* Each thread has tables of its own. They are written after its samples, which fill them. */
/* Viewers tell tracks apart by their ids, and no system has threads with ids this high. */
#define FIRST_LANE_TID 1000000000U
#define FIRST_COUNTER_TID 2000000000U

/* Bytes are dealt out in units of a power of ten, which gives at most this many samples. */
#define MOST_BYTE_SAMPLES 100000U

struct writer {
    const struct profile *profile;
    struct sink *sink;
    struct map row_of_stack;
    struct map row_of_frame;
    struct interner strings;
    struct buffer stack_rows;
    struct buffer frame_rows;

    uint64_t unit;    /* What one sample stands for: a period, or so many bytes. */
    uint64_t owed_ns; /* Rounding carries over from sample to sample. */
    uint64_t written_us;
    bool has_samples;
    id_vector path;
    struct buffer text;
    bool failed;
};

static void forget_thread(struct writer *writer)
{
    map_deinit(&writer->row_of_stack);
    map_deinit(&writer->row_of_frame);
    interner_deinit(&writer->strings);
    buffer_deinit(&writer->stack_rows);
    buffer_deinit(&writer->frame_rows);
    writer->written_us = 0;
    writer->has_samples = false;
}

static void writer_deinit(struct writer *writer)
{
    forget_thread(writer);
    vector_deinit(&writer->path);
    buffer_deinit(&writer->text);
}

/* The viewer parses this text, and takes whatever starts with 0x for an address. */
static uint32_t location_of(struct writer *writer, uint32_t frame)
{
    const struct profile *profile = writer->profile;
    struct profile_function function =
        profile_function(profile, profile_frame(profile, frame).function);
    const char *name = profile_text(profile, function.name);
    const char *module = profile_text(profile, profile_module(profile, function.module).path);
    struct buffer *text = &writer->text;
    buffer_clear(text);
    buffer_printf(text, "%s%s", strncmp(name, "0x", 2) == 0 ? "_" : "", name);
    if (function.kind == FUNCTION_PYTHON)
        buffer_printf(text, " (%s:%u)", profile_text(profile, function.file), function.first_line);
    else if (*module)
        buffer_printf(text, " (in %s)", text_base_name(module));
    uint32_t id = interner_add_string(&writer->strings, buffer_string(text));
    writer->failed |= text->failed || id == INTERNER_NONE;
    return id;
}

static uint64_t frame_row(struct writer *writer, uint32_t frame)
{
    const uint64_t *known = map_find(&writer->row_of_frame, frame);
    if (known)
        return *known;
    uint64_t row = writer->row_of_frame.count;
    uint32_t line = profile_frame(writer->profile, frame).line;
    struct buffer *rows = &writer->frame_rows;
    buffer_printf(rows, "%s[%u,false,0,null,null,", row ? "," : "", location_of(writer, frame));
    if (line)
        put_number(rows, line);
    buffer_printf(rows, "%s,null,%d,0]", line ? "" : "null", category_of(writer->profile, frame));
    writer->failed |= !map_put(&writer->row_of_frame, frame, row);
    return row;
}

static uint64_t stack_row(struct writer *writer, uint32_t stack)
{
    const struct tree_node *nodes = writer->profile->stacks.nodes.items;
    const uint64_t *known = NULL;
    writer->path.count = 0;
    for (; stack != TREE_ROOT && !(known = map_find(&writer->row_of_stack, stack));
         stack = nodes[stack].parent)
        writer->failed |= !vector_append(&writer->path, stack);
    uint64_t row = known ? *known : UINT64_MAX;
    for (size_t i = writer->path.count; i-- > 0;) {
        struct buffer *rows = &writer->stack_rows;
        buffer_put_string(rows, rows->size ? ",[" : "[");
        if (row == UINT64_MAX)
            buffer_put_string(rows, "null");
        else
            put_number(rows, row);
        buffer_put_u8(rows, ',');
        put_number(rows, frame_row(writer, nodes[writer->path.items[i]].item));
        buffer_put_u8(rows, ']');
        row = writer->row_of_stack.count;
        writer->failed |= !map_put(&writer->row_of_stack, writer->path.items[i], row);
    }
    return row;
}

static void put_milliseconds(struct buffer *out, uint64_t us)
{
    const char fraction[] = {'.', (char)('0' + us / 100 % 10), (char)('0' + us / 10 % 10),
                             (char)('0' + us % 10)};
    put_number(out, us / 1000);
    buffer_put(out, fraction, sizeof(fraction));
}

static bool put_samples(void *context, const struct timeline_sample *sample)
{
    struct writer *writer = context;
    struct buffer *out = &writer->sink->out;
    writer->owed_ns += sample->weight_ns;
    uint64_t count = writer->owed_ns / writer->unit;
    writer->owed_ns %= writer->unit;
    if (count == 0)
        return true;
    uint64_t row = stack_row(writer, sample->stack);
    uint64_t step_ns = sample->wall_ns / count;
    for (uint64_t left = count; left-- > 0 && sink_drain(writer->sink);) {
        int64_t time_ns = sample->time_ns - (int64_t)(left * step_ns);
        writer->written_us =
            MAX_OF((uint64_t)MAX_OF(time_ns, 0) / NS_PER_US, writer->written_us + 1);
        buffer_put_string(out, writer->has_samples ? ",[" : "[");
        put_number(out, row);
        buffer_put_u8(out, ',');
        put_milliseconds(out, writer->written_us);
        buffer_put_string(out, ",0]");
        writer->has_samples = true;
    }
    return sink_drain(writer->sink);
}

static void put_tables(struct writer *writer)
{
    struct buffer *out = &writer->sink->out;
    buffer_put_string(out, "\"stackTable\":{\"schema\":{\"prefix\":0,\"frame\":1},\"data\":[");
    buffer_put(out, writer->stack_rows.data, writer->stack_rows.size);
    buffer_put_string(out, "]},\n\"frameTable\":{\"schema\":{\"location\":0,\"relevantForJS\":1,"
                           "\"innerWindowID\":2,\"implementation\":3,\"optimizations\":4,"
                           "\"line\":5,\"column\":6,\"category\":7,\"subcategory\":8},\"data\":[");
    buffer_put(out, writer->frame_rows.data, writer->frame_rows.size);
    buffer_put_string(out, "]},\n\"stringTable\":[");
    for (uint32_t id = 0; id < interner_count(&writer->strings); id++) {
        buffer_put_string(out, id ? "," : "");
        put_json_string(out, interner_get(&writer->strings, id));
    }
    buffer_put_u8(out, ']');
    writer->failed |= writer->stack_rows.failed || writer->frame_rows.failed;
}

/* The track may be null. */
static struct error *put_thread(struct writer *writer, uint32_t process, uint32_t tid,
                                const char *name, const struct track *track)
{
    const struct profile *profile = writer->profile;
    struct buffer *out = &writer->sink->out;
    buffer_put_string(out, "\n{\"name\":");
    put_json_string(out, name);
    buffer_put_string(out, ",\"processName\":");
    buffer_clear(&writer->text);
    label_put_process(&writer->text, profile, process);
    put_json_string(out, buffer_string(&writer->text));
    buffer_printf(
        out,
        ",\"pid\":%u,\"tid\":%u,\"processType\":\"default\",\"registerTime\":0,"
        "\"unregisterTime\":null,\"markers\":{\"schema\":{\"name\":0,\"startTime\":1,"
        "\"endTime\":2,\"phase\":3,\"category\":4,\"data\":5},\"data\":[]},\n"
        "\"samples\":{\"schema\":{\"stack\":0,\"time\":1,\"responsiveness\":2},\"data\":[",
        profile_process(profile, process).pid, tid);
    struct error *error =
        track ? timeline_visit(&profile->timeline, track, put_samples, writer) : NULL;
    buffer_put_string(out, "]},\n");
    put_tables(writer);
    buffer_put_u8(out, '}');
    forget_thread(writer);
    return error;
}

static void put_meta(struct writer *writer)
{
    static const char *const colours[] = {"yellow", "blue", "lightblue", "orange", "grey"};
    const struct profile *profile = writer->profile;
    struct buffer *out = &writer->sink->out;
    /* Perfetto knows the format by its first key. */
    buffer_printf(out,
                  "{\"meta\":{\"version\":24,\"interval\":%.6f,\"startTime\":%" PRId64
                  ",\"shutdownTime\":null,\"processType\":0,\"stackwalk\":1,\"debug\":0,"
                  "\"gcpoison\":0,\"asyncstack\":1,\"presymbolicated\":true,\"markerSchema\":[],"
                  "\"product\":",
                  (double)profile->period_ns / NS_PER_MS,
                  profile->start_unix_ns / (int64_t)NS_PER_MS);
    buffer_clear(&writer->text);
    label_put_title(&writer->text, profile);
    if (mode_counts_bytes(profile->mode))
        buffer_printf(&writer->text, " (%s: a sample is %s)", label_mode(profile->mode),
                      label_bytes(writer->unit).text);
    put_json_string(out, buffer_string(&writer->text));
    buffer_put_string(out, ",\"categories\":[");
    for (enum category category = 0; category < CATEGORY_COUNT; category++)
        buffer_printf(out, "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
                      category ? "," : "", label_category(category), colours[category]);
    buffer_put_string(out, "]},\n\"libs\":[],\"pausedRanges\":[],\"threads\":[");
}

static void put_change(struct buffer *out, int64_t time_ns, uint64_t before, uint64_t after)
{
    buffer_put_u8(out, '[');
    put_milliseconds(out, (uint64_t)MAX_OF(time_ns, 0) / NS_PER_US);
    buffer_printf(out, ",%" PRId64 ",0]", (int64_t)after - (int64_t)before);
}

/*
 * The viewer reads counters only from a profile that has a thread named GeckoMain, and gives them
 * to that thread's process. So each process's size is a profile of its own, with an empty thread.
 */
static struct error *put_resident(struct writer *writer, const struct resident_track *track)
{
    struct buffer *out = &writer->sink->out;
    put_meta(writer);
    struct error *error =
        put_thread(writer, track->process, FIRST_COUNTER_TID + track->process, "GeckoMain", NULL);
    buffer_put_string(out, "],\"processes\":[],\"counters\":[{\"name\":\"Resident size\","
                           "\"category\":\"Memory\",\"description\":\"Bytes in RAM\","
                           "\"sample_groups\":[{\"id\":0,\"samples\":{\"schema\":{\"time\":0,"
                           "\"count\":1,\"number\":2},\"data\":[");
    uint64_t before = 0;
    vector_for_each (point, &track->points) {
        /* A count is a change, and the viewer would draw a slope from the one before. */
        buffer_put_string(out, point == track->points.items ? "" : ",");
        put_change(out, point->time_ns, before, before);
        buffer_put_u8(out, ',');
        put_change(out, point->time_ns, before, point->bytes);
        before = point->bytes;
        sink_drain(writer->sink);
    }
    buffer_put_string(out, "]}}]}]}");
    return error;
}

static uint64_t choose_unit(const struct profile *profile)
{
    uint64_t unit = 1;
    while (profile_time(profile, &profile->sum) / unit > MOST_BYTE_SAMPLES)
        unit *= 10;
    return mode_counts_bytes(profile->mode) ? unit : profile->period_ns;
}

struct error *gecko_write(const struct profile *profile, struct sink *sink)
{
    uint64_t unit = choose_unit(profile);
    uint64_t sample_count = profile_time(profile, &profile->sum) / unit;
    if (sample_count > MOST_SAMPLES)
        return error_new("the timeline would have %" PRIu64 " samples, and the limit is %" PRIu64
                         ": select fewer with --from, --until or --thread",
                         sample_count, MOST_SAMPLES);
    CLEANUP(writer_deinit)
    struct writer writer = {.profile = profile, .sink = sink, .unit = unit, .owed_ns = unit / 2};
    put_meta(&writer);
    for (size_t i = 0; i < profile->timeline.tracks.count && sink_drain(sink); i++) {
        buffer_put_string(&sink->out, i ? "," : "");
        const struct track *track = &profile->timeline.tracks.items[i];
        struct profile_thread thread = profile_thread(profile, track->thread);
        struct error *error = put_thread(
            &writer, thread.process, thread.lane ? FIRST_LANE_TID + track->thread : thread.tid,
            thread.name ? profile_text(profile, thread.name) : "thread", track);
        if (error)
            return error;
    }
    buffer_put_string(&sink->out, "],\n\"processes\":[");
    const char *separator = "";
    vector_for_each (track, &profile->resident.tracks) {
        if (!track->points.count)
            continue;
        buffer_put_string(&sink->out, separator);
        separator = ",\n";
        struct error *error = put_resident(&writer, track);
        if (error)
            return error;
    }
    buffer_put_string(&sink->out, "]}\n");
    return writer.failed ? error_no_memory() : NULL;
}

/* speedscope's JSON: one sampled profile for each thread, in order of time. */
#include "formats/export/export.h"
#include "formats/profile/label.h"

struct writer {
    const struct profile *profile;
    struct sink *sink;
    struct interner frames;    /* As JSON, in the file's order. */
    uint32_t *number_of_frame; /* Its position in `frames` plus 1. */
    struct buffer text;
    id_vector path;
    bool failed;

    /* A run of samples with one stack is written as one. */
    uint32_t run_stack;
    uint64_t run_ns;
};

static void writer_deinit(struct writer *writer)
{
    interner_deinit(&writer->frames);
    free(writer->number_of_frame);
    buffer_deinit(&writer->text);
    vector_deinit(&writer->path);
}

static uint32_t frame_position(struct writer *writer, uint32_t id)
{
    if (writer->number_of_frame[id])
        return writer->number_of_frame[id] - 1;
    const struct profile *profile = writer->profile;
    struct profile_frame frame = profile_frame(profile, id);
    const char *place = label_place(profile, id);
    struct buffer *json = &writer->text;
    buffer_clear(json);
    buffer_put_string(json, "{\"name\":");
    put_json_string(json, profile_text(profile, profile_function(profile, frame.function).name));
    if (*place) {
        buffer_put_string(json, ",\"file\":");
        put_json_string(json, place);
    }
    if (frame.line)
        buffer_printf(json, ",\"line\":%u", frame.line);
    buffer_put_u8(json, '}');
    uint32_t position = interner_add(&writer->frames, json->data, json->size);
    writer->failed |= json->failed || position == INTERNER_NONE;
    writer->number_of_frame[id] = position + 1;
    return position;
}

static bool put_stack(void *context, const struct timeline_sample *sample)
{
    struct writer *writer = context;
    struct buffer *out = &writer->sink->out;
    if (sample->stack == writer->run_stack)
        return true;
    buffer_put_string(out, writer->run_stack ? ",\n[" : "\n[");
    writer->run_stack = sample->stack;
    writer->failed |= !tree_path(&writer->profile->stacks, sample->stack, &writer->path);
    for (size_t i = writer->path.count; i-- > 0;) {
        put_number(out, frame_position(writer, writer->path.items[i]));
        buffer_put_u8(out, i ? ',' : ']');
    }
    return sink_drain(writer->sink);
}

static bool put_weight(void *context, const struct timeline_sample *sample)
{
    struct writer *writer = context;
    if (writer->run_stack && sample->stack != writer->run_stack) {
        put_number(&writer->sink->out, writer->run_ns);
        buffer_put_u8(&writer->sink->out, ',');
        writer->run_ns = 0;
    }
    writer->run_stack = sample->stack;
    writer->run_ns += sample->weight_ns;
    return sink_drain(writer->sink);
}

static struct error *put_track(struct writer *writer, const struct track *track)
{
    const struct profile *profile = writer->profile;
    struct buffer *out = &writer->sink->out;
    buffer_clear(&writer->text);
    label_put_thread(&writer->text, profile, track->thread);
    if (interner_count(&profile->processes) > 2) {
        buffer_put_string(&writer->text, " in ");
        label_put_process(&writer->text, profile, profile_thread(profile, track->thread).process);
    }
    buffer_put_string(out, "\n{\"type\":\"sampled\",\"name\":");
    put_json_string(out, buffer_string(&writer->text));
    buffer_printf(out, ",\"unit\":\"%s\",\"startValue\":0,\"endValue\":",
                  mode_counts_bytes(profile->mode) ? "bytes" : "nanoseconds");
    put_number(out, track->weight_ns);

    buffer_put_string(out, ",\"samples\":[");
    writer->run_stack = TREE_ROOT;
    struct error *error = timeline_visit(&profile->timeline, track, put_stack, writer);
    if (error)
        return error;
    buffer_put_string(out, "],\n\"weights\":[");
    writer->run_stack = TREE_ROOT;
    writer->run_ns = 0;
    error = timeline_visit(&profile->timeline, track, put_weight, writer);
    put_number(out, writer->run_ns);
    buffer_put_string(out, "]}");
    return error;
}

static size_t heaviest_track(const struct timeline *timeline)
{
    size_t heaviest = 0;
    for (size_t i = 0; i < timeline->tracks.count; i++) {
        if (timeline->tracks.items[i].weight_ns > timeline->tracks.items[heaviest].weight_ns)
            heaviest = i;
    }
    return heaviest;
}

struct error *speedscope_write(const struct profile *profile, struct sink *sink)
{
    CLEANUP(writer_deinit)
    struct writer writer = {
        .profile = profile,
        .sink = sink,
        .number_of_frame = calloc(interner_count(&profile->frames), sizeof(uint32_t)),
    };
    if (!writer.number_of_frame)
        return error_no_memory();
    struct buffer *out = &sink->out;
    buffer_put_string(out, "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                           "\"exporter\":\"rawprof@" RAWPROF_VERSION "\",\"name\":");
    label_put_title(&writer.text, profile);
    put_json_string(out, buffer_string(&writer.text));
    buffer_printf(out, ",\"activeProfileIndex\":%zu,\"profiles\":[",
                  heaviest_track(&profile->timeline));
    for (size_t i = 0; i < profile->timeline.tracks.count && sink_drain(sink); i++) {
        buffer_put_string(out, i ? "," : "");
        struct error *error = put_track(&writer, &profile->timeline.tracks.items[i]);
        if (error)
            return error;
    }
    buffer_put_string(out, "],\n\"shared\":{\"frames\":[");
    for (uint32_t i = 0; i < interner_count(&writer.frames) && sink_drain(sink); i++)
        buffer_printf(out, "%s\n%s", i ? "," : "", interner_get(&writer.frames, i));
    buffer_put_string(out, "]}}\n");
    return writer.failed ? error_no_memory() : NULL;
}

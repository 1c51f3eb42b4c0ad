/* When things happen: flushes, epochs and files. recording.c has what they hold. */
#include "recorder/writer/writer.h"

#include "formats/base/duration.h"
#include "recorder/writer/host.h"
#include "recorder/writer/recording.h"
#include "schema/raw.pb-c.h"

/* Leaves time for an event to reach us, within the second that a crash may lose. */
#define FLUSH_NS (800 * NS_PER_MS)

/* An epoch ends when its tables have grown by this, or in time, which bounds what damage costs. */
#define EPOCH_BYTES (16U << 20)
#define EPOCH_NS (60 * NS_PER_S)

/* How long ago an event that has yet to reach us may have happened. */
#define EVENT_DELAY_NS (200 * NS_PER_MS)

#define STORE_BYTES_PER_TICK (4U << 20)
#define RECORDING_ID_SIZE 16

struct writer {
    struct writer_options options;
    struct output output;
    struct recording recording;
    const char *capture;
    bool is_recording;

    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t flush_due_ns;
    uint64_t epoch_due_ns;
    uint64_t rotation_due_ns;
    size_t epoch_limit;

    /* Of the current file. */
    uint8_t recording_id[RECORDING_ID_SIZE];
    uint64_t file_start_ns;
    int64_t file_start_unix_ns;
    struct writer_totals earlier_totals;
};

struct error *writer_create(const struct writer_options *options, struct writer **writer_ret)
{
    *writer_ret = NULL;
    struct writer *writer = calloc(1, sizeof(*writer));
    if (!writer)
        return error_no_memory();
    writer->options = *options;
    struct error *error = output_init(&writer->output, &writer->options);
    if (!error)
        error = recording_init(&writer->recording, &writer->options);
    if (error)
        writer_destroy(writer);
    else
        *writer_ret = writer;
    return error;
}

void writer_destroy(struct writer *writer)
{
    if (!writer)
        return;
    recording_deinit(&writer->recording);
    output_deinit(&writer->output);
    free(writer);
}

static ProtobufCBinaryData text_bytes(const char *text)
{
    return message_bytes(text, strlen(text));
}

static void start_epoch(struct writer *writer, uint64_t now_ns)
{
    const struct writer_options *options = &writer->options;
    struct batch *batch = &writer->recording.batch;
    AUTO_BUFFER struct buffer host = {0};
    AUTO_VECTOR VECTOR(ProtobufCBinaryData) command = {0};
    AUTO_VECTOR VECTOR(Raw__Tag) tags = {0};
    AUTO_VECTOR VECTOR(Raw__Tag *) tag_pointers = {0};
    host_put_name(&host);
    for (char *const *word = options->command; word && *word; word++)
        batch_check(batch, vector_append(&command, text_bytes(*word)));
    for (size_t i = 0; i < options->tag_count; i++) {
        Raw__Tag tag = RAW__TAG__INIT;
        tag.key = text_bytes(options->tags[i].key);
        tag.value = text_bytes(options->tags[i].value);
        batch_check(batch, vector_append(&tags, tag));
    }
    vector_for_each (tag, &tags)
        batch_check(batch, vector_append(&tag_pointers, tag));

    Raw__Header header = RAW__HEADER__INIT;
    header.recording_id = message_bytes(writer->recording_id, sizeof(writer->recording_id));
    header.start_unix_ns = writer->file_start_unix_ns;
    header.period_ns = options->period_ns;
    header.capture = (char *)writer->capture;
    header.os = (char *)host_system();
    header.architecture = ARCH_NAME;
    header.host = message_bytes(host.data, host.size);
    header.n_command = command.count;
    header.command = command.items;
    header.recorder_version = RAWPROF_VERSION;
    header.n_tags = tag_pointers.count;
    header.tags = tag_pointers.items;
    header.samples_memory = options->heap_library.size != 0;
    recording_start_epoch(&writer->recording, &header.base, writer->file_start_ns);
    writer->epoch_due_ns = now_ns + EPOCH_NS;
    writer->epoch_limit = epoch_size(&writer->recording.epoch) + EPOCH_BYTES;
}

static struct error *write_batch(struct writer *writer)
{
    return batch_write(&writer->recording.batch, &writer->output);
}

static struct error *start_file(struct writer *writer, uint64_t start_ns)
{
    struct error *error = host_random(writer->recording_id, sizeof(writer->recording_id));
    if (!error)
        error = output_open(&writer->output);
    if (error)
        return error;
    writer->file_start_ns = start_ns;
    writer->file_start_unix_ns = host_unix_ns(start_ns);
    writer->earlier_totals = writer->recording.totals;
    chunk_writer_put_file_header(&writer->recording.batch.chunks);
    start_epoch(writer, start_ns);
    return write_batch(writer);
}

static void put_footer(struct writer *writer, uint64_t end_ns, const struct writer_counter *others,
                       size_t other_count)
{
    const struct writer_totals *now = &writer->recording.totals;
    const struct writer_totals *earlier = &writer->earlier_totals;
    const struct writer_counter own[] = {
        {"snapshots", now->snapshots - earlier->snapshots},
        {"running_snapshots", now->running_snapshots - earlier->running_snapshots},
        {"unwind_failed", now->unwind_failed - earlier->unwind_failed},
        {"truncated", now->truncated - earlier->truncated},
        {"unmatched", now->unmatched - earlier->unmatched},
    };
    struct batch *batch = &writer->recording.batch;
    size_t count = ARRAY_COUNT(own) + other_count;
    AUTO_VECTOR VECTOR(Raw__Counter) counters = {0};
    AUTO_VECTOR VECTOR(Raw__Counter *) pointers = {0};
    for (size_t i = 0; i < count; i++) {
        struct writer_counter from = i < ARRAY_COUNT(own) ? own[i] : others[i - ARRAY_COUNT(own)];
        Raw__Counter counter = RAW__COUNTER__INIT;
        counter.name = (char *)from.name;
        counter.value = from.value;
        batch_check(batch, vector_append(&counters, counter));
    }
    vector_for_each (counter, &counters)
        batch_check(batch, vector_append(&pointers, counter));

    Raw__Footer footer = RAW__FOOTER__INIT;
    footer.end_ns = epoch_file_time(&writer->recording.epoch, end_ns);
    footer.n_counters = pointers.count;
    footer.counters = pointers.items;
    batch_put_message(batch, CHUNK_FOOTER, &footer.base);
}

static struct error *end_file(struct writer *writer, uint64_t end_ns,
                              const struct writer_counter *counters, size_t counter_count)
{
    recording_seal(&writer->recording, true);
    put_footer(writer, end_ns, counters, counter_count);
    struct error *error = write_batch(writer);
    return error ? error : output_close(&writer->output);
}

static struct error *rotate(struct writer *writer, uint64_t now_ns)
{
    uint64_t interval = writer->options.rotate_ns;
    writer->rotation_due_ns += ((now_ns - writer->rotation_due_ns) / interval + 1) * interval;
    uint64_t seam_ns = MAX_OF(writer->recording.latest_ns, now_ns - MIN_OF(now_ns, EVENT_DELAY_NS));
    seam_ns = MAX_OF(seam_ns, writer->file_start_ns);
    struct error *error = end_file(writer, seam_ns, NULL, 0);
    return error ? error : start_file(writer, seam_ns);
}

static struct error *flush(struct writer *writer, uint64_t now_ns)
{
    recording_seal(&writer->recording, false);
    if (!writer->recording.batch.error &&
        (now_ns >= writer->epoch_due_ns ||
         epoch_size(&writer->recording.epoch) >= writer->epoch_limit))
        start_epoch(writer, now_ns);
    writer->flush_due_ns = now_ns + FLUSH_NS;
    return write_batch(writer);
}

/* Any error ends the recording. */
static struct error *outcome(struct writer *writer, struct error *error)
{
    writer->is_recording &= !error;
    return error;
}

struct error *writer_begin(struct writer *writer, const char *capture, uint64_t start_ns)
{
    writer->capture = capture;
    writer->start_ns = start_ns;
    writer->flush_due_ns = start_ns + FLUSH_NS;
    writer->rotation_due_ns = start_ns + writer->options.rotate_ns;
    writer->is_recording = true;
    return outcome(writer, start_file(writer, start_ns));
}

struct error *writer_handle(struct writer *writer, const struct event *event)
{
    struct recording *recording = &writer->recording;
    if (!writer->is_recording)
        return NULL;
    recording_handle(recording, event);
    if (recording->batch.error)
        return outcome(writer, TAKE(recording->batch.error));
    if (batch_is_full(&recording->batch) || epoch_size(&recording->epoch) >= writer->epoch_limit)
        return outcome(writer, flush(writer, recording->latest_ns));
    return NULL;
}

struct error *writer_tick(struct writer *writer, uint64_t now_ns)
{
    struct error *error = NULL;
    if (writer->is_recording && writer->options.rotate_ns && now_ns >= writer->rotation_due_ns)
        error = rotate(writer, now_ns);
    else if (writer->is_recording &&
             (now_ns >= writer->flush_due_ns || writer->recording.batch.is_urgent))
        error = flush(writer, now_ns);
    binary_store_work(&writer->recording.store, STORE_BYTES_PER_TICK);
    return outcome(writer, error);
}

struct error *writer_finish(struct writer *writer, uint64_t end_ns,
                            const struct writer_counter *counters, size_t counter_count)
{
    struct error *error =
        writer->is_recording ? end_file(writer, end_ns, counters, counter_count) : NULL;
    writer->is_recording = false;
    writer->end_ns = end_ns;
    binary_store_work(&writer->recording.store, UINT64_MAX);
    return error;
}

void writer_get_totals(const struct writer *writer, struct writer_totals *totals_ret)
{
    uint64_t end_ns = MAX_OF(writer->end_ns, writer->recording.latest_ns);
    recording_get_totals(&writer->recording, totals_ret);
    totals_ret->duration_ns = end_ns - MIN_OF(end_ns, writer->start_ns);
    totals_ret->bytes = writer->output.bytes;
    totals_ret->last_path =
        writer->options.rotate_ns ? output_path(&writer->output) : writer->options.path;
}

#include "symbolizer/index/run_tables.h"

#include "formats/base/duration.h"
#include "formats/base/text.h"

/* For a recording whose header is lost: that of rec's default rate. */
#define ASSUMED_PERIOD_NS (10 * NS_PER_MS)

static bool write_recording(struct index_writer *writer, const struct recording *recording,
                            uint64_t duration_ns)
{
    static const Raw__Header lost = RAW__HEADER__INIT;
    const Raw__Header *header = recording->header ? recording->header : &lost;
    AUTO_BUFFER struct buffer id = {0};
    AUTO_BUFFER struct buffer command = {0};
    text_put_hex(&id, header->recording_id.data, header->recording_id.len);
    for (size_t i = 0; i < header->n_command; i++) {
        buffer_put_string(&command, i ? " " : "");
        buffer_put(&command, header->command[i].data, header->command[i].len);
    }
    bool has_period = header->period_ns > 0 && header->period_ns <= INT64_MAX;
    index_writer_add(
        writer, INDEX_RECORDING, index_text(id.data, id.size), index_integer(recording->bytes_read),
        index_integer(recording->footer != NULL), index_integer((uint64_t)header->start_unix_ns),
        index_integer(duration_ns),
        index_integer(has_period ? header->period_ns : ASSUMED_PERIOD_NS),
        index_string(header->capture), index_string(header->os), index_string(header->architecture),
        index_text(header->host.data, header->host.len), index_text(command.data, command.size),
        index_string(header->recorder_version));
    return !id.failed && !command.failed;
}

bool run_tables_write(struct index_writer *writer, const struct recording *recording,
                      uint64_t last_sample_ns, size_t first_warning)
{
    const Raw__Footer *footer = recording->footer;
    for (size_t i = 0; footer && i < footer->n_counters; i++)
        index_writer_add(writer, INDEX_COUNTERS, index_string(footer->counters[i]->name),
                         index_integer(footer->counters[i]->value));
    for (size_t i = first_warning; i < interner_count(&recording->warnings); i++)
        index_writer_add(writer, INDEX_WARNINGS,
                         index_string(interner_get(&recording->warnings, (uint32_t)i)));
    uint64_t end_ns = footer && footer->end_ns <= INT64_MAX ? footer->end_ns : 0;
    return write_recording(writer, recording, MAX_OF(end_ns, last_sample_ns));
}

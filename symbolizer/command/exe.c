/* Addresses from standard input, answered in the form of `llvm-symbolizer --inlines`. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "formats/base/text.h"
#include "symbolizer/command/modes.h"
#include "symbolizer/command/report.h"
#include "symbolizer/command/streams.h"
#include "symbolizer/lookup/names.h"
#include "symbolizer/system.h"

enum {
    MOST_BATCHED = 200000,
    FLUSH_BYTES = 64 * 1024,
};

struct query {
    bool is_address;
    uint64_t value; /* Or where the line is in `other_lines`, to be echoed. */
};

/* Lines are resolved together for as long as more are waiting, which is far quicker. */
struct batch {
    VECTOR(struct query) queries;
    struct buffer other_lines;
    struct interner spellings; /* Strings of the resolution, as they are printed. */
    struct map spelled;        /* From the id of the former to that of the latter, plus 1. */
    struct buffer out;
};

static void batch_deinit(struct batch *batch)
{
    vector_deinit(&batch->queries);
    buffer_deinit(&batch->other_lines);
    interner_deinit(&batch->spellings);
    map_deinit(&batch->spelled);
    buffer_deinit(&batch->out);
}

static bool add_line(struct batch *batch, const char *line)
{
    const char *start = line + strspn(line, " \t");
    char *end;
    errno = 0;
    struct query query = {.value = strtoull(start, &end, 16)};
    query.is_address = isxdigit((unsigned char)*start) && !errno && !end[strspn(end, " \t\r")];
    if (!query.is_address) {
        query.value = batch->other_lines.size;
        size_t size = strlen(line);
        text_put_printable(&batch->other_lines, line, size - (size && line[size - 1] == '\r'));
        buffer_put_u8(&batch->other_lines, 0);
    }
    return !batch->other_lines.failed && vector_append(&batch->queries, query);
}

static uint32_t spell(struct batch *batch, const char *string)
{
    AUTO_BUFFER struct buffer plain = {0};
    AUTO_BUFFER struct buffer printable = {0};
    name_put_signature(&plain, string[0] ? string : "??");
    text_put_printable(&printable, (const char *)plain.data, plain.size);
    if (plain.failed || printable.failed)
        return INTERNER_NONE;
    return interner_add(&batch->spellings, printable.data, printable.size);
}

static void put_string(struct batch *batch, const struct resolution *known, uint32_t id, char end)
{
    uint64_t *spelled = map_slot(&batch->spelled, id);
    if (spelled && !*spelled)
        *spelled = (uint32_t)(spell(batch, resolution_string(known, id)) + 1);
    if (!spelled || !*spelled) {
        batch->out.failed = true;
        return;
    }
    buffer_put_string(&batch->out, interner_get(&batch->spellings, (uint32_t)*spelled - 1));
    buffer_put_u8(&batch->out, (uint8_t)end);
}

static void put_frames(struct batch *batch, const struct resolver_module *module, uint64_t address)
{
    const struct resolved_place *place = resolver_find(module, address);
    if (!place)
        buffer_put_string(&batch->out, "??\n??:0:0\n");
    for (uint32_t depth = place ? place->frame_count : 0; depth-- > 0;) {
        const struct resolved_frame *frame =
            &module->known.frames.items[place->first_frame + depth];
        put_string(batch, &module->known, frame->symbol, '\n');
        put_string(batch, &module->known, frame->file, ':');
        buffer_printf(&batch->out, "%" PRIu32 ":%" PRIu32 "\n", frame->line, frame->column);
    }
}

static struct error *answer(struct batch *batch, struct resolver *resolver,
                            const struct buffer *identity, const char *path)
{
    struct resolver_module *module = resolver_module(resolver, identity->data, identity->size);
    if (!module)
        return error_no_memory();
    vector_for_each (query, &batch->queries) {
        if (query->is_address && !resolver_want(module, query->value))
            return error_no_memory();
    }
    struct error *error = resolver_run(resolver);
    if (module->problem)
        report_module(module, path);
    for (size_t i = 0; i < batch->queries.count && !error; i++) {
        const struct query *query = &batch->queries.items[i];
        if (query->is_address)
            put_frames(batch, module, query->value);
        else
            buffer_put_string(&batch->out, (const char *)batch->other_lines.data + query->value);
        buffer_put_u8(&batch->out, '\n');
        if (batch->out.size >= FLUSH_BYTES || i + 1 == batch->queries.count)
            error = output_flush(&batch->out);
    }
    resolver_trim(resolver);
    return error;
}

static struct error *read_batch(struct batch *batch, struct record_reader *lines)
{
    do {
        struct error *error = record_reader_read(lines);
        if (error)
            return error;
        for (const char *line; (line = record_reader_take(lines));) {
            if (!add_line(batch, line))
                return error_no_memory();
        }
    } while (!lines->is_at_end && batch->queries.count < MOST_BATCHED &&
             system_wait(STDIN_FILENO, 0) == SYSTEM_INPUT_READY);
    const char *rest = lines->is_at_end ? record_reader_rest(lines) : "";
    return rest[0] && !add_line(batch, rest) ? error_no_memory() : NULL;
}

static struct error *put_identity(struct buffer *out, const char *path)
{
    struct object *object;
    struct error *error = object_open_file(path, &object);
    if (error)
        return error;
    Raw__Mapping mapping = RAW__MAPPING__INIT;
    mapping.path = (ProtobufCBinaryData){strlen(path), (uint8_t *)path};
    mapping.build_id = object->build_id;
    if (!mapping.build_id.len)
        mapping.content_id = (ProtobufCBinaryData){CONTENT_ID_SIZE, object->content_id};
    resolver_put_identity(out, &mapping);
    object_destroy(object);
    return buffer_error(out);
}

struct error *run_exe(const struct options *options, struct resolver *resolver)
{
    AUTO_BUFFER struct buffer identity = {0};
    CLEANUP(record_reader_deinit) struct record_reader lines = {.terminator = '\n'};
    struct error *error = put_identity(&identity, options->target);
    while (!error && !lines.is_at_end) {
        CLEANUP(batch_deinit) struct batch batch = {0};
        error = read_batch(&batch, &lines);
        resolver->keeps_loaded = !lines.is_at_end;
        if (!error)
            error = answer(&batch, resolver, &identity, options->target);
    }
    return error;
}

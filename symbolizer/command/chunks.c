#include <inttypes.h>

#include "formats/base/file.h"
#include "formats/base/message.h"
#include "formats/base/text.h"
#include "formats/raw/chunk_reader.h"
#include "symbolizer/command/modes.h"
#include "symbolizer/command/streams.h"

static struct error *list_chunk(const struct chunk *chunk, const char *name)
{
    if (chunk->kind == CHUNK_DAMAGED)
        message_print(TOOL, "warning: %s: skipped %" PRIu64 " damaged bytes at offset %" PRIu64,
                      name, chunk->size, chunk->offset);
    if (chunk->kind == CHUNK_CUT)
        message_print(TOOL, "warning: %s: the recording is cut short at offset %" PRIu64, name,
                      chunk->offset);
    if (chunk->kind == CHUNK_END && chunk->offset == 0)
        return error_new("%s is empty", name);
    if (chunk->kind != CHUNK_SOUND)
        return NULL;
    AUTO_BUFFER struct buffer line = {0};
    text_put_printable(&line, chunk->tag, CHUNK_TAG_SIZE);
    buffer_printf(&line,
                  " offset=%" PRIu64 " size=%" PRIu64 " payload=%" PRIu64 " epoch=%" PRIu32 "\n",
                  chunk->offset, chunk->size, (uint64_t)chunk->payload_size, chunk->epoch);
    return output_flush(&line);
}

struct error *run_chunks(const struct options *options)
{
    AUTO_CLOSE int fd = -1;
    struct error *error = file_open_input(options->raw, &fd);
    CLEANUP(chunk_reader_deinit) struct chunk_reader reader;
    chunk_reader_init(&reader, fd, input_name(options->raw));
    struct chunk chunk = {.kind = CHUNK_SOUND};
    while (!error && chunk.kind != CHUNK_CUT && chunk.kind != CHUNK_END) {
        error = chunk_reader_next(&reader, &chunk);
        if (!error)
            error = list_chunk(&chunk, reader.name);
    }
    return error;
}

#include "symbolizer/command/streams.h"

#include <string.h>
#include <unistd.h>

#include "formats/base/file.h"

enum {
    LONGEST_RECORD = 64 * 1024,
    READ_SIZE = 64 * 1024,
};

struct error *output_flush(struct buffer *text)
{
    struct error *error = buffer_error(text);
    if (!error)
        error = file_write_all(STDOUT_FILENO, "standard output", text->data, text->size);
    buffer_clear(text);
    return error;
}

void record_reader_deinit(struct record_reader *reader)
{
    buffer_deinit(&reader->bytes);
}

const char *record_reader_take(struct record_reader *reader)
{
    size_t left = reader->bytes.size - reader->consumed;
    if (!left)
        return NULL;
    char *start = (char *)reader->bytes.data + reader->consumed;
    char *end = memchr(start, reader->terminator, left);
    if (!end)
        return NULL;
    *end = '\0';
    reader->consumed += (size_t)(end - start) + 1;
    return start;
}

struct error *record_reader_read(struct record_reader *reader)
{
    struct buffer *bytes = &reader->bytes;
    bytes->size -= reader->consumed;
    if (reader->consumed)
        memmove(bytes->data, bytes->data + reader->consumed, bytes->size);
    reader->consumed = 0;
    if (bytes->size > LONGEST_RECORD)
        return error_new("standard input has an entry of over %d bytes", LONGEST_RECORD);
    uint8_t *room = buffer_room(bytes, READ_SIZE);
    if (!room)
        return error_no_memory();
    size_t count;
    struct error *error = file_read_some(STDIN_FILENO, "standard input", room, READ_SIZE, &count);
    bytes->size += count;
    reader->is_at_end = count == 0;
    return error;
}

const char *record_reader_rest(struct record_reader *reader)
{
    const char *all = buffer_string(&reader->bytes);
    return reader->bytes.failed ? "" : all + reader->consumed;
}

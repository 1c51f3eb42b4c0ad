#include "recorder/writer/jitdump.h"

#include "formats/base/cursor.h"
#include "formats/base/file.h"
#include "formats/base/text.h"

#define MAGIC 0x4a695444U
#define RECORD_HEADER_SIZE 16U

/* Takes in a name. The code that follows it is not needed. */
#define MOST_LOAD_BYTES 4096U

/* Code that moves is looked for among so many of the latest symbols. */
#define MOST_MOVE_DISTANCE 4096U

enum record_type {
    RECORD_LOAD,
    RECORD_MOVE,
    RECORD_LINES, /* Comes before the RECORD_LOAD of its code. */
};

bool jitdump_is_named(const char *path)
{
    const char *name = text_base_name(path);
    const char *suffix = strrchr(name, '.');
    return strncmp(name, "jit-", strlen("jit-")) == 0 && suffix && strcmp(suffix, ".dump") == 0;
}

/* Replaces `out` with up to `most` bytes of the file. */
static bool read_part(int fd, uint64_t offset, uint64_t size, size_t most, struct buffer *out)
{
    buffer_clear(out);
    uint8_t *room = buffer_room(out, MIN_OF(size, most) + 1);
    if (!room || !file_read_at(fd, offset, room, MIN_OF(size, most)))
        return false;
    out->size = MIN_OF(size, most);
    return true;
}

static uint64_t first_record(int fd)
{
    uint8_t start[12];
    struct cursor header = cursor_over(start, sizeof(start));
    if (!file_read_at(fd, 0, start, sizeof(start)) || cursor_u32(&header) != MAGIC)
        return 0;
    cursor_u32(&header); /* The version. */
    return cursor_u32(&header);
}

static void add_load(struct buffer *record, const struct buffer *lines, struct symbol_list *list)
{
    buffer_put_u8(record, 0); /* Ends a name that was cut. */
    struct cursor load = cursor_over(record->data, record->size);
    cursor_bytes(&load, 16); /* Process, thread, and the address once more. */
    uint64_t start = cursor_u64(&load);
    uint64_t size = cursor_u64(&load);
    cursor_u64(&load); /* A serial number. */
    const char *name = cursor_string(&load);

    struct cursor table = cursor_over(lines->data, lines->size);
    bool has_lines = cursor_u64(&table) == start && !table.failed;
    if (!load.failed)
        symbol_list_add(list, start, size, name, has_lines ? SYMBOL_LINES : SYMBOL_PLAIN,
                        (struct bytes){lines->data, has_lines ? lines->size : 0});
}

static void add_move(const struct buffer *record, struct symbol_list *list)
{
    struct cursor move = cursor_over(record->data, record->size);
    cursor_bytes(&move, 16); /* As in a load. */
    uint64_t old_start = cursor_u64(&move);
    uint64_t start = cursor_u64(&move);
    uint64_t size = cursor_u64(&move);
    for (size_t back = 1; !move.failed && back <= MIN_OF(list->symbols.count, MOST_MOVE_DISTANCE);
         back++) {
        struct symbol moved = list->symbols.items[list->symbols.count - back];
        if (moved.start != old_start || moved.size != size || moved.detail == SYMBOL_OBJECT)
            continue;
        moved.start = start;
        if (start > UINT64_MAX - size || vector_append(&list->symbols, moved))
            return;
    }
}

void jitdump_read(int fd, uint64_t size, uint64_t *offset, struct symbol_list *list,
                  size_t most_bytes)
{
    AUTO_BUFFER struct buffer record = {0};
    AUTO_BUFFER struct buffer lines = {0};
    uint64_t at = *offset ? *offset : first_record(fd);
    while (at && at < size && symbol_list_size(list) <= most_bytes &&
           read_part(fd, at, size - at, RECORD_HEADER_SIZE, &record)) {
        struct cursor header = cursor_over(record.data, record.size);
        uint32_t type = cursor_u32(&header);
        uint32_t length = cursor_u32(&header);
        if (length < RECORD_HEADER_SIZE || length > size - at)
            return;
        uint64_t body = at + RECORD_HEADER_SIZE;
        at += length;
        if (type == RECORD_LINES) {
            /* *offset stays, so that they are read again if their code has yet to be written. */
            read_part(fd, body, at - body, SYMBOL_MOST_DETAIL_BYTES, &lines);
        } else if (type <= RECORD_MOVE &&
                   read_part(fd, body, at - body, MOST_LOAD_BYTES, &record)) {
            if (type == RECORD_LOAD)
                add_load(&record, &lines, list);
            else
                add_move(&record, list);
            buffer_clear(&lines);
        }
        if (!lines.size)
            *offset = at;
    }
}

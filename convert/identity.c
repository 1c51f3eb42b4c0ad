#include "convert/identity.h"

#include "formats/base/file.h"
#include "formats/base/text.h"
#include "formats/index/reader.h"
#include "formats/raw/chunk_reader.h"
#include "schema/raw.pb-c.h"

static struct error *read_header(int fd, const char *name, struct buffer *id_ret,
                                 int64_t *start_unix_ns_ret)
{
    CLEANUP(chunk_reader_deinit) struct chunk_reader reader;
    chunk_reader_init(&reader, fd, name);
    for (;;) {
        struct chunk chunk;
        struct error *error = chunk_reader_next(&reader, &chunk);
        if (error || chunk.kind == CHUNK_CUT || chunk.kind == CHUNK_END)
            return error;
        if (chunk.kind != CHUNK_SOUND || strcmp(chunk.tag, CHUNK_HEADER) != 0)
            continue;
        Raw__Header *header = raw__header__unpack(NULL, chunk.payload_size, chunk.payload);
        if (header) {
            text_put_hex(id_ret, header->recording_id.data, header->recording_id.len);
            *start_unix_ns_ret = header->start_unix_ns;
            raw__header__free_unpacked(header, NULL);
            return NULL;
        }
    }
}

static struct error *is_index(const char *path, uint64_t *size_ret, bool *is_index_ret)
{
    AUTO_CLOSE int fd = -1;
    char magic[sizeof(INDEX_MAGIC)];
    struct error *error = file_open_regular(path, &fd, size_ret);
    *is_index_ret = !error && file_read_at(fd, 0, magic, sizeof(magic)) &&
                    memcmp(magic, INDEX_MAGIC, sizeof(magic)) == 0;
    return error;
}

struct error *identity_read(const char *path, const char *name, struct identity *identity_ret)
{
    bool found_index;
    *identity_ret = (struct identity){0};
    struct error *error = is_index(path, &identity_ret->size, &found_index);
    if (error || found_index)
        return error;
    if (identity_ret->size == 0)
        return error_new("%s is empty", name);
    AUTO_CLOSE int fd = -1;
    AUTO_BUFFER struct buffer id = {0};
    error = file_open_regular(path, &fd, &identity_ret->size);
    if (!error)
        error = read_header(fd, name, &id, &identity_ret->start_unix_ns);
    if (error)
        return error;
    identity_ret->recording_id = strdup(buffer_string(&id));
    return identity_ret->recording_id ? buffer_error(&id) : error_no_memory();
}

void identity_deinit(struct identity *identity)
{
    free(TAKE(identity->recording_id));
}

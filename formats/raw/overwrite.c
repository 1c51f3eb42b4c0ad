#include "formats/raw/overwrite.h"

#include <string.h>

#include "formats/base/file.h"
#include "formats/raw/chunk.h"

/* An index is an SQLite database with the application id that schema/index.sql sets. */
#define SQLITE_MAGIC "SQLite format 3"
#define INDEX_ID "RPRF"
#define INDEX_ID_OFFSET 68U
#define TELLING_SIZE (INDEX_ID_OFFSET + sizeof(INDEX_ID) - 1)

/* Whether the bytes agree with `mark` at the offset, as far as they reach. */
static bool agrees(const char *start, size_t size, size_t offset, const char *mark)
{
    return size <= offset || memcmp(start + offset, mark, MIN_OF(size - offset, strlen(mark))) == 0;
}

enum content content_of(const void *start, size_t size)
{
    bool has_chunk = size >= RAW_HEADER_SIZE + CHUNK_MARK_SIZE &&
                     agrees(start, size, RAW_HEADER_SIZE, CHUNK_MARK);
    if (has_chunk || agrees(start, size, 0, RAW_MAGIC))
        return CONTENT_RECORDING;
    bool is_index = size >= strlen(SQLITE_MAGIC) && agrees(start, size, 0, SQLITE_MAGIC) &&
                    agrees(start, size, INDEX_ID_OFFSET, INDEX_ID);
    return is_index ? CONTENT_INDEX : CONTENT_OTHER;
}

struct error *overwrite_refuse_live(const char *path)
{
    return error_new(
        "another recorder is writing %s: choose another name with -o, or let it finish", path);
}

struct error *overwrite_check(const char *path, enum content content)
{
    static const char *const names[] = {
        [CONTENT_RECORDING] = "a recording", [CONTENT_INDEX] = "an index"};
    AUTO_CLOSE int fd = -1;
    uint64_t size = 0;
    /* What cannot be opened is no file, or will fail to be written with a better message. */
    if (strcmp(path, "-") != 0)
        error_free(file_open_regular(path, &fd, &size));
    if (fd < 0)
        return NULL;
    char start[TELLING_SIZE];
    size = MIN_OF(size, sizeof(start));
    enum content present =
        size && file_read_at(fd, 0, start, size) ? content_of(start, size) : CONTENT_OTHER;
    if (size && present != content)
        return error_new("will not replace %s, which is %s%s: choose another name, or remove it",
                         path, present == CONTENT_OTHER ? "not " : "",
                         names[present == CONTENT_OTHER ? content : present]);
    if (content == CONTENT_RECORDING && file_is_held(path))
        return overwrite_refuse_live(path);
    return NULL;
}

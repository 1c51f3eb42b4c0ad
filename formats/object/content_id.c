#include "formats/object/content_id.h"

#include <zlib.h>

#include "formats/base/file.h"

enum {
    PAGE_BYTES = 4096,
    /* Hashing more would delay the end of a short recording. */
    MOST_PAGES_WHOLE = 4096,
    SPREAD_PAGES = 64,
};

bool content_id_compute(int fd, uint64_t file_size, uint8_t id_ret[CONTENT_ID_SIZE])
{
    uint64_t pages = (file_size + PAGE_BYTES - 1) / PAGE_BYTES;
    uint64_t crc = 0;
    bool is_whole = pages <= MOST_PAGES_WHOLE;
    for (uint64_t i = 0; i < (is_whole ? pages : SPREAD_PAGES); i++) {
        uint64_t offset = PAGE_BYTES * (is_whole ? i : i * (pages - 1) / (SPREAD_PAGES - 1));
        uint8_t page[PAGE_BYTES];
        size_t size = MIN_OF(file_size - offset, sizeof(page));
        if (!file_read_at(fd, offset, page, size))
            return false;
        crc = crc32((uLong)crc, page, (uInt)size);
    }
    for (int i = 0; i < CONTENT_ID_SIZE; i++)
        id_ret[i] = (uint8_t)(i < 8 ? file_size >> (8 * i) : crc >> (8 * (i - 8)));
    return true;
}

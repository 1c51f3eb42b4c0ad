#include "formats/object/content_id.h"

#include <zlib.h>

#include "formats/base/file.h"

enum {
    PAGE_BYTES = 4096,
    MOST_PAGES = 64,
};

bool content_id_compute(int fd, uint64_t file_size, uint8_t id_ret[CONTENT_ID_SIZE])
{
    uint64_t pages = (file_size + PAGE_BYTES - 1) / PAGE_BYTES;
    uint64_t crc = 0;
    for (uint64_t i = 0; i < MIN_OF(pages, MOST_PAGES); i++) {
        uint64_t offset =
            PAGE_BYTES * (pages <= MOST_PAGES ? i : i * (pages - 1) / (MOST_PAGES - 1));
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

/* The two sections hold the same instructions. Only the headers of their entries differ. */
#include "recorder/unwind/elf/debug_frame.h"

#include <dwarf.h>

#include "formats/base/cursor.h"
#include "formats/object/compression.h"

#define COMMON_ENTRY_ID UINT32_MAX
#define ADDRESS_SIZE 8U

static bool read_stored(const struct elf_image *image, const Elf64_Shdr *section,
                        struct buffer *out)
{
    uint8_t *room =
        section->sh_size <= MOST_TABLE_BYTES ? buffer_room(out, section->sh_size) : NULL;
    if (!room || !elf_image_read(image, section->sh_offset, room, section->sh_size))
        return false;
    out->size = section->sh_size;
    return true;
}

/* Leaves `out` empty if the section is absent or damaged. */
static void read_section(const struct elf_image *image, struct buffer *out)
{
    Elf64_Shdr section;
    bool is_plain_name = elf_image_find_section(image, ".debug_frame", &section);
    if (!is_plain_name && !elf_image_find_section(image, ".zdebug_frame", &section))
        return;
    if (is_plain_name && !(section.sh_flags & SHF_COMPRESSED)) {
        read_stored(image, &section, out);
        return;
    }
    AUTO_BUFFER struct buffer stored = {0};
    if (!read_stored(image, &section, &stored))
        return;
    struct cursor content = cursor_over(stored.data, stored.size);
    uint64_t size;
    enum compression compression = is_plain_name
                                       ? compression_take_header(&content, ADDRESS_SIZE, &size)
                                       : compression_take_zdebug_header(&content, &size);
    AUTO_FREE uint8_t *data = NULL;
    if (!content.failed && size <= MOST_TABLE_BYTES)
        error_free(decompress(compression, content.data + content.offset, cursor_left(&content),
                              size, &data));
    if (data)
        buffer_put(out, data, size);
}

static void put_rest(struct buffer *out, struct cursor *entry)
{
    size_t size = cursor_left(entry);
    buffer_put(out, cursor_bytes(entry, size), size);
}

/* These two take what follows an entry's id, and yield all of the new entry but its length. */

static bool rewrite_common(struct cursor entry, struct buffer *body)
{
    unsigned version = cursor_u8(&entry);
    const char *augmentation = cursor_string(&entry);
    bool is_signal = !entry.failed && strcmp(augmentation, "S") == 0;
    if (entry.failed || (*augmentation && !is_signal) ||
        (version >= 4 && cursor_u16(&entry) != ADDRESS_SIZE))
        return false;
    size_t factors = entry.offset;
    cursor_varint(&entry);
    cursor_sleb128(&entry);
    cursor_u8(&entry); /* The register with the return address. */
    if (entry.failed)
        return false;
    buffer_put_u32(body, 0);
    buffer_put_u8(body, 1);
    buffer_put_string(body, is_signal ? "zRS" : "zR");
    buffer_put_u8(body, 0);
    buffer_put(body, entry.data + factors, entry.offset - factors);
    buffer_put_u8(body, 1);
    buffer_put_u8(body, DW_EH_PE_pcrel | DW_EH_PE_sdata4);
    put_rest(body, &entry);
    return true;
}

/* `at` is where the new entry goes, and `common` where its common entry went. */
static bool rewrite_function(struct cursor entry, size_t at, uint64_t common, struct buffer *body)
{
    uint64_t start = cursor_u64(&entry);
    uint64_t size = cursor_u64(&entry);
    /* The linker leaves the entries of the functions that it discards, at address 0. */
    if (entry.failed || !start || start > INT32_MAX || size > INT32_MAX)
        return false;
    buffer_put_u32(body, (uint32_t)(at + 4 - common));
    buffer_put_u32(body, (uint32_t)(start - (at + 8)));
    buffer_put_u32(body, (uint32_t)size);
    buffer_put_u8(body, 0);
    put_rest(body, &entry);
    return true;
}

void debug_frame_read(const struct elf_image *image, struct buffer *out)
{
    AUTO_BUFFER struct buffer section = {0};
    AUTO_BUFFER struct buffer body = {0};
    CLEANUP(map_deinit) struct map commons = {0}; /* From an old offset to the new one. */
    read_section(image, &section);
    for (struct cursor entries = cursor_over(section.data, section.size); cursor_left(&entries);) {
        size_t offset = entries.offset;
        uint32_t length = cursor_u32(&entries);
        struct cursor entry = cursor_over(cursor_bytes(&entries, length), length);
        uint32_t id = cursor_u32(&entry);
        const uint64_t *common = map_find(&commons, id);
        buffer_clear(&body);
        bool is_rewritten =
            id == COMMON_ENTRY_ID
                ? rewrite_common(entry, &body) && map_put(&commons, offset, out->size)
                : common && rewrite_function(entry, out->size, *common, &body);
        if (is_rewritten) {
            buffer_put_u32(out, (uint32_t)body.size);
            buffer_put(out, body.data, body.size);
            out->failed |= body.failed;
        }
    }
}

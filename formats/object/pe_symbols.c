/* The names that a PE image holds: its exports, and the COFF symbols of GNU linkers. */
#include <string.h>

#include "formats/base/cursor.h"
#include "formats/object/pe.h"

#define MOST_EXPORTS 65536U /* Their ordinals have 16 bits. */
#define SYMBOL_SIZE 18U
#define SYMBOL_IS_FUNCTION 0x20

struct export_tables {
    uint32_t address_count;
    uint32_t name_count;
    uint32_t addresses;
    uint32_t names; /* Sorted. */
    uint32_t ordinals;
};

/* Empty if there are none. */
static struct export_tables read_export_tables(const struct pe_image *image)
{
    uint32_t words[10];
    if (!image->exports.size || !pe_read(image, image->exports.address, words, sizeof(words)))
        return (struct export_tables){0};
    return (struct export_tables){words[5], MIN_OF(words[6], MOST_EXPORTS), words[7], words[8],
                                  words[9]};
}

static bool read_export_name(const struct pe_image *image, const struct export_tables *tables,
                             uint32_t index, struct buffer *name)
{
    uint32_t address;
    return pe_read(image, tables->names + index * 4, &address, sizeof(address)) &&
           pe_read_string(image, address, name);
}

static uint32_t read_export_address(const struct pe_image *image,
                                    const struct export_tables *tables, uint32_t index)
{
    uint16_t ordinal;
    uint32_t address;
    if (!pe_read(image, tables->ordinals + index * 2, &ordinal, sizeof(ordinal)) ||
        ordinal >= tables->address_count ||
        !pe_read(image, tables->addresses + ordinal * 4U, &address, sizeof(address)))
        return 0;
    bool is_forwarded = address - image->exports.address < image->exports.size;
    return is_forwarded ? 0 : address;
}

uint32_t pe_find_export(const struct pe_image *image, const char *name)
{
    struct export_tables tables = read_export_tables(image);
    AUTO_BUFFER struct buffer found = {0};
    for (uint32_t low = 0, high = tables.name_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (!read_export_name(image, &tables, middle, &found))
            return 0;
        int order = strcmp(name, buffer_string(&found));
        if (order == 0)
            return read_export_address(image, &tables, middle);
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return 0;
}

void pe_list_exports(const struct pe_image *image, pe_symbol_visitor *visit, void *context)
{
    struct export_tables tables = read_export_tables(image);
    AUTO_BUFFER struct buffer name = {0};
    for (uint32_t i = 0; i < tables.name_count; i++) {
        uint32_t address = read_export_address(image, &tables, i);
        if (address && read_export_name(image, &tables, i, &name) &&
            !visit(context, buffer_string(&name), address))
            return;
    }
}

/* From the strings that follow the symbols, which begin with their own size. */
static bool read_long_name(const struct pe_image *image, uint32_t offset, struct buffer *name)
{
    const struct pe_source *source = &image->source;
    uint64_t strings = image->symbols_offset + (uint64_t)image->symbol_count * SYMBOL_SIZE;
    uint32_t size;
    char text[PE_MAX_NAME];
    if (source->is_loaded || !source->read(source->context, strings, &size, sizeof(size)) ||
        offset >= size)
        return false;
    size = MIN_OF(size - offset, PE_MAX_NAME);
    if (!source->read(source->context, strings + offset, text, size) || !memchr(text, 0, size))
        return false;
    buffer_put_string(name, text);
    return !name->failed;
}

bool pe_section_name(const struct pe_image *image, const struct pe_section *section,
                     struct buffer *name)
{
    buffer_clear(name);
    if (section->name[0] == '/')
        return read_long_name(image, (uint32_t)strtoul(section->name + 1, NULL, 10), name);
    buffer_put_string(name, section->name);
    return !name->failed;
}

void pe_list_coff_functions(const struct pe_image *image, pe_symbol_visitor *visit, void *context)
{
    const struct pe_source *source = &image->source;
    AUTO_BUFFER struct buffer name = {0};
    for (uint64_t i = 0; !source->is_loaded && i < image->symbol_count; i++) {
        char bytes[SYMBOL_SIZE];
        if (!source->read(source->context, image->symbols_offset + i * SYMBOL_SIZE, bytes,
                          sizeof(bytes)))
            return;
        struct cursor symbol = cursor_over(bytes, sizeof(bytes));
        bool has_short_name = cursor_u32(&symbol);
        uint32_t name_offset = cursor_u32(&symbol);
        uint32_t value = cursor_u32(&symbol);
        size_t section = cursor_u16(&symbol); /* From 1. */
        bool is_function = cursor_u16(&symbol) == SYMBOL_IS_FUNCTION;
        i += (uint8_t)bytes[SYMBOL_SIZE - 1]; /* Its auxiliary records. */
        if (!is_function || !section || section > image->section_count)
            continue;
        buffer_clear(&name);
        if (has_short_name)
            buffer_put(&name, bytes, strnlen(bytes, 8));
        if ((has_short_name || read_long_name(image, name_offset, &name)) &&
            !visit(context, buffer_string(&name), image->sections[section - 1].address + value))
            return;
    }
}

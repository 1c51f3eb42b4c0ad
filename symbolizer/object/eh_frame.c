#include "symbolizer/object/eh_frame.h"

/* How a pointer is stored: the DW_EH_PE values of the Linux Standard Base. */
enum {
    POINTER_NATIVE = 0,
    POINTER_LEB128 = 1,
    POINTER_2_BYTES = 2,
    POINTER_8_BYTES = 4,
    POINTER_WIDTH = 0x07,
    POINTER_SIGNED = 0x08,
    POINTER_BASE = 0xf0,
    POINTER_FROM_ITSELF = 0x10,
    POINTER_UNKNOWN = 0xff,
};

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding, uint8_t address_size)
{
    unsigned width = encoding & POINTER_WIDTH;
    bool is_signed = encoding & POINTER_SIGNED;
    if (width == POINTER_LEB128)
        return is_signed ? (uint64_t)cursor_sleb128(cursor) : cursor_varint(cursor);
    cursor->failed |= width > POINTER_8_BYTES;
    unsigned size = width == POINTER_NATIVE ? address_size : 2U << (width - POINTER_2_BYTES);
    uint64_t value = cursor_uint(cursor, size);
    uint64_t sign = is_signed && size && size < 8 ? UINT64_C(1) << (8 * size - 1) : 0;
    return (value ^ sign) - sign;
}

/* How the entries that belong to the CIE at `offset` store their addresses. */
static uint8_t address_encoding(struct cursor cie, uint64_t offset, uint8_t address_size)
{
    enum {
        LONGEST_HEADER = 64
    };
    cursor_seek(&cie, offset + 8);
    cie.size = MIN_OF(cie.size, cie.offset + LONGEST_HEADER);
    uint8_t version = cursor_u8(&cie);
    const char *augmentation = cursor_string(&cie);
    if (!augmentation || augmentation[0] != 'z')
        return augmentation && !augmentation[0] ? POINTER_NATIVE : POINTER_UNKNOWN;
    cursor_varint(&cie);  /* Code alignment. */
    cursor_sleb128(&cie); /* Data alignment. */
    if (version == 1)
        cursor_u8(&cie); /* The return address's register. */
    else
        cursor_varint(&cie);
    cursor_varint(&cie); /* The size of what follows. */
    for (const char *letter = augmentation + 1; *letter; letter++) {
        uint8_t encoding = strchr("LPR", *letter) ? cursor_u8(&cie) : 0;
        if (*letter == 'R')
            return cie.failed ? POINTER_UNKNOWN : encoding;
        if (*letter == 'P')
            read_encoded(&cie, encoding, address_size);
    }
    return POINTER_NATIVE;
}

bool eh_frame_add_bounds(struct cursor section, uint64_t address, uint8_t address_size,
                         struct symbol_table *table)
{
    for (struct cursor next = section; cursor_left(&next);) {
        uint32_t length = cursor_u32(&next);
        struct cursor entry = next;
        if (!length || !cursor_bytes(&next, length))
            break;
        entry.size = next.offset;
        uint32_t to_cie = cursor_u32(&entry);
        if (!to_cie || entry.failed || to_cie > entry.offset - 4)
            continue;
        uint8_t encoding = address_encoding(section, entry.offset - 4 - to_cie, address_size);
        uint8_t base = encoding & POINTER_BASE;
        struct symbol bounds = {.start = base ? address + entry.offset : 0};
        bounds.start += read_encoded(&entry, encoding, address_size);
        bounds.size = read_encoded(&entry, encoding, address_size);
        if (!entry.failed && (!base || base == POINTER_FROM_ITSELF) &&
            !vector_append(&table->symbols, bounds))
            return false;
    }
    return true;
}

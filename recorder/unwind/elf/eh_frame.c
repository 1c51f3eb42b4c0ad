/*
 * libdw takes its tables only from an ELF file, and reads all of one that has no section headers.
 * So it is handed a file made here, of .eh_frame and a search index alone. We search that index
 * too, to see which entry libdw is about to run.
 */
#include "recorder/unwind/elf/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "formats/base/cursor.h"
#include "formats/base/search.h"
#include "recorder/unwind/elf/cfi_guard.h"
#include "recorder/unwind/elf/cfi_rule.h"
#include "recorder/unwind/elf/debug_frame.h"

/* The one form of index that linkers write, and the one that we do. */
#define INDEX_FORM "\x01\x1b\x03\x3b"
#define INDEX_HEADER_SIZE 12U

#define SECTION_NAMES "\0.eh_frame\0.eh_frame_hdr"

struct extent {
    uint64_t offset;
    uint64_t address;
    uint64_t size;
};

/* Both relative to the index. */
struct index_row {
    int32_t start;
    int32_t entry;
};

struct made_headers {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    char names[32];
};

static struct extent find_index(const struct elf_layout *layout)
{
    vector_for_each (segment, &layout->segments) {
        if (segment->p_type == PT_GNU_EH_FRAME && segment->p_filesz <= MOST_TABLE_BYTES)
            return (struct extent){segment->p_offset, segment->p_vaddr, segment->p_filesz};
    }
    return (struct extent){0};
}

/* Without section headers the index gives the start, and the segment's end is a bound. */
static struct extent find_entries(const struct elf_image *image, struct extent index)
{
    Elf64_Shdr section;
    if (elf_image_find_section(image, ".eh_frame", &section))
        return (struct extent){section.sh_offset, section.sh_addr, section.sh_size};

    uint8_t start[8];
    if (index.size < sizeof(start) || !elf_image_read(image, index.offset, start, sizeof(start)) ||
        start[1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
        return (struct extent){0};
    struct cursor pointer = cursor_over(start + 4, 4);
    uint64_t address = index.address + 4 + (uint64_t)(int32_t)cursor_u32(&pointer);
    const Elf64_Phdr *segment = elf_layout_find_load(image->layout, address);
    if (!segment)
        return (struct extent){0};
    uint64_t within = address - segment->p_vaddr;
    return (struct extent){segment->p_offset + within, address, segment->p_filesz - within};
}

static struct index_row row_at(struct bytes rows, size_t number)
{
    struct index_row row;
    memcpy(&row, (const uint8_t *)rows.data + number * sizeof(row), sizeof(row));
    return row;
}

static size_t row_count(struct bytes rows)
{
    return rows.size / sizeof(struct index_row);
}

/* False unless the file has an index in the usual form, and in order. */
static bool read_rows(const struct elf_image *image, struct extent index, struct buffer *rows)
{
    uint8_t header[INDEX_HEADER_SIZE];
    if (index.size < sizeof(header) ||
        !elf_image_read(image, index.offset, header, sizeof(header)) ||
        memcmp(header, INDEX_FORM, strlen(INDEX_FORM)) != 0)
        return false;
    struct cursor count = cursor_over(header + 8, 4);
    struct bytes read = {NULL, cursor_u32(&count) * sizeof(struct index_row)};
    uint8_t *room = read.size <= index.size - sizeof(header) ? buffer_room(rows, read.size) : NULL;
    if (!room || !elf_image_read(image, index.offset + sizeof(header), room, read.size))
        return false;
    read.data = room;
    for (size_t i = 1; i < row_count(read); i++) {
        if (index.address + (uint64_t)row_at(read, i - 1).start >
            index.address + (uint64_t)row_at(read, i).start)
            return false;
    }
    rows->size = read.size;
    return true;
}

static int compare_rows(const void *first, const void *second)
{
    const struct index_row *a = first;
    const struct index_row *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

/* For a static program. Compilers write a function's start in 32 bits, relative to itself. */
static void make_rows(struct cursor entries, uint64_t address, struct buffer *rows)
{
    while (cursor_left(&entries)) {
        size_t offset = entries.offset;
        uint32_t length = cursor_u32(&entries);
        struct cursor entry = cursor_over(cursor_bytes(&entries, length), length);
        bool describes_code = cursor_u32(&entry) != 0;
        struct index_row row = {(int32_t)(offset + 8 + cursor_u32(&entry)), (int32_t)offset};
        bool wraps = (address + (uint64_t)row.start < address) != (row.start < 0);
        if (describes_code && cursor_u32(&entry) && !wraps)
            buffer_put(rows, &row, sizeof(row));
    }
    if (rows->size)
        qsort(rows->data, rows->size / sizeof(struct index_row), sizeof(struct index_row),
              compare_rows);
}

static Elf64_Shdr section_for(uint32_t name, size_t offset, struct extent extent)
{
    return (Elf64_Shdr){.sh_name = name,
                        .sh_type = SHT_PROGBITS,
                        .sh_flags = SHF_ALLOC,
                        .sh_addr = extent.address,
                        .sh_offset = offset,
                        .sh_size = extent.size,
                        .sh_addralign = 1};
}

static struct made_headers make_headers(struct extent index, struct extent entries)
{
    struct made_headers made = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = ARCH_ELF_MACHINE,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct made_headers, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 4,
                   .e_shstrndx = 1},
        .names = SECTION_NAMES,
    };
    made.sections[1] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                    .sh_offset = offsetof(struct made_headers, names),
                                    .sh_size = sizeof(SECTION_NAMES)};
    /* libdw notices the index only if it comes first. */
    made.sections[2] = section_for(1 + sizeof(".eh_frame"), sizeof(made) + entries.size, index);
    made.sections[3] = section_for(1, sizeof(made), entries);
    return made;
}

static bool make_file(struct eh_frame *table, const struct elf_image *image, struct extent index,
                      struct extent entries)
{
    struct buffer *file = &table->file;
    AUTO_BUFFER struct buffer rows = {0};
    if (!entries.size || entries.size > MOST_TABLE_BYTES)
        return false;
    int64_t distance = (int64_t)(entries.address - index.address - 4);
    bool has_rows = distance == (int32_t)distance && read_rows(image, index, &rows);

    size_t start = sizeof(struct made_headers);
    uint8_t *room = buffer_room(file, start + entries.size + INDEX_HEADER_SIZE + rows.size);
    if (!room || !elf_image_read(image, entries.offset, room + start, entries.size))
        return false;
    if (!has_rows) {
        index.address = entries.address;
        make_rows(cursor_over(room + start, entries.size), entries.address, &rows);
    }
    index.size = INDEX_HEADER_SIZE + rows.size;
    struct made_headers made = make_headers(index, entries);
    memcpy(room, &made, sizeof(made));
    file->size = start + entries.size;
    buffer_put_string(file, INDEX_FORM);
    buffer_put_u32(file, (uint32_t)(entries.address - index.address - 4));
    buffer_put_u32(file, (uint32_t)(rows.size / sizeof(struct index_row)));
    buffer_put(file, rows.data, rows.size);
    if (file->failed || rows.failed || !rows.size)
        return false;

    table->entries = (struct bytes){file->data + start, entries.size};
    table->entries_address = entries.address;
    table->rows = (struct bytes){file->data + file->size - rows.size, rows.size};
    table->rows_base = index.address;
    return true;
}

static void open_table(struct eh_frame *table, const struct elf_image *image, struct extent index,
                       struct extent entries)
{
    *table = (struct eh_frame){0};
    elf_version(EV_CURRENT);
    if (make_file(table, image, index, entries))
        table->elf = elf_memory((char *)table->file.data, table->file.size);
    table->cfi = table->elf ? dwarf_getcfi_elf(table->elf) : NULL;
    if (!table->cfi)
        eh_frame_deinit(table);
}

void eh_frame_init(struct eh_frame *table, const struct elf_image *image)
{
    struct extent index = find_index(image->layout);
    open_table(table, image, index, find_entries(image, index));
}

void eh_frame_init_from_debug_frame(struct eh_frame *table, const struct elf_image *image)
{
    AUTO_BUFFER struct buffer entries = {0};
    debug_frame_read(image, &entries);
    struct elf_image rewritten = {.fd = -1, .head = &entries};
    open_table(table, &rewritten, (struct extent){0},
               (struct extent){.size = entries.failed ? 0 : entries.size});
}

void eh_frame_deinit(struct eh_frame *table)
{
    if (table->cfi)
        dwarf_cfi_end(table->cfi);
    if (table->elf)
        elf_end(table->elf);
    buffer_deinit(&table->file);
    *table = (struct eh_frame){0};
}

/* The last row that starts at or before the address. */
static bool find_row(const struct eh_frame *table, uint64_t address, struct index_row *row_ret)
{
    size_t after =
        COUNT_LEADING(row_count(table->rows), i,
                      table->rows_base + (uint64_t)row_at(table->rows, i).start <= address);
    if (after)
        *row_ret = row_at(table->rows, after - 1);
    return after > 0;
}

void eh_frame_find_rule(struct eh_frame *table, uint64_t address, struct frame_rule *rule_ret)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    struct index_row row;
    if (!find_row(table, address, &row) ||
        !cfi_entry_is_tame(table->entries,
                           table->rows_base + (uint64_t)row.entry - table->entries_address) ||
        dwarf_cfi_addrframe(table->cfi, address, &frame) != 0 ||
        !cfi_rule_compile(frame, address, rule_ret))
        *rule_ret = (struct frame_rule){0};
}

uint64_t eh_frame_find_function(const struct eh_frame *table, uint64_t address)
{
    struct index_row row;
    return find_row(table, address, &row) ? table->rows_base + (uint64_t)row.start : 0;
}

#include "recorder/writer/gdb_jit.h"

#include "formats/base/cursor.h"
#include "formats/base/hash.h"
#include "formats/base/search.h"
#include "recorder/unwind/module.h"
#include "recorder/unwind/target.h"

#define MOST_OBJECTS 16384U
#define MOST_SECTIONS 65536U /* Of code, in all objects. */

/* These two are GDB's, for a 64-bit process. */
struct descriptor {
    uint32_t version;
    uint32_t action;
    uint64_t changed_entry;
    uint64_t first_entry;
};

struct entry {
    uint64_t next;
    uint64_t previous;
    uint64_t object;
    uint64_t object_size;
};

/* What is needed of ELF, whose own header Windows lacks. */
enum {
    ELF_HEADER_SIZE = 64,
    ELF_SECTIONS_AT = 40,
    ELF_SECTION_COUNT_AT = 60,
    ELF_SECTION_SIZE = 64,
    ELF_FLAG_CODE = 4,
    ELF_MOST_SECTIONS = 1024,
};

void gdb_jit_deinit(struct gdb_jit *jit)
{
    vector_deinit(&jit->sections);
    map_deinit(&jit->copies);
    *jit = (struct gdb_jit){0};
}

/* The JIT has written into each section's header where it loaded that section. */
static void add_sections(struct gdb_jit *jit, os_pid pid, const struct entry *entry)
{
    uint8_t start[ELF_HEADER_SIZE];
    if (entry->object_size > SYMBOL_MOST_DETAIL_BYTES ||
        !target_read_memory(pid, entry->object, start, sizeof(start)) ||
        memcmp(start, "\177ELF\2", 5) != 0)
        return;
    struct cursor header = cursor_over(start, sizeof(start));
    cursor_seek(&header, ELF_SECTIONS_AT);
    uint64_t offset = cursor_u64(&header);
    cursor_seek(&header, ELF_SECTION_COUNT_AT);
    size_t count = cursor_u16(&header);
    size_t size = MIN_OF(count, ELF_MOST_SECTIONS) * ELF_SECTION_SIZE;
    AUTO_FREE uint8_t *table = malloc(size + 1);
    if (!table || !target_read_memory(pid, entry->object + offset, table, size))
        return;
    for (size_t at = 0; at < size && jit->sections.count < MOST_SECTIONS; at += ELF_SECTION_SIZE) {
        struct cursor fields = cursor_over(table + at, ELF_SECTION_SIZE);
        struct gdb_jit_section section = {.object = entry->object,
                                          .object_size = (uint32_t)entry->object_size};
        cursor_u64(&fields); /* Its name and type. */
        bool is_code = cursor_u64(&fields) & ELF_FLAG_CODE;
        section.start = cursor_u64(&fields);
        cursor_u64(&fields); /* Its offset. */
        section.size = cursor_u64(&fields);
        if (is_code && section.start && section.size && !vector_append(&jit->sections, section))
            return;
    }
}

/* False if the mapping's file has no list. */
static bool read_descriptor(struct mapping *mapping, struct descriptor *descriptor_ret)
{
    struct binary *binary = mapping->binary;
    if (binary->kind != OS_MAPPING_FILE || !mapping->base)
        return false;
    if (!binary->was_searched)
        binary->jit_descriptor =
            module_find_variable(mapping, "__jit_debug_descriptor", sizeof(*descriptor_ret));
    binary->was_searched = true;
    return binary->jit_descriptor &&
           target_read_memory(mapping->pid, mapping->base + binary->jit_descriptor, descriptor_ret,
                              sizeof(*descriptor_ret));
}

static int compare_sections(const void *first, const void *second)
{
    const struct gdb_jit_section *a = first;
    const struct gdb_jit_section *b = second;
    return (a->start > b->start) - (a->start < b->start);
}

bool gdb_jit_refresh(struct gdb_jit *jit, os_pid pid, const struct address_space *space)
{
    AUTO_VECTOR VECTOR(struct descriptor) lists = {0};
    vector_for_each (mapping, &space->mappings) {
        struct descriptor descriptor;
        if (read_descriptor(*mapping, &descriptor) && !vector_append(&lists, descriptor))
            return false;
    }
    uint64_t hash =
        lists.count ? hash_bytes(0, lists.items, lists.count * sizeof(*lists.items)) : 0;
    if (hash == jit->list_hash)
        return false;
    jit->list_hash = hash;
    jit->sections.count = 0;
    size_t count = 0;
    vector_for_each (list, &lists) {
        struct entry entry = {.next = list->first_entry};
        for (; entry.next && count < MOST_OBJECTS &&
               target_read_memory(pid, entry.next, &entry, sizeof(entry));
             count++)
            add_sections(jit, pid, &entry);
    }
    jit->objects_seen += count;
    vector_sort(&jit->sections, compare_sections);
    return true;
}

bool gdb_jit_copy(struct gdb_jit *jit, os_pid pid, uint64_t address, struct symbol_list *list)
{
    size_t after = COUNT_LEADING(jit->sections.count, i, jit->sections.items[i].start <= address);
    struct gdb_jit_section *section = after ? &jit->sections.items[after - 1] : NULL;
    if (!section || address - section->start >= section->size)
        return false;
    if (section->was_copied)
        return true;
    section->was_copied = true;
    AUTO_FREE uint8_t *object = malloc(section->object_size + 1);
    uint64_t *last_hash = map_slot(&jit->copies, section->start >> 1);
    if (!object || !last_hash ||
        !target_read_memory(pid, section->object, object, section->object_size))
        return true;
    uint64_t hash = hash_bytes(0, object, section->object_size);
    if (hash != *last_hash)
        symbol_list_add(list, section->start, section->size, "[jit]", SYMBOL_OBJECT,
                        (struct bytes){object, section->object_size});
    *last_hash = hash;
    return true;
}

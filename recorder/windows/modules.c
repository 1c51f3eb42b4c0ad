/* A process's mappings are the modules in its loader's list, each as a whole. */
#include "formats/base/cursor.h"
#include "formats/base/hash.h"
#include "formats/base/text.h"
#include "formats/object/pe.h"
#include "recorder/windows/process.h"

#define MOST_MODULES 16384U

/* The signature, the file header, and the optional header up to its checksum. */
#define WITNESS_SIZE 92U

static uint64_t list_head(const struct os_process *process)
{
    return process->loader + offsetof(PEB_LDR_DATA, InMemoryOrderModuleList);
}

static bool read_entry(struct os_process *process, const LIST_ENTRY *link,
                       LDR_DATA_TABLE_ENTRY *entry_ret)
{
    return os_process_read(process,
                           (uint64_t)link - offsetof(LDR_DATA_TABLE_ENTRY, InMemoryOrderLinks),
                           entry_ret, sizeof(*entry_ret));
}

/* winternl.h leaves SizeOfImage unnamed. */
static uint32_t image_size(const LDR_DATA_TABLE_ENTRY *entry)
{
    return (uint32_t)(uintptr_t)entry->Reserved3[1];
}

static uint64_t hash_entry(const LDR_DATA_TABLE_ENTRY *entry)
{
    return hash_mix(hash_mix((uint64_t)entry->DllBase, image_size(entry)), entry->TimeDateStamp);
}

/* New modules join the end of the list. */
bool os_process_mappings_changed(struct os_process *process)
{
    LIST_ENTRY head;
    LDR_DATA_TABLE_ENTRY last;
    return os_process_read(process, list_head(process), &head, sizeof(head)) &&
           read_entry(process, head.Blink, &last) && hash_entry(&last) != process->newest_module;
}

static bool add_module(struct os_process *process, const LDR_DATA_TABLE_ENTRY *entry,
                       struct os_mappings *mappings)
{
    AUTO_BUFFER struct buffer path = {0};
    if (!process_read_text(process, &entry->FullDllName, &path))
        return false;
    struct os_mapping mapping = {
        .kind = OS_MAPPING_FILE,
        .start = (uint64_t)entry->DllBase,
        .end = (uint64_t)entry->DllBase + image_size(entry),
        .base = (uint64_t)entry->DllBase,
        .device = entry->TimeDateStamp,
        .inode = hash_bytes(0, path.data, path.size),
        .is_executable = mappings->list.count == 0,
        .is_loaded = true,
        .path = strdup(buffer_string(&path)),
    };
    if (mapping.path && mapping.start < mapping.end && vector_append(&mappings->list, mapping))
        return true;
    free(mapping.path);
    return false;
}

static int compare_mappings(const void *a, const void *b)
{
    uint64_t first = ((const struct os_mapping *)a)->start;
    uint64_t second = ((const struct os_mapping *)b)->start;
    return (first > second) - (first < second);
}

/* The loader may be changing the list, so each link is checked against the one back. */
bool os_process_read_mappings(struct os_process *process, struct os_mappings *mappings)
{
    LDR_DATA_TABLE_ENTRY entry = {0};
    LIST_ENTRY *links = &entry.InMemoryOrderLinks;
    uint64_t previous = list_head(process);
    if (!os_process_read(process, previous, links, sizeof(*links)))
        return false;
    for (const LIST_ENTRY *link; (uint64_t)(link = links->Flink) != list_head(process);
         previous = (uint64_t)link) {
        if (mappings->list.count == MOST_MODULES || !read_entry(process, link, &entry) ||
            (uint64_t)links->Blink != previous || !add_module(process, &entry, mappings))
            return false;
    }
    vector_sort(&mappings->list, compare_mappings);
    for (size_t i = 1; i < mappings->list.count; i++) {
        if (mappings->list.items[i].start < mappings->list.items[i - 1].end)
            return false;
    }
    if (!mappings->only_confirms)
        process->newest_module = hash_entry(&entry);
    return true;
}

struct os_witness os_mapping_witness(const struct os_mapping *mapping, const void *head,
                                     size_t size)
{
    /* What cannot be unloaded needs none. */
    static const char *const permanent[] = {"ntdll.dll", "kernel32.dll", "kernelbase.dll"};
    bool is_permanent = mapping->is_executable;
    for (size_t i = 0; i < ARRAY_COUNT(permanent); i++)
        is_permanent |= _stricmp(text_base_name(mapping->path), permanent[i]) == 0;

    struct cursor bytes = cursor_over(head, size);
    struct pe_image image;
    if (is_permanent || !pe_open((struct pe_source){pe_read_from_cursor, &bytes, true}, &image))
        return (struct os_witness){0};
    return (struct os_witness){
        .address = mapping->base + image.header_offset,
        .size = WITNESS_SIZE,
        .hash = hash_bytes(0, (const uint8_t *)head + image.header_offset, WITNESS_SIZE),
    };
}

/* A search touches few pages, each several times. */
struct loaded_image {
    struct os_process *process;
    uint64_t base;
    struct {
        uint64_t address; /* 0 while it is empty. */
        uint8_t bytes[ARCH_PAGE_SIZE];
    } pages[8];
};

static bool read_loaded(void *context, uint64_t offset, void *into, size_t size)
{
    struct loaded_image *loaded = context;
    for (size_t done = 0, part; done < size; done += part) {
        size_t within = (offset + done) % ARCH_PAGE_SIZE;
        uint64_t address = loaded->base + offset + done - within;
        __auto_type page = &loaded->pages[address / ARCH_PAGE_SIZE % ARRAY_COUNT(loaded->pages)];
        if (page->address != address &&
            !os_process_read(loaded->process, address, page->bytes, ARCH_PAGE_SIZE)) {
            page->address = 0;
            return false;
        }
        page->address = address;
        part = MIN_OF(size - done, ARCH_PAGE_SIZE - within);
        memcpy((uint8_t *)into + done, page->bytes + within, part);
    }
    return true;
}

bool os_mapping_find_export(struct os_process *process, const struct os_mapping *mapping,
                            const char *name, struct os_symbol *symbol_ret)
{
    struct loaded_image loaded = {.process = process, .base = mapping->base};
    struct pe_image image;
    uint32_t address = pe_open((struct pe_source){read_loaded, &loaded, true}, &image)
                           ? pe_find_export(&image, name)
                           : 0;
    if (!address)
        return false;
    struct pe_function function;
    *symbol_ret = (struct os_symbol){.address = mapping->base + address};
    if (pe_find_function(&image, address, &function))
        symbol_ret->size = pe_function_end(&image, function) - address;
    return true;
}

/* CPython for Windows always exports its API, since extension modules import it by name. */
bool os_mapping_find_private(struct os_process *process, const struct os_mapping *mapping,
                             const char *name, struct os_symbol *symbol_ret)
{
    (void)process, (void)mapping, (void)name, (void)symbol_ret;
    return false;
}

/*
 * A PE image is read from the process's memory, a page at a time as it is needed, and from its file
 * only once the process has unloaded it or ended. An open file could make the program's own attempt
 * to replace it fail.
 */
#include "recorder/unwind/module.h"

#include "formats/base/cursor.h"
#include "formats/base/file.h"
#include "formats/base/text.h"
#include "recorder/unwind/pe/pdata.h"
#include "recorder/unwind/target.h"

#define MOST_PAGES 512U

/* Where ntdll starts a thread: first to tell the libraries, and then to run it. */
static const char *const root_names[] = {"LdrInitializeThunk", "RtlUserThreadStart"};

struct module {
    struct pe_image image; /* Reads through `pages`. Has no sections if the head is damaged. */
    char *path;
    os_pid pid;
    uint64_t base;
    struct map pages; /* Owned copies, by address. */
    bool was_reached;
    uint32_t roots[ARRAY_COUNT(root_names)];

    struct pe_codeview codeview;
    struct buffer pdb_path;
    Raw__PeIdentity identity;
};

static bool is_same_image(const struct pe_image *a, const struct pe_image *b)
{
    return a->time_stamp == b->time_stamp && a->image_size == b->image_size &&
           a->checksum == b->checksum && a->entry == b->entry &&
           a->functions.size == b->functions.size;
}

static bool read_from_process(const struct module *module, uint32_t address, uint8_t *page)
{
    uint8_t head[ARCH_PAGE_SIZE];
    struct cursor bytes = cursor_over(head, sizeof(head));
    struct pe_image loaded;
    return target_read_memory(module->pid, module->base + address, page, ARCH_PAGE_SIZE) &&
           target_read_memory(module->pid, module->base, head, sizeof(head)) &&
           pe_open((struct pe_source){pe_read_from_cursor, &bytes, true}, &loaded) &&
           is_same_image(&loaded, &module->image);
}

/* Leaves *fd at -1 unless the file is still the one that was loaded. */
static void open_file(const struct module *module, int *fd, struct pe_image *file_ret,
                      uint64_t *size_ret)
{
    *fd = target_open_path(module->pid, module->path, size_ret);
    if (*fd >= 0 && !(pe_open((struct pe_source){pe_read_from_file, fd, false}, file_ret) &&
                      is_same_image(file_ret, &module->image)))
        file_close(fd);
}

static bool read_from_file(const struct module *module, uint32_t address, uint8_t *page)
{
    AUTO_CLOSE int fd = -1;
    struct pe_image file;
    uint64_t size;
    open_file(module, &fd, &file, &size);
    const struct pe_section *section = fd < 0 ? NULL : pe_find_section(&file, address);
    memset(page, 0, ARCH_PAGE_SIZE);
    return section && pe_read(&file, address, page,
                              MIN_OF(ARCH_PAGE_SIZE, section->size - (address - section->address)));
}

static bool read_page(const struct module *module, uint64_t address, uint8_t *page)
{
    return address < module->image.image_size &&
           (read_from_process(module, (uint32_t)address, page) ||
            read_from_file(module, (uint32_t)address, page));
}

bool module_is_generated(const struct module *module, const struct binary *binary)
{
    (void)module, (void)binary;
    return false; /* Only images are listed as files. */
}

uint64_t module_find_variable(const struct mapping *mapping, const char *name, size_t size)
{
    (void)mapping, (void)name, (void)size;
    return 0; /* A PE file does not say how large its symbols are. */
}

void module_forget_tables(struct module *module)
{
    map_for_each (entry, &module->pages)
        free((void *)(uintptr_t)entry->value);
    map_deinit(&module->pages);
}

static const uint8_t *get_page(struct module *module, uint64_t address)
{
    const uint8_t *known = map_find_pointer(&module->pages, address);
    if (known)
        return known;
    if (module->pages.count >= MOST_PAGES)
        module_forget_tables(module);
    AUTO_FREE uint8_t *page = malloc(ARCH_PAGE_SIZE);
    module->was_reached = page && read_page(module, address, page);
    return module->was_reached && map_put(&module->pages, address, (uintptr_t)page) ? TAKE(page)
                                                                                    : NULL;
}

static bool read_through_pages(void *context, uint64_t address, void *into, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t within = (address + done) % ARCH_PAGE_SIZE;
        const uint8_t *page = get_page(context, address + done - within);
        if (!page)
            return false;
        part = MIN_OF(size - done, ARCH_PAGE_SIZE - within);
        memcpy((uint8_t *)into + done, page + within, part);
    }
    return true;
}

static void identify(struct module *module)
{
    Raw__PeIdentity *identity = &module->identity;
    raw__pe_identity__init(identity);
    identity->time_stamp = module->image.time_stamp;
    identity->image_size = module->image.image_size;
    if (!pe_read_codeview(&module->image, &module->codeview, &module->pdb_path))
        return;
    identity->pdb_guid = (ProtobufCBinaryData){PE_GUID_SIZE, module->codeview.guid};
    identity->pdb_age = module->codeview.age;
    identity->pdb_path = (ProtobufCBinaryData){module->pdb_path.size, module->pdb_path.data};
}

struct module *module_create(const struct mapping *mapping)
{
    AUTO_FREE struct module *module = calloc(1, sizeof(*module));
    if (!module)
        return NULL;
    module->path = strdup(binary_path(mapping->binary));
    if (!module->path)
        return NULL;
    module->pid = mapping->pid;
    module->base = mapping->base;
    struct cursor head = cursor_over(mapping->binary->head.data, mapping->binary->head.size);
    if (!pe_open((struct pe_source){pe_read_from_cursor, &head, true}, &module->image))
        module->image = (struct pe_image){0};
    module->image.source = (struct pe_source){read_through_pages, module, true};
    module->was_reached = true;
    identify(module);
    if (strcasecmp(text_base_name(module->path), "ntdll.dll") == 0) {
        for (size_t i = 0; i < ARRAY_COUNT(root_names); i++)
            module->roots[i] = pe_find_export(&module->image, root_names[i]);
    }
    return TAKE(module);
}

void module_destroy(struct module *module)
{
    if (!module)
        return;
    module_forget_tables(module);
    buffer_deinit(&module->pdb_path);
    free(module->path);
    free(module);
}

bool module_was_reached(const struct module *module)
{
    return module->was_reached;
}

uint64_t module_bias(const struct module *module, const struct mapping *mapping)
{
    (void)module;
    return mapping->base;
}

void module_describe(const struct module *module, const struct binary *binary,
                     Raw__Mapping *message)
{
    (void)binary;
    message->kind = RAW__MAPPING__KIND__PE;
    if (module->image.image_size)
        message->pe = (Raw__PeIdentity *)&module->identity;
}

uint64_t module_find_function(const struct module *module, uint64_t address)
{
    struct pe_function function;
    return pe_find_function(&module->image, (uint32_t)address, &function)
               ? pe_function_entry(&module->image, function)
               : 0;
}

void module_find_rule(struct module *module, uint64_t address, bool is_return,
                      struct frame_rule *rule_ret)
{
    pdata_find_rule(&module->image, (uint32_t)address + is_return, is_return, rule_ret);
    for (size_t i = 0; i < ARRAY_COUNT(module->roots); i++) {
        if (module->roots[i] && module_find_function(module, address) == module->roots[i])
            *rule_ret = (struct frame_rule){.kind = RULE_ROOT};
    }
}

uint64_t module_entry(const struct module *module)
{
    return module->image.entry;
}

bool module_read_page(const struct module *module, const struct mapping *mapping, uint64_t address,
                      uint8_t page[ARCH_PAGE_SIZE])
{
    return read_page(module, address - mapping->bias, page);
}

/* As in a symbol server's store. */
bool module_store_name(const struct module *module, enum module_part part, struct buffer *name)
{
    if (part != MODULE_BINARY || !module->image.image_size)
        return false;
    pe_put_store_path(name, text_base_name(module->path), module->image.time_stamp,
                      module->image.image_size);
    return true;
}

int module_open_part(const struct module *module, const struct mapping *mapping,
                     enum module_part part, uint64_t *size_ret)
{
    (void)mapping;
    int fd = -1;
    struct pe_image file;
    if (part == MODULE_BINARY)
        open_file(module, &fd, &file, size_ret);
    return fd;
}

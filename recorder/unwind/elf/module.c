#include "recorder/unwind/module.h"

#include "formats/base/cursor.h"
#include "formats/base/file.h"
#include "formats/base/text.h"
#include "formats/object/content_id.h"
#include "recorder/unwind/elf/eh_frame.h"
#include "recorder/unwind/target.h"

#define MOST_DEBUGLINK_BYTES 512U
#define MEMFD "/memfd:"
#define DEBUG_FOLDER "/usr/lib/debug"

struct module {
    struct elf_layout layout;
    struct eh_frame table;
    struct eh_frame debug_table; /* For the functions that the first one lacks. */
    bool was_reached;
    bool head_identifies; /* The build id lies in the mapping's head. */

    struct buffer build_id;
    struct buffer content_id;
    struct buffer debuglink;
    uint32_t debuglink_crc;
};

void module_destroy(struct module *module)
{
    if (!module)
        return;
    elf_layout_deinit(&module->layout);
    module_forget_tables(module);
    buffer_deinit(&module->build_id);
    buffer_deinit(&module->content_id);
    buffer_deinit(&module->debuglink);
    free(module);
}

static void read_debuglink(struct module *module, const struct elf_image *image)
{
    Elf64_Shdr section;
    uint8_t content[MOST_DEBUGLINK_BYTES];
    if (!elf_image_find_section(image, ".gnu_debuglink", &section) ||
        section.sh_size > sizeof(content) ||
        !elf_image_read(image, section.sh_offset, content, section.sh_size))
        return;
    struct cursor cursor = cursor_over(content, section.sh_size);
    const char *name = cursor_string(&cursor);
    cursor_bytes(&cursor, -cursor.offset % 4);
    module->debuglink_crc = cursor_u32(&cursor);
    if (!cursor.failed)
        buffer_put_string(&module->debuglink, name);
}

/* The library may have been unloaded since the sample, or the pid given to another process. */
static bool is_still_loaded(const struct mapping *mapping)
{
    const struct buffer *head = &mapping->binary->head;
    uint8_t page[ARCH_PAGE_SIZE];
    size_t size = MIN_OF(head->size, sizeof(page));
    return size && target_read_memory(mapping->pid, mapping->base, page, size) &&
           memcmp(page, head->data, size) == 0;
}

static void read_file(struct module *module, struct elf_image *image)
{
    uint8_t id[CONTENT_ID_SIZE];
    if (!elf_image_read_layout(image))
        return;
    elf_image_read_build_id(image, &module->build_id);
    if (!module->build_id.size && content_id_compute(image->fd, image->size, id))
        buffer_put(&module->content_id, id, sizeof(id));
    read_debuglink(module, image);
}

static void read_tables(struct module *module, const struct mapping *mapping,
                        const struct elf_image *image)
{
    eh_frame_init(&module->table, image);
    eh_frame_init_from_debug_frame(&module->debug_table, image);
    if (module->debug_table.cfi || mapping->binary->kind != OS_MAPPING_FILE)
        return;
    struct elf_layout layout = {0};
    struct elf_image debug = {.layout = &layout};
    AUTO_CLOSE int fd = module_open_part(module, mapping, MODULE_DEBUG_FILE, &debug.size);
    debug.fd = fd;
    if (elf_image_read_layout(&debug))
        eh_frame_init_from_debug_frame(&module->debug_table, &debug);
    elf_layout_deinit(&layout);
}

struct module *module_create(const struct mapping *mapping)
{
    struct module *module = calloc(1, sizeof(*module));
    if (!module)
        return NULL;
    const struct binary *binary = mapping->binary;
    struct elf_image image = {.fd = -1, .head = &binary->head, .layout = &module->layout};
    elf_image_read_layout(&image);
    elf_image_read_build_id(&image, &module->build_id);
    module->head_identifies = module->build_id.size > 0;

    AUTO_CLOSE int fd = -1;
    if (binary->kind == OS_MAPPING_FILE) {
        image.fd = fd = target_open_mapped(mapping, module->head_identifies, &image.size);
        if (fd >= 0) {
            read_file(module, &image);
        } else if (is_still_loaded(mapping)) {
            image.loaded = mapping;
            elf_image_read_build_id(&image, &module->build_id);
        } else {
            return module;
        }
    }
    module->was_reached = true;
    read_tables(module, mapping, &image);
    return module;
}

bool module_was_reached(const struct module *module)
{
    return module->was_reached;
}

bool module_is_generated(const struct module *module, const struct binary *binary)
{
    if (binary->kind != OS_MAPPING_FILE || module->layout.segments.count)
        return false;
    if (binary->head.size >= SELFMAG)
        return memcmp(binary->head.data, ELFMAG, SELFMAG) != 0;
    /* Only a privileged reader can open another process's memfd. */
    return module->was_reached || strncmp(binary_path(binary), MEMFD, strlen(MEMFD)) == 0;
}

uint64_t module_find_variable(const struct mapping *mapping, const char *name, size_t size)
{
    struct elf_layout layout = {0};
    struct elf_image image = {.layout = &layout};
    AUTO_CLOSE int fd = target_open_mapped(mapping, false, &image.size);
    image.fd = fd;
    uint64_t address =
        elf_image_read_layout(&image) ? elf_image_find_variable(&image, name, size) : 0;
    uint64_t distance = address ? address + elf_layout_bias(&layout, mapping) - mapping->base : 0;
    elf_layout_deinit(&layout);
    return distance;
}

void module_forget_tables(struct module *module)
{
    eh_frame_deinit(&module->table);
    eh_frame_deinit(&module->debug_table);
}

uint64_t module_bias(const struct module *module, const struct mapping *mapping)
{
    return elf_layout_bias(&module->layout, mapping);
}

static ProtobufCBinaryData lend(const struct buffer *buffer)
{
    return (ProtobufCBinaryData){buffer->size, buffer->data};
}

void module_describe(const struct module *module, const struct binary *binary,
                     Raw__Mapping *message)
{
    bool is_vdso = binary->kind == OS_MAPPING_VDSO;
    message->kind = is_vdso ? RAW__MAPPING__KIND__VDSO : RAW__MAPPING__KIND__ELF;
    message->build_id = lend(&module->build_id);
    message->content_id = lend(&module->content_id);
    message->debuglink = lend(&module->debuglink);
    message->debuglink_crc = module->debuglink_crc;
    if (is_vdso)
        message->image = lend(&binary->head);
}

void module_find_rule(struct module *module, uint64_t address, bool is_return,
                      struct frame_rule *rule_ret)
{
    eh_frame_find_rule(&module->table, address, rule_ret);
    /* The fault that cfi_rule.c mends in glibc's loader shows only from its second instruction. */
    if (ARCH_HAS_LINK_REGISTER && !is_return && rule_ret->kind == RULE_CALL &&
        eh_frame_find_function(&module->table, address) == address) {
        struct frame_rule next = {0};
        eh_frame_find_rule(&module->table, address + sizeof(uint32_t), &next);
        if (next.kind == RULE_CALL && next.cfa_addend && !next.cfa_offset)
            *rule_ret = next;
    }
    if (rule_ret->kind == RULE_NONE)
        eh_frame_find_rule(&module->debug_table, address, rule_ret);
}

uint64_t module_find_function(const struct module *module, uint64_t address)
{
    return MAX_OF(eh_frame_find_function(&module->table, address),
                  eh_frame_find_function(&module->debug_table, address));
}

uint64_t module_entry(const struct module *module)
{
    return module->layout.header.e_entry;
}

bool module_read_page(const struct module *module, const struct mapping *mapping, uint64_t address,
                      uint8_t page[ARCH_PAGE_SIZE])
{
    const struct buffer *head = &mapping->binary->head;
    uint64_t offset = address - mapping->start + mapping->file_offset;
    if (mapping->binary->kind == OS_MAPPING_VDSO) {
        if (offset < head->size)
            memcpy(page, head->data + offset, MIN_OF(head->size - offset, ARCH_PAGE_SIZE));
        return offset < head->size;
    }
    uint64_t size;
    AUTO_CLOSE int fd = target_open_mapped(mapping, module->head_identifies, &size);
    if (fd >= 0)
        return offset < size &&
               file_read_at(fd, offset, page, MIN_OF(size - offset, ARCH_PAGE_SIZE));
    return target_read_memory(mapping->pid, address, page, ARCH_PAGE_SIZE) &&
           is_still_loaded(mapping);
}

bool module_store_name(const struct module *module, enum module_part part, struct buffer *name)
{
    const struct buffer *id = &module->build_id;
    if (id->size >= 2) {
        buffer_printf(name, ".build-id/%02x/", id->data[0]);
        text_put_hex(name, id->data + 1, id->size - 1);
        buffer_put_string(name, part == MODULE_DEBUG_FILE ? ".debug" : "");
        return true;
    }
    if (part != MODULE_BINARY || !module->content_id.size)
        return false;
    buffer_put_string(name, ".content-id/");
    text_put_hex(name, module->content_id.data, module->content_id.size);
    return true;
}

/* Takes the path, and leaves it empty. */
static int open_if_debug_file(const struct module *module, os_pid pid, struct buffer *path,
                              uint64_t *size_ret)
{
    int fd = target_open_path(pid, buffer_string(path), size_ret);
    buffer_clear(path);
    if (fd < 0)
        return -1;
    struct elf_layout layout = {0};
    struct elf_image image = {.fd = fd, .size = *size_ret, .layout = &layout};
    AUTO_BUFFER struct buffer id = {0};
    Elf64_Shdr section;
    elf_image_read_layout(&image);
    elf_image_read_build_id(&image, &id);
    if (!id.size || id.size != module->build_id.size ||
        memcmp(id.data, module->build_id.data, id.size) != 0 ||
        !(elf_image_find_section(&image, ".debug_info", &section) ||
          elf_image_find_section(&image, ".symtab", &section)))
        file_close(&fd);
    elf_layout_deinit(&layout);
    return fd;
}

static int open_debug_file(const struct module *module, const struct mapping *mapping,
                           uint64_t *size_ret)
{
    static const char *const around_folder[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_FOLDER, ""}};
    AUTO_BUFFER struct buffer path = {0};
    buffer_put_string(&path, DEBUG_FOLDER "/");
    if (!module_store_name(module, MODULE_DEBUG_FILE, &path))
        return -1;
    int fd = open_if_debug_file(module, mapping->pid, &path, size_ret);

    const char *file = binary_path(mapping->binary);
    for (size_t i = 0; fd < 0 && module->debuglink.size && i < ARRAY_COUNT(around_folder); i++) {
        buffer_printf(&path, "%s%.*s%s", around_folder[i][0], (int)(text_base_name(file) - file),
                      file, around_folder[i][1]);
        buffer_put(&path, module->debuglink.data, module->debuglink.size);
        fd = open_if_debug_file(module, mapping->pid, &path, size_ret);
    }
    return fd;
}

int module_open_part(const struct module *module, const struct mapping *mapping,
                     enum module_part part, uint64_t *size_ret)
{
    return part == MODULE_BINARY ? target_open_mapped(mapping, module->head_identifies, size_ret)
                                 : open_debug_file(module, mapping, size_ret);
}

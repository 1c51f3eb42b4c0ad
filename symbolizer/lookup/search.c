#include "symbolizer/lookup/search.h"

#include <zlib.h>

#include "formats/base/folder.h"
#include "formats/base/text.h"
#include "formats/object/pe.h"
#include "symbolizer/lookup/debuginfod.h"
#include "symbolizer/system.h"

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"
#define MOST_ENDING_BYTES 512U

struct search {
    const struct search_paths *paths;
    search_visitor *visit;
    void *context;
    bool is_over;
};

/* Offers the path that the parts spell. */
#define OFFER(search, ...) offer(search, (const char *const[]){__VA_ARGS__, NULL})

static void offer(struct search *search, const char *const *parts)
{
    if (search->is_over)
        return;
    AUTO_BUFFER struct buffer path = {0};
    for (; *parts; parts++)
        buffer_put_string(&path, *parts);
    search->is_over = search->visit(search->context, buffer_string(&path));
}

/* The sysroots, and last this machine's own root. Null after that. */
static const char *root_at(const struct search *search, size_t i)
{
    const path_list *sysroots = &search->paths->sysroots;
    if (i == sysroots->count)
        return "";
    return i < sysroots->count ? sysroots->items[i] : NULL;
}

static void offer_by_build_id(struct search *search, ProtobufCBinaryData id, const char *suffix)
{
    if (!id.len)
        return;
    AUTO_BUFFER struct buffer name = {0};
    buffer_put_string(&name, "/.build-id/");
    text_put_hex(&name, id.data, 1);
    buffer_put_u8(&name, '/');
    text_put_hex(&name, id.data + 1, id.len - 1);
    vector_for_each (folder, &search->paths->folders)
        OFFER(search, *folder, buffer_string(&name), suffix);
    const char *root;
    for (size_t i = 0; (root = root_at(search, i)); i++)
        OFFER(search, root, SYSTEM_DEBUG_FOLDER, buffer_string(&name), suffix);
}

static void offer_by_content_id(struct search *search, ProtobufCBinaryData id)
{
    AUTO_BUFFER struct buffer name = {0};
    text_put_hex(&name, id.data, id.len);
    for (size_t i = 0; id.len && i < search->paths->folders.count; i++)
        OFFER(search, search->paths->folders.items[i], "/.content-id/", buffer_string(&name));
}

static void offer_by_pe_identity(struct search *search, const char *path, const Raw__PeIdentity *id)
{
    AUTO_BUFFER struct buffer name = {0};
    if (!id)
        return;
    pe_put_store_path(&name, text_base_name(path), id->time_stamp, id->image_size);
    vector_for_each (folder, &search->paths->folders)
        OFFER(search, *folder, "/", buffer_string(&name));
}

static void offer_in_folders(struct search *search, const char *path, const char *suffix)
{
    vector_for_each (folder, &search->paths->folders) {
        OFFER(search, *folder, "/", text_base_name(path), suffix);
        OFFER(search, *folder, "/", path, suffix);
    }
}

static void offer_in_roots(struct search *search, const char *path)
{
    /* A sysroot stands for a drive. On Windows, opening a share would log in to its server. */
    const char *within = path[0] && path[1] == ':' ? path + 2 : path;
    const char *root;
    for (size_t i = 0; (root = root_at(search, i)); i++) {
        if (root[0])
            OFFER(search, root, "/", within);
        else if (strspn(path, "/\\") < 2)
            OFFER(search, path);
    }
}

static void offer_from_server(struct search *search, ProtobufCBinaryData id,
                              enum debuginfod_file kind)
{
    AUTO_FREE char *path = search->is_over || !id.len ? NULL : debuginfod_fetch(id, kind);
    if (path)
        OFFER(search, path);
}

/* With its last separator, or empty. */
static const char *put_folder(struct buffer *out, const char *path)
{
    buffer_put(out, path, (size_t)(text_base_name(path) - path));
    return buffer_string(out);
}

static const char *put_real_folder(struct buffer *out, const struct object *object)
{
    AUTO_FREE char *path = object->path ? path_absolute(object->path) : NULL;
    return put_folder(out, path ? path : "");
}

static const char *put_mapped_path(struct buffer *out, const Raw__Mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    size_t size = mapping->path.len;
    size_t mark = strlen(deleted);
    if (size > mark && memcmp(mapping->path.data + size - mark, deleted, mark) == 0)
        size -= mark;
    buffer_put(out, mapping->path.data, size);
    for (size_t i = 0; mapping->kind == RAW__MAPPING__KIND__PE && i < out->size; i++)
        out->data[i] = out->data[i] == '\\' ? '/' : out->data[i];
    return buffer_string(out);
}

struct wanted {
    const Raw__Mapping *mapping;
    bool has_checksum; /* Of a debug file, from a .gnu_debuglink. */
    uint32_t checksum;
    struct object *found;
    bool saw_other;
};

static struct object *open_candidate(const char *path)
{
    struct object *object;
    error_free(object_open_file(path, &object));
    return object;
}

static bool take_if_same(void *context, const char *path)
{
    struct wanted *wanted = context;
    struct object *object = open_candidate(path);
    if (object && object->format->matches(object, wanted->mapping)) {
        wanted->found = object;
        return true;
    }
    wanted->saw_other |= object != NULL;
    object_destroy(object);
    return false;
}

struct object *search_binary(const struct search_paths *paths, const Raw__Mapping *mapping,
                             bool *is_replaced_ret)
{
    struct wanted wanted = {.mapping = mapping};
    struct search search = {paths, take_if_same, &wanted, false};
    AUTO_BUFFER struct buffer text = {0};
    const char *path = put_mapped_path(&text, mapping);
    offer_in_folders(&search, path, "");
    wanted.saw_other = false;
    offer_in_roots(&search, path);
    *is_replaced_ret = wanted.saw_other;
    offer_by_build_id(&search, mapping->build_id, "");
    offer_by_content_id(&search, mapping->content_id);
    offer_by_pe_identity(&search, path, mapping->pe);
    return wanted.found;
}

struct object *search_remote_binary(const Raw__Mapping *mapping)
{
    struct wanted wanted = {.mapping = mapping};
    struct search search = {NULL, take_if_same, &wanted, false};
    offer_from_server(&search, mapping->build_id, DEBUGINFOD_BINARY);
    return wanted.found;
}

static bool has_lines(const struct object *object)
{
    return object_find_section(object, ".debug_info") != NULL;
}

static bool is_debug_file(const struct wanted *wanted, const struct object *object)
{
    if (!has_lines(object) && !object_find_section(object, ".symtab"))
        return false;
    if (object->format->matches(object, wanted->mapping))
        return true;
    if (object->build_id.len && wanted->mapping->build_id.len)
        return false;
    return wanted->has_checksum && crc32_z(0, object->bytes, object->size) == wanted->checksum;
}

/* A file with symbols alone is kept in case none with lines follows. */
static bool take_if_debug_file(void *context, const char *path)
{
    struct wanted *wanted = context;
    struct object *object = open_candidate(path);
    if (!object || (wanted->found && !has_lines(object)) || !is_debug_file(wanted, object)) {
        object_destroy(object);
        return false;
    }
    object_destroy(wanted->found);
    wanted->found = object;
    return has_lines(object);
}

static const char *put_debuglink(struct buffer *out, struct wanted *wanted, struct object *binary)
{
    buffer_put(out, wanted->mapping->debuglink.data, wanted->mapping->debuglink.len);
    wanted->checksum = wanted->mapping->debuglink_crc;
    if (!out->size && binary) {
        struct cursor link = object_read(binary, ".gnu_debuglink");
        const char *name = cursor_string(&link);
        cursor_bytes(&link, -link.offset & 3);
        wanted->checksum = cursor_u32(&link);
        buffer_put_string(out, name && !link.failed ? name : "");
    }
    wanted->has_checksum = out->size > 0;
    return buffer_string(out);
}

static void offer_by_debuglink(struct search *search, const char *folder, const char *name)
{
    vector_for_each (extra, &search->paths->folders) {
        OFFER(search, *extra, "/", name);
        OFFER(search, *extra, "/.debug/", name);
        OFFER(search, *extra, "/", folder, name);
    }
    const char *root;
    for (size_t i = 0; (root = root_at(search, i)); i++) {
        OFFER(search, root, folder, name);
        OFFER(search, root, folder, ".debug/", name);
        OFFER(search, root, SYSTEM_DEBUG_FOLDER, folder, name);
    }
}

struct object *search_debug_file(const struct search_paths *paths, const Raw__Mapping *mapping,
                                 struct object *binary)
{
    struct wanted wanted = {.mapping = mapping};
    struct search search = {paths, take_if_debug_file, &wanted, false};
    AUTO_BUFFER struct buffer path_text = {0};
    AUTO_BUFFER struct buffer link_text = {0};
    AUTO_BUFFER struct buffer folder = {0};
    const char *path = put_mapped_path(&path_text, mapping);
    const char *link = put_debuglink(&link_text, &wanted, binary);

    offer_by_build_id(&search, mapping->build_id, ".debug");
    if (link[0])
        offer_by_debuglink(&search, put_folder(&folder, path), link);
    buffer_clear(&folder);
    if (link[0] && binary && binary->path)
        offer_by_debuglink(&search, put_real_folder(&folder, binary), link);
    offer_in_folders(&search, path, ".debug");
    /* An unstripped copy of the binary serves too. */
    offer_in_folders(&search, path, "");
    offer_by_build_id(&search, mapping->build_id, "");
    offer_from_server(&search, mapping->build_id, DEBUGINFOD_DEBUG_FILE);
    return wanted.found;
}

struct object *search_shared_debug_file(const struct search_paths *paths, struct object *debug)
{
    struct cursor link = object_read(debug, ".gnu_debugaltlink");
    const char *path = cursor_string(&link);
    if (!path)
        return NULL;
    Raw__Mapping identity = RAW__MAPPING__INIT;
    identity.build_id.len = cursor_left(&link);
    identity.build_id.data = (uint8_t *)cursor_bytes(&link, identity.build_id.len);

    struct wanted wanted = {.mapping = &identity};
    struct search search = {paths, take_if_same, &wanted, false};
    AUTO_BUFFER struct buffer text = {0};
    const char *folder = put_real_folder(&text, debug);
    if (text_is_absolute(path))
        offer_in_roots(&search, path);
    else
        OFFER(&search, folder, path);
    OFFER(&search, folder, text_base_name(path));
    offer_by_build_id(&search, identity.build_id, ".debug");
    offer_in_folders(&search, path, "");
    const char *in_store = strstr(path, "/.dwz/");
    if (in_store)
        offer_in_folders(&search, in_store, "");
    offer_from_server(&search, identity.build_id, DEBUGINFOD_DEBUG_FILE);
    return wanted.found;
}

bool search_split_file(const struct search_paths *paths, const struct object *owner,
                       const char *folder, const char *name, search_visitor *visit, void *context)
{
    struct search search = {paths, visit, context, false};
    AUTO_BUFFER struct buffer path = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (!text_is_absolute(name) && folder[0])
        buffer_printf(&path, "%s/", folder);
    buffer_put_string(&path, name);
    offer_in_roots(&search, buffer_string(&path));
    const char *beside = put_real_folder(&text, owner);
    OFFER(&search, beside, name);
    OFFER(&search, beside, text_base_name(name));
    offer_in_folders(&search, name, "");
    return search.is_over;
}

bool search_package(const struct search_paths *paths, const struct object *owner, const char *path,
                    search_visitor *visit, void *context)
{
    struct search search = {paths, visit, context, false};
    AUTO_BUFFER struct buffer package = {0};
    AUTO_BUFFER struct buffer folder = {0};
    buffer_printf(&package, "%s.dwp", path);
    const char *name = buffer_string(&package);
    offer_in_folders(&search, name, "");
    OFFER(&search, put_real_folder(&folder, owner), text_base_name(name));
    offer_in_roots(&search, name);
    const char *root;
    for (size_t i = 0; (root = root_at(&search, i)); i++)
        OFFER(&search, root, SYSTEM_DEBUG_FOLDER "/", name);
    return search.is_over;
}

bool search_source_file(const struct search_paths *paths, const char *path, search_visitor *visit,
                        void *context)
{
    struct search search = {paths, visit, context, false};
    offer_in_roots(&search, path);
    size_t length = strlen(path);
    for (size_t at = length - MIN_OF(length, MOST_ENDING_BYTES); at < length; at++) {
        if (at && !text_is_separator(path, at - 1))
            continue;
        vector_for_each (folder, &paths->folders)
            OFFER(&search, *folder, "/", path + at);
        OFFER(&search, "./", path + at);
    }
    return search.is_over;
}

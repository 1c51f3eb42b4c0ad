#include "symbolizer/object/object.h"

#include <errno.h>

#include "formats/base/file.h"
#include "symbolizer/system.h"

static struct object *open_bytes(const uint8_t *bytes, size_t size, bool is_loaded)
{
    for (const struct object_format *const *format = object_formats; size && *format; format++) {
        struct object *object = malloc(sizeof(*object));
        if (!object)
            return NULL;
        *object = (struct object){
            .format = *format, .bytes = bytes, .size = size, .is_loaded = is_loaded};
        if (object->format->open(object))
            return object;
        object_destroy(object);
    }
    return NULL;
}

struct object *object_open_image(const uint8_t *bytes, size_t size)
{
    return open_bytes(bytes, size, true);
}

struct error *object_open_file(const char *path, struct object **object_ret)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    *object_ret = NULL;
    struct error *error = file_open_regular(path, &fd, &size);
    if (error)
        return error;
    if (size == 0)
        return error_new("%s is empty", path);
    const uint8_t *bytes = system_map_file(fd, size);
    if (!bytes)
        return error_errno(errno, "cannot read %s", path);
    AUTO_FREE char *kept_path = strdup(path);
    struct object *object = kept_path ? open_bytes(bytes, size, false) : NULL;
    if (!object) {
        system_unmap_file(bytes, size);
        return error_new("%s is not a binary that symb can read", path);
    }
    object->path = TAKE(kept_path);
    if (!object->build_id.len && !content_id_compute(fd, size, object->content_id)) {
        object_destroy(object);
        return error_new("cannot read %s", path);
    }
    *object_ret = object;
    return NULL;
}

void object_destroy(struct object *object)
{
    if (!object)
        return;
    object->format->close(object);
    vector_for_each (section, &object->sections)
        free(section->owned);
    vector_deinit(&object->sections);
    if (object->path)
        system_unmap_file(object->bytes, object->size);
    error_free(object->damage);
    free(object->path);
    free(object);
}

struct object_section *object_find_section(const struct object *object, const char *name)
{
    vector_for_each (section, &object->sections) {
        if ((section->data || section->stored) && strcmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

struct cursor object_read_section(struct object *object, struct object_section *section)
{
    if (section && section->stored) {
        struct error *error = decompress(section->compression, TAKE(section->stored),
                                         section->stored_size, section->size, &section->owned);
        section->data = section->owned;
        if (error) {
            error_free(object->damage);
            object->damage = error_wrap(error, "cannot read %s", section->name);
        }
    }
    return section && section->data ? cursor_over(section->data, section->size)
                                    : cursor_over(NULL, 0);
}

bool object_has_build_id(const struct object *object, ProtobufCBinaryData build_id)
{
    return build_id.len && build_id.len == object->build_id.len &&
           memcmp(build_id.data, object->build_id.data, build_id.len) == 0;
}

bool object_holds_code(const struct object *object, uint64_t address)
{
    vector_for_each (section, &object->sections) {
        if (section->is_code && address - section->address < section->size)
            return true;
    }
    return false;
}

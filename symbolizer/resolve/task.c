#include "symbolizer/resolve/task.h"

#include "symbolizer/resolve/resolver.h"

struct task {
    struct resolver_module module;
    struct search_paths paths;
};

static void put_paths(struct buffer *out, const path_list *paths)
{
    buffer_put_varint(out, paths->count);
    vector_for_each (path, paths)
        buffer_put(out, *path, strlen(*path) + 1);
}

static void get_paths(struct cursor *in, path_list *paths)
{
    for (uint64_t count = cursor_varint(in); count && !in->failed; count--)
        in->failed |= !vector_append(paths, cursor_string(in));
}

void task_put(const void *module, struct buffer *out)
{
    const struct resolver_module *task = module;
    buffer_put_u8(out, (uint8_t)task->effort);
    put_paths(out, &task->paths->folders);
    put_paths(out, &task->paths->sysroots);
    resolver_put_identity(out, task->identity);
}

const void *task_get(struct cursor *in)
{
    struct task *task = calloc(1, sizeof(*task));
    if (!task)
        return NULL;
    task->module.effort = cursor_u8(in);
    task->module.paths = &task->paths;
    get_paths(in, &task->paths.folders);
    get_paths(in, &task->paths.sysroots);
    size_t size = cursor_left(in);
    task->module.identity = raw__mapping__unpack(NULL, size, cursor_bytes(in, size));
    return task->module.identity && !in->failed ? &task->module : NULL;
}

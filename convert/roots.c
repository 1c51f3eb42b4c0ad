#include "convert/roots.h"

#include "formats/profile/label.h"

/* Ids differ from run to run, so a comparison goes by names. */
static void put_root_name(struct buffer *name, const struct profile *profile, uint32_t thread_id,
                          bool of_process)
{
    struct profile_thread thread = profile_thread(profile, thread_id);
    if (profile->has_base && of_process)
        buffer_printf(name, "process \"%s\"",
                      profile_text(profile, profile_process(profile, thread.process).command));
    else if (profile->has_base)
        buffer_printf(name, "thread: %s", profile_text(profile, thread.name));
    else if (of_process)
        label_put_process(name, profile, thread.process);
    else
        label_put_thread(name, profile, thread_id);
}

uint32_t roots_add(struct profile *profile, uint32_t root, uint32_t thread, bool of_process)
{
    AUTO_BUFFER struct buffer name = {0};
    put_root_name(&name, profile, thread, of_process);
    uint32_t frame = profile_add_marker(profile, buffer_string(&name));
    profile->failed |= name.failed;
    return tree_child(&profile->stacks, root, frame);
}

void grafter_deinit(struct grafter *grafter)
{
    map_deinit(&grafter->grafts);
    vector_deinit(&grafter->path);
}

uint32_t grafter_join(struct grafter *grafter, struct profile *profile, uint32_t root,
                      uint32_t stack)
{
    uint64_t prefix = (uint64_t)root << 32;
    const uint64_t *known = NULL;
    grafter->path.count = 0;
    for (; stack != TREE_ROOT && !(known = map_find(&grafter->grafts, prefix | stack));
         stack = profile->stacks.nodes.items[stack].parent)
        profile->failed |= !vector_append(&grafter->path, stack);
    uint32_t result = known ? (uint32_t)*known : root;
    for (size_t i = grafter->path.count; i-- > 0;) {
        stack = grafter->path.items[i];
        result = tree_child(&profile->stacks, result, profile->stacks.nodes.items[stack].item);
        profile->failed |= !map_put(&grafter->grafts, prefix | stack, result);
    }
    return result;
}

#include "recorder/writer/greenlet_root.h"

#include "formats/base/text.h"
#include "recorder/unwind/mapping.h"

#define MODULE_PREFIX "_greenlet."

static bool is_greenlet_module(const struct mapping *mapping)
{
    const struct buffer *path = &mapping->binary->path;
    return !mapping->is_interpreter && path->size &&
           strncmp(text_base_name((const char *)path->data), MODULE_PREFIX,
                   strlen(MODULE_PREFIX)) == 0;
}

/* The entry is the first frame of the module beyond all that run the Python frames. */
bool greenlet_root_cut(struct native_stack *native, const struct interpreter_event *interpreter,
                       struct bytes python_frames)
{
    size_t count = python_frames.size / sizeof(struct python_frame);
    if (!count)
        return false;
    uint64_t anchor = ((const struct python_frame *)python_frames.data)[count - 1].anchor;
    bool is_beyond = false;
    for (size_t i = 0; i < native->frames.count; i++) {
        const struct native_frame *frame = &native->frames.items[i];
        if (is_beyond && is_greenlet_module(native->mappings.items[i])) {
            native->frames.count = native->mappings.count = i + 1;
            native->is_complete = true;
            native->unknown_pc = 0;
            return true;
        }
        is_beyond |= anchor ? frame->stack_end > anchor
                            : frame->pc >= interpreter->evaluator_start &&
                                  frame->pc < interpreter->evaluator_end;
    }
    return false;
}

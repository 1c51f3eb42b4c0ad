#include "recorder/writer/python_jit.h"

#include "recorder/unwind/machine_code.h"

struct folding {
    const struct interpreter_event *interpreter;
    const struct native_stack *native;
    const struct merged_stack *merged;
};

/* Null past the leaf, and for a frame that is not native. */
static struct mapping *mapping_at(const struct folding *folding, size_t at)
{
    const struct merged_stack *merged = folding->merged;
    return at < merged->frames.count && merged->frames.items[at].kind == MERGED_NATIVE
               ? folding->native->mappings.items[merged->frames.items[at].index]
               : NULL;
}

static size_t skip_interpreter(const struct folding *folding, size_t at)
{
    while (mapping_at(folding, at) && mapping_at(folding, at)->is_interpreter)
        at++;
    return at;
}

static size_t skip_generated(const struct folding *folding, size_t at)
{
    while (mapping_at(folding, at) && !mapping_at(folding, at)->binary->module)
        at++;
    return at;
}

/*
 * Around a call that may look at the frame, a trace stores the instruction pointer, and stores and
 * reloads the frame's stack pointer. The reload is easy to see: it follows the return address.
 */
static bool has_published_offset(const struct folding *folding, size_t at)
{
    const struct native_frame *frame =
        &folding->native->frames.items[folding->merged->frames.items[at].index];
    return frame->is_return && code_reloads_from_frame(mapping_at(folding, at), frame->pc,
                                                       folding->interpreter->frame_stack_pointer);
}

bool python_jit_fold(const struct interpreter_event *interpreter, const struct native_stack *native,
                     const struct python_frame *python, struct merged_stack *merged)
{
    struct folding folding = {interpreter, native, merged};
    struct merged_frame *frames = merged->frames.items;
    bool is_outdated = false;
    size_t kept = 0;
    for (size_t at = 0; at < merged->frames.count;) {
        struct merged_frame frame = frames[kept++] = frames[at++];
        if (frame.kind != MERGED_PYTHON)
            continue;
        bool is_jitted = is_outdated = python[frame.index].is_jitted;
        if (!is_jitted && !interpreter->has_unmarked_jit)
            continue;
        /* From 3.15 a function of the interpreter stands between the evaluator and the trace. */
        size_t start = is_jitted ? skip_interpreter(&folding, at) : at;
        size_t end = skip_generated(&folding, start);
        if (end > start) {
            is_outdated = !has_published_offset(&folding, end - 1);
            at = end;
        }
    }
    merged->frames.count = kept;
    return is_outdated;
}

#include "recorder/writer/python_jit.h"

#include "recorder/unwind/python_trace.h"

/* Functions of the interpreter between the evaluator and a trace: an entry stub, a tail call. */
#define MOST_BEFORE_TRACE 2U

struct folding {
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

static size_t skip_interpreter(const struct folding *folding, size_t at, size_t most)
{
    for (; most && mapping_at(folding, at) && mapping_at(folding, at)->is_interpreter; most--)
        at++;
    return at;
}

static size_t skip_generated(const struct folding *folding, size_t at)
{
    while (mapping_at(folding, at) && !mapping_at(folding, at)->binary->module)
        at++;
    return at;
}

static uint64_t find_offset(const struct folding *folding, size_t at,
                            const struct python_frame *frame)
{
    uint64_t pc = folding->native->frames.items[folding->merged->frames.items[at].index].pc;
    struct bytecode_span span;
    return frame->jitted_bytecode &&
                   python_trace_find_span(mapping_at(folding, at), pc, frame, &span)
               ? raw_offset_of_span(span.first, span.last)
               : RAW_UNKNOWN_OFFSET;
}

uint64_t python_jit_fold(struct process *process, const struct native_stack *native,
                         const struct python_frame *python, struct merged_stack *merged)
{
    struct folding folding = {native, merged};
    struct merged_frame *frames = merged->frames.items;
    uint64_t offset = 0;
    size_t kept = 0;
    for (size_t at = 0; at < merged->frames.count;) {
        struct merged_frame next = frames[kept++] = frames[at++];
        if (next.kind != MERGED_PYTHON)
            continue;
        const struct python_frame *frame = &python[next.index];
        offset = frame->jitted_bytecode ? RAW_UNKNOWN_OFFSET : frame->offset;
        /* A frame is not marked while its trace, or a callback from it, starts and ends. */
        process->has_python_jit |= frame->jitted_bytecode != 0;
        if (!process->has_python_jit && !process->interpreter.has_unmarked_jit)
            continue;
        if (at < merged->frames.count && frames[at].kind == MERGED_MARKER)
            frames[kept++] = frames[at++]; /* Unwinding may have failed in the trace. */
        size_t start =
            skip_interpreter(&folding, at, process->has_python_jit ? MOST_BEFORE_TRACE : 0);
        size_t end = skip_generated(&folding, start);
        /* A frame that has called another has stored its instruction pointer. */
        if (end > start && frame == python)
            offset = find_offset(&folding, end - 1, frame);
        at = end > start ? end : at;
    }
    merged->frames.count = kept;
    return offset;
}

/*
 * The stack is built leaf first, as both inputs come, and reversed at the end.
 *
 * From 3.10 each Python frame has an anchor inside the native frame that runs it. Before that, the
 * calls of the evaluator are paired in order with the Python frames. The compiler may have moved
 * part of the evaluator out of its exported range, so such a part is known by its frame instead.
 */
#include "recorder/python/merge.h"

/* How far from the evaluator its cold part may lie: both are in one module's code. */
#define COLD_PART_DISTANCE (16U << 20)

/* The most frames that an evaluator calls before it links its Python frame, or after unlinking. */
#define UNLINKED_CALL_DEPTH 8U

/* How many of a stack's callers of the evaluator are remembered. There are few such places. */
#define MAX_CALLERS 8U

struct merge {
    const struct interpreter_event *interpreter;
    const struct native_stack *native;
    const struct python_frame *python;
    size_t python_count;
    size_t placed; /* Python frames emitted so far. */
    struct merged_stack *out;
};

/* What tells the evaluator's native frames from others. */
struct evaluator_traits {
    uint64_t frame_size; /* 0 if this stack does not show it. */
    uint64_t callers[MAX_CALLERS];
    size_t caller_count;
    bool accepts_any_caller;
};

/* Room was reserved beforehand. */
static void emit(struct merge *merge, enum merged_kind kind, size_t index)
{
    merge->out->frames.items[merge->out->frames.count++] =
        (struct merged_frame){kind, (uint32_t)index};
}

static bool next_is_gap(const struct merge *merge)
{
    return merge->placed < merge->python_count &&
           merge->python[merge->placed].function == PYTHON_FRAME_GAP;
}

static void emit_next_python(struct merge *merge)
{
    if (next_is_gap(merge))
        emit(merge, MERGED_MARKER, RAW_MARKER_TRUNCATED);
    else
        emit(merge, MERGED_PYTHON, merge->placed);
    merge->placed++;
}

static void emit_remaining_python(struct merge *merge)
{
    while (merge->placed < merge->python_count)
        emit_next_python(merge);
}

static bool is_incomplete(const struct native_stack *native)
{
    return !native->is_complete || !native->frames.count;
}

/* Python frames whose evaluators were not reached stand beyond the gap. */
static bool finish_root(struct merge *merge)
{
    if (!is_incomplete(merge->native))
        return merge->placed == merge->python_count;
    emit(merge, MERGED_MARKER, RAW_MARKER_UNWIND_FAILED);
    emit_remaining_python(merge);
    return true;
}

static bool place_by_anchor(struct merge *merge)
{
    for (size_t i = 0; i < merge->native->frames.count; i++) {
        const struct native_frame *host = &merge->native->frames.items[i];
        while (merge->placed < merge->python_count) {
            uint64_t anchor = merge->python[merge->placed].anchor;
            if (!next_is_gap(merge) && (anchor < host->stack_start || anchor >= host->stack_end))
                break;
            emit_next_python(merge);
        }
        emit(merge, MERGED_NATIVE, i);
    }
    if (merge->placed < merge->python_count && !merge->python[merge->placed].anchor)
        return false;
    return finish_root(merge);
}

static bool is_in_evaluator(const struct merge *merge, size_t index)
{
    const struct native_frame *frame = &merge->native->frames.items[index];
    uint64_t pc = frame->pc - frame->is_return;
    return pc >= merge->interpreter->evaluator_start && pc < merge->interpreter->evaluator_end;
}

static bool is_known_caller(const struct evaluator_traits *traits, uint64_t pc)
{
    for (size_t i = 0; i < traits->caller_count; i++)
        if (traits->callers[i] == pc)
            return true;
    return false;
}

static struct evaluator_traits learn_traits(const struct merge *merge)
{
    struct evaluator_traits traits = {0};
    for (size_t i = 0; i + 1 < merge->native->frames.count; i++) {
        const struct native_frame *frame = &merge->native->frames.items[i];
        if (!is_in_evaluator(merge, i))
            continue;
        /* A leaf may be in its prologue, with only a part of the frame. */
        if (frame->is_return)
            traits.frame_size = frame->stack_end - frame->stack_start;
        if (traits.caller_count < MAX_CALLERS && !is_known_caller(&traits, frame[1].pc))
            traits.callers[traits.caller_count++] = frame[1].pc;
    }
    return traits;
}

static bool is_evaluator(const struct merge *merge, const struct evaluator_traits *traits,
                         size_t index)
{
    if (is_in_evaluator(merge, index))
        return true;
    const struct native_frame *frame = &merge->native->frames.items[index];
    if (!traits->frame_size || frame->stack_end - frame->stack_start != traits->frame_size ||
        index + 1 == merge->native->frames.count)
        return false;
    if (frame->pc < merge->interpreter->module_base ||
        frame->pc > merge->interpreter->evaluator_end + COLD_PART_DISTANCE)
        return false;
    return traits->accepts_any_caller || is_known_caller(traits, frame[1].pc);
}

static size_t count_evaluators(const struct merge *merge, const struct evaluator_traits *traits,
                               size_t from, size_t until)
{
    size_t count = 0;
    for (size_t i = from; i < MIN_OF(until, merge->native->frames.count); i++)
        count += is_evaluator(merge, traits, i);
    return count;
}

static bool has_gap(const struct merge *merge)
{
    for (size_t i = 0; i < merge->python_count; i++)
        if (merge->python[i].function == PYTHON_FRAME_GAP)
            return true;
    return false;
}

/* Pairs from the leaf, after passing over `idle` evaluators. */
static bool pair_in_order(struct merge *merge, const struct evaluator_traits *traits, size_t idle)
{
    size_t left = count_evaluators(merge, traits, 0, SIZE_MAX);
    for (size_t i = 0; i < merge->native->frames.count; i++) {
        if (is_evaluator(merge, traits, i)) {
            if (!idle && next_is_gap(merge)) {
                emit_next_python(merge);
                size_t outer = merge->python_count - merge->placed;
                idle = is_incomplete(merge->native) || left < outer ? left : left - outer;
            }
            if (idle)
                idle--;
            else if (merge->placed < merge->python_count)
                emit_next_python(merge);
            left--;
        }
        emit(merge, MERGED_NATIVE, i);
    }
    return finish_root(merge);
}

static bool place_by_count(struct merge *merge)
{
    struct evaluator_traits traits = learn_traits(merge);
    if (is_incomplete(merge->native) || has_gap(merge))
        return pair_in_order(merge, &traits, 0);

    size_t count = count_evaluators(merge, &traits, 0, SIZE_MAX);
    if (count < merge->python_count) {
        traits.accepts_any_caller = true;
        return count_evaluators(merge, &traits, 0, SIZE_MAX) == merge->python_count &&
               pair_in_order(merge, &traits, 0);
    }
    /* The innermost evaluator has no Python frame while it starts and while it ends. */
    size_t idle = count - merge->python_count;
    if (idle > 1 || (idle && !count_evaluators(merge, &traits, 0, UNLINKED_CALL_DEPTH)))
        return false;
    return pair_in_order(merge, &traits, idle);
}

/* All the native frames, and below them all the Python frames. */
static void place_apart(struct merge *merge)
{
    merge->out->frames.count = 0;
    merge->placed = 0;
    emit_remaining_python(merge);
    if (merge->python_count)
        emit(merge, MERGED_MARKER, RAW_MARKER_UNMATCHED);
    for (size_t i = 0; i < merge->native->frames.count; i++)
        emit(merge, MERGED_NATIVE, i);
    if (is_incomplete(merge->native))
        emit(merge, MERGED_MARKER, RAW_MARKER_UNWIND_FAILED);
}

static bool place(struct merge *merge)
{
    if (!merge->interpreter || !merge->python_count)
        return false;
    return merge->interpreter->placement == PLACE_BY_ANCHOR ? place_by_anchor(merge)
                                                            : place_by_count(merge);
}

static void reverse(struct merged_stack *stack)
{
    struct merged_frame *frames = stack->frames.items;
    for (size_t low = 0, high = stack->frames.count - 1; low < high; low++, high--) {
        struct merged_frame swapped = frames[low];
        frames[low] = frames[high];
        frames[high] = swapped;
    }
}

bool python_merge(const struct interpreter_event *interpreter, const struct native_stack *native,
                  const struct python_frame *python, size_t python_count, struct merged_stack *out)
{
    out->frames.count = 0;
    if (!vector_reserve(&out->frames, (native ? native->frames.count : 0) + python_count + 2))
        return false;

    struct merge merge = {interpreter, native, python, python_count, 0, out};
    if (!native && !python_count)
        emit(&merge, MERGED_MARKER, RAW_MARKER_NO_PYTHON);
    else if (!native)
        emit_remaining_python(&merge);
    else if (!place(&merge))
        place_apart(&merge);
    reverse(out);
    return true;
}

#include "recorder/python/calls.h"

/* How far a callee's frame is looked for above the call, in bytes: the caller's unused stack. */
#define SEARCH_DISTANCE 512U

/* Where the call's operands start, or 0 if the frame is in no such call. */
static uint64_t operands_of(const struct reader *reader, const struct raw_python_frame *caller)
{
    const struct python_layout *layout = reader->layout;
    if (layout->chain < CHAIN_CFRAMES || caller->offset <= 0)
        return 0;
    if (layout->frame_stack_pointer)
        return target_follow(&reader->target, caller->address, layout->frame_stack_pointer);
    int32_t index =
        (int32_t)target_follow(&reader->target, caller->address, layout->frame_stack_index);
    return index < 0 ? 0 : caller->address + (uint64_t)layout->frame_locals + (uint64_t)index * 8;
}

static uint64_t reference_at(const struct reader *reader, uint64_t base, int offset)
{
    return target_follow(&reader->target, base, offset) & ~(uint64_t)reader->layout->reference_tag;
}

static bool is_called(const struct reader *reader, uint64_t operands, uint64_t frame)
{
    uint64_t function = reference_at(reader, frame, reader->layout->frame_function);
    /* To 3.12 a function that is not a method comes second, after a null. */
    uint64_t called = reference_at(reader, operands, 0);
    if (!called && reader->layout->chain < CHAIN_ENTRY_FRAMES)
        called = reference_at(reader, operands, 8);
    return function && function == called;
}

bool calls_prove(const struct reader *reader, const struct raw_python_frame *caller,
                 const struct raw_python_frame *callee)
{
    uint64_t operands = operands_of(reader, caller);
    return operands && is_called(reader, operands, callee->address);
}

bool calls_prove_construction(const struct reader *reader, const struct raw_python_frame *caller,
                              const struct raw_python_frame *shim,
                              const struct raw_python_frame *initializer)
{
    uint64_t operands = operands_of(reader, caller);
    uint64_t instance = reference_at(reader, shim->address, reader->layout->frame_locals);
    uint64_t class = target_follow(&reader->target, instance, reader->layout->object_type);
    /* Depending on the compiler, the class has or has not been replaced by its __init__. */
    return operands && ((class && reference_at(reader, operands, 0) == class) ||
                        (initializer && is_called(reader, operands, initializer->address)));
}

bool calls_find_callee(const struct reader *reader, const struct raw_python_frame *caller,
                       struct raw_python_frame *callee_ret)
{
    uint64_t operands = caller->is_generator ? 0 : operands_of(reader, caller);
    /* Another page would be fetched now, and show another moment. */
    uint64_t page_end = (caller->address | (TARGET_PAGE_SIZE - 1)) + 1;
    uint64_t last = page_end - (uint64_t)reader->layout->frame_locals;
    if (operands <= caller->address)
        return false;
    for (uint64_t frame = operands; frame <= last && frame < operands + SEARCH_DISTANCE; frame += 8)
        if (target_follow(&reader->target, frame, reader->layout->frame_previous) ==
                caller->address &&
            is_called(reader, operands, frame) && frames_read_one(reader, frame, callee_ret))
            return true;
    return false;
}

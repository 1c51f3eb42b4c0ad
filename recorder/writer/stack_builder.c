#include "recorder/writer/stack_builder.h"

#include "recorder/unwind/unwinder.h"
#include "recorder/writer/greenlet_root.h"
#include "recorder/writer/python_jit.h"

#define MOST_KERNEL_FRAMES 256U

struct building {
    struct process *process;
    struct epoch *epoch;
    const struct native_stack *native;
    const struct python_frame *python;
    struct built_stack stack;
    uint64_t leaf_offset; /* Of the innermost Python frame. */
};

void stack_builder_deinit(struct stack_builder *builder)
{
    native_stack_deinit(&builder->native);
    vector_deinit(&builder->merged.frames);
}

static void push(struct building *building, frame_key frame)
{
    building->stack.id = epoch_push(building->epoch, building->stack.id, frame);
}

static void push_marker(struct building *building, enum raw_marker marker)
{
    building->stack.markers |= 1U << marker;
    push(building, marker_key(marker));
}

static void push_address(struct building *building, struct mapping *mapping, uint64_t address,
                         bool is_return)
{
    uint64_t offset = address - mapping->start;
    if (offset > FRAME_MOST_OFFSET) {
        push_marker(building, RAW_MARKER_UNWIND_FAILED);
        return;
    }
    if (!mapping->binary->module && !mapping->is_kernel)
        building->process->jit_names.is_in_use = true;
    push(building, frame_key_of(is_return ? RAW_FRAME_RETURN : RAW_FRAME_EXACT,
                                epoch_mapping(building->epoch, mapping), offset));
}

static void push_python(struct building *building, const struct python_frame *frame)
{
    uint32_t function =
        slots_id(&building->process->functions, frame->function, DECLARE_FUNCTION, building->epoch);
    uint64_t offset = frame == building->python ? building->leaf_offset : frame->offset;
    if (function)
        push(building, frame_key_of(RAW_FRAME_PYTHON, function, offset));
    else
        push_marker(building, RAW_MARKER_TRUNCATED);
}

static void push_merged(struct building *building, const struct merged_frame *frames, size_t count)
{
    const struct native_stack *native = building->native;
    for (const struct merged_frame *frame = frames; frame < frames + count; frame++) {
        if (frame->kind == MERGED_NATIVE)
            push_address(building, native->mappings.items[frame->index],
                         native->frames.items[frame->index].pc,
                         native->frames.items[frame->index].is_return);
        else if (frame->kind == MERGED_PYTHON)
            push_python(building, &building->python[frame->index]);
        else
            push_marker(building, frame->index);
    }
}

static void push_kernel(struct building *building, const uint64_t *addresses, size_t count)
{
    struct mapping *kernel = count ? process_kernel(building->process) : NULL;
    if (!count || !batch_check(building->epoch->batch, kernel))
        return;
    while (count--) {
        if (mapping_contains(kernel, addresses[count]))
            push_address(building, kernel, addresses[count], count > 0);
    }
}

struct built_stack stack_build(struct stack_builder *builder, struct process *process,
                               const struct snapshot_event *snapshot, bool is_allocation,
                               uint64_t time_ns, struct epoch *epoch)
{
    struct building building = {process, epoch, &builder->native, snapshot->python_frames.data,
                                {0},     false};
    bool has_native = registers_know(&snapshot->registers, REGISTER_PC);
    uint64_t root = 0;
    bool had_memory =
        !has_native || unwind_snapshot(&process->space, snapshot, time_ns, &builder->native, &root);
    building.stack.is_greenlet =
        had_memory && has_native &&
        greenlet_root_cut(&builder->native, &process->interpreter, snapshot->python_frames);
    had_memory =
        had_memory &&
        python_merge(process->has_interpreter ? &process->interpreter : NULL,
                     has_native ? &builder->native : NULL, building.python,
                     snapshot->python_frames.size / sizeof(struct python_frame), &builder->merged);
    if (!batch_check(epoch->batch, had_memory))
        return building.stack;
    if (has_native && builder->native.is_complete && !building.stack.is_greenlet)
        building.stack.root = root;
    building.stack.unknown_pc = has_native ? builder->native.unknown_pc : 0;
    building.leaf_offset =
        python_jit_fold(process, &builder->native, building.python, &builder->merged);

    const struct merged_frame *frames = builder->merged.frames.items;
    size_t count = builder->merged.frames.count;
    while (is_allocation && count > 1 && frames[count - 1].kind == MERGED_NATIVE &&
           builder->native.mappings.items[frames[count - 1].index]->is_heap_library)
        count--;
    if (count > STACK_MOST_FRAMES) {
        push_merged(&building, frames, STACK_MOST_FRAMES / 2 - 1);
        push_marker(&building, RAW_MARKER_TRUNCATED);
        frames += count - STACK_MOST_FRAMES / 2;
        count = STACK_MOST_FRAMES / 2;
    }
    push_merged(&building, frames, count);
    push_kernel(&building, snapshot->kernel_frames.data,
                MIN_OF(snapshot->kernel_frames.size / sizeof(uint64_t), MOST_KERNEL_FRAMES));
    return building.stack;
}

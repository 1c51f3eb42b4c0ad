/* As a rule copy_thread makes one system call, which fetches what the last snapshot needed. */
#include "recorder/capture/copy.h"

#include "formats/base/duration.h"

/* Of a stack whose extent is unknown: a signal handler's, or a coroutine's. */
#define FOREIGN_STACK_COPY (128U << 10)

/* Unwind rules may read a little above the root frame. */
#define ROOT_MARGIN 64U

/* A stack that stays torn is unreadable rather than changing. The native one is still of use. */
#define MOST_TORN_IN_A_ROW 8U

/* Code that is in no mapping must not cause a read of the mappings for every sample. */
#define LEAST_SEARCH_INTERVAL_NS (20 * NS_PER_MS)

bool copy_plan_stack(struct subject *subject, uint64_t stack_pointer, struct os_read *read)
{
    uint64_t root = subject->stack_root;
    uint64_t top = root + ROOT_MARGIN;
    if (os_stack_top_is_exact || root < stack_pointer || root - stack_pointer > OS_MAX_STACK)
        top = os_thread_stack_top(subject->os, stack_pointer) + ROOT_MARGIN;
    read->address = stack_pointer - ARCH_RED_ZONE;
    bool is_own = top > stack_pointer && top - stack_pointer <= OS_MAX_STACK;
    read->size = is_own ? top - read->address : FOREIGN_STACK_COPY;
    return is_own;
}

static void give_room(struct buffer *buffer, struct os_read *read)
{
    buffer_clear(buffer);
    read->into = buffer_room(buffer, read->size);
    if (!read->into)
        read->size = 0;
}

/* The red zone can reach below the stack's first page, and then nothing was read. */
static void retry_without_red_zone(struct os_process *process, struct os_read *read, size_t wanted)
{
    size_t skipped = ARCH_PAGE_SIZE - read->address % ARCH_PAGE_SIZE;
    if (read->size || skipped > ARCH_RED_ZONE || wanted <= skipped)
        return;
    read->address += skipped;
    read->size = wanted - skipped;
    os_process_read_many(process, read, 1);
}

/* The whole words of the copy. */
static struct bytes aligned_part(struct stack_copy stack)
{
    size_t skipped = -stack.address % sizeof(uint64_t);
    return stack.memory.size > skipped
               ? (struct bytes){(const uint8_t *)stack.memory.data + skipped,
                                stack.memory.size - skipped}
               : (struct bytes){0};
}

static void begin_view(struct capturer *capture, struct subject *subject,
                       struct snapshot_event *event)
{
    struct os_process *process = subject->program->os;
    struct os_read read = {0};
    bool is_own = true;
    if (event->registers.known) {
        is_own = copy_plan_stack(subject, event->registers.values[REGISTER_STACK], &read);
        give_room(&capture->stack_copies[0], &read);
    }
    size_t wanted = read.size;
    memory_view_begin(capture->view, process, &subject->plan, &read);
    retry_without_red_zone(process, &read, wanted);
    event->stacks[0] = (struct stack_copy){read.address, {read.into, read.size}};
    if (is_own && read.size + ROOT_MARGIN + ARCH_RED_ZONE >= wanted)
        return;

    /* It may be on a signal stack, which leads back to its own. */
    struct bytes words = aligned_part(event->stacks[0]);
    uint64_t interrupted = words.size ? os_interrupted_stack_pointer(words.data, words.size) : 0;
    if (interrupted && copy_plan_stack(subject, interrupted, &read)) {
        give_room(&capture->stack_copies[1], &read);
        os_process_read_many(process, &read, 1);
        event->stacks[1] = (struct stack_copy){read.address, {read.into, read.size}};
    }
}

bool copy_check_code(struct capturer *capture, const struct snapshot *snapshot, uint64_t time_ns)
{
    struct program *program = snapshot->subject->program;
    struct code_map *code = &program->code;
    const uint64_t *pc = &snapshot->event.registers.values[REGISTER_PC];
    code_map_begin_check(code, time_ns);
    bool is_current = code_map_check(code, capture->view, pc, sizeof(*pc));
    if (ARCH_HAS_LINK_REGISTER)
        is_current &= code_map_check(
            code, capture->view, &snapshot->event.registers.values[REGISTER_RETURN], sizeof(*pc));
    for (size_t i = 0; i < ARRAY_COUNT(snapshot->event.stacks); i++) {
        struct bytes words = aligned_part(snapshot->event.stacks[i]);
        is_current &= code_map_check(code, capture->view, words.data, words.size);
    }
    if (!code_map_find(code, *pc) && os_now_ns() >= program->next_search_ns) {
        code->is_doubtful = true;
        program->next_search_ns = os_now_ns() + LEAST_SEARCH_INTERVAL_NS;
    }
    return is_current;
}

void copy_python(struct capturer *capture, struct snapshot *snapshot, bool is_moving)
{
    struct subject *subject = snapshot->subject;
    struct python_stack *python = &capture->python_stack;
    *python = (struct python_stack){.frames = {python->frames.items, 0, python->frames.capacity}};
    bool is_whole = !subject->python || (is_moving ? python_peek_stack : python_read_stack)(
                                            subject->python, capture->view, python);
    subject->torn_in_a_row = is_whole ? 0 : subject->torn_in_a_row + 1;
    snapshot->asks_for_pause = is_whole && python->is_paused;
    if (!is_whole) {
        python->frames.count = python->tag_set = 0;
        is_whole =
            !is_moving && subject->torn_in_a_row > MOST_TORN_IN_A_ROW &&
            vector_append(&python->frames, (struct python_frame){.function = PYTHON_FRAME_GAP});
    }
    snapshot->outcome = is_whole ? COPIED : TORN;
    snapshot->event.state |= python->holds_gil ? SAMPLE_HOLDS_GIL : 0;
    snapshot->event.tag_set = python->tag_set;
    snapshot->event.python_frames =
        (struct bytes){python->frames.items, python->frames.count * sizeof(*python->frames.items)};
}

/* Examining new libraries takes long enough for the program to load more, and be called by them. */
static bool has_loaded_more(struct program *program)
{
    bool may_be_loading = program->may_be_loading;
    program->may_be_loading = false;
    return may_be_loading && os_process_mappings_changed(program->os);
}

void copy_thread(struct capturer *capture, struct snapshot *snapshot,
                 const struct registers *registers)
{
    struct program *program = snapshot->subject->program;
    bool has_native = registers && capture->records_native;
    if (has_native)
        snapshot->event.registers = *registers;
    begin_view(capture, snapshot->subject, &snapshot->event);
    if (!witness_holds(&program->image.witness, capture->view)) {
        snapshot->outcome = MISMATCH;
        return;
    }
    /* The thread cannot move, so the mappings as they are now are those of its stack. */
    if (has_native &&
        (!copy_check_code(capture, snapshot, UINT64_MAX) || has_loaded_more(program) ||
         (program->code.is_doubtful &&
          !code_map_find(&program->code, registers->values[REGISTER_PC]))))
        program_refresh(program);
    copy_python(capture, snapshot, !registers);
    if (capture->inspect && snapshot->outcome == COPIED)
        capture->inspect(capture->context, snapshot, registers != NULL);
}

/*
 * Hostile memory for the CPython reader. Random bytes would not get past the first pointer, so the
 * input damages a well-formed process, a word at a time, between the reader's calls.
 */
#include "formats/base/cursor.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/fake_python.h"

enum step {
    STEP_PUT_NUMBER,
    STEP_PUT_POINTER,
    STEP_PUT_BYTE,
    STEP_COPY_WORD,
    STEP_USE_READER,
    STEP_COUNT,
};

static uint64_t pick_address(struct cursor *input, const struct os_process *process)
{
    return FAKE_BASE + cursor_u16(input) * UINT64_C(8) % (process->used - 8);
}

static void check_stack(const struct python_stack *stack)
{
    vector_for_each (frame, &stack->frames)
        if (frame->function >= EVENT_MAX_SLOTS && frame->function != PYTHON_FRAME_GAP)
            abort();
    if (stack->tag_set >= EVENT_MAX_SLOTS)
        abort();
}

static void use_reader(struct os_process *process)
{
    bool is_paused;
    if (!process->view)
        fake_attach(process);
    if (!process->thread)
        return;
    python_poll(process->python, &is_paused);
    python_refresh_names(process->python);
    for (int is_peek = 0; is_peek < 2; is_peek++)
        if (fake_read(process, is_peek))
            check_stack(&process->stack);
}

static void take_step(struct cursor *input, struct os_process *process)
{
    uint8_t step = cursor_u8(input);
    uint64_t address = pick_address(input, process);
    uint8_t *word = process->memory + (address - FAKE_BASE);
    switch (step % STEP_COUNT) {
    case STEP_PUT_NUMBER:
        fake_put(process, address, 0, (uint64_t)cursor_zigzag(input));
        break;
    case STEP_PUT_POINTER:
        fake_put(process, address, 0, pick_address(input, process));
        break;
    case STEP_PUT_BYTE:
        word[step / STEP_COUNT % 8] = cursor_u8(input);
        break;
    case STEP_COPY_WORD:
        memmove(word, process->memory + (pick_address(input, process) - FAKE_BASE), 8);
        break;
    default:
        use_reader(process);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct os_process *process = fake_create(&layout_rows[cursor_u8(&input) % layout_row_count], 6);
    for (int depth = 0; depth < 4; depth++)
        fake_call(process, fake_code(process, "function"), depth % 2 == 0);
    while (cursor_left(&input))
        take_step(&input, process);
    use_reader(process);
    fake_destroy(process);
    return 0;
}

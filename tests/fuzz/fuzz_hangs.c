/*
 * Hostile memory for the readers of locks and variables, on programs that tests/fuzz/run.sh names.
 * The frames are walked first, so that damage reaches what lies behind them.
 */
#include "recorder/python/locks.h"
#include "recorder/python/variables.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stopped_program.h"

#define MAX_VALUE_LENGTH 4096

static void check_variables(const struct buffer *variables)
{
    struct cursor cursor = cursor_over(variables->data, variables->size);
    for (uint32_t last = 0, height; cursor_left(&cursor); last = height) {
        height = cursor_u32(&cursor);
        const char *name = cursor_string(&cursor);
        const char *value = cursor_string(&cursor);
        require(height >= last && name && value && strlen(value) < MAX_VALUE_LENGTH);
    }
}

/* Takes each frame for the innermost in turn, on a system that tells the futex and on another. */
static size_t find_waits(struct python_thread *thread, uint64_t futex)
{
    struct raw_python_stack *stack = &thread->python->raw;
    AUTO_BUFFER struct buffer module = {0};
    size_t found = 0;
    while (stack->frames.count) {
        found += python_find_wait(thread, &(struct os_wait){.is_known = false}, &module).cause != 0;
        python_find_wait(thread, &(struct os_wait){.is_known = true, .futex = futex}, &module);
        memmove(stack->frames.items, stack->frames.items + 1,
                --stack->frames.count * sizeof(*stack->frames.items));
    }
    return found;
}

static size_t run(struct os_process *process, struct cursor *input)
{
    AUTO_BUFFER struct buffer events = {0};
    AUTO_BUFFER struct buffer variables = {0};
    struct python_locks locks = {.held = {0}};
    struct python *python = python_create(process, 1, &(struct os_mapping){0}, NULL, &events);
    struct python_thread *thread = python_thread_create(python, process->pid, true);
    bool is_learning = process->is_learning;
    process->is_learning = false;
    require(python_walk_again(thread));
    process->is_learning = is_learning;

    uint8_t step = stopped_damage(process, input);
    if (step == UINT8_MAX)
        (void)!python_walk_again(thread);
    python_find_held_locks(thread, &locks);
    python_put_variables(thread, &variables);
    check_variables(&variables);
    uint64_t futex =
        is_learning ? 1 : process->asked.items[cursor_u16(input) % process->asked.count];
    size_t found = find_waits(thread, futex) * locks.held.count * variables.size;

    vector_deinit(&locks.held);
    python_thread_destroy(thread);
    python_destroy(python);
    return found;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    stopped_fuzz("RAWPROF_HANG_PROGRAMS", run, data, size);
    return 0;
}

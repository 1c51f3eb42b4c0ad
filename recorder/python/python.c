#include "recorder/python/interpreter.h"

struct python *python_create(struct os_process *process, uint64_t process_id,
                             const struct os_mapping *mapping, const struct os_mapping *program,
                             struct buffer *events)
{
    struct located_python located;
    if (!python_locate(process, mapping, program, events, &located))
        return NULL;
    struct python *python = malloc(sizeof(*python));
    if (!python)
        return NULL;
    *python = (struct python){
        .process = process,
        .located = located,
        .states = {.interpreters = located.interpreters,
                   .current = located.current,
                   .threads = &python->threads},
        .codes = {.process_id = process_id, .events = events, .opcodes = located.opcodes},
        .tags = {.process_id = process_id, .events = events},
    };
    struct interpreter_event interpreter = {
        .process = process_id,
        .module_base = mapping->base,
        .evaluator_start = located.evaluator.address,
        .evaluator_end = located.evaluator.address + located.evaluator.size,
        .placement = located.layout.chain == CHAIN_OBJECTS ? PLACE_BY_COUNT : PLACE_BY_ANCHOR,
        .line_format = (uint32_t)located.layout.line_format,
        .has_unmarked_jit = located.layout.version >> 16 == 0x030d,
        .version = bytes_of_string(located.version),
    };
    event_put(events, &(struct event){.type = EVENT_INTERPRETER,
                                      .time_ns = os_now_ns(),
                                      .interpreter = interpreter});
    return python;
}

void python_destroy(struct python *python)
{
    if (!python)
        return;
    map_for_each (entry, &python->threads) {
        struct python_thread *thread = map_find_pointer(&python->threads, entry->key);
        thread->python = NULL;
    }
    map_deinit(&python->threads);
    vector_deinit(&python->newcomers);
    thread_states_deinit(&python->states);
    code_table_deinit(&python->codes);
    tags_deinit(&python->tags);
    vector_deinit(&python->raw.frames);
    vector_deinit(&python->later.frames);
    free(python);
}

struct python_thread *python_thread_create(struct python *python, os_tid own_tid, bool is_main)
{
    struct python_thread *predecessor = map_find_pointer(&python->threads, own_tid);
    AUTO_FREE struct python_thread *thread = calloc(1, sizeof(*thread));
    if (!thread || !vector_append(&python->newcomers, own_tid) ||
        !map_put(&python->threads, own_tid, (uintptr_t)thread))
        return NULL;
    if (predecessor)
        predecessor->python = NULL;
    thread->python = python;
    thread->tid = own_tid;
    if (is_main)
        python->states.main_tid = own_tid;
    return TAKE(thread);
}

void python_thread_destroy(struct python_thread *thread)
{
    if (!thread)
        return;
    if (thread->python) {
        thread_states_forget_thread(&thread->python->states, thread->tid);
        map_remove(&thread->python->threads, thread->tid);
    }
    free(thread->name);
    free(thread);
}

/*
 * A thread in a subinterpreter has frames in several states. The lower a state's innermost
 * _PyCFrame lies, the later it was entered; without one, the main interpreter is taken to have come
 * first.
 */
static bool is_entered_later(const struct thread_state *a, const struct thread_state *b)
{
    if (a->is_attached != b->is_attached)
        return a->is_attached;
    if (a->cframe != b->cframe)
        return a->cframe < b->cframe;
    return !a->is_in_main_interpreter && b->is_in_main_interpreter;
}

static void sort_innermost_first(struct thread_state *states, size_t count)
{
    for (size_t sorted = 1; sorted < count; sorted++) {
        struct thread_state moved = states[sorted];
        size_t at = sorted;
        for (; at && is_entered_later(&moved, &states[at - 1]); at--)
            states[at] = states[at - 1];
        states[at] = moved;
    }
}

/* `was_misled` is set if a state that seemed to be attached turns out to be deleted. */
static bool walk_states(struct python_thread *thread, const struct reader *reader, bool is_held,
                        struct raw_python_stack *raw, struct python_stack *stack, bool *was_misled)
{
    struct python *python = thread->python;
    struct thread_state states[MAX_STATES_PER_THREAD];
    size_t count = thread_states_presumed_of(&python->states, reader, thread->tid, states);
    sort_innermost_first(states, count);

    const struct thread_state *tagged = NULL;
    raw->frames.count = 0;
    stack->holds_gil = false;
    for (const struct thread_state *state = states; state < states + count; state++) {
        size_t before = raw->frames.count;
        bool is_whole = frames_walk(reader, state, is_held, &thread->hint, raw);
        /* A state is deleted only once it has no frames left. */
        bool is_running = state->is_attached && is_whole && raw->frames.count > before;
        if (!is_running && thread_states_drop_if_deleted(&python->states, reader, state)) {
            *was_misled |= state->is_attached;
            raw->frames.count = before;
            continue;
        }
        if (!is_whole)
            return false;
        stack->holds_gil |= state->is_attached;
        if (!tagged && state->is_in_main_interpreter)
            tagged = state;
    }
    return tags_read(&python->tags, reader, tagged, stack);
}

bool python_walk_thread(struct python_thread *thread, const struct reader *reader, bool is_held,
                        struct raw_python_stack *raw, struct python_stack *stack)
{
    bool was_misled = false;
    bool is_whole = walk_states(thread, reader, is_held, raw, stack, &was_misled);
    /* That state kept the search from going on to a newer one. Now it is forgotten. */
    return was_misled ? walk_states(thread, reader, is_held, raw, stack, &was_misled) : is_whole;
}

bool python_read_stack(struct python_thread *thread, struct memory_view *view,
                       struct python_stack *stack)
{
    struct python *python = thread->python;
    if (!python)
        return false;
    struct reader reader = python_reader(python, view);
    return python_walk_thread(thread, &reader, true, &python->raw, stack) &&
           code_table_resolve(&python->codes, &reader, &python->raw, stack);
}

bool python_poll(struct python *python, bool *is_paused_ret)
{
    struct reader reader = python_reader(python, NULL);
    python_name_newcomers(python);
    return tags_poll(&python->tags, &reader, &python->states, is_paused_ret);
}

#include "recorder/python/thread_states.h"

#include "formats/base/vector.h"
#include "recorder/python/layouts.h"

#define MAX_RECORDS (1U << 17)

/* Where no stack was copied, CFrames this close are taken to be on one: half the usual size. */
#define SAME_STACK_DISTANCE (4U << 20)

/* A thread state as it was last seen in its list. */
struct record {
    uint64_t address;
    uint64_t next;
    uint64_t interpreter;
    uint64_t serial;
    uint64_t ident;
    uint64_t scan; /* The last that met it. */
    os_tid tid;
    bool is_in_main_interpreter;
    bool ends_walk;         /* All older states of its interpreter have records too. */
    struct record *sibling; /* Of the same thread, and older. */
};

static const int pthread_tid_offsets[] = {ARCH_PTHREAD_TID_OFFSETS};

void thread_states_deinit(struct thread_states *states)
{
    map_for_each (entry, &states->by_address)
        free(map_find_pointer(&states->by_address, entry->key));
    map_deinit(&states->by_address);
    map_deinit(&states->founders);
    map_deinit(&states->by_tid);
}

static void forget(struct thread_states *states, struct record *record)
{
    struct record *first = map_find_pointer(&states->by_tid, record->tid);
    if (first == record && record->sibling)
        *map_find(&states->by_tid, record->tid) = (uintptr_t)record->sibling;
    else if (first == record)
        map_remove(&states->by_tid, record->tid);
    for (struct record *other = first; other; other = other->sibling)
        if (other->sibling == record)
            other->sibling = record->sibling;
    map_remove(&states->by_address, record->address);
    map_remove(&states->founders, record->address);
    free(record);
}

void thread_states_forget_thread(struct thread_states *states, os_tid tid)
{
    for (struct record *record; (record = map_find_pointer(&states->by_tid, tid));)
        forget(states, record);
}

static bool read_state(const struct reader *reader, uint64_t address, struct thread_state *ret)
{
    const struct python_layout *layout = reader->layout;
    uint8_t copy[LAYOUT_MAX_SPAN];
    if (!target_read(&reader->target, address, copy, layout_thread_span(layout)))
        return false;
    *ret = (struct thread_state){
        .address = address,
        .previous = field_u64(copy, layout->thread_previous),
        .next = field_u64(copy, layout->thread_next),
        .interpreter = field_u64(copy, layout->thread_interpreter),
        .serial = field_or_zero(copy, layout->thread_serial),
        .ident = layout->ident_is_tid ? (uint32_t)field_i32(copy, layout->thread_ident)
                                      : field_u64(copy, layout->thread_ident),
        .tid = (uint32_t)field_or_zero(copy, layout->thread_tid),
        .frame = field_or_zero(copy, layout->thread_frame),
        .cframe = field_or_zero(copy, layout->thread_cframe),
        .context = field_or_zero(copy, layout->thread_context),
        .executor = field_or_zero(copy, layout->thread_executor),
        .chunk = field_or_zero(copy, layout->thread_chunk),
        .chunk_top = field_or_zero(copy, layout->thread_chunk_top),
        .chunk_limit = field_or_zero(copy, layout->thread_chunk_limit),
        .is_attached = layout->thread_status && (field_i32(copy, layout->thread_status) &
                                                 layout->attached_mask) == layout->attached_value,
    };
    /* To 3.11 a new thread's state bears its parent's ids until the thread has started. */
    ret->is_claimed = layout->thread_gilstate_counter
                          ? field_i32(copy, layout->thread_gilstate_counter) > 0
                          : ret->ident && ret->tid;
    return true;
}

static os_tid read_tid(const struct reader *reader, uint64_t pthread, int offset)
{
    os_tid tid;
    return target_read(&reader->target, pthread + (uint64_t)offset, &tid, sizeof(tid)) ? tid : 0;
}

static os_tid pthread_tid(struct thread_states *states, const struct reader *reader,
                          uint64_t pthread)
{
    for (size_t i = 0; !states->pthread_tid_offset && i < ARRAY_COUNT(pthread_tid_offsets); i++)
        if (map_find(states->threads, read_tid(reader, pthread, pthread_tid_offsets[i])))
            states->pthread_tid_offset = pthread_tid_offsets[i];
    return states->pthread_tid_offset ? read_tid(reader, pthread, states->pthread_tid_offset) : 0;
}

/* 0 if it cannot be told yet. */
static os_tid owner_of(struct thread_states *states, const struct reader *reader,
                       const struct thread_state *state)
{
    if (!state->is_claimed)
        return 0;
    if (reader->layout->ident_is_tid)
        return (os_tid)state->ident;
    if (map_find(states->threads, state->tid))
        return (os_tid)state->tid;
    /* After a fork the state may keep the parent's id, but the C library's is right. */
    os_tid tid = pthread_tid(states, reader, state->ident);
    return !state->tid || (tid && tid == states->main_tid) ? tid : (os_tid)state->tid;
}

static bool describes(const struct record *record, const struct thread_state *state)
{
    return record->interpreter == state->interpreter && record->serial == state->serial &&
           record->ident == state->ident;
}

static struct record *add_record(struct thread_states *states, const struct thread_state *state,
                                 os_tid tid)
{
    struct record *record = states->by_address.count < MAX_RECORDS ? malloc(sizeof(*record)) : NULL;
    if (!record)
        return NULL;
    *record = (struct record){.address = state->address,
                              .interpreter = state->interpreter,
                              .serial = state->serial,
                              .ident = state->ident,
                              .tid = tid,
                              .sibling = map_find_pointer(&states->by_tid, tid)};
    if (map_put(&states->by_address, state->address, (uintptr_t)record) &&
        map_put(&states->by_tid, tid, (uintptr_t)record))
        return record;
    map_remove(&states->by_address, state->address);
    free(record);
    return NULL;
}

/* The record of a state that was met in a list. Null while its thread is not known. */
static struct record *note(struct thread_states *states, const struct reader *reader,
                           const struct thread_state *state)
{
    struct record *record = map_find_pointer(&states->by_address, state->address);
    bool is_same = record && describes(record, state);
    /*
     * Without serial numbers (3.6), a later thread can have the same state and the same ident. And
     * a forked child that has yet to run has its parent's id even in the C library.
     */
    if (is_same && state->serial && map_find(states->threads, record->tid))
        return record;
    os_tid tid = owner_of(states, reader, state);
    if (is_same && record->tid == tid)
        return record;
    if (record)
        forget(states, record);
    return tid ? add_record(states, state, tid) : NULL;
}

/*
 * To 3.12, _xxsubinterpreters runs code in a subinterpreter's first state, on whichever thread
 * asks. From 3.10 the state's CFrame tells which that is.
 */
static bool can_lend_states(const struct python_layout *layout)
{
    return layout->thread_cframe != 0;
}

/* False if the list changed under the walk. */
static bool walk_list(struct thread_states *states, const struct reader *reader,
                      uint64_t interpreter, bool is_main, bool is_whole)
{
    AUTO_VECTOR VECTOR(uint64_t) unbroken = {0}; /* Since the last state without a record. */
    struct reader direct = reader_direct(reader);
    uint64_t address;
    if (!target_word(&reader->target, interpreter + (uint64_t)reader->layout->interpreter_threads,
                     &address))
        return false;
    for (size_t count = 0; address; count++) {
        /* Only the head is wanted again by the next snapshot. */
        const struct reader *through = count && reader->target.view ? &direct : reader;
        struct thread_state state;
        if (count == MAX_RECORDS || !read_state(through, address, &state) ||
            state.interpreter != interpreter)
            return false;
        struct record *record = note(states, through, &state);
        if (record && record->scan == states->scan_count)
            return false;
        if (record && !is_whole && record->ends_walk &&
            (state.serial || record->next == state.next))
            break;
        if (record) {
            record->next = state.next;
            record->scan = states->scan_count;
            record->is_in_main_interpreter = is_main;
            record->ends_walk = false;
            if (!is_main && !state.next && can_lend_states(reader->layout))
                (void)!map_slot(&states->founders, address);
        }
        if (!record || !vector_append(&unbroken, address))
            unbroken.count = 0;
        address = state.next;
    }
    vector_for_each (seen, &unbroken) {
        struct record *record = map_find_pointer(&states->by_address, *seen);
        if (record)
            record->ends_walk = true;
    }
    return true;
}

static bool scan(struct thread_states *states, const struct reader *reader, bool is_whole)
{
    uint64_t interpreter;
    if (!target_word(&reader->target, states->interpreters, &interpreter))
        return false;
    states->scan_count++;
    for (int count = 0; interpreter; count++) {
        uint64_t next;
        if (count == MAX_INTERPRETERS ||
            !target_word(&reader->target, interpreter + (uint64_t)reader->layout->interpreter_next,
                         &next) ||
            !walk_list(states, reader, interpreter, !next, is_whole))
            return false;
        interpreter = next;
    }
    return true;
}

void thread_states_update(struct thread_states *states, const struct reader *reader)
{
    struct reader direct = reader_direct(reader);
    if (!scan(states, reader, false))
        scan(states, &direct, false);
}

void thread_states_rescan(struct thread_states *states, const struct reader *reader)
{
    AUTO_VECTOR VECTOR(uint64_t) gone = {0};
    if (!scan(states, reader, true))
        return;
    map_for_each (entry, &states->by_address) {
        const struct record *record = map_find_pointer(&states->by_address, entry->key);
        if (record->scan != states->scan_count && !vector_append(&gone, entry->key))
            break;
    }
    vector_for_each (address, &gone)
        forget(states, map_find_pointer(&states->by_address, *address));
}

static bool is_listed(const struct reader *reader, const struct thread_state *state)
{
    const struct python_layout *layout = reader->layout;
    if (state->previous)
        return target_follow(&reader->target, state->previous, layout->thread_next) ==
               state->address;
    return target_follow(&reader->target, state->interpreter, layout->interpreter_threads) ==
           state->address;
}

bool thread_states_drop_if_deleted(struct thread_states *states, const struct reader *reader,
                                   const struct thread_state *state)
{
    struct record *record = map_find_pointer(&states->by_address, state->address);
    if (!record || is_listed(reader, state))
        return false;
    /* Another thread may have changed the list between the two reads. */
    struct reader direct = reader_direct(reader);
    struct thread_state again;
    if (read_state(&direct, state->address, &again) && describes(record, &again) &&
        is_listed(&direct, &again))
        return false;
    forget(states, record);
    return true;
}

static size_t read_known(struct thread_states *states, const struct reader *reader, os_tid tid,
                         struct thread_state *found)
{
    uint64_t holder = target_follow(&reader->target, states->current, 0);
    size_t count = 0;
    struct record *record = map_find_pointer(&states->by_tid, tid);
    while (record && count < MAX_STATES_PER_THREAD) {
        struct record *sibling = record->sibling;
        struct thread_state *state = &found[count];
        if (read_state(reader, record->address, state) && describes(record, state)) {
            state->is_attached |= state->address == holder;
            state->is_in_main_interpreter = record->is_in_main_interpreter;
            count++;
        } else {
            forget(states, record);
        }
        record = sibling;
    }
    return count;
}

static bool is_on_stack_of(const struct reader *reader, const struct thread_state *host,
                           const struct thread_state *guest)
{
    const struct memory_view *view = reader->target.view;
    if (view && memory_view_is_on_stack(view, host->cframe))
        return memory_view_is_on_stack(view, guest->cframe);
    return host->cframe - guest->cframe < SAME_STACK_DISTANCE;
}

/* Takes out the states that the thread has lent, and adds those that it has borrowed. */
static size_t settle_loans(const struct thread_states *states, const struct reader *reader,
                           struct thread_state *found, size_t count)
{
    struct thread_state host = {0};
    for (size_t i = 0; i < count; i++) {
        if (found[i].is_in_main_interpreter && !thread_state_holds(&found[i], found[i].cframe))
            host = found[i];
    }
    if (!host.address)
        return count;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (!map_find(&states->founders, found[i].address))
            found[kept++] = found[i];
    uint64_t holder = target_follow(&reader->target, states->current, 0);
    map_for_each (entry, &states->founders) {
        struct thread_state *guest = &found[kept];
        if (kept < MAX_STATES_PER_THREAD && read_state(reader, entry->key, guest) &&
            is_on_stack_of(reader, &host, guest)) {
            guest->is_attached |= guest->address == holder;
            kept++;
        }
    }
    return kept;
}

size_t thread_states_presumed_of(struct thread_states *states, const struct reader *reader,
                                 os_tid tid, struct thread_state found_ret[MAX_STATES_PER_THREAD])
{
    /* The state that is attached is the thread's innermost, so there is no newer one to find. */
    size_t count = read_known(states, reader, tid, found_ret);
    for (size_t i = 0; i < count && !states->founders.count; i++)
        if (found_ret[i].is_attached)
            return count;
    thread_states_update(states, reader);
    count = read_known(states, reader, tid, found_ret);
    return states->founders.count ? settle_loans(states, reader, found_ret, count) : count;
}

size_t thread_states_of(struct thread_states *states, const struct reader *reader, os_tid tid,
                        struct thread_state found_ret[MAX_STATES_PER_THREAD])
{
    size_t count = thread_states_presumed_of(states, reader, tid, found_ret);
    bool was_misled = false;
    for (size_t i = 0; i < count; i++)
        was_misled |= thread_states_drop_if_deleted(states, reader, &found_ret[i]);
    return was_misled ? thread_states_presumed_of(states, reader, tid, found_ret) : count;
}

uint64_t thread_states_ident(const struct thread_states *states, os_tid tid)
{
    const struct record *record = map_find_pointer(&states->by_tid, tid);
    return record ? record->ident : 0;
}

uint64_t thread_states_main_interpreter(const struct thread_states *states,
                                        const struct reader *reader)
{
    uint64_t oldest = 0;
    uint64_t interpreter = target_follow(&reader->target, states->interpreters, 0);
    for (int count = 0; interpreter && count < MAX_INTERPRETERS; count++) {
        oldest = interpreter;
        interpreter = target_follow(&reader->target, oldest, reader->layout->interpreter_next);
    }
    return oldest;
}

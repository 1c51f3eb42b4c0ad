#include "recorder/python/tasks/loops.h"

#include "recorder/python/dicts.h"
#include "recorder/python/values.h"

#define RUNNING_LOOP_KEY "__asyncio_running_event_loop__"
#define MAX_LOOPS 1024

/* Neither field is published, and both move between releases. They lie within these bytes. */
#define DICT_SEARCH_END 256
#define LOOP_SEARCH_END 1280

static uint64_t read_from_dict(const struct reader *reader, uint64_t thread_state, int offset)
{
    struct dict dict;
    return dict_open(reader, target_follow(&reader->target, thread_state, offset), &dict)
               ? dict_find_string(reader, &dict, 0, RUNNING_LOOP_KEY)
               : 0;
}

/* To 3.12 a thread keeps its running loop in its dict: to 3.11 in a holder, with the process's id.
 */
static bool has_in_dict(struct loops *loops, const struct reader *reader, os_tid pid,
                        struct loop loop)
{
    for (int at = 8; !loops->dict_offset && at < DICT_SEARCH_END; at += 8)
        loops->dict_offset = read_from_dict(reader, loop.thread_state, at) ? at : 0;
    uint64_t value =
        loops->dict_offset ? read_from_dict(reader, loop.thread_state, loops->dict_offset) : 0;
    if (layout_minor(reader->layout) == 12)
        return value == loop.address;
    return target_follow(&reader->target, value, object_field(reader, 0)) == loop.address &&
           (reader->layout->ident_is_tid ||
            (os_tid)target_follow(&reader->target, value, object_field(reader, 1)) == pid);
}

static bool is_running(struct loops *loops, const struct reader *reader,
                       const struct thread_states *states, struct loop loop)
{
    if (layout_minor(reader->layout) < 13)
        return has_in_dict(loops, reader, states->main_tid, loop);
    for (int at = reader->layout->thread_chunk; at < LOOP_SEARCH_END; at += 8) {
        if (target_follow(&reader->target, loop.thread_state, at) == loop.address)
            return true;
    }
    return false;
}

bool loops_check(struct loops *loops, const struct reader *reader,
                 const struct thread_states *states)
{
    size_t kept = 0;
    bool has_stopped = false;
    vector_for_each (loop, &loops->known) {
        if (loop->thread_state && is_running(loops, reader, states, *loop))
            loops->known.items[kept++] = *loop;
        else
            has_stopped |= loop->thread_state != 0;
    }
    loops->known.count = kept;
    return has_stopped;
}

static struct loop search_threads(struct loops *loops, const struct reader *reader,
                                  struct thread_states *states, uint64_t address)
{
    map_for_each (entry, states->threads) {
        struct thread_state found[MAX_STATES_PER_THREAD];
        size_t count = thread_states_of(states, reader, (os_tid)entry->key, found);
        for (size_t i = 0; i < count; i++) {
            struct loop loop = {address, found[i].address, (os_tid)entry->key};
            if (is_running(loops, reader, states, loop))
                return loop;
        }
    }
    return (struct loop){.address = address};
}

os_tid loops_find_thread(struct loops *loops, const struct reader *reader,
                         struct thread_states *states, uint64_t loop)
{
    vector_for_each (known, &loops->known) {
        if (known->address == loop)
            return known->tid;
    }
    if (loops->known.count >= MAX_LOOPS)
        return 0;
    struct loop found = search_threads(loops, reader, states, loop);
    return vector_append(&loops->known, found) ? found.tid : 0;
}

bool loops_any_runs(const struct loops *loops)
{
    vector_for_each (loop, &loops->known) {
        if (loop->thread_state)
            return true;
    }
    return false;
}

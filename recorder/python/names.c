/* The names that `threading` keeps: in each interpreter, threading._active[ident]._name. */
#include "recorder/python/dicts.h"
#include "recorder/python/interpreter.h"

#define MAX_NAME_LENGTH 256

/* A thread has no name until it has had the GIL, and one that runs no Python never has. */
#define MAX_NAME_SEARCHES 8

static void read_name(const struct reader *reader, uint64_t object, struct python_thread *thread)
{
    AUTO_BUFFER struct buffer name = {0};
    if (!string_read(reader, instance_attribute(reader, object, "_name"), MAX_NAME_LENGTH, &name) ||
        (thread->name && strcmp(thread->name, buffer_string(&name)) == 0))
        return;
    free(thread->name);
    thread->name = strdup(buffer_string(&name));
}

static uint64_t find_active_threads(const struct reader *reader, uint64_t interpreter)
{
    return module_attribute(reader, module_find(reader, interpreter, "threading"), "_active");
}

/* Takes the threads that it names out of `unnamed`, whose keys are idents. */
static void read_names(const struct reader *reader, uint64_t active_threads, struct map *unnamed)
{
    struct dict active;
    struct dict_entry entry;
    if (!dict_open(reader, active_threads, &active))
        return;
    for (uint64_t i = 0; i < active.entry_count && dict_entry_at(reader, &active, i, &entry); i++) {
        /* An ident is small enough to be its own hash. */
        struct python_thread *thread = entry.value ? map_find_pointer(unnamed, entry.hash) : NULL;
        if (thread) {
            read_name(reader, entry.value, thread);
            map_remove(unnamed, entry.hash);
        }
    }
}

void python_refresh_names(struct python *python)
{
    struct reader reader = python_reader(python, NULL);
    thread_states_rescan(&python->states, &reader);
    tags_doubt_modules(&python->tags);

    CLEANUP(map_deinit) struct map unnamed = {0};
    map_for_each (entry, &python->threads) {
        uint64_t ident = thread_states_ident(&python->states, (os_tid)entry->key);
        if (ident && ident != MAP_NO_KEY && !map_put(&unnamed, ident, entry->value))
            return;
    }
    AUTO_FREE struct page_cache *cache = page_cache_create();
    reader.target.cache = cache;

    /* The main interpreter comes first: another may call the same thread its own MainThread. */
    uint64_t oldest = thread_states_main_interpreter(&python->states, &reader);
    python->active_threads = find_active_threads(&reader, oldest);
    read_names(&reader, python->active_threads, &unnamed);
    uint64_t interpreter = target_follow(&reader.target, python->states.interpreters, 0);
    for (int i = 0; i < MAX_INTERPRETERS && unnamed.count && interpreter && interpreter != oldest;
         i++) {
        read_names(&reader, find_active_threads(&reader, interpreter), &unnamed);
        interpreter = target_follow(&reader.target, interpreter, reader.layout->interpreter_next);
    }
}

void python_name_newcomers(struct python *python)
{
    if (!python->newcomers.count)
        return;
    struct reader reader = python_reader(python, NULL);
    thread_states_update(&python->states, &reader);
    AUTO_FREE struct page_cache *cache = page_cache_create();
    reader.target.cache = cache;
    /* It may have been imported since the last refresh, and they may end before the next. */
    if (!python->active_threads)
        python->active_threads =
            find_active_threads(&reader, thread_states_main_interpreter(&python->states, &reader));
    struct dict active;
    bool has_threading = dict_open(&reader, python->active_threads, &active);

    size_t kept = 0;
    vector_for_each (tid, &python->newcomers) {
        struct python_thread *thread = map_find_pointer(&python->threads, *tid);
        uint64_t ident = thread_states_ident(&python->states, *tid);
        uint64_t object;
        if (!thread || thread->name)
            continue;
        if (has_threading && ident && dict_find_number(&reader, &active, ident, &object) && object)
            read_name(&reader, object, thread);
        else if (++thread->name_searches < MAX_NAME_SEARCHES)
            python->newcomers.items[kept++] = *tid;
    }
    python->newcomers.count = kept;
}

const char *python_thread_name(const struct python_thread *thread)
{
    return thread->name;
}

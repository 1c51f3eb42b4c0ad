/* The names that `threading` keeps: in each interpreter, threading._active[ident]._name. */
#include "recorder/python/dicts.h"
#include "recorder/python/interpreter.h"

#define MAX_NAME_LENGTH 256

static void read_name(const struct reader *reader, uint64_t object, struct python_thread *thread)
{
    AUTO_BUFFER struct buffer name = {0};
    if (!string_read(reader, instance_attribute(reader, object, "_name"), MAX_NAME_LENGTH, &name) ||
        (thread->name && strcmp(thread->name, buffer_string(&name)) == 0))
        return;
    free(thread->name);
    thread->name = strdup(buffer_string(&name));
}

/* Takes the threads that it names out of `unnamed`, whose keys are idents. */
static void read_names(const struct reader *reader, uint64_t interpreter, struct map *unnamed)
{
    uint64_t threading = module_find(reader, interpreter, "threading");
    struct dict active;
    struct dict_entry entry;
    if (!dict_open(reader, module_attribute(reader, threading, "_active"), &active))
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
    read_names(&reader, oldest, &unnamed);
    uint64_t interpreter = target_follow(&reader.target, python->states.interpreters, 0);
    for (int i = 0; i < MAX_INTERPRETERS && unnamed.count && interpreter && interpreter != oldest;
         i++) {
        read_names(&reader, interpreter, &unnamed);
        interpreter = target_follow(&reader.target, interpreter, reader.layout->interpreter_next);
    }
}

const char *python_thread_name(const struct python_thread *thread)
{
    return thread->name;
}

#include "recorder/python/tags.h"

#include "formats/base/hash.h"
#include "recorder/python/context.h"
#include "recorder/python/dicts.h"

#define PROTOCOL_MODULE "rawprof._protocol"
#define PROTOCOL_LIST "SHARED"
#define PROTOCOL_MARKER "rawprof protocol 1"
#define TEXT_MARK '\x01'
#define MAX_TEXT_LENGTH 16384
#define MAX_TAGS 768 /* The package allows 256 in each of three scopes. */

/* The items of the package's list. One that equals `marker` has nothing to say. */
struct shared {
    uint64_t marker;
    uint64_t paused;
    uint64_t process_tags;
    uint64_t thread_tags;
    uint64_t variable;
};

void tags_deinit(struct tags *tags)
{
    slots_deinit(&tags->slots);
    buffer_deinit(&tags->text);
}

void tags_doubt_modules(struct tags *tags)
{
    tags->modules_used = UINT64_MAX;
}

/* False while the module is still being imported. */
static bool adopt(struct tags *tags, const struct reader *reader, uint64_t module)
{
    uint64_t list = module_attribute(reader, module, PROTOCOL_LIST);
    uint64_t items = target_follow(&reader->target, list, reader->layout->list_items);
    struct shared shared;
    if (!object_is(reader, list, OBJECT_LIST) ||
        !target_read(&reader->target, items, &shared, sizeof(shared)))
        return false;
    if (!string_equals(reader, shared.marker, PROTOCOL_MARKER)) {
        event_put_notice(tags->events, "the program's rawprof package is of another version than "
                                       "rec, so its tags and pauses are ignored");
        tags->is_refused = true;
        return true;
    }
    if (shared.variable != shared.marker &&
        !context_variable_hash(reader, shared.variable, &tags->variable_hash))
        return false;
    tags->shared = items;
    tags->marker = shared.marker;
    tags->variable = shared.variable == shared.marker ? 0 : shared.variable;
    return true;
}

/* Whether sys.modules is still the dict that it was, with as many modules. */
static bool has_same_modules(const struct tags *tags, const struct reader *reader)
{
    const struct python_layout *layout = reader->layout;
    uint8_t header[128];
    return target_read(&reader->target, tags->modules, header, (size_t)layout->dict_keys + 8) &&
           field_u64(header, layout->dict_used) == tags->modules_used &&
           field_u64(header, layout->dict_keys) == tags->modules_keys;
}

/* A dict appends its entries, so only the new ones are read until it is rebuilt. */
static void search_modules(struct tags *tags, const struct reader *reader,
                           const struct thread_states *states)
{
    const struct python_layout *layout = reader->layout;
    struct dict modules;
    tags->modules = target_follow(&reader->target, thread_states_main_interpreter(states, reader),
                                  layout->interpreter_modules);
    uint64_t used = target_follow(&reader->target, tags->modules, layout->dict_used);
    tags->modules_used = UINT64_MAX;
    if (!dict_open(reader, tags->modules, &modules))
        return;
    if (modules.keys != tags->modules_keys || modules.entry_count < tags->modules_searched)
        tags->modules_searched = 0;
    tags->modules_keys = modules.keys;
    uint64_t module = dict_find_string(reader, &modules, tags->modules_searched, PROTOCOL_MODULE);
    if (module && !adopt(tags, reader, module))
        return;
    tags->modules_used = used;
    tags->modules_searched = modules.entry_count;
}

/* False if the package is not there, or no longer: the interpreter may have been finalized. */
static bool read_shared(struct tags *tags, const struct reader *reader, struct shared *shared_ret)
{
    if (!tags->shared)
        return false;
    if (target_read(&reader->target, tags->shared, shared_ret, sizeof(*shared_ret)) &&
        shared_ret->marker == tags->marker)
        return true;
    tags->shared = tags->modules_keys = 0;
    return false;
}

/* Appends a string of keys and values to tags->text. */
static bool append_text(struct tags *tags, const struct reader *reader, uint64_t string)
{
    struct buffer *text = &tags->text;
    size_t start = text->size;
    if (!string || string == tags->marker)
        return true;
    if (!string_read(reader, string, MAX_TEXT_LENGTH, text) || text->size == start ||
        text->data[start] != TEXT_MARK)
        return false;
    text->size--;
    memmove(text->data + start, text->data + start + 1, text->size - start);
    size_t ends = 0;
    for (size_t i = start; i < text->size; i++)
        ends += !text->data[i];
    return ends % 2 == 0 && (text->size == start || !text->data[text->size - 1]);
}

bool tags_poll(struct tags *tags, const struct reader *reader, const struct thread_states *states,
               bool *is_paused_ret)
{
    *is_paused_ret = false;
    if (tags->is_refused)
        return false;
    if (!tags->shared && !has_same_modules(tags, reader)) {
        AUTO_FREE struct page_cache *cache = page_cache_create();
        struct reader cached = *reader;
        cached.target.cache = cache;
        search_modules(tags, &cached, states);
    }
    struct shared shared;
    buffer_clear(&tags->text);
    if (!read_shared(tags, reader, &shared))
        return false;
    *is_paused_ret = shared.paused != shared.marker;
    if (!append_text(tags, reader, shared.process_tags))
        return false;
    uint64_t before = tags->process_state;
    tags->process_state = hash_bytes(shared.paused, tags->text.data, tags->text.size);
    return tags->process_state != before;
}

static bool append_thread_tags(struct tags *tags, const struct reader *reader,
                               const struct shared *shared, const struct thread_state *state)
{
    struct dict threads;
    uint64_t string = 0;
    if (shared->thread_tags != shared->marker &&
        !(dict_open(reader, shared->thread_tags, &threads) &&
          dict_find_number(reader, &threads, state->ident, &string) &&
          append_text(tags, reader, string)))
        return false;
    return shared->variable == shared->marker || !state->context ||
           (context_find(reader, state->context, shared->variable, tags->variable_hash, &string) &&
            append_text(tags, reader, string));
}

/* Of a key that stands several times, the last value holds. */
static void put_distinct(const struct buffer *text, struct buffer *out)
{
    const char *keys[MAX_TAGS];
    size_t count = 0;
    const char *end = (const char *)text->data + text->size;
    for (const char *key = (const char *)text->data; key < end;) {
        size_t index = 0;
        while (index < count && strcmp(keys[index], key) != 0)
            index++;
        if (index < MAX_TAGS) {
            keys[index] = key;
            count = MAX_OF(count, index + 1);
        }
        key += strlen(key) + 1;
        key += strlen(key) + 1;
    }
    for (size_t i = 0; i < count; i++) {
        size_t key_size = strlen(keys[i]) + 1;
        buffer_put(out, keys[i], key_size + strlen(keys[i] + key_size) + 1);
    }
}

static bool intern_text(struct tags *tags, uint32_t *tag_set_ret)
{
    uint64_t key = hash_bytes(0, tags->text.data, tags->text.size) >> 1;
    uint32_t slot;
    if (!slots_find(&tags->slots, key, ++tags->snapshot, &slot)) {
        AUTO_BUFFER struct buffer distinct = {0};
        put_distinct(&tags->text, &distinct);
        if (distinct.failed ||
            !slots_add(&tags->slots, key, tags->snapshot, EVENT_MAX_SLOTS - 1, &slot))
            return false;
        event_put(tags->events,
                  &(struct event){
                      .type = EVENT_TAG_SET,
                      .time_ns = os_now_ns(),
                      .tag_set = {tags->process_id, slot + 1, {distinct.data, distinct.size}}});
    }
    *tag_set_ret = slot + 1;
    return true;
}

bool tags_read(struct tags *tags, const struct reader *reader, const struct thread_state *state,
               struct python_stack *stack)
{
    struct shared shared;
    stack->tag_set = 0;
    stack->is_paused = false;
    if (!read_shared(tags, reader, &shared))
        return true;
    stack->is_paused = shared.paused != shared.marker;
    if (stack->is_paused)
        return true;
    buffer_clear(&tags->text);
    if (!append_text(tags, reader, shared.process_tags) ||
        (state && !append_thread_tags(tags, reader, &shared, state)))
        return false;
    return !tags->text.size || intern_text(tags, &stack->tag_set);
}

/* An event travels as its size, the part of the struct that its type uses, and then its bytes. */
#include "recorder/event.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_BYTES_FIELDS = 4
};

struct event_layout {
    size_t size;
    size_t bytes_fields[MOST_BYTES_FIELDS + 1]; /* Offsets, up to a 0. */
};

#define AT(field) offsetof(struct event, field)
#define THROUGH(member) (AT(member) + sizeof(((struct event *)0)->member))

static const struct event_layout layouts[EVENT_TYPE_COUNT] = {
    [EVENT_PROCESS] = {THROUGH(process), {AT(process.command)}},
    [EVENT_INTERPRETER] = {THROUGH(interpreter), {AT(interpreter.version)}},
    [EVENT_PROCESS_END] = {THROUGH(process_end), {0}},
    [EVENT_THREAD] = {THROUGH(thread), {AT(thread.name)}},
    [EVENT_THREAD_END] = {THROUGH(thread_end), {0}},
    [EVENT_MAPPING] = {THROUGH(mapping), {AT(mapping.path), AT(mapping.head)}},
    [EVENT_UNMAPPING] = {THROUGH(unmapping), {0}},
    [EVENT_FUNCTION] = {THROUGH(function),
                        {AT(function.name), AT(function.file), AT(function.line_table),
                         AT(function.calls)}},
    [EVENT_TAG_SET] = {THROUGH(tag_set), {AT(tag_set.tags)}},
    [EVENT_SNAPSHOT] = {THROUGH(snapshot),
                        {AT(snapshot.stacks[0].memory), AT(snapshot.stacks[1].memory),
                         AT(snapshot.python_frames), AT(snapshot.kernel_frames)}},
    [EVENT_STILL] = {THROUGH(still), {0}},
    [EVENT_TASK] = {THROUGH(task), {AT(task.name), AT(task.python_frames)}},
    [EVENT_INSPECTION] = {THROUGH(inspection), {AT(inspection.object), AT(inspection.variables)}},
    [EVENT_ALLOCATION] = {THROUGH(allocation),
                          {AT(allocation.snapshot.stacks[0].memory),
                           AT(allocation.snapshot.stacks[1].memory),
                           AT(allocation.snapshot.python_frames)}},
    [EVENT_FREE] = {THROUGH(freed), {0}},
    [EVENT_HEAP_END] = {THROUGH(heap_end), {0}},
    [EVENT_RESIDENT] = {THROUGH(resident), {0}},
    [EVENT_NOTICE] = {THROUGH(notice), {AT(notice.text)}},
};

struct bytes bytes_of_string(const char *string)
{
    return (struct bytes){string, string ? strlen(string) : 0};
}

/* With at least one NUL after it. */
static size_t padded(size_t size)
{
    return (size + 8) & ~(size_t)7;
}

void event_put(struct buffer *out, const struct event *event)
{
    static const uint8_t zeros[8];
    const struct event_layout *layout = &layouts[event->type];
    size_t start = out->size;
    buffer_put_u64(out, 0);
    buffer_put(out, event, layout->size);
    for (const size_t *field = layout->bytes_fields; *field; field++) {
        const struct bytes *bytes = (const void *)((const char *)event + *field);
        buffer_put(out, bytes->data, bytes->size);
        buffer_put(out, zeros, padded(bytes->size) - bytes->size);
    }
    uint64_t size = out->size - start;
    if (out->failed)
        out->size = start;
    else
        memcpy(out->data + start, &size, sizeof(size));
}

void event_put_notice(struct buffer *out, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    event_put(out, &(struct event){.type = EVENT_NOTICE, .notice.text = bytes_of_string(text)});
}

size_t event_get(const uint8_t *data, size_t size, struct event *event_ret)
{
    uint64_t whole;
    if (size < sizeof(whole))
        return 0;
    memcpy(&whole, data, sizeof(whole));
    if (size < whole)
        return 0;
    data += sizeof(whole);
    memcpy(&event_ret->type, data, sizeof(event_ret->type));
    const struct event_layout *layout = &layouts[event_ret->type];
    memcpy(event_ret, data, layout->size);
    data += layout->size;
    for (const size_t *field = layout->bytes_fields; *field; field++) {
        struct bytes *bytes = (void *)((char *)event_ret + *field);
        bytes->data = data;
        data += padded(bytes->size);
    }
    return whole;
}

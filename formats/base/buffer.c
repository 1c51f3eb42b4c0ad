#include "formats/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "formats/base/vector.h"

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

uint8_t *buffer_room(struct buffer *buffer, size_t size)
{
    size_t wanted;
    if (buffer->failed || __builtin_add_overflow(buffer->size, MAX_OF(size, 1), &wanted)) {
        buffer->failed = true;
        return NULL;
    }
    if (wanted > buffer->capacity)
        buffer->data = vector_grow(buffer->data, &buffer->capacity, wanted, 1);
    buffer->failed = wanted > buffer->capacity;
    return buffer->failed ? NULL : buffer->data + buffer->size;
}

void buffer_put(struct buffer *buffer, const void *data, size_t size)
{
    uint8_t *room = buffer_room(buffer, size);
    if (room && size) {
        memcpy(room, data, size);
        buffer->size += size;
    }
}

void buffer_put_string(struct buffer *buffer, const char *string)
{
    buffer_put(buffer, string, strlen(string));
}

void buffer_put_u8(struct buffer *buffer, uint8_t value)
{
    buffer_put(buffer, &value, 1);
}

void buffer_put_u32(struct buffer *buffer, uint32_t value)
{
    uint8_t bytes[] = {(uint8_t)value, (uint8_t)(value >> 8), (uint8_t)(value >> 16),
                       (uint8_t)(value >> 24)};
    buffer_put(buffer, bytes, sizeof(bytes));
}

void buffer_put_u64(struct buffer *buffer, uint64_t value)
{
    buffer_put_u32(buffer, (uint32_t)value);
    buffer_put_u32(buffer, (uint32_t)(value >> 32));
}

void buffer_put_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *room = buffer_room(buffer, VARINT_MAX_SIZE);
    if (room)
        buffer->size += (size_t)(varint_store(room, value) - room);
}

void buffer_put_zigzag(struct buffer *buffer, int64_t value)
{
    buffer_put_varint(buffer, zigzag_code(value));
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    size_t wanted = 64;
    for (uint8_t *room; (room = buffer_room(buffer, wanted));) {
        size_t available = buffer->capacity - buffer->size;
        va_list copy;
        va_copy(copy, arguments);
        int length = vsnprintf((char *)room, available, format, copy);
        va_end(copy);
        if (length < 0) {
            buffer->failed = true;
        } else if ((size_t)length < available) {
            buffer->size += (size_t)length;
            return;
        }
        wanted = (size_t)length + 1;
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

const char *buffer_string(struct buffer *buffer)
{
    uint8_t *room = buffer_room(buffer, 1);
    if (!room)
        return "";
    *room = 0;
    return (const char *)buffer->data;
}

struct error *buffer_error(const struct buffer *buffer)
{
    return buffer->failed ? error_no_memory() : NULL;
}

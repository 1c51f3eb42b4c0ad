#include "symbolizer/worker_message.h"

#include "formats/base/file.h"

static bool send_bytes(int fd, const void *data, size_t size)
{
    struct error *error = file_write_all(fd, "a worker", data, size);
    bool is_sent = !error;
    error_free(error);
    return is_sent;
}

bool worker_send(int fd, const struct buffer *message)
{
    uint64_t size = message->size;
    return !message->failed && send_bytes(fd, &size, sizeof(size)) &&
           send_bytes(fd, message->data, message->size);
}

static bool receive_bytes(int fd, void *data, size_t size)
{
    for (size_t done = 0, count; done < size; done += count) {
        error_free(file_read_some(fd, "a worker", (char *)data + done, size - done, &count));
        if (!count)
            return false;
    }
    return true;
}

bool worker_receive(int fd, struct buffer *message)
{
    uint64_t size;
    buffer_clear(message);
    if (!receive_bytes(fd, &size, sizeof(size)))
        return false;
    uint8_t *room = buffer_room(message, size);
    if (!room || !receive_bytes(fd, room, size))
        return false;
    message->size = size;
    return true;
}

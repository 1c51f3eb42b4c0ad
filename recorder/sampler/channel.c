#include "recorder/sampler/channel.h"

/* A root's address fits below this bit, and the rest of its thread's id goes above. */
#define ROOT_ADDRESS_BITS 48
#define ROOT_ADDRESS_MASK ((UINT64_C(1) << ROOT_ADDRESS_BITS) - 1)

bool channel_send(struct channel *channel, struct buffer *outbox)
{
    if (outbox->size == 0)
        return false;
    uint64_t sent = channel->sent;
    size_t waiting = sent - channel->received;
    size_t size = MIN_OF(outbox->size, CHANNEL_RING_SIZE - waiting);
    if (size == 0)
        return false;
    size_t at = sent % CHANNEL_RING_SIZE;
    size_t first = MIN_OF(size, CHANNEL_RING_SIZE - at);
    memcpy(channel->ring + at, outbox->data, first);
    memcpy(channel->ring, outbox->data + first, size - first);
    channel->sent = sent + size;
    outbox->size -= size;
    memmove(outbox->data, outbox->data + size, outbox->size);
    return waiting < CHANNEL_RING_SIZE / 2 && waiting + size >= CHANNEL_RING_SIZE / 2;
}

size_t channel_receive(struct channel *channel, struct buffer *inbox)
{
    uint64_t received = channel->received;
    size_t size = channel->sent - received;
    size_t at = received % CHANNEL_RING_SIZE;
    size_t first = MIN_OF(size, CHANNEL_RING_SIZE - at);
    buffer_put(inbox, channel->ring + at, first);
    buffer_put(inbox, channel->ring, size - first);
    channel->received = received + size;
    return size;
}

static uint64_t root_tag(uint64_t thread)
{
    return thread / CHANNEL_STACK_ROOTS << ROOT_ADDRESS_BITS;
}

void channel_set_stack_root(struct channel *channel, uint64_t thread, uint64_t address)
{
    _Atomic uint64_t *slot = &channel->stack_roots[thread % CHANNEL_STACK_ROOTS];
    if (address <= ROOT_ADDRESS_MASK && *slot != (root_tag(thread) | address))
        *slot = root_tag(thread) | address;
}

uint64_t channel_stack_root(struct channel *channel, uint64_t thread)
{
    uint64_t root = channel->stack_roots[thread % CHANNEL_STACK_ROOTS];
    return (root & ~ROOT_ADDRESS_MASK) == root_tag(thread) ? root & ROOT_ADDRESS_MASK : 0;
}

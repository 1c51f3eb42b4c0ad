/* The input is what a program sends under --memory. It goes through the ledger to the writer. */
#include "formats/base/cursor.h"
#include "formats/base/duration.h"
#include "recorder/core/heap_ledger.h"
#include "recorder/writer/writer.h"
#include "tests/fuzz/fuzz.h"

#define PROCESS 1
#define THREAD 1

static void check(bool holds)
{
    if (!holds)
        abort();
}

/* Mostly whole pages and few of them, so that ranges meet. */
static uint64_t read_number(struct cursor *input)
{
    uint8_t first = cursor_u8(input);
    return first == UINT8_MAX ? cursor_u64(input) : (uint64_t)first * ARCH_PAGE_SIZE;
}

static void send_messages(struct cursor input, struct buffer *events)
{
    struct heap_ledger ledger = {.events = events};
    struct heap_account account = {0};
    for (uint64_t time_ns = 0; cursor_left(&input); time_ns += NS_PER_S) {
        struct heap_message message = {.kind = cursor_u8(&input)};
        message.allocator = cursor_u8(&input);
        message.address = read_number(&input);
        message.size = read_number(&input);
        message.interval = read_number(&input);
        if (message.kind == HEAP_SAMPLED)
            (void)!heap_ledger_allocate(&ledger, &account, &message,
                                        &(struct snapshot_event){.thread = THREAD}, time_ns);
        else
            heap_ledger_release(&ledger, &account, PROCESS, &message, time_ns);
    }
    heap_ledger_end(&ledger, &account, PROCESS, 0);
    check(!ledger.live_count && !ledger.live_bytes);
}

/* What docs/raw-format.md promises, and readers ask. */
static void check_sample(struct heap_sample sample)
{
    check(sample.size && sample.size <= sample.weight && sample.weight <= UINT64_C(1) << 50);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer events = {0};
    event_put(&events, &(struct event){.type = EVENT_PROCESS, .process.id = PROCESS});
    event_put(&events,
              &(struct event){.type = EVENT_THREAD, .thread = {.id = THREAD, .process = PROCESS}});
    send_messages(cursor_over(data, size), &events);

    const struct writer_options options = {.path = "/dev/null"};
    struct writer *writer;
    check(!writer_create(&options, &writer) && !writer_begin(writer, "stop", 0));
    struct event event;
    for (size_t at = 0, taken; (taken = event_get(events.data + at, events.size - at, &event));
         at += taken) {
        if (event.type == EVENT_ALLOCATION)
            check_sample(event.allocation.sample);
        for (size_t i = 0; event.type == EVENT_FREE && i < ARRAY_COUNT(event.freed.rest); i++) {
            if (event.freed.rest[i].id)
                check_sample(event.freed.rest[i]);
        }
        check(!writer_handle(writer, &event) && !writer_tick(writer, event.time_ns));
    }
    check(!writer_finish(writer, 0, NULL, 0));
    writer_destroy(writer);
    return 0;
}

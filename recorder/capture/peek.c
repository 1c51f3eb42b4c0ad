/* The capture `peek`: Python frames only, read while the thread runs. python/peek.c checks them. */
#include "recorder/capture/copy.h"

static struct error *start(struct capturer *capture, uint64_t timer_period_ns)
{
    (void)timer_period_ns;
    capture->records_native = false;
    return os_look_knows_sleepers
               ? NULL
               : error_new("on this system only a stop tells whether a thread is running; "
                           "--no-native records the same frames");
}

static struct error *take(struct capturer *capture, struct subject *subject)
{
    struct snapshot snapshot = {.subject = subject, .event.state = SAMPLE_RUNNING};
    copy_thread(capture, &snapshot, NULL);
    memory_view_end(capture->view, &subject->plan);
    snapshot.time_ns = os_now_ns();
    capture->deliver(capture->context, &snapshot);
    return NULL;
}

const struct capture_method peek_method = {.name = "peek", .take = take, .start = start};

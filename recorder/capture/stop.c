#include "recorder/capture/stop.h"

#include "recorder/capture/copy.h"

/* The thread is held until the release, and that is the program's whole cost. The rest waits. */
static void take_stopped(struct capturer *capture, const struct os_stop *stop)
{
    struct subject *subject = stop->owner;
    struct snapshot snapshot = {.subject = subject,
                                .outcome = UNANNOUNCED,
                                .held_since_ns = stop->held_since_ns,
                                .is_unrepaired = stop->is_unrepaired,
                                .event.state = stop->is_waiting ? 0 : SAMPLE_RUNNING};
    if (subject->id)
        copy_thread(capture, &snapshot, &stop->registers);
    snapshot.time_ns = os_now_ns();
    os_thread_release(subject->os);
    memory_view_end(capture->view, subject->id ? &subject->plan : NULL);
    capture->deliver(capture->context, &snapshot);
}

void capture_wait(struct capturer *capture, uint64_t deadline_ns)
{
    for (struct os_stop stop; os_tracker_wait(capture->tracker, deadline_ns, &stop);)
        take_stopped(capture, &stop);
}

struct error *capture_by_stop(struct capturer *capture, struct subject *subject)
{
    bool is_asked;
    struct error *error = os_thread_request_stop(subject->os, &is_asked);
    struct os_stop stop;
    if (is_asked && os_tracker_wait_briefly(capture->tracker, &stop))
        take_stopped(capture, &stop);
    capture_wait(capture, 0);
    return error;
}

const struct capture_method stop_method = {
    .name = "stop", .holds_threads = true, .take = capture_by_stop};

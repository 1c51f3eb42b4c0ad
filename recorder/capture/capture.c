#include "recorder/capture/capture.h"

#include "recorder/capture/copy.h"

struct error *capture_start(struct capturer *capture, const struct capture_method *method,
                            uint64_t timer_period_ns)
{
    if (!capture->view)
        capture->view = memory_view_create();
    if (!capture->view)
        return error_no_memory();
    capture->method = method;
    return method->start ? method->start(capture, timer_period_ns) : NULL;
}

void capture_deinit(struct capturer *capture)
{
    os_probe_destroy(TAKE(capture->probe));
    map_deinit(&capture->watched);
    memory_view_destroy(TAKE(capture->view));
    for (size_t i = 0; i < ARRAY_COUNT(capture->stack_copies); i++)
        buffer_deinit(&capture->stack_copies[i]);
    vector_deinit(&capture->python_stack.frames);
}

bool capture_sleeper(struct capturer *capture, struct subject *subject,
                     const struct registers *registers, bool with_stacks)
{
    struct snapshot snapshot = {.subject = subject, .is_parked = true};
    /* A system that hides a sleeper's registers cannot prove that it stayed asleep, either. */
    if (with_stacks)
        copy_thread(capture, &snapshot, registers->known ? registers : NULL);
    if (snapshot.outcome != MISMATCH && (snapshot.outcome || !os_thread_slept_on(subject->os)))
        snapshot.outcome = WOKE;
    if (with_stacks)
        memory_view_end(capture->view, &subject->plan);
    snapshot.time_ns = os_now_ns();
    capture->deliver(capture->context, &snapshot);
    return snapshot.outcome == COPIED;
}

void capture_waiter(struct capturer *capture, struct subject *subject,
                    const struct registers *registers, bool with_native,
                    struct snapshot *snapshot_ret)
{
    static const struct python_frame gap = {.function = PYTHON_FRAME_GAP};
    /* It needs no stop, so it has native frames even where the method has none. */
    bool records_native = capture->records_native;
    capture->records_native = with_native;
    *snapshot_ret = (struct snapshot){.subject = subject};
    copy_thread(capture, snapshot_ret, registers);
    capture->records_native = records_native;
    memory_view_end(capture->view, &subject->plan);
    if (snapshot_ret->outcome == TORN) {
        snapshot_ret->outcome = COPIED;
        snapshot_ret->event.python_frames = (struct bytes){&gap, sizeof(gap)};
    }
}

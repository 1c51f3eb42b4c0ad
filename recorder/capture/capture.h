/* Takes snapshots of threads, by one of the methods, and keeps no accounts. */
#pragma once

#include "recorder/capture/method.h"
#include "recorder/capture/stop.h"

/* Sets the method, once the other settings are filled in. After a failure, try another. */
MUST_USE struct error *capture_start(struct capturer *capture, const struct capture_method *method,
                                     uint64_t timer_period_ns);
void capture_deinit(struct capturer *capture);

/* Delivers a snapshot of a sleeper, with or without its stacks. False if that failed. */
bool capture_sleeper(struct capturer *capture, struct subject *subject,
                     const struct registers *registers, bool with_stacks);

/*
 * Copies a thread that waits for it, and has handed over these registers. The snapshot is not
 * delivered. If its Python frames are torn, a gap stands for them.
 */
void capture_waiter(struct capturer *capture, struct subject *subject,
                    const struct registers *registers, bool with_native,
                    struct snapshot *snapshot_ret);

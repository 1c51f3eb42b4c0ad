/* What the captures have in common, and the interface that each of them implements. */
#pragma once

#include "recorder/capture/program.h"
#include "recorder/os_probe.h"

enum outcome {
    COPIED,
    TORN,        /* The interpreter was changing its frames. */
    INCOMPLETE,  /* The probe's copy lacked something, or came too late to be checked. */
    NEEDS_STOP,  /* Likewise, and the next is not likely to be better. */
    MISMATCH,    /* The process no longer runs the program, or cannot be read. */
    UNANNOUNCED, /* The thread stopped after its subject had ended. */
    WOKE,        /* A sleeper did, while it was copied. */
};

/* The result of one attempt. All that it points to is borrowed until the next. */
struct snapshot {
    struct subject *subject;
    enum outcome outcome;
    uint64_t time_ns;
    uint64_t held_since_ns; /* If the thread was stopped for it; otherwise 0. */
    uint32_t ticks;        /* Of the thread's CPU timer, that it stands for. 0 if none caused it. */
    uint32_t spared_ticks; /* Those of them that the probe left out on purpose. */
    bool is_parked;        /* It stands for a sleeper until that moves. */
    bool is_unrepaired;    /* As in struct os_stop. */
    bool asks_for_pause;
    struct snapshot_event event; /* If it was copied: the state, tags, registers and stacks. */
};

struct capturer {
    const struct capture_method *method;
    struct os_tracker *tracker; /* Borrowed. */
    bool records_native;

    /* Gets every attempt, once the thread runs again. It must not call the capture. */
    void (*deliver)(void *context, const struct snapshot *snapshot);
    /* Or null. Gets each copy at once: with `is_still`, while the thread is stopped or asleep. */
    void (*inspect)(void *context, const struct snapshot *snapshot, bool is_still);
    void *context;

    struct os_probe *probe;
    struct map watched; /* The probe's subjects, by id. */

    /* Kept between snapshots, so that nothing is allocated while a thread is held. */
    struct memory_view *view;
    struct buffer stack_copies[2];
    struct python_stack python_stack;
};

/* How running threads are sampled. Sleepers are copied in the same way by all. */
struct capture_method {
    const char *name;
    bool holds_threads; /* In `take`, which must then be rationed. */

    /* Asks for one snapshot, which is delivered now or by capture_wait. Fails if it is refused. */
    struct error *(*take)(struct capturer *capture, struct subject *subject);

    /* Optional. Fails if the method cannot run here. */
    struct error *(*start)(struct capturer *capture, uint64_t timer_period_ns);

    /* The rest is for a method with CPU timers, and null otherwise. */
    /* Starts the thread's timer, or keeps it up to date. False if it has none, and needs `take`. */
    bool (*watch)(struct capturer *capture, struct subject *subject, uint64_t first_tick_ns);
    void (*unwatch)(struct capturer *capture, struct subject *subject);
    /* Delivers the samples that are waiting, or drops them. Returns how many it dropped. */
    uint64_t (*drain)(struct capturer *capture, bool drops);
};

extern const struct capture_method stop_method;
extern const struct capture_method bpf_method;
extern const struct capture_method peek_method;

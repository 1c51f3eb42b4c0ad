/* The half of rec that touches the program: it takes snapshots and sends them to the writer. */
#pragma once

#include "recorder/os.h"

enum capture {
    CAPTURE_AUTO,
    CAPTURE_STOP,
    CAPTURE_BPF,
    CAPTURE_PEEK,
};

struct sampler_options {
    char *const *command; /* Ends with null. Null to attach to `pid`. */
    os_pid pid;
    uint64_t period_ns;
    uint64_t duration_ns; /* 0 for no limit. */
    enum capture capture;
    bool records_native;
    bool records_idle;
    bool records_tasks;
    bool records_locals;
    bool samples_memory;
    bool follows_children;
    bool waits_for_all;
    bool is_once;
    /* Or null. Called with the name of the capture, once the program is launched or attached. */
    void (*on_started)(const char *capture);
};

/* The exit statuses of rec's own failures, as env(1) and the shell have them. */
enum {
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* For os_link_options. The link's memory is a struct channel; the context, a sampler_options. */
void sampler_run(struct os_link *link, void *context);

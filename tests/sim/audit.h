/* Takes the writer's place: reads the sampler's events, and holds them against the truth. */
#pragma once

#include "recorder/event.h"
#include "tests/sim/world.h"

/* Sees each event that has passed the checks. */
struct observer {
    void (*see)(void *context, const struct event *event);
    void *context;
};

/* The observer may be null. */
void audit_begin(const struct observer *observer);
void audit_receive(void);

/* Once the sampler has returned. */
void audit_check_totals(void);

void audit_deinit(void);

/* The seam for --memory: the library that is loaded into the command, and what it sends. */
#pragma once

#include "recorder/event.h"
#include "recorder/heap_message.h"
#include "recorder/os.h"

struct os_heap_link;

/* The library's file, which is part of rec. */
struct bytes os_heap_library(void);

/*
 * Arranges that the next os_tracker_launch, of this program, loads the library. Fails if that
 * cannot work, and says what to do instead.
 */
MUST_USE struct error *os_heap_link_create(const char *program, uint64_t interval,
                                           struct os_heap_link **link_ret);

/* The library goes quiet in every process. */
void os_heap_link_destroy(struct os_heap_link *link);

/*
 * From now on, a message that cannot wait ends os_tracker_wait. Unless `only_pid` is 0, other
 * processes send none. It starts a thread, so give up privileges first.
 */
MUST_USE struct error *os_heap_link_listen(struct os_heap_link *link, os_pid only_pid);

/* Sets the mean bytes between two samples. */
void os_heap_link_set_interval(struct os_heap_link *link, uint64_t interval);

typedef void os_heap_receiver(void *context, const struct heap_message *message);

/*
 * Passes on the messages that are waiting. A HEAP_SAMPLED comes after all that were sent before
 * it, and its thread goes on when `take` returns. Without `with_samples`, those are left waiting,
 * and `take` may itself call this function so.
 */
void os_heap_link_receive(struct os_heap_link *link, bool with_samples, os_heap_receiver *take,
                          void *context);

/* How many messages the library has had to drop. */
uint64_t os_heap_link_lost(const struct os_heap_link *link);

/* For --memory: takes the library's word of frees, and closes each program's account. */
#pragma once

#include "recorder/sampler/state.h"

/* An os_heap_receiver, with the sampler as the context, for all but HEAP_SAMPLED. */
void heap_books_take_release(void *context, const struct heap_message *message);

/* Call it as the program ends. It does nothing without --memory. */
void heap_books_close(struct sampler *sampler, struct process *process);

/* The WAIT chunk. */
#pragma once

#include "recorder/writer/batch.h"

/* `thread_id` is the one in the file. Reports failure to the batch. */
void wait_chunk_put(struct batch *batch, uint64_t thread_id, const struct inspection_event *event);

/* Who waits for whom in a single snapshot. */
#pragma once

#include "formats/export/sink.h"
#include "formats/profile/profile.h"

struct hang {
    const struct profile *profile; /* Borrowed. */
    uint32_t *holders;             /* By sighted thread: the thread that it waits for, or 0. */
};

/* Call hang_deinit even if this fails. */
MUST_USE struct error *hang_init(struct hang *hang, const struct profile *profile);
void hang_deinit(struct hang *hang);

/* Appends words such as "waits for Lock 0x10 held by thread 5 (pay)", if anything is known. */
void hang_put_wait(const struct hang *hang, uint32_t thread, struct buffer *out);

/* A paragraph for each cycle of threads that wait for each other without a time-out. */
void hang_put_deadlocks(const struct hang *hang, struct sink *sink);

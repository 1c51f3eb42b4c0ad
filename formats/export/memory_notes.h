/* The sentences about memory that several formats share. None has a line ending. */
#pragma once

#include "formats/profile/profile.h"

/* Such as "400MB +-17MB of memory at the peak (2.10s), from 812 samples". */
void memory_put_total(struct buffer *out, const struct profile *profile);

/* How much of the resident size the heap explains. Nothing if either is unknown. */
void memory_put_share(struct buffer *out, const struct profile *profile);

/* The same, to follow the heap's peak: ", or 94% of the resident peak". */
void memory_put_brief_share(struct buffer *out, const struct profile *profile);

/* What to add to the command that is suggested next, each option after a space. */
void memory_put_options(struct buffer *out, const struct profile *profile);

/* The peak of the resident size, such as "423MB resident at the peak". False if it is unknown. */
bool memory_put_resident(struct buffer *out, const struct profile *profile);

/* That it was killed for memory or keeps growing, and what to run next. Usually nothing. */
void memory_put_warning(struct buffer *out, const struct profile *profile);

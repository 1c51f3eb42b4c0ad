/* What is worth saying about a run as a whole: the costs that belong to no single line. */
#pragma once

#include "formats/profile/profile.h"

/* Appends a sentence of under 80 characters, with its newline, for each cost that is large. */
void remarks_put(struct buffer *out, const struct profile *profile,
                 const struct profile_sums *sums);

/* Says why a profile holds less than the user hoped for, and what to ask instead. */
#pragma once

#include "convert/loader.h"

/* An error that lists what there is, if the filters left no sample. */
MUST_USE struct error *explain_selection(const struct loader *loader);

/* Warns if the mode counts no time in what was selected, or a comparison has only one side. */
void explain_mode(const struct loader *loader);

/* An error that lists what there is, if --own names nothing that was sampled. */
MUST_USE struct error *explain_ownership(const struct loader *loader);

/* Fails if the mode counts bytes, and a side has no allocations. */
MUST_USE struct error *explain_memory(const struct loader *loader);

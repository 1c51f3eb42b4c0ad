/* Leaves frames out of a profile's stacks, or folds them: --frames own, --hide, and imports. */
#pragma once

#include "convert/pattern.h"
#include "formats/profile/profile.h"

struct reshaped;

/* Fill in the first three fields, and zero the rest. One reshaper serves one profile. */
struct reshaper {
    bool keeps_only_own;
    bool folds_imports;
    const struct pattern_list *hidden;

    VECTOR(uint8_t) treatments;     /* By frame. */
    VECTOR(struct reshaped) shapes; /* By stack. */
    id_vector path;
};

void reshaper_deinit(struct reshaper *reshaper);

bool reshaper_has_work(const struct reshaper *reshaper);

/* Replaces the stack by its new shape, which is never empty. */
MUST_USE struct error *reshaper_apply(struct reshaper *reshaper, struct profile *profile,
                                      uint32_t *stack);

/* The frames that --processes, --threads and --tasks put under a stack. */
#pragma once

#include "formats/profile/profile.h"

/* The stack `root` and then the frame of the thread, or of its process. */
uint32_t roots_add(struct profile *profile, uint32_t root, uint32_t thread, bool of_process);

/* A zeroed grafter is ready. It serves one profile. */
struct grafter {
    struct map grafts; /* A root stack and a stack, to the second on top of the first. */
    id_vector path;
};

void grafter_deinit(struct grafter *grafter);

/* The stack on top of `root`. */
uint32_t grafter_join(struct grafter *grafter, struct profile *profile, uint32_t root,
                      uint32_t stack);

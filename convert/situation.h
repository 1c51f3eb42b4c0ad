/*
 * What the stacks of an index say about a thread's activity. They are read whole, so the answer
 * does not depend on which frames are shown.
 */
#pragma once

#include "formats/profile/profile.h"

struct situation {
    uint8_t wait;      /* enum wait_kind, should the thread be blocked here. */
    uint8_t marks;     /* Bits of enum activity_mark. */
    uint8_t own_calls; /* Own frames since the thread or worker process began, up to 255. */
    bool has_python : 1;
    bool is_worker : 1; /* Started by threading or multiprocessing. */
    bool is_in_kernel : 1;
    bool is_hub : 1; /* It begins with gevent's loop. */
    bool takes_gil : 1;
    bool ends_in_interpreter : 1;
    bool ends_in_own_code : 1;
    bool own_code_waits : 1; /* Own code made the waiting call itself. */
};

/* The caller frees the array, which is by the index's stack id. `provenances` is by function. */
MUST_USE struct error *situations_find(const struct index *index, const uint8_t *provenances,
                                       struct situation **situations_ret);

/* What the sample's wall time was spent on. `state` has the bits of enum sample_state. */
struct activity situation_activity(struct situation situation, uint32_t state, bool is_native,
                                   bool is_first_thread);

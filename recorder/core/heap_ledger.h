/*
 * The sampled allocations that live. It turns the library's messages, which speak of addresses and
 * may be forged, into events, which speak of ids and weights.
 */
#pragma once

#include "formats/base/map.h"
#include "formats/base/vector.h"
#include "recorder/event.h"
#include "recorder/heap_message.h"

struct heap_block {
    uint64_t address;
    struct heap_sample sample;
};

/* Of one program. A zeroed one is empty. */
struct heap_account {
    struct map blocks;                  /* Owned heap_samples, by address. */
    VECTOR(struct heap_block) mappings; /* They can be unmapped in parts. */
    bool has_ended;
};

/* Zeroed, but for `events`, at first. */
struct heap_ledger {
    struct buffer *events; /* Borrowed. */
    uint64_t last_id;
    size_t live_count;
    uint64_t live_bytes; /* The sum of the weights. */

    uint64_t urgent_above; /* Live bytes beyond this are growth, and are written at once. */
    uint64_t urgent_until_ns;
    bool has_urgent_event; /* For the sampler to clear. */
};

/* For a HEAP_SAMPLED, with the stack that was copied for it. False if it is left out. */
MUST_USE bool heap_ledger_allocate(struct heap_ledger *ledger, struct heap_account *account,
                                   const struct heap_message *message,
                                   const struct snapshot_event *snapshot, uint64_t time_ns);

/* For the other messages. `process` is the id of the account's program. */
void heap_ledger_release(struct heap_ledger *ledger, struct heap_account *account, uint64_t process,
                         const struct heap_message *message, uint64_t time_ns);

/* Frees the account's memory, and tells nobody. It takes no more messages. */
void heap_ledger_abandon(struct heap_ledger *ledger, struct heap_account *account);

/* The same, but announces that what lives now is leaked. */
void heap_ledger_end(struct heap_ledger *ledger, struct heap_account *account, uint64_t process,
                     uint64_t time_ns);

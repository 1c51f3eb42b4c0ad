/*
 * A process's memory during one snapshot.
 *
 * A system call per pointer would hold the thread many times longer than the copying does. So a
 * view notes what each snapshot reads in the thread's plan, and begins the next by fetching all of
 * that, with the native stack, in one call. Only what the plan did not foresee costs another.
 */
#pragma once

#include "formats/base/cleanup.h"
#include "recorder/os.h"
#include "recorder/space/range.h"

struct memory_view;

struct planned_page {
    uint64_t address;
    uint16_t start; /* The part of the page that was read. */
    uint16_t end;
    uint16_t age; /* Snapshots since then. */
};

/* One for each thread. A zeroed plan is empty. */
struct read_plan {
    VECTOR(struct planned_page) pages; /* By address. */
};

/* Null when out of memory. */
struct memory_view *memory_view_create(void);
void memory_view_destroy(struct memory_view *view);

/*
 * Starts a snapshot. `stack` is read in the same call, and what was read of it serves the view too;
 * it is borrowed until the snapshot ends, and may be empty.
 */
void memory_view_begin(struct memory_view *view, struct os_process *process,
                       const struct read_plan *plan, struct os_read *stack);

/*
 * Starts one over memory that the probe copied: the stack, and pieces as in probe_format.h, both
 * borrowed. Anything else is read from the process as it is now, and is listed as a miss.
 */
void memory_view_begin_replay(struct memory_view *view, struct os_process *process,
                              const struct os_read *stack, const void *pieces, size_t size);

/* The misses since the last call, borrowed until the next read. */
const struct memory_range *memory_view_take_misses(struct memory_view *view, size_t *count_ret);

/* Whether to read just what is needed: in a replay, the rest of a page would be a miss. */
bool memory_view_is_sparse(const struct memory_view *view);

/* Makes the plan, if given, for the thread's next snapshot. Call it once the thread runs again. */
void memory_view_end(struct memory_view *view, struct read_plan *plan);

/*
 * The bytes at `address`, not aligned, or null if they cannot all be read. Borrowed until the next
 * call on the view. Within one snapshot, the same read gives the same bytes. At most 1 MiB.
 */
const uint8_t *memory_view_get(struct memory_view *view, uint64_t address, size_t size);

MUST_USE bool memory_view_read(struct memory_view *view, uint64_t address, void *into, size_t size);

/* Whether the address is in the part of the thread's native stack that was copied. */
bool memory_view_is_on_stack(const struct memory_view *view, uint64_t address);

/* The 8 bytes at `address`. */
MUST_USE bool memory_view_word(struct memory_view *view, uint64_t address, uint64_t *word_ret);

/*
 * Says that the snapshot will want much of this range, such as a chunk of frames, so that it is
 * fetched in one piece rather than by many misses.
 */
void memory_view_expect(struct memory_view *view, uint64_t address, size_t size);

/* Drops what was fetched, and fetches anew what was read so far: for a second look in `peek`. */
void memory_view_refetch(struct memory_view *view);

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

struct memory_view;

/*
 * The bytes at `address`, not aligned, or null if they cannot all be read. Borrowed until the next
 * call on the view. Within one snapshot, the same read gives the same bytes. At most 1 MiB.
 */
const uint8_t *memory_view_get(struct memory_view *view, uint64_t address, size_t size);

MUST_USE bool memory_view_read(struct memory_view *view, uint64_t address, void *into, size_t size);

/* The 8 bytes at `address`. */
MUST_USE bool memory_view_word(struct memory_view *view, uint64_t address, uint64_t *word_ret);

/*
 * Says that the snapshot will want much of this range, such as a chunk of frames, so that it is
 * fetched in one piece rather than by many misses.
 */
void memory_view_expect(struct memory_view *view, uint64_t address, size_t size);

/* Drops what was fetched, and fetches anew what was read so far: for a second look in `peek`. */
void memory_view_refetch(struct memory_view *view);

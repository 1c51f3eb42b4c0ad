/*
 * libdw allocates by the highest register number that an entry names, and for each state that it
 * remembers, so a few hostile bytes could cost gigabytes. An entry is looked over before it is run.
 */
#pragma once

#include "recorder/event.h"

/* `offset` is that of a frame description entry within the .eh_frame `entries`. */
bool cfi_entry_is_tame(struct bytes entries, uint64_t offset);

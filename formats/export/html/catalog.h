/*
 * The names that a report holds: functions, frames, files and their source. Only what is asked for
 * gets in, so a report tells nothing of what the selection left out. Ids count from 1, and 0 is
 * none.
 */
#pragma once

#include "formats/profile/profile.h"

struct catalog {
    const struct profile *profile;
    struct interner labels; /* Of the functions. As in the terminal, those spelled alike are one. */
    struct interner frames;
    struct interner files;
    struct map frame_ids;    /* By the profile's frame. */
    struct map own_files;    /* A set of file ids. */
    struct map python_files; /* Likewise. */
    struct buffer label;
    struct buffer functions_json;
    bool failed; /* Memory ran out. */
};

void catalog_init(struct catalog *catalog, const struct profile *profile);
void catalog_deinit(struct catalog *catalog);

/* The report's id for one of the profile's frames. */
uint32_t catalog_add_frame(struct catalog *catalog, uint32_t frame);

/* The frame that stands for a stack without own code, as under `--frames own`. */
uint32_t catalog_add_stand_in(struct catalog *catalog, uint32_t stack);

/* Writes members of a JSON object, each followed by a comma. */
void catalog_put(struct catalog *catalog, struct buffer *out);

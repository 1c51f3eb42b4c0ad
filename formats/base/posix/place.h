/*
 * Where a path leads, for writing there. Symbolic links are followed here, one at a time, so that
 * one which another user planted cannot make root write where that user could not. The folder is
 * then held open, so a link that appears later changes nothing.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "formats/base/error.h"

struct place {
    int folder_fd;
    char *path;         /* Owned. With the links followed. */
    const char *name;   /* The end of `path`: the entry in the folder. */
    struct stat status; /* Zeroed if there is no such entry yet. */
    bool is_descriptor; /* As /dev/fd/3: a file that is open already, and can only be written. */
};

/* Call place_deinit even if these fail. The second does not follow a link at the path's end. */
MUST_USE struct error *place_init(struct place *place, const char *path);
MUST_USE struct error *place_init_entry(struct place *place, const char *path);
void place_deinit(struct place *place);
#define AUTO_PLACE CLEANUP(place_deinit)

/* Whether it must be written as it is, since no other file could take its name. */
bool place_is_stream(const struct place *place);

/* As open(2). */
MUST_USE int place_open(const struct place *place, int flags, mode_t mode);

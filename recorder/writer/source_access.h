/*
 * Opens the source files that a recorded process names. The name is the process's to choose, so it
 * gets no file that it could not read itself. Each system implements this in its own folder.
 */
#pragma once

#include "formats/base/buffer.h"
#include "recorder/os_types.h"

/* What is known of a process. It stays usable when the process has ended. */
struct source_access;

/* Call it as early in the process's life as possible. Null if the process is out of reach. */
struct source_access *source_access_create(os_pid pid);
void source_access_destroy(struct source_access *access);

struct opened_source {
    int fd; /* The caller closes it. */
    uint64_t size;
    uint64_t version; /* A hash that differs for another file, and after any change to this one. */
    bool is_newer;    /* It has changed since the process could first have loaded it. */
};

/* Appends the absolute path to `path`. False if no regular file can be read there. */
MUST_USE bool source_access_open(struct source_access *access, const char *name,
                                 struct buffer *path, struct opened_source *source_ret);

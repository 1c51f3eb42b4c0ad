/*
 * How the writer reaches a recorded process, which may be gone by now, may see other files than we
 * do, and is not trusted. Each system implements this in its own folder. Only regular files are
 * opened, for reading; -1 means that there is none.
 */
#pragma once

#include "recorder/unwind/mapping.h"

/* False unless all of it was read. */
MUST_USE bool target_read_memory(os_pid pid, uint64_t address, void *into, size_t size);

/*
 * Opens the very file that is mapped. If the binary's head identifies the content, as a build id
 * does, a copy of the file will do.
 */
MUST_USE int target_open_mapped(const struct mapping *mapping, bool head_identifies,
                                uint64_t *size_ret);

/* Opens a path as the process sees it, or as we do. The caller must check what it got. */
MUST_USE int target_open_path(os_pid pid, const char *path, uint64_t *size_ret);

struct target_user {
    bool is_known;
    uint32_t id;
    int64_t start_unix_s; /* Of the process. */
};

/*
 * Opens a file that the process writes, if its user owns it and it is newer than the process.
 * `user` starts zeroed, and remembers whose the process is for when it has ended.
 */
MUST_USE int target_open_own_file(os_pid pid, os_pid own_pid, const char *path,
                                  struct target_user *user, uint64_t *size_ret);

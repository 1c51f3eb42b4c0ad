/* What the file system says of a file. Each system implements this in its own folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "formats/base/cleanup.h"

/* It has no padding. The times are in the system's own unit. */
struct file_facts {
    uint64_t inode; /* This and the next are 0 where the system has none. */
    uint64_t owner;
    uint64_t size;
    int64_t modified;
    int64_t changed; /* In any way. Unlike `modified`, it cannot be set back. */
};

/* Follows links. The path need not be trusted. False unless it leads to a regular file. */
MUST_USE bool file_facts_read(const char *path, struct file_facts *facts_ret);

/* Whether the owner is the user of this process, or root. */
bool file_facts_owner_is_trusted(const struct file_facts *facts);

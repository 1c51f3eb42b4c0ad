/* Whether a program's loader would take the library. Both rec and the library ask this. */
#pragma once

#include <stdbool.h>

enum loadability {
    LOADABLE,
    LOAD_UNREADABLE, /* Or there is no such program. */
    LOAD_STATIC,
    LOAD_PRIVILEGED, /* Set-user-id, set-group-id, or with capabilities. */
    LOAD_FOREIGN,    /* For another architecture, or a C library other than glibc and musl. */
};

/* Follows #! lines. With `searches`, looks along PATH as execvp does. It is safe after vfork. */
__attribute__((visibility("hidden"))) enum loadability loadability_of(const char *program,
                                                                      bool searches);

/* The plain types of the seam in os.h, for code that handles them and calls no operating system. */
#pragma once

#include <stdint.h>

/* As the recorder's own system numbers them, not the process's namespace. */
typedef uint32_t os_pid;
typedef uint32_t os_tid;

enum os_mapping_kind {
    OS_MAPPING_FILE,
    OS_MAPPING_VDSO,
    OS_MAPPING_ANONYMOUS,
};

/* A process, for the other files of this folder. */
#pragma once

#include "formats/base/windows/win32.h"
#include "recorder/os.h"

#include <winternl.h>

#define PROCESS_RIGHTS (PROCESS_QUERY_INFORMATION | PROCESS_VM_READ | SYNCHRONIZE)

struct os_process {
    struct os_tracker *tracker;
    os_pid pid;
    HANDLE handle;
    uint64_t loader;        /* The address of its PEB_LDR_DATA, once it has one. */
    uint64_t newest_module; /* A hash, as of when the mappings were last read. */

    /*
     * The end of the guard pages under the stack that is being copied. Touching one may disarm it,
     * and the thread would crash when its stack next grew. They read as zeros instead.
     */
    uint64_t guard_end;
};

/* Refuses a 32-bit process. */
MUST_USE struct error *process_check_width(HANDLE process, os_pid pid);

/* Appends a string of the process's as UTF-8. */
MUST_USE bool process_read_text(struct os_process *process, const UNICODE_STRING *text,
                                struct buffer *out);

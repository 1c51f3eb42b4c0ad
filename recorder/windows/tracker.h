/* The tracker, for the other files of this folder. */
#pragma once

#include "recorder/windows/family.h"
#include "recorder/windows/link.h"
#include "recorder/windows/system_call.h"

struct os_tracker {
    struct os_link *link;
    struct family family;
    struct system_calls system_calls;
    HANDLE timer;

    HANDLE command; /* Null unless one was launched and still runs. */
    bool command_has_ended;
    struct os_exit exit;

    /* A thread stops as soon as it is asked, so there is at most one to hand out. */
    bool has_stop;
    struct os_stop stop;
};

/* The link, for the other files of this folder. */
#pragma once

#include <stdatomic.h>

#include "formats/base/windows/win32.h"
#include "recorder/os.h"

struct os_link {
    struct os_link_options options;
    void *memory;
    HANDLE sampler; /* The thread. */
    HANDLE wake_writer;
    HANDLE wake_sampler;
    atomic_bool end_requested;
    atomic_bool writer_is_gone;
};

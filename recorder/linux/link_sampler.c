/* The sampler's end of the link. */
#include "recorder/linux/link.h"

void *os_link_memory(struct os_link *link)
{
    return link->memory;
}

void os_link_wake_writer(struct os_link *link)
{
    /* If the pipe is full, the writer has been woken enough. */
    kernel_notify(link->wake_fd);
}

bool os_link_end_requested(struct os_link *link)
{
    return link->shared->end_requested;
}

bool os_link_writer_is_gone(struct os_link *link)
{
    return kernel_parent_pid() != (os_pid)link->writer_pid;
}

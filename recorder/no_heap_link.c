/* For systems without --memory. No link is ever made, so none is ever passed in. */
#include "recorder/os_heap.h"

struct bytes os_heap_library(void)
{
    return (struct bytes){0};
}

struct error *os_heap_link_create(const char *program, uint64_t interval,
                                  struct os_heap_link **link_ret)
{
    (void)program;
    (void)interval;
    *link_ret = NULL;
    return error_new("--memory needs Linux: leave it out, and the recording still has each "
                     "process's resident size over time");
}

void os_heap_link_destroy(struct os_heap_link *link)
{
    (void)link;
}

struct error *os_heap_link_listen(struct os_heap_link *link, os_pid only_pid)
{
    (void)link;
    (void)only_pid;
    return NULL;
}

void os_heap_link_set_interval(struct os_heap_link *link, uint64_t interval)
{
    (void)link;
    (void)interval;
}

void os_heap_link_receive(struct os_heap_link *link, bool with_samples, os_heap_receiver *take,
                          void *context)
{
    (void)link;
    (void)with_samples;
    (void)take;
    (void)context;
}

uint64_t os_heap_link_lost(const struct os_heap_link *link)
{
    (void)link;
    return 0;
}

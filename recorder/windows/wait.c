/* Windows tells no other process which call a thread is in. Its Python frames have to do. */
#include "recorder/os_wait.h"

void os_wait_read(struct os_thread *thread, struct os_wait *wait_ret)
{
    (void)thread;
    *wait_ret = (struct os_wait){.is_known = false};
}

struct os_wait_tables *os_wait_tables_create(const os_pid *pids, size_t count)
{
    (void)pids;
    (void)count;
    return NULL;
}

void os_wait_tables_destroy(struct os_wait_tables *tables)
{
    (void)tables;
}

void os_wait_describe(struct os_wait_tables *tables, struct os_thread *thread, struct os_wait *wait,
                      struct buffer *names)
{
    (void)tables;
    (void)thread;
    (void)wait;
    (void)names;
}

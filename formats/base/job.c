#include "formats/base/job.h"

#include <stdatomic.h>

#include "formats/base/cleanup.h"

struct loop {
    atomic_size_t next;
    size_t count;
    void (*run)(void *context, size_t item);
    void *context;
};

static void take_items(void *context)
{
    struct loop *loop = context;
    for (size_t item; (item = atomic_fetch_add(&loop->next, 1)) < loop->count;)
        loop->run(loop->context, item);
}

void job_for_each(size_t count, unsigned threads, void (*run)(void *context, size_t item),
                  void *context)
{
    struct loop loop = {.count = count, .run = run, .context = context};
    size_t others = MAX_OF(MIN_OF(count, threads), 1) - 1;
    AUTO_FREE struct job *jobs = others ? calloc(others, sizeof(*jobs)) : NULL;
    for (size_t i = 0; jobs && i < others; i++)
        job_start(&jobs[i], take_items, &loop);
    take_items(&loop);
    for (size_t i = 0; jobs && i < others; i++)
        job_wait(&jobs[i]);
}

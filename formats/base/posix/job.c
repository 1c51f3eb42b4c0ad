#include "formats/base/job.h"

#include <pthread.h>
#include <sched.h>

#include "formats/base/cleanup.h"

enum {
    STACK_SIZE = 8 << 20, /* What a main thread has. musl gives others only 128 KiB. */
};

unsigned job_core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

static void *enter(void *context)
{
    const struct job *job = context;
    job->run(job->context);
    return NULL;
}

void job_start(struct job *job, void (*run)(void *context), void *context)
{
    *job = (struct job){run, context, malloc(sizeof(pthread_t))};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (!job->thread || pthread_create(job->thread, &attributes, enter, job) != 0) {
        free(TAKE(job->thread));
        run(context);
    }
    pthread_attr_destroy(&attributes);
}

void job_wait(struct job *job)
{
    if (job->thread)
        pthread_join(*(pthread_t *)job->thread, NULL);
    free(TAKE(job->thread));
}

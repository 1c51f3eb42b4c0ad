#include "formats/base/job.h"

#include <process.h>

#include "formats/base/windows/win32.h"

unsigned job_core_count(void)
{
    return MAX_OF(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

static unsigned __stdcall enter(void *context)
{
    const struct job *job = context;
    job->run(job->context);
    return 0;
}

void job_start(struct job *job, void (*run)(void *context), void *context)
{
    *job = (struct job){run, context, NULL};
    job->thread = (HANDLE)_beginthreadex(NULL, 0, enter, job, 0, NULL);
    if (!job->thread)
        run(context);
}

void job_wait(struct job *job)
{
    if (job->thread)
        WaitForSingleObject(job->thread, INFINITE);
    handle_close(&job->thread);
}

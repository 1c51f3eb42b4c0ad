#include "recorder/sampler/task_round.h"

#include "formats/base/duration.h"

static uint64_t find_thread(void *context, os_tid own_tid)
{
    const struct process *process = context;
    uint64_t first = 0;
    vector_for_each (item, &process->threads) {
        const struct subject *subject = &(*item)->subject;
        first = first ? first : subject->id;
        if (subject->id && (!own_tid || os_thread_own_tid(subject->os) == own_tid))
            return subject->id;
    }
    return first;
}

void task_round_run(struct sampler *sampler, struct process *process)
{
    struct program *program = &process->program;
    struct schedule *schedule = &sampler->core.schedule;
    const struct sampler_options *options = sampler->options;
    struct task_deadlines deadlines = {UINT64_MAX, UINT64_MAX};
    bool is_due = process->task_look_due_ns && process->task_look_due_ns < schedule->round_ns;
    /* A loop that has not run has the same tasks as before. */
    if (!options->records_tasks || !program->python || !core_knows_program(&process->core) ||
        !(process->owes_task_look || is_due))
        return;
    uint64_t now_ns = os_now_ns();
    if (!options->is_once &&
        !task_pace_allows(&process->task_pace, schedule->period_ns, now_ns, &deadlines))
        return;
    program->tasks = program->tasks ? program->tasks : tasks_create(program->python);
    if (!program->tasks)
        return;
    struct task_look look = {
        .view = sampler->capture.view,
        .time_ns = now_ns,
        .deadline_ns = deadlines.reading_ns,
        .sweep_deadline_ns = deadlines.sweep_ns,
        .has_run = process->owes_task_look,
        .is_paused = process->core.state == PROCESS_PAUSED,
        .find_thread = find_thread,
        .context = process,
    };
    struct task_report report = tasks_look(program->tasks, &look);
    process->owes_task_look = false;
    process->task_look_due_ns = report.due_ns;
    sampler->counters.task_readings += report.readings;
    sampler->counters.torn_tasks += report.torn;
    if (!report.count)
        return;
    schedule->last_activity_ns = schedule->round_ns;
    uint64_t unseen_ns =
        task_pace_count(&process->task_pace, schedule->period_ns, os_now_ns(), report.sweep_ns);
    if (unseen_ns && !options->is_once)
        event_put_notice(&sampler->outbox,
                         "process %u has %zu tasks, so some are looked at only every %.2f s; "
                         "--no-tasks leaves them out",
                         process->pid, report.count, (double)unseen_ns / NS_PER_S);
}

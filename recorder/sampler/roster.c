#include "recorder/sampler/roster.h"

#include "formats/base/duration.h"
#include "recorder/sampler/heap_books.h"

#define MOST_REFUSALS_TOLD 3U

/* By then, threads that a failed call hid from the first round have been found. */
#define LONGEST_ATTACH_NS NS_PER_S

bool roster_read_clock(struct sampler *sampler, struct process *process)
{
    struct os_process *os = process->program.os;
    if (!os_process_cpu_time(os, &process->core.account.clock_ns))
        return false;
    if (process->has_uncounted_past)
        ledger_skip_past(&sampler->core.ledger, &process->core.account,
                         os_process_children_cpu_time(os));
    process->has_uncounted_past = false;
    return true;
}

/* Threads */

static void name_thread(struct sampler *sampler, struct thread *thread)
{
    const struct subject *subject = &thread->subject;
    AUTO_BUFFER struct buffer system_name = {0};
    const char *name = subject->python ? python_thread_name(subject->python) : NULL;
    thread->has_python_name |= name != NULL;
    if (!name && (!thread->name || (thread->may_be_renamed && !thread->has_python_name))) {
        os_thread_name(subject->os, &system_name);
        name = system_name.size || !thread->name ? buffer_string(&system_name) : NULL;
    }
    thread->may_be_renamed = false;
    if (!name || (thread->name && strcmp(name, thread->name) == 0))
        return;
    free(thread->name);
    thread->name = strdup(name);
    event_put(&sampler->outbox, &(struct event){
                                    .type = EVENT_THREAD,
                                    .time_ns = sampler->core.schedule.round_ns,
                                    .thread = {subject->id, subject->program->id, subject->tid,
                                               bytes_of_string(name)},
                                });
}

bool roster_set_timer(struct sampler *sampler, struct thread *thread, bool is_wanted,
                      bool is_running)
{
    struct core *core = &sampler->core;
    struct capturer *capture = &sampler->capture;
    if (!capture->method->watch)
        return false;
    if (is_wanted)
        is_wanted = capture->method->watch(capture, &thread->subject,
                                           schedule_first_tick(&core->schedule,
                                                               core->ledger.timer_period_ns,
                                                               thread->subject.id, is_running));
    else
        capture->method->unwatch(capture, &thread->subject);
    ledger_set_timer(&core->ledger, &thread->core.account, is_wanted, is_running,
                     core->schedule.round_ns);
    return is_wanted;
}

static void begin_thread(struct sampler *sampler, struct thread *thread)
{
    struct schedule *schedule = &sampler->core.schedule;
    if (!core_step_thread(&sampler->core, &thread->core, ON_ANNOUNCED, schedule->round_ns, NULL))
        return;
    subject_open(&thread->subject, thread->core.account.id);
    name_thread(sampler, thread);
    schedule->last_activity_ns = schedule->round_ns;
    schedule_expect_names(schedule, &thread->process->core.schedule);
}

static void end_thread(struct sampler *sampler, struct thread *thread, enum thread_input input,
                       uint64_t end_ns)
{
    if (thread->subject.python && python_thread_name(thread->subject.python))
        name_thread(sampler, thread);
    core_step_thread(&sampler->core, &thread->core, input, end_ns, NULL);
    /* A new program gets a new timer, since the kernel takes it away in some kinds of exec. */
    roster_set_timer(sampler, thread, false, false);
    subject_close(&thread->subject);
    free(TAKE(thread->name));
    thread->has_python_name = false;
}

static void check_exec(struct thread *first)
{
    uint64_t clock_ns;
    if (first && os_process_cpu_time(first->process->program.os, &clock_ns))
        ledger_check_exec(&first->core.account, clock_ns);
}

static void account_look(struct thread *thread, const struct os_look *look, uint64_t now_ns)
{
    struct process *process = thread->process;
    struct thread_account *account = &thread->core.account;
    if (process->quota && now_ns > process->quota_read_ns &&
        schedule_is_long_wait(look->queued_ns - account->queued_ns)) {
        process->core.account.throttled_ns = os_quota_throttled_time(process->quota);
        process->quota_read_ns = now_ns;
    }
    struct reading reading = {now_ns, look->cpu_ns, look->queued_ns,
                              look->activity == OS_ASLEEP || look->activity == OS_UNMOVED,
                              account->has_timer ? os_now_ns() : now_ns};
    /* After an exec, the first thread's id can lead to another thread that only seems unmoved. */
    if (look->activity == OS_UNMOVED && look->cpu_ns != account->cpu_ns)
        os_thread_forget_sleep(thread->subject.os);
    thread->core.schedule.seen_unmoved_ns =
        look->activity == OS_UNMOVED && !thread->subject.is_first ? now_ns : 0;
    bool has_jumped = ledger_observe(account, &reading);
    if (thread->subject.is_first && (has_jumped || process->may_have_called_exec))
        check_exec(thread);
    process->may_have_called_exec &= !thread->subject.is_first;
}

void roster_recount(struct thread *thread, uint64_t now_ns)
{
    struct os_look look = {0};
    os_thread_look(thread->subject.os, &look);
    if (look.activity != OS_GONE)
        account_look(thread, &look, now_ns);
}

void roster_look(struct sampler *sampler, struct thread *thread, uint64_t now_ns,
                 struct os_look *look_ret)
{
    *look_ret = (struct os_look){.activity = OS_GONE};
    if (thread->core.state == THREAD_GONE)
        return;
    os_thread_look(thread->subject.os, look_ret);
    if (look_ret->activity != OS_GONE) {
        account_look(thread, look_ret, now_ns);
        return;
    }
    struct os_probe *probe = sampler->capture.probe;
    thread->process->has_gone_threads = true;
    /* One that has called exec has not ended: its counters go on as the first thread's. */
    if (thread->core.account.has_timer &&
        (thread->subject.is_first || program_is_current(&thread->process->program)))
        ledger_observe_exit(&sampler->core.ledger, &thread->core.account);
    end_thread(sampler, thread, ON_EXITED,
               schedule_time_of_exit(&sampler->core.schedule, &thread->process->core.schedule,
                                     thread->core.account.looked_ns,
                                     probe ? os_probe_exit_time(probe, thread->subject.tid) : 0));
}

/* Programs */

static void tell_refusal(struct sampler *sampler, struct process *process)
{
    if (process->refusal && !process->has_warned && ++sampler->refused_count <= MOST_REFUSALS_TOLD)
        event_put_notice(&sampler->outbox, "%s", process->refusal->message);
    process->has_warned |= process->refusal != NULL;
}

void roster_refuse(struct sampler *sampler, struct process *process, struct error *reason)
{
    if (!process->refusal)
        process->refused_since_ns = sampler->core.schedule.round_ns;
    error_free(process->refusal);
    process->refusal = reason;
    if (schedule_is_lasting(&sampler->core.schedule, process->refused_since_ns))
        tell_refusal(sampler, process);
}

static void begin_program(struct sampler *sampler, struct process *process)
{
    struct program *program = &process->program;
    const struct os_image *image = &program->image;
    core_begin_program(&sampler->core, &process->core);
    event_put(&sampler->outbox, &(struct event){
                                    .type = EVENT_PROCESS,
                                    .time_ns = sampler->core.schedule.round_ns,
                                    .process = {process->core.account.id,
                                                process->pid,
                                                image->parent_pid,
                                                image->own_pid,
                                                {image->command.data, image->command.size}},
                                });
    program_open(program, process->core.account.id);
    process->has_warned = false;
    process->resident_pace = (struct resident_pace){0};
    process->quota = os_quota_open(program->os);
    process->core.account.throttled_ns =
        process->quota ? os_quota_throttled_time(process->quota) : 0;
    vector_for_each (thread, &process->threads)
        begin_thread(sampler, *thread);
}

static void end_program(struct sampler *sampler, struct process *process, uint64_t end_ns,
                        uint64_t tree_cpu_ns)
{
    vector_for_each (thread, &process->threads)
        end_thread(sampler, *thread, ON_REPLACED, end_ns);
    heap_books_close(sampler, process);
    core_end_program(&sampler->core, &process->core, end_ns, tree_cpu_ns);
    program_close(&process->program);
    os_quota_close(TAKE(process->quota));
}

/* Their last snapshots no longer stand for its sleepers. */
static void retake_threads(struct sampler *sampler, struct process *process)
{
    struct core *core = &sampler->core;
    vector_for_each (thread, &process->threads) {
        core_step_thread(core, &(*thread)->core, ON_MOVED, core->schedule.round_ns, NULL);
        if (process->core.account.is_paused)
            ledger_discard(&core->ledger, &(*thread)->core.account, core->schedule.last_round_ns);
        os_thread_forget_sleep((*thread)->subject.os);
    }
}

void roster_step(struct sampler *sampler, struct process *process, enum process_input input)
{
    unsigned duties = core_step_process(&process->core, input);
    if (duties & DUTY_BEGIN_PROGRAM)
        check_exec(map_find_pointer(&sampler->thread_by_tid, process->pid));
    if (duties & DUTY_END_PROGRAM) {
        /* The new program's other threads are in the clock, and have yet to report that time. */
        if (os_process_thread_count(process->program.os) != 1)
            ledger_defer_unexplained(&process->core.account);
        end_program(sampler, process, sampler->core.schedule.last_round_ns, 0);
    }
    if (duties & DUTY_BEGIN_PROGRAM)
        begin_program(sampler, process);
    if (duties & DUTY_SWITCH) {
        retake_threads(sampler, process);
        core_switch(&process->core);
    }
}

void roster_check_timer(struct sampler *sampler, struct thread *first)
{
    if (first->core.account.has_timer && !program_is_current(&first->process->program))
        roster_step(sampler, first->process, ON_MISMATCH);
}

static void read_program(struct sampler *sampler, struct process *process)
{
    struct os_image *known = &process->program.image;
    struct os_image image = {0};
    bool is_ready;
    struct error *error = os_process_read_image(process->program.os, &image, &is_ready);
    if (error || is_ready)
        roster_refuse(sampler, process, error);
    if (error || !is_ready) {
        buffer_deinit(&image.command);
        return;
    }
    bool is_same = process->program.id && image.witness.address == known->witness.address &&
                   image.witness.hash == known->witness.hash;
    buffer_deinit(&known->command);
    *known = image;
    roster_step(sampler, process, is_same ? ON_SAME_PROGRAM : ON_NEW_PROGRAM);
}

void roster_poll(struct sampler *sampler, struct process *process)
{
    struct python *python = process->program.python;
    if (!process->owes_poll || !core_knows_program(&process->core) ||
        !schedule_poll(&sampler->core.schedule, &process->core.schedule))
        return;
    process->owes_poll = false;
    bool is_paused = false;
    if (python && python_poll(python, &is_paused))
        retake_threads(sampler, process);
    roster_step(sampler, process, is_paused ? ON_PAUSE : ON_RESUME);
}

static void refresh_program(struct sampler *sampler, struct process *process)
{
    if (program_is_current(&process->program))
        program_refresh(&process->program);
    else
        roster_step(sampler, process, ON_MISMATCH);
}

bool roster_prepare_now(struct sampler *sampler, struct process *process)
{
    if (core_knows_program(&process->core) &&
        (process->program.code.is_doubtful || os_process_mappings_changed(process->program.os)))
        refresh_program(sampler, process);
    if (!core_knows_program(&process->core))
        read_program(sampler, process);
    process->owes_poll = true;
    roster_poll(sampler, process);
    return core_knows_program(&process->core);
}

bool roster_prepare(struct sampler *sampler, struct process *process)
{
    if (process->prepared_round == sampler->core.schedule.round)
        return core_knows_program(&process->core);
    process->prepared_round = sampler->core.schedule.round;
    return roster_prepare_now(sampler, process);
}

void roster_upkeep(struct sampler *sampler, struct process *process, bool is_last)
{
    const struct schedule *schedule = &sampler->core.schedule;
    struct program *program = &process->program;
    if (program->has_new_python)
        schedule_expect_names(schedule, &process->core.schedule);
    program->has_new_python = false;
    bool has_unknown_code = sampler->channel->process_with_unknown_code == program->id;
    if (!core_knows_program(&process->core) ||
        !(is_last || schedule_upkeep_is_due(schedule, &process->core.schedule, has_unknown_code)))
        return;

    uint64_t start_ns = os_now_ns();
    if (program->python)
        python_refresh_names(program->python);
    vector_for_each (thread, &process->threads) {
        if ((*thread)->subject.id)
            name_thread(sampler, *thread);
        roster_note_births(sampler);
    }
    if (is_last)
        return;
    roster_read_clock(sampler, process);
    if (has_unknown_code)
        sampler->channel->process_with_unknown_code = 0;
    if (has_unknown_code || schedule_mappings_are_old(schedule, program->code.refreshed_ns))
        refresh_program(sampler, process);
    schedule_count_upkeep(&process->core.schedule, process->threads.count, start_ns, os_now_ns());
}

/* Arrivals and departures */

/* Whether what is found now may have run before the recording. */
static bool is_attaching(const struct sampler *sampler)
{
    const struct schedule *schedule = &sampler->core.schedule;
    bool is_retry = sampler->sightings.follow_failure &&
                    schedule->round_ns < sampler->channel->start_ns + LONGEST_ATTACH_NS;
    return !sampler->options->command && (schedule->round <= 1 || is_retry);
}

static struct process *add_process(struct sampler *sampler, os_pid pid)
{
    AUTO_FREE struct process *process = calloc(1, sizeof(*process));
    if (!process || !vector_reserve(&sampler->processes, sampler->processes.count + 1))
        return NULL;
    struct os_process *os = os_process_open(sampler->tracker, pid);
    if (!os || !map_put(&sampler->process_by_pid, pid, (uintptr_t)process)) {
        os_process_close(os);
        return NULL;
    }
    process->pid = pid;
    process->program.os = os;
    process->program.events = &sampler->outbox;
    process->has_uncounted_past = is_attaching(sampler);
    if (process->has_uncounted_past)
        roster_read_clock(sampler, process);
    sampler->processes.items[sampler->processes.count++] = process;
    return TAKE(process);
}

static void add_thread(struct sampler *sampler, struct process *process,
                       const struct os_sighting *sighting)
{
    os_tid tid = sighting->tid;
    struct schedule *schedule = &sampler->core.schedule;
    AUTO_FREE struct thread *thread = calloc(1, sizeof(*thread));
    if (!thread || !vector_reserve(&process->threads, process->threads.count + 1))
        return;
    struct os_thread *os = os_thread_open(process->program.os, tid, &thread->subject);
    struct os_look look = {.activity = OS_GONE};
    if (os)
        os_thread_look(os, &look);
    if (look.activity == OS_GONE || !map_put(&sampler->thread_by_tid, tid, (uintptr_t)thread)) {
        os_thread_close(os);
        return;
    }
    bool is_first = tid == process->pid;
    thread->process = process;
    thread->subject =
        (struct subject){.program = &process->program, .os = os, .tid = tid, .is_first = is_first};
    /* A first thread that comes back is the one that called exec, and was counted until then. */
    struct reading past = {0};
    if (is_attaching(sampler) || (is_first && process->has_lost_first_thread))
        past = (struct reading){.cpu_ns = look.cpu_ns, .queued_ns = look.queued_ns};
    ledger_open(&thread->core.account, &process->core.account,
                schedule_time_of_birth(schedule, sighting->born_after_ns, sighting->born_by_ns),
                &past);
    process->has_lost_first_thread &= !is_first;
    if (schedule->round > 1)
        schedule->last_birth_ns = schedule->round_ns;
    if (process->program.id)
        begin_thread(sampler, thread);
    process->threads.items[process->threads.count++] = TAKE(thread);
    process->core.schedule.next_sort_ns = 0;
}

void roster_note_births(struct sampler *sampler)
{
    uint64_t now_ns = os_now_ns();
    if (schedule_notes_births(&sampler->core.schedule, now_ns))
        os_tracker_note_births(sampler->tracker, now_ns);
}

void roster_discover(struct sampler *sampler, bool thorough)
{
    sampler->sightings.threads.count = 0;
    os_tracker_discover(sampler->tracker, thorough, &sampler->sightings);
    vector_for_each (sighting, &sampler->sightings.threads) {
        if (map_find(&sampler->thread_by_tid, sighting->tid))
            continue;
        struct process *process = map_find_pointer(&sampler->process_by_pid, sighting->pid);
        if (!process)
            process = add_process(sampler, sighting->pid);
        if (process)
            add_thread(sampler, process, sighting);
        roster_note_births(sampler);
    }
    if (!is_attaching(sampler))
        return;
    vector_for_each (process, &sampler->processes) {
        if (roster_read_clock(sampler, *process))
            ledger_end_attach(&(*process)->core.account);
    }
}

static void free_thread(struct sampler *sampler, struct thread *thread)
{
    map_remove(&sampler->thread_by_tid, thread->subject.tid);
    os_thread_close(thread->subject.os);
    free(thread);
}

static void remove_process(struct sampler *sampler, struct process *process, uint64_t end_ns,
                           uint64_t tree_cpu_ns)
{
    tell_refusal(sampler, process);
    if (core_step_process(&process->core, ON_END) & DUTY_END_PROGRAM)
        end_program(sampler, process, end_ns, tree_cpu_ns);
    vector_for_each (thread, &process->threads)
        free_thread(sampler, *thread);
    vector_deinit(&process->threads);
    map_remove(&sampler->process_by_pid, process->pid);
    os_process_close(process->program.os);
    buffer_deinit(&process->program.image.command);
    error_free(process->refusal);
    free(process);
}

static void remove_gone_threads(struct sampler *sampler, struct process *process)
{
    if (!process->has_gone_threads && process->threads.count)
        return;
    process->has_gone_threads = false;
    process->core.schedule.next_sort_ns = 0;
    size_t kept = 0;
    vector_for_each (thread, &process->threads) {
        if ((*thread)->core.state == THREAD_GONE) {
            process->has_lost_first_thread |= (*thread)->subject.is_first;
            free_thread(sampler, *thread);
        } else {
            process->threads.items[kept++] = *thread;
        }
    }
    process->threads.count = kept;
    /* A thread that calls exec ends the first one, and then goes on under its id. */
    struct thread *first = map_find_pointer(&sampler->thread_by_tid, process->pid);
    /* If the process has just gone, assume the least that its clock could show. */
    bool has_clock = roster_read_clock(sampler, process);
    if (first)
        ledger_check_exec(&first->core.account,
                          has_clock ? process->core.account.clock_ns : first->core.account.cpu_ns);
    process->may_have_called_exec = true;
    if (first)
        roster_check_timer(sampler, first);
    else
        add_thread(sampler, process,
                   &(struct os_sighting){.pid = process->pid, .tid = process->pid});
}

void roster_remove_gone(struct sampler *sampler)
{
    size_t kept = 0;
    vector_for_each (item, &sampler->processes) {
        struct process *process = *item;
        remove_gone_threads(sampler, process);
        /*
         * The root stays, to be given the CPU time of descendants that were never seen. So does a
         * process with threads that we have yet to find, since one may exec under the first id.
         */
        if (process->threads.count || process->pid == sampler->root_pid ||
            os_process_thread_count(process->program.os) > 1)
            sampler->processes.items[kept++] = process;
        else
            remove_process(sampler, process, sampler->core.schedule.last_round_ns, 0);
    }
    sampler->processes.count = kept;
}

/* A process has a clock until its parent has waited for it. */
static bool is_reaped(struct os_process *os)
{
    uint64_t cpu_ns;
    return !os_process_cpu_time(os, &cpu_ns);
}

uint64_t roster_tree_cpu_time(struct sampler *sampler, const struct os_exit *exit)
{
    uint64_t cpu_ns = exit ? exit->cpu_ns : 0;
    vector_for_each (process, &sampler->processes) {
        struct os_process *os = (*process)->program.os;
        /*
         * One that has been reaped since its last look is in its parent's figure. For the others,
         * a clock that is newer than that look would show time that no thread has reported.
         */
        if ((*process)->pid == sampler->root_pid ? !exit : !is_reaped(os))
            cpu_ns += (*process)->core.account.clock_ns + os_process_children_cpu_time(os);
    }
    return cpu_ns - MIN_OF(cpu_ns, sampler->core.ledger.past_cpu_ns);
}

void roster_clear(struct sampler *sampler, uint64_t end_ns, uint64_t tree_cpu_ns)
{
    while (sampler->processes.count) {
        struct process *process = sampler->processes.items[--sampler->processes.count];
        remove_process(sampler, process, end_ns,
                       process->pid == sampler->root_pid ? tree_cpu_ns : 0);
    }
    if (sampler->refused_count > MOST_REFUSALS_TOLD)
        event_put_notice(&sampler->outbox, "%zu processes in all could not be recorded",
                         sampler->refused_count);
}

#include "recorder/sampler/roster.h"

#include "formats/base/duration.h"
#include "formats/base/hash.h"
#include "recorder/sampler/probed.h"

#define LONGEST_UPKEEP_INTERVAL_NS NS_PER_S
#define POLL_INTERVAL_NS (4 * NS_PER_MS)
#define UPKEEP_INTERVAL_PER_COST 100

/* A file that still looks half loaded after this has no writable segment. */
#define LONGEST_LOAD_NS (500 * NS_PER_MS)

uint64_t thread_take_cpu(struct sampler *sampler, struct thread *thread)
{
    uint64_t cpu_ns = thread->cpu_ns - thread->told_cpu_ns;
    thread->told_cpu_ns = thread->cpu_ns;
    sampler->accounted_cpu_ns += cpu_ns;
    return thread->process->is_paused || sampler->options->is_once ? 0 : cpu_ns;
}

uint64_t thread_take_wall(struct thread *thread, uint64_t time_ns)
{
    uint64_t wall_ns = time_ns - MIN_OF(time_ns, thread->told_until_ns);
    thread->told_until_ns += wall_ns;
    return thread->process->is_paused ? 0 : wall_ns;
}

void thread_send_still(struct sampler *sampler, struct thread *thread, uint64_t until_ns)
{
    if (sampler->options->is_once)
        return;
    uint64_t wall_ns = thread_take_wall(thread, until_ns);
    if (wall_ns && sampler->options->records_idle)
        event_put(&sampler->outbox, &(struct event){.type = EVENT_STILL,
                                                    .time_ns = until_ns,
                                                    .still = {thread->id, wall_ns, 0, false}});
}

void thread_send_unsampled(struct sampler *sampler, struct thread *thread, uint64_t until_ns,
                           uint64_t kept_cpu_ns)
{
    uint64_t wall_ns = thread_take_wall(thread, until_ns);
    uint64_t cpu_ns = thread->cpu_ns - thread->told_cpu_ns;
    cpu_ns -= MIN_OF(cpu_ns, kept_cpu_ns);
    thread->told_cpu_ns += cpu_ns;
    sampler->accounted_cpu_ns += cpu_ns;
    if (!thread->process->is_paused)
        event_put(&sampler->outbox, &(struct event){.type = EVENT_STILL,
                                                    .time_ns = thread->told_until_ns,
                                                    .still = {thread->id, wall_ns, cpu_ns, true}});
}

static void name_thread(struct sampler *sampler, struct thread *thread)
{
    AUTO_BUFFER struct buffer system_name = {0};
    const char *name = thread->python ? python_thread_name(thread->python) : NULL;
    if (!name && (!thread->name || (thread->has_moved && !thread->has_python_name))) {
        os_thread_name(thread->os, &system_name);
        name = system_name.size || !thread->name ? buffer_string(&system_name) : NULL;
    }
    thread->has_python_name |= name && !system_name.data;
    thread->has_moved = false;
    if (!name || (thread->name && strcmp(name, thread->name) == 0))
        return;
    free(thread->name);
    thread->name = strdup(name);
    event_put(&sampler->outbox,
              &(struct event){
                  .type = EVENT_THREAD,
                  .time_ns = sampler->round_ns,
                  .thread = {thread->id, thread->process->id, thread->tid, bytes_of_string(name)},
              });
}

static void bind_to_python(struct thread *thread)
{
    struct process *process = thread->process;
    python_thread_destroy(TAKE(thread->python));
    thread->has_old_orders = true;
    if (process->python)
        thread->python = python_thread_create(process->python, os_thread_own_tid(thread->os),
                                              thread->tid == process->pid);
}

/* Names are set soon after a thread or an interpreter starts, and seldom later. */
static void expect_new_names(struct sampler *sampler, struct process *process)
{
    process->upkeep_interval_ns = sampler->options->period_ns / 2;
    process->next_upkeep_ns = 0;
}

static void announce_thread(struct sampler *sampler, struct thread *thread)
{
    thread->id = ++sampler->last_thread_id;
    sampler->last_stir_ns = sampler->round_ns;
    bind_to_python(thread);
    name_thread(sampler, thread);
    expect_new_names(sampler, thread->process);
}

static void announce_thread_end(struct sampler *sampler, struct thread *thread, uint64_t end_ns)
{
    if (!thread->id)
        return;
    if (thread->python && python_thread_name(thread->python))
        name_thread(sampler, thread);
    if (thread->is_out_of_sight)
        thread_send_unsampled(sampler, thread, end_ns, 0);
    uint64_t wall_ns =
        thread_take_wall(thread, end_ns) + (uint64_t)MAX_OF(thread->wall_balance_ns, 0);
    if (sampler->options->is_once || (thread->asleep_since_ns && !sampler->options->records_idle))
        wall_ns = 0;
    event_put(&sampler->outbox,
              &(struct event){
                  .type = EVENT_THREAD_END,
                  .time_ns = thread->told_until_ns,
                  .thread_end = {thread->id, wall_ns, thread_take_cpu(sampler, thread)},
              });
    python_thread_destroy(TAKE(thread->python));
    free(TAKE(thread->name));
    /* The kernel takes the timer from a thread in some kinds of exec. */
    probed_unwatch(sampler, thread);
    thread->id = thread->asleep_since_ns = thread->next_look_ns = 0;
    thread->wall_balance_ns = thread->unsampled_looks = 0;
    thread->has_python_name = thread->is_out_of_sight = false;
}

/* `extra_cpu_ns` is put down to it, beyond its own. */
static void announce_process_end(struct sampler *sampler, struct process *process, uint64_t end_ns,
                                 uint64_t extra_cpu_ns)
{
    if (!process->id)
        return;
    vector_for_each (thread, &process->threads)
        announce_thread_end(sampler, *thread, end_ns);
    uint64_t unclaimed_ns = process->clock_ns - MIN_OF(process->clock_ns, process->seen_cpu_ns);
    process->seen_cpu_ns += unclaimed_ns;
    process->known_gap_ns = 0;
    sampler->accounted_cpu_ns += unclaimed_ns;
    /* One snapshot covers no time, so none of it went unseen. */
    uint64_t unseen_ns = sampler->options->is_once ? 0 : unclaimed_ns + extra_cpu_ns;
    event_put(&sampler->outbox, &(struct event){
                                    .type = EVENT_PROCESS_END,
                                    .time_ns = end_ns,
                                    .process_end = {process->id, unseen_ns},
                                });
    python_destroy(TAKE(process->python));
    code_map_deinit(&process->code);
    memset(process->probe_ranges, 0, sizeof(process->probe_ranges));
    process->probe_ranges_learnt = 0;
    process->id = 0;
    process->has_replaced_image = process->is_refused = process->is_paused = false;
}

static void set_python(struct sampler *sampler, struct process *process, struct python *python)
{
    struct python *old = process->python;
    process->python = python;
    vector_for_each (thread, &process->threads) {
        if ((*thread)->id)
            bind_to_python(*thread);
    }
    python_destroy(old);
    expect_new_names(sampler, process);
}

static const struct os_mapping *main_program(const struct process *process)
{
    vector_for_each (range, &process->code.ranges) {
        if (range->mapping.is_executable && range->mapping.base)
            return &range->mapping;
    }
    return NULL;
}

static void search_for_python(struct sampler *sampler, struct process *process)
{
    uint64_t last_base = 0;
    bool is_still_mapped = false;
    vector_for_each (range, &process->code.ranges)
        is_still_mapped |= range->mapping.base == process->python_base;
    if (process->python && !is_still_mapped)
        set_python(sampler, process, NULL);

    vector_for_each (range, &process->code.ranges) {
        const struct os_mapping *mapping = &range->mapping;
        if (process->python || range->was_searched || mapping->kind != OS_MAPPING_FILE ||
            !mapping->base)
            continue;
        if (!mapping->is_loaded) {
            process->code.is_doubtful |=
                process->code.refreshed_ns - range->seen_ns < LONGEST_LOAD_NS;
            continue;
        }
        range->was_searched = true;
        struct python *python = mapping->base == last_base
                                    ? NULL
                                    : python_create(process->os, process->id, mapping,
                                                    main_program(process), &sampler->outbox);
        last_base = mapping->base;
        if (python) {
            /* Reading it shows that it is still there, so no snapshot need pay for the witness. */
            code_map_trust(&process->code, mapping->base);
            process->python_base = mapping->base;
            set_python(sampler, process, python);
        }
    }
}

void roster_refresh_code(struct sampler *sampler, struct process *process)
{
    code_map_refresh(&process->code, process->os, process->id, &sampler->outbox);
    search_for_python(sampler, process);
}

void roster_refuse(struct sampler *sampler, struct process *process, struct error *reason)
{
    if (!process->is_refused)
        event_put_notice(&sampler->outbox, "%s", reason->message);
    process->is_refused = true;
    error_free(reason);
}

static bool announce_process(struct sampler *sampler, struct process *process)
{
    bool is_ready;
    struct error *error = os_process_read_image(process->os, &process->image, &is_ready);
    if (error)
        roster_refuse(sampler, process, error);
    if (error || !is_ready)
        return false;
    process->id = ++sampler->last_process_id;
    process->is_refused = false;
    const struct os_image *image = &process->image;
    event_put(&sampler->outbox, &(struct event){
                                    .type = EVENT_PROCESS,
                                    .time_ns = sampler->round_ns,
                                    .process = {process->id,
                                                process->pid,
                                                image->parent_pid,
                                                image->own_pid,
                                                {image->command.data, image->command.size}},
                                });
    roster_refresh_code(sampler, process);
    return true;
}

static bool image_is_current(struct process *process)
{
    const struct os_witness *witness = &process->image.witness;
    uint8_t bytes[ARCH_PAGE_SIZE];
    return !witness->size ||
           (os_process_read(process->os, witness->address, bytes, witness->size) &&
            hash_bytes(0, bytes, witness->size) == witness->hash);
}

/* A process that is ending looks like one that is between programs, and keeps its name. */
static bool has_new_image(struct sampler *sampler, struct process *process)
{
    struct os_image image = {0};
    bool is_ready;
    struct error *error = os_process_read_image(process->os, &image, &is_ready);
    buffer_deinit(&image.command);
    if (error)
        roster_refuse(sampler, process, error);
    if (error || !is_ready)
        return false;
    const struct os_witness *old = &process->image.witness;
    process->has_replaced_image =
        image.witness.address != old->address || image.witness.hash != old->hash;
    return process->has_replaced_image;
}

void roster_poll(struct sampler *sampler, struct process *process)
{
    if (!process->owes_poll || sampler->round_ns < process->next_poll_ns)
        return;
    bool is_paused = false;
    bool has_changed = process->python && python_poll(process->python, &is_paused);
    process->owes_poll = false;
    process->next_poll_ns = sampler->round_ns + POLL_INTERVAL_NS;
    if (!has_changed && is_paused == process->is_paused)
        return;
    vector_for_each (thread, &process->threads) {
        /* What passed during a pause belongs to no sample. */
        if (process->is_paused) {
            thread_take_wall(*thread, sampler->last_round_ns);
            thread_take_cpu(sampler, *thread);
        }
        os_thread_forget_sleep((*thread)->os);
        (*thread)->next_look_ns = 0;
    }
    process->is_paused = is_paused;
}

bool roster_prepare(struct sampler *sampler, struct process *process)
{
    if (process->prepared_round != sampler->counters.rounds) {
        process->prepared_round = sampler->counters.rounds;
        if (process->id && !process->has_replaced_image &&
            (process->code.is_doubtful || os_process_mappings_changed(process->os))) {
            process->has_replaced_image = !image_is_current(process);
            if (!process->has_replaced_image)
                roster_refresh_code(sampler, process);
        }
        if (process->has_replaced_image && has_new_image(sampler, process))
            announce_process_end(sampler, process, sampler->last_round_ns, 0);
        if (!process->id && announce_process(sampler, process)) {
            vector_for_each (thread, &process->threads)
                announce_thread(sampler, *thread);
        }
        process->owes_poll = true;
        roster_poll(sampler, process);
    }
    return process->id && !process->has_replaced_image;
}

void roster_upkeep(struct sampler *sampler, struct process *process, bool is_forced)
{
    uint64_t start_ns = sampler->round_ns;
    bool has_unknown_code = sampler->channel->process_with_unknown_code == process->id;
    bool is_due = (has_unknown_code || start_ns >= process->next_upkeep_ns) &&
                  start_ns >= process->upkeep_allowed_ns;
    if (!process->id || process->has_replaced_image ||
        !(is_forced || (is_due && process->has_moved)))
        return;
    start_ns = os_now_ns();
    if (process->python)
        python_refresh_names(process->python);
    vector_for_each (thread, &process->threads) {
        if (!(*thread)->is_gone)
            name_thread(sampler, *thread);
    }
    (void)!os_process_cpu_time(process->os, &process->clock_ns);
    /* Writable code, as JIT compilers make it, escapes the quick test. */
    bool is_stale =
        has_unknown_code || start_ns - process->code.refreshed_ns > LONGEST_UPKEEP_INTERVAL_NS;
    if (has_unknown_code)
        sampler->channel->process_with_unknown_code = 0;
    if (!is_forced && is_stale && image_is_current(process))
        roster_refresh_code(sampler, process);

    uint64_t end_ns = os_now_ns();
    process->has_moved = false;
    process->next_upkeep_ns = end_ns + process->upkeep_interval_ns;
    process->upkeep_allowed_ns = end_ns + MIN_OF((end_ns - start_ns) * UPKEEP_INTERVAL_PER_COST,
                                                 5 * LONGEST_UPKEEP_INTERVAL_NS);
    process->upkeep_interval_ns =
        MIN_OF(process->upkeep_interval_ns * 2, LONGEST_UPKEEP_INTERVAL_NS);
}

static bool had_a_past(const struct sampler *sampler)
{
    return !sampler->options->command && sampler->counters.rounds <= 1;
}

static struct process *add_process(struct sampler *sampler, os_pid pid)
{
    AUTO_FREE struct process *process = calloc(1, sizeof(*process));
    if (!process || !vector_reserve(&sampler->processes, sampler->processes.count + 1))
        return NULL;
    process->pid = pid;
    process->os = os_process_open(sampler->tracker, pid);
    if (!process->os || !map_put(&sampler->process_by_pid, pid, (uintptr_t)process)) {
        os_process_close(process->os);
        return NULL;
    }
    if (had_a_past(sampler) && os_process_cpu_time(process->os, &process->clock_ns)) {
        process->seen_cpu_ns = process->clock_ns;
        sampler->past_cpu_ns += process->clock_ns + os_process_children_cpu_time(process->os);
    }
    sampler->processes.items[sampler->processes.count++] = process;
    return TAKE(process);
}

static void add_thread(struct sampler *sampler, struct process *process, os_tid tid)
{
    AUTO_FREE struct thread *thread = malloc(sizeof(*thread));
    if (!thread || !vector_reserve(&process->threads, process->threads.count + 1))
        return;
    *thread =
        (struct thread){.tid = tid, .process = process, .told_until_ns = sampler->last_round_ns};
    thread->os = os_thread_open(process->os, tid, thread);
    struct os_look look = {.activity = OS_GONE};
    if (thread->os)
        os_thread_look(thread->os, &look);
    if (look.activity == OS_GONE || !map_put(&sampler->thread_by_tid, tid, (uintptr_t)thread)) {
        os_thread_close(thread->os);
        return;
    }
    if (had_a_past(sampler)) {
        thread->cpu_ns = thread->told_cpu_ns = look.cpu_ns;
        thread->queued_ns = thread->told_queued_ns = look.queued_ns;
    }
    if (sampler->counters.rounds > 1)
        sampler->last_birth_ns = sampler->round_ns;
    if (process->id)
        announce_thread(sampler, thread);
    process->threads.items[process->threads.count++] = TAKE(thread);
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
            add_thread(sampler, process, sighting->tid);
    }
}

static void free_thread(struct sampler *sampler, struct thread *thread)
{
    map_remove(&sampler->thread_by_tid, thread->tid);
    probed_unwatch(sampler, thread);
    os_thread_close(thread->os);
    vector_deinit(&thread->plan.pages);
    free(thread);
}

static void free_process(struct sampler *sampler, struct process *process)
{
    vector_for_each (thread, &process->threads)
        free_thread(sampler, *thread);
    vector_deinit(&process->threads);
    map_remove(&sampler->process_by_pid, process->pid);
    os_process_close(process->os);
    buffer_deinit(&process->image.command);
    free(process);
}

/* A thread that calls exec ends the first one, and then goes on under its id. */
static void revive_first_thread(struct sampler *sampler, struct process *process)
{
    if (map_find(&sampler->thread_by_tid, process->pid))
        return;
    add_thread(sampler, process, process->pid);
    struct thread *thread = map_find_pointer(&sampler->thread_by_tid, process->pid);
    if (!thread)
        return;
    /* Its time so far was told under its old id. */
    struct os_look look;
    os_thread_look(thread->os, &look);
    if (look.activity != OS_GONE) {
        thread->cpu_ns = thread->told_cpu_ns = look.cpu_ns;
        thread->queued_ns = thread->told_queued_ns = look.queued_ns;
    }
}

static void remove_gone_threads(struct sampler *sampler, struct process *process)
{
    size_t kept = 0;
    vector_for_each (thread, &process->threads) {
        if ((*thread)->is_gone) {
            announce_thread_end(sampler, *thread, sampler->last_round_ns);
            free_thread(sampler, *thread);
        } else {
            process->threads.items[kept++] = *thread;
        }
    }
    if (kept == process->threads.count)
        return;
    process->threads.count = kept;
    (void)!os_process_cpu_time(process->os, &process->clock_ns);
    revive_first_thread(sampler, process);
}

void roster_remove_gone(struct sampler *sampler)
{
    size_t kept = 0;
    vector_for_each (item, &sampler->processes) {
        struct process *process = *item;
        remove_gone_threads(sampler, process);
        /* The root stays, to be given the CPU time of descendants that were never seen. */
        if (process->threads.count || process->pid == sampler->root_pid) {
            sampler->processes.items[kept++] = process;
        } else {
            announce_process_end(sampler, process, sampler->last_round_ns, 0);
            free_process(sampler, process);
        }
    }
    sampler->processes.count = kept;
}

uint64_t roster_tree_cpu_time(const struct sampler *sampler)
{
    uint64_t cpu_ns = 0;
    vector_for_each (process, &sampler->processes)
        cpu_ns += (*process)->clock_ns + os_process_children_cpu_time((*process)->os);
    return cpu_ns - MIN_OF(cpu_ns, sampler->past_cpu_ns);
}

void roster_clear(struct sampler *sampler, uint64_t end_ns, uint64_t tree_cpu_ns)
{
    /* The root is the first, so it comes last. */
    while (sampler->processes.count) {
        struct process *process = sampler->processes.items[--sampler->processes.count];
        uint64_t own_ns = process->clock_ns - MIN_OF(process->clock_ns, process->seen_cpu_ns);
        vector_for_each (thread, &process->threads)
            own_ns += (*thread)->cpu_ns - (*thread)->told_cpu_ns;
        uint64_t unseen_ns = tree_cpu_ns - MIN_OF(tree_cpu_ns, sampler->accounted_cpu_ns + own_ns);
        announce_process_end(sampler, process, end_ns,
                             process->pid == sampler->root_pid ? unseen_ns : 0);
        free_process(sampler, process);
    }
}

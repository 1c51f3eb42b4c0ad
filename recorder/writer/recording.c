#include "recorder/writer/recording.h"

#include "formats/base/duration.h"
#include "recorder/writer/wait_chunk.h"
#include "schema/raw.pb-c.h"

#define MOST_THREAD_NAME_BYTES 1024U

/* Stands for the threads of a process that came and went between two looks. */
#define UNSEEN_THREADS "[unseen threads]"

struct error *recording_init(struct recording *recording, const struct writer_options *options)
{
    *recording = (struct recording){.options = options, .rows.epoch = &recording->epoch};
    return binary_store_init(&recording->store, options);
}

static void thread_destroy(struct thread *thread)
{
    buffer_deinit(&thread->name);
    free(thread);
}

static void *pointer_in(const struct map_entry *entry)
{
    return (void *)(uintptr_t)entry->value;
}

static void free_ended(struct recording *recording)
{
    vector_for_each (thread, &recording->ended_threads)
        thread_destroy(*thread);
    vector_for_each (process, &recording->ended_processes)
        process_destroy(*process, recording->latest_ns);
    recording->ended_threads.count = recording->ended_processes.count = 0;
}

void recording_deinit(struct recording *recording)
{
    free_ended(recording);
    vector_deinit(&recording->ended_threads);
    vector_deinit(&recording->ended_processes);
    map_for_each (entry, &recording->threads)
        thread_destroy(pointer_in(entry));
    map_for_each (entry, &recording->processes)
        process_destroy(pointer_in(entry), recording->latest_ns);
    map_deinit(&recording->threads);
    map_deinit(&recording->processes);
    kernel_symbols_deinit(&recording->kernel_symbols);
    source_witness_deinit(&recording->source_witness);
    binary_store_deinit(&recording->store);
    binary_set_deinit(&recording->binaries);
    stack_builder_deinit(&recording->builder);
    task_log_deinit(&recording->task_log);
    heap_log_deinit(&recording->heap_log);
    rows_deinit(&recording->rows);
    epoch_deinit(&recording->epoch);
    batch_deinit(&recording->batch);
}

/* Threads */

static void declare_thread(const struct thread *thread, struct batch *batch)
{
    Raw__Thread message = RAW__THREAD__INIT;
    message.id = thread->account.thread_id;
    message.process_id = thread->process_id;
    message.tid = thread->tid;
    message.name = message_bytes(thread->name.data, thread->name.size);
    batch_declare(batch, DECLARE_THREAD, &message.base);
}

static void name_thread(struct thread *thread, struct bytes name, struct batch *batch)
{
    buffer_clear(&thread->name);
    buffer_put(&thread->name, name.data, MIN_OF(name.size, MOST_THREAD_NAME_BYTES));
    declare_thread(thread, batch);
}

static struct thread *thread_create(struct recording *recording, uint64_t process_id, os_tid tid)
{
    struct thread *thread = malloc(sizeof(*thread));
    if (batch_check(&recording->batch, thread))
        *thread = (struct thread){
            .account.thread_id = ++recording->last_thread_id,
            .process_id = process_id,
            .tid = tid,
        };
    return thread;
}

static void handle_thread(struct recording *recording, const struct thread_event *event)
{
    struct thread *thread = map_find_pointer(&recording->threads, event->id);
    if (!thread) {
        thread = thread_create(recording, event->process, event->tid);
        if (!thread)
            return;
        if (!batch_check(&recording->batch,
                         map_put(&recording->threads, event->id, (uintptr_t)thread))) {
            thread_destroy(thread);
            return;
        }
        recording->totals.threads++;
    }
    name_thread(thread, event->name, &recording->batch);
}

/* Keeps the worst few, in order. */
static void rank_trouble(struct writer_totals *totals, const struct thread *thread)
{
    struct writer_troubled_thread *ranks = totals->troubled;
    size_t at = ARRAY_COUNT(totals->troubled);
    for (; at && ranks[at - 1].unwind_failed < thread->unwind_failed; at--) {
        if (at < ARRAY_COUNT(totals->troubled))
            ranks[at] = ranks[at - 1];
    }
    if (at == ARRAY_COUNT(totals->troubled))
        return;
    ranks[at] =
        (struct writer_troubled_thread){thread->tid, "", thread->snapshots, thread->unwind_failed};
    if (thread->name.size)
        memcpy(ranks[at].name, thread->name.data,
               MIN_OF(thread->name.size, sizeof(ranks[at].name) - 1));
}

/* Consumes the thread, unless memory runs out. */
static bool end_thread(struct recording *recording, struct thread *thread, uint64_t time_ns,
                       const struct thread_end_event *end)
{
    if (!batch_check(&recording->batch, vector_append(&recording->ended_threads, thread)))
        return false;
    rows_add_time(&recording->rows, &thread->account, time_ns, end->wall_ns, end->cpu_ns,
                  end->wait);
    task_log_continue(&recording->task_log, thread->account.thread_id, time_ns, end->wall_ns,
                      &recording->epoch);
    task_log_forget_thread(&recording->task_log, thread->account.thread_id);
    recording->totals.cpu_ns += end->cpu_ns;
    rank_trouble(&recording->totals, thread);
    return true;
}

static void handle_thread_end(struct recording *recording, const struct thread_end_event *event,
                              uint64_t time_ns)
{
    struct thread *thread = map_find_pointer(&recording->threads, event->id);
    if (thread && end_thread(recording, thread, time_ns, event))
        map_remove(&recording->threads, event->id);
}

/* Samples */

/* Code without a file needs its names saved, and code with one may need the file saved. */
static void notice_new_frames(struct recording *recording)
{
    const struct sample_block *block = &recording->batch.block;
    struct epoch *epoch = &recording->epoch;
    for (; recording->frames_noticed < block->frames.count; recording->frames_noticed++) {
        const struct raw_frame *frame = &block->frames.items[recording->frames_noticed];
        if (frame->kind > RAW_FRAME_RETURN || !frame->owner)
            continue;
        struct mapping *mapping = epoch->mappings.items[frame->owner - 1];
        uint64_t address = mapping->start + frame->offset - (frame->kind == RAW_FRAME_RETURN);
        if (mapping->is_kernel) {
            kernel_symbols_declare(&recording->kernel_symbols, address, frame->owner, epoch);
        } else if (mapping->binary->module) {
            binary_store_add(&recording->store, mapping);
        } else {
            struct process *process = map_find_pointer(&recording->processes, mapping->process);
            if (process)
                jit_names_note(&process->jit_names, address, frame->owner, epoch);
        }
    }
}

static void count_snapshot(struct writer_totals *totals, struct thread *thread,
                           const struct snapshot_event *snapshot, uint32_t markers)
{
    bool has_failed = markers >> RAW_MARKER_UNWIND_FAILED & 1;
    thread->snapshots++;
    thread->unwind_failed += has_failed;
    totals->snapshots++;
    totals->running_snapshots += (snapshot->state & SAMPLE_RUNNING) != 0;
    totals->running_wall_ns += snapshot->state & SAMPLE_RUNNING ? snapshot->wall_ns : 0;
    totals->unwind_failed += has_failed;
    totals->truncated += markers >> RAW_MARKER_TRUNCATED & 1;
    const struct python_frame *leaf = snapshot->python_frames.data;
    totals->unfinished += markers >> RAW_MARKER_TRUNCATED & 1 && snapshot->python_frames.size &&
                          leaf->function == PYTHON_FRAME_GAP;
    totals->unmatched += markers >> RAW_MARKER_UNMATCHED & 1;
    totals->cpu_ns += snapshot->cpu_ns;
}

/* Tells the sampler what unwinding has shown. */
static void pass_hints(const struct recording *recording, struct thread *thread,
                       struct process *process, const struct snapshot_event *snapshot,
                       struct built_stack stack)
{
    const struct writer_options *options = recording->options;
    /* A coroutine can have a root of its own, further down on the same stack. */
    if (stack.root > thread->stack_root && options->found_stack_root) {
        thread->stack_root = stack.root;
        options->found_stack_root(options->context, snapshot->thread, stack.root);
    }
    if (stack.unknown_pc && stack.unknown_pc != process->last_unknown_pc &&
        options->met_unknown_code) {
        process->last_unknown_pc = stack.unknown_pc;
        options->met_unknown_code(options->context, process->id);
    }
}

static void handle_snapshot(struct recording *recording, const struct snapshot_event *snapshot,
                            uint64_t time_ns)
{
    struct thread *thread = map_find_pointer(&recording->threads, snapshot->thread);
    struct process *process =
        thread ? map_find_pointer(&recording->processes, thread->process_id) : NULL;
    if (!process)
        return;
    struct epoch *epoch = &recording->epoch;
    struct built_stack stack =
        stack_build(&recording->builder, process, snapshot, false, time_ns, epoch);
    struct activity activity = {
        .stack = stack.id,
        .tag_set = slots_id(&process->tag_sets, snapshot->tag_set, DECLARE_TAG_SET, epoch),
        .state = snapshot->state & (SAMPLE_RUNNING | SAMPLE_HOLDS_GIL),
    };
    rows_add_snapshot(&recording->rows, &thread->account, time_ns, snapshot, activity);
    struct task_sample sample = {process->id, thread->account.thread_id, stack.id, activity.tag_set,
                                 snapshot->task_frames};
    if (stack.is_greenlet && !sample.frames && recording->options->records_tasks)
        sample.frames = UINT32_MAX;
    task_log_sample(&recording->task_log, sample, snapshot, time_ns, epoch);
    notice_new_frames(recording);
    count_snapshot(&recording->totals, thread, snapshot, stack.markers);
    pass_hints(recording, thread, process, snapshot, stack);
}

static void handle_allocation(struct recording *recording, const struct allocation_event *event,
                              uint64_t time_ns)
{
    const struct snapshot_event *snapshot = &event->snapshot;
    struct thread *thread = map_find_pointer(&recording->threads, snapshot->thread);
    struct process *process =
        thread ? map_find_pointer(&recording->processes, thread->process_id) : NULL;
    if (!process)
        return;
    struct epoch *epoch = &recording->epoch;
    struct built_stack stack =
        stack_build(&recording->builder, process, snapshot, true, time_ns, epoch);
    struct heap_origin origin = {
        process->id, thread->account.thread_id, snapshot->thread, stack.id,
        slots_id(&process->tag_sets, snapshot->tag_set, DECLARE_TAG_SET, epoch)};
    heap_log_allocate(&recording->heap_log, origin, event, time_ns, epoch);
    notice_new_frames(recording);
    pass_hints(recording, thread, process, snapshot, stack);
}

static void handle_still(struct recording *recording, const struct still_event *event,
                         uint64_t time_ns)
{
    struct thread *thread = map_find_pointer(&recording->threads, event->thread);
    if (!thread)
        return;
    if (event->is_unsampled)
        rows_add_unsampled(&recording->rows, &thread->account, time_ns, event->wall_ns,
                           event->cpu_ns, event->wait);
    else
        rows_add_time(&recording->rows, &thread->account, time_ns, event->wall_ns, event->cpu_ns,
                      event->wait);
    if (event->is_unsampled)
        task_log_forget_thread(&recording->task_log, thread->account.thread_id);
    else if (event->wall_ns)
        task_log_continue(&recording->task_log, thread->account.thread_id, time_ns, event->wall_ns,
                          &recording->epoch);
    recording->totals.cpu_ns += event->cpu_ns;
}

static void handle_task(struct recording *recording, struct process *process,
                        const struct event *event)
{
    const struct thread *thread = map_find_pointer(&recording->threads, event->task.thread);
    task_log_change(&recording->task_log, process, thread ? thread->account.thread_id : 0,
                    &event->task, event->time_ns, &recording->epoch);
}

static void handle_inspection(struct recording *recording, const struct inspection_event *event)
{
    const struct thread *thread = map_find_pointer(&recording->threads, event->thread);
    if (thread)
        wait_chunk_put(&recording->batch, thread->account.thread_id, event);
}

/* Processes */

static void handle_process(struct recording *recording, const struct process_event *event)
{
    if (map_find(&recording->processes, event->id))
        return;
    struct process *process = process_create(event, &recording->binaries);
    if (!batch_check(&recording->batch,
                     process && map_put(&recording->processes, event->id, (uintptr_t)process))) {
        process_destroy(process, 0);
        return;
    }
    recording->totals.processes++;
    process_declare(process, &recording->batch);
}

static void end_process(struct recording *recording, struct process *process, uint64_t time_ns,
                        uint64_t unclaimed_cpu_ns)
{
    struct thread *unseen =
        unclaimed_cpu_ns >= NS_PER_US ? thread_create(recording, process->id, 0) : NULL;
    if (unseen) {
        name_thread(unseen, bytes_of_string(UNSEEN_THREADS), &recording->batch);
        if (!end_thread(recording, unseen, time_ns,
                        &(struct thread_end_event){.cpu_ns = unclaimed_cpu_ns}))
            thread_destroy(unseen);
    }
    jit_names_update(&process->jit_names, &recording->epoch);
    task_log_end_process(&recording->task_log, process->id, time_ns, &recording->epoch);
    resident_log_change(&recording->resident_log, process, 0, time_ns, &recording->epoch);
    /* Its binaries stay until the flush, for the next process of a shell script or a build. */
    if (batch_check(&recording->batch, vector_append(&recording->ended_processes, process)))
        map_remove(&recording->processes, process->id);
}

static void handle_within_process(struct recording *recording, uint64_t id,
                                  const struct event *event)
{
    struct process *process = map_find_pointer(&recording->processes, id);
    struct epoch *epoch = &recording->epoch;
    if (!process)
        return;
    if (event->type == EVENT_INTERPRETER)
        process_set_interpreter(process, &event->interpreter, epoch);
    else if (event->type == EVENT_PROCESS_END)
        end_process(recording, process, event->time_ns, event->process_end.unclaimed_cpu_ns);
    else if (event->type == EVENT_THREAD)
        handle_thread(recording, &event->thread);
    else if (event->type == EVENT_TASK)
        handle_task(recording, process, event);
    else if (event->type == EVENT_HEAP_END)
        heap_log_end_process(&recording->heap_log, id, event->time_ns, epoch);
    else if (event->type == EVENT_RESIDENT)
        resident_log_change(&recording->resident_log, process, event->resident.bytes,
                            event->time_ns, epoch);
    else if (event->type == EVENT_MAPPING)
        process_map(process, &event->mapping, recording->options->heap_library, event->time_ns,
                    epoch);
    else if (event->type == EVENT_UNMAPPING)
        process_unmap(process, event->unmapping.start, event->time_ns, epoch);
    else if (event->type == EVENT_FUNCTION)
        process_set_function(process, &event->function, &recording->source_witness, epoch);
    else
        process_set_tags(process, &event->tag_set, epoch);
}

static uint64_t process_named_by(const struct event *event)
{
    switch (event->type) {
    case EVENT_INTERPRETER:
        return event->interpreter.process;
    case EVENT_PROCESS_END:
        return event->process_end.id;
    case EVENT_THREAD:
        return event->thread.process;
    case EVENT_MAPPING:
        return event->mapping.process;
    case EVENT_UNMAPPING:
        return event->unmapping.process;
    case EVENT_FUNCTION:
        return event->function.process;
    case EVENT_TASK:
        return event->task.process;
    case EVENT_HEAP_END:
        return event->heap_end.process;
    case EVENT_RESIDENT:
        return event->resident.process;
    case EVENT_TAG_SET:
        return event->tag_set.process;
    default:
        return MAP_NO_KEY;
    }
}

void recording_handle(struct recording *recording, const struct event *event)
{
    recording->latest_ns = MAX_OF(recording->latest_ns, event->time_ns);
    if (event->type == EVENT_SNAPSHOT)
        handle_snapshot(recording, &event->snapshot, event->time_ns);
    else if (event->type == EVENT_STILL)
        handle_still(recording, &event->still, event->time_ns);
    else if (event->type == EVENT_ALLOCATION)
        handle_allocation(recording, &event->allocation, event->time_ns);
    else if (event->type == EVENT_FREE)
        heap_log_free(&recording->heap_log, &event->freed, event->time_ns, &recording->epoch);
    else if (event->type == EVENT_INSPECTION)
        handle_inspection(recording, &event->inspection);
    else if (event->type == EVENT_THREAD_END)
        handle_thread_end(recording, &event->thread_end, event->time_ns);
    else if (event->type == EVENT_PROCESS)
        handle_process(recording, &event->process);
    else
        handle_within_process(recording, process_named_by(event), event);
}

/* Flushes and epochs */

void recording_seal(struct recording *recording, bool ends_file)
{
    rows_settle(&recording->rows);
    vector_for_each (thread, &recording->ended_threads)
        rows_write_off(&recording->rows, &(*thread)->account);
    if (ends_file) {
        map_for_each (entry, &recording->threads)
            rows_write_off(&recording->rows, &((struct thread *)pointer_in(entry))->account);
    }
    map_for_each (entry, &recording->processes)
        jit_names_update(&((struct process *)pointer_in(entry))->jit_names, &recording->epoch);
    task_log_flush(&recording->task_log, recording->latest_ns, &recording->epoch);
    batch_seal(&recording->batch);
    recording->frames_noticed = 0;
    free_ended(recording);
}

/* They are sealed with the header: a file that ended between the two would show an empty heap. */
static void carry_heap(struct recording *recording, const struct epoch *earlier)
{
    struct heap_log *log = &recording->heap_log;
    size_t left = log->living.count;
    map_for_each (entry, &log->living) {
        heap_log_carry(log, entry->key, &recording->threads, &recording->epoch, earlier);
        notice_new_frames(recording);
        if (--left == 0 || batch_is_full(&recording->batch))
            recording_seal(recording, false);
    }
}

void recording_start_epoch(struct recording *recording, const ProtobufCMessage *header,
                           uint64_t file_start_ns)
{
    struct batch *batch = &recording->batch;
    CLEANUP(epoch_deinit) struct epoch earlier = recording->epoch;
    if (!batch_check(batch,
                     epoch_init(&recording->epoch, batch, earlier.number + 1, file_start_ns)))
        return;
    batch_put_message(batch, CHUNK_HEADER, header);
    map_for_each (entry, &recording->processes) {
        process_declare(pointer_in(entry), batch);
        resident_log_carry(pointer_in(entry), &recording->epoch);
    }
    map_for_each (entry, &recording->threads) {
        struct thread *thread = pointer_in(entry);
        declare_thread(thread, batch);
        rows_carry(&recording->rows, &thread->account, &earlier);
        notice_new_frames(recording);
        if (batch_is_full(batch))
            recording_seal(recording, false);
    }
    task_log_carry(&recording->task_log, &recording->epoch, &earlier);
    notice_new_frames(recording);
    carry_heap(recording, &earlier);
}

void recording_get_totals(const struct recording *recording, struct writer_totals *totals_ret)
{
    *totals_ret = recording->totals;
    map_for_each (entry, &recording->threads)
        rank_trouble(totals_ret, pointer_in(entry));
}

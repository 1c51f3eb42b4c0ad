#include "formats/raw/recording.h"

#include <inttypes.h>

/* As nanoseconds, a time up to this fits an index. */
#define MOST_TASK_US (UINT64_C(1) << 47)

/* A pebibyte. */
#define MOST_KIBIBYTES (UINT64_C(1) << 40)

enum {
    TASK_OVERHEAD = 256,
};

/* A process or thread, which outlives its epoch. */
struct task {
    ProtobufCMessage *message;
    uint64_t epoch_serial;
    size_t cost;
};

static void free_message(const void *message)
{
    protobuf_c_message_free_unpacked((ProtobufCMessage *)message, NULL);
}

/* Null when out of memory. */
static void *copy_message(const ProtobufCMessage *message)
{
    AUTO_FREE uint8_t *packed = malloc(protobuf_c_message_get_packed_size(message) + 1);
    if (!packed)
        return NULL;
    size_t size = protobuf_c_message_pack(message, packed);
    return protobuf_c_message_unpack(message->descriptor, NULL, size, packed);
}

static void task_destroy(struct recording *recording, struct task *task)
{
    if (!task)
        return;
    recording->task_bytes -= task->cost;
    free_message(task->message);
    free(task);
}

/* Running out of memory here only loses tasks, whose samples are then counted as dropped. */
static void forget_tasks_before(struct recording *recording, struct map *tasks, uint64_t serial)
{
    struct map kept = {0};
    map_for_each (entry, tasks) {
        struct task *task = map_find_pointer(tasks, entry->key);
        if (task->epoch_serial < serial || !map_put(&kept, entry->key, entry->value))
            task_destroy(recording, task);
    }
    map_deinit(tasks);
    *tasks = kept;
}

void recording_forget_old_tasks(struct recording *recording)
{
    forget_tasks_before(recording, &recording->processes, recording->epoch_serial);
    forget_tasks_before(recording, &recording->threads, recording->epoch_serial);
    forget_tasks_before(recording, &recording->waits, recording->epoch_serial);
}

void recording_init(struct recording *recording, int fd, const char *name)
{
    *recording = (struct recording){0};
    chunk_reader_init(&recording->chunks, fd, name);
}

void recording_deinit(struct recording *recording)
{
    chunk_reader_deinit(&recording->chunks);
    free_message(TAKE(recording->header));
    free_message(TAKE(recording->footer));
    free_message(TAKE(recording->tasks));
    free_message(TAKE(recording->heap));
    free_message(TAKE(recording->sizes));
    epoch_deinit(&recording->epoch);
    sample_block_deinit(&recording->block);
    interner_deinit(&recording->warnings);
    forget_tasks_before(recording, &recording->processes, UINT64_MAX);
    forget_tasks_before(recording, &recording->threads, UINT64_MAX);
    forget_tasks_before(recording, &recording->waits, UINT64_MAX);
}

/* Consumes `warning`. */
static struct error *add_warning(struct recording *recording, struct error *warning)
{
    uint32_t id = interner_add_string(&recording->warnings, warning->message);
    error_free(warning);
    return id == INTERNER_NONE ? error_no_memory() : NULL;
}

static struct error *warn_of_loss(struct recording *recording, struct error *warning)
{
    /* What was lost may have been the new name of JIT code. */
    runtime_symbols_deinit(&recording->epoch.jit_symbols);
    if (interner_count(&recording->warnings) < RECORDING_MAX_WARNINGS)
        return add_warning(recording, warning);
    recording->warnings_left_out++;
    error_free(warning);
    return NULL;
}

static struct error *skip_malformed(struct recording *recording, const struct chunk *chunk)
{
    return warn_of_loss(recording, error_new("skipped the %s chunk at offset %" PRIu64
                                             ", which is malformed or passes a size limit",
                                             chunk->tag, chunk->offset));
}

static const void *task_message(const struct map *tasks, uint64_t id)
{
    const struct task *task = map_find_pointer(tasks, id);
    return task ? task->message : NULL;
}

const Raw__Process *recording_process(const struct recording *recording, uint64_t id)
{
    return task_message(&recording->processes, id);
}

const Raw__Thread *recording_thread(const struct recording *recording, uint64_t id)
{
    return task_message(&recording->threads, id);
}

const Raw__Wait *recording_wait(const struct recording *recording, uint64_t thread_id)
{
    return task_message(&recording->waits, thread_id);
}

/* A task beyond the limit stays undeclared. False when out of memory. */
static bool declare_task(struct recording *recording, struct map *tasks, uint64_t id,
                         const ProtobufCMessage *message)
{
    size_t cost = protobuf_c_message_get_packed_size(message) + TASK_OVERHEAD;
    if (id == 0 || id == MAP_NO_KEY || cost > RECORDING_MAX_TASK_BYTES - recording->task_bytes)
        return true;
    struct task *old = map_find_pointer(tasks, id);
    struct task *task = malloc(sizeof(*task));
    if (!task)
        return false;
    *task = (struct task){copy_message(message), recording->epoch_serial, cost};
    recording->task_bytes += cost;
    bool is_added = task->message && map_put(tasks, id, (uintptr_t)task);
    task_destroy(recording, is_added ? old : task);
    return is_added;
}

static bool take_processes(struct recording *recording, const void *message)
{
    const Raw__Processes *list = message;
    for (size_t i = 0; i < list->n_processes; i++) {
        const Raw__Process *process = list->processes[i];
        if (!declare_task(recording, &recording->processes, process->id, &process->base))
            return false;
    }
    return true;
}

static bool take_threads(struct recording *recording, const void *message)
{
    const Raw__Threads *list = message;
    for (size_t i = 0; i < list->n_threads; i++) {
        const Raw__Thread *thread = list->threads[i];
        if (!declare_task(recording, &recording->threads, thread->id, &thread->base))
            return false;
    }
    return true;
}

static bool take_wait(struct recording *recording, const void *message)
{
    const Raw__Wait *wait = message;
    return declare_task(recording, &recording->waits, wait->thread_id, &wait->base);
}

static bool take_header(struct recording *recording, const void *message)
{
    if (!recording->header)
        return (recording->header = copy_message(message)) != NULL;
    ProtobufCBinaryData ours = recording->header->recording_id;
    ProtobufCBinaryData theirs = ((const Raw__Header *)message)->recording_id;
    recording->is_foreign =
        ours.len != theirs.len || (ours.len && memcmp(ours.data, theirs.data, ours.len) != 0);
    return true;
}

static bool take_footer(struct recording *recording, const void *message)
{
    free_message(recording->footer);
    return (recording->footer = copy_message(message)) != NULL;
}

static bool take_mappings(struct recording *recording, const void *message)
{
    return epoch_add_mappings(&recording->epoch, message);
}

static bool take_symbols(struct recording *recording, const void *message)
{
    return epoch_add_symbols(&recording->epoch, message);
}

static bool take_functions(struct recording *recording, const void *message)
{
    return epoch_add_functions(&recording->epoch, message);
}

static bool take_tag_sets(struct recording *recording, const void *message)
{
    return epoch_add_tag_sets(&recording->epoch, message);
}

static const struct {
    const char *tag;
    const ProtobufCMessageDescriptor *type;
    bool (*take)(struct recording *recording, const void *message); /* False: out of memory. */
} message_chunks[] = {
    {CHUNK_HEADER, &raw__header__descriptor, take_header},
    {CHUNK_PROCESSES, &raw__processes__descriptor, take_processes},
    {CHUNK_THREADS, &raw__threads__descriptor, take_threads},
    {CHUNK_MAPPINGS, &raw__mappings__descriptor, take_mappings},
    {CHUNK_SYMBOLS, &raw__symbols__descriptor, take_symbols},
    {CHUNK_FUNCTIONS, &raw__functions__descriptor, take_functions},
    {CHUNK_TAG_SETS, &raw__tag_sets__descriptor, take_tag_sets},
    {CHUNK_WAIT, &raw__wait__descriptor, take_wait},
    {CHUNK_FOOTER, &raw__footer__descriptor, take_footer},
};

static struct error *read_message(struct recording *recording, const struct chunk *chunk)
{
    for (size_t i = 0; i < ARRAY_COUNT(message_chunks); i++) {
        if (strcmp(chunk->tag, message_chunks[i].tag) != 0)
            continue;
        const void *message = epoch_unpack(&recording->epoch, message_chunks[i].type,
                                           chunk->payload, chunk->payload_size);
        if (!message)
            return skip_malformed(recording, chunk);
        if (!message_chunks[i].take(recording, message))
            return error_no_memory();
    }
    if (!recording->is_foreign)
        return NULL;
    return add_warning(recording,
                       error_new("another recording starts at offset %" PRIu64 ", and is left out",
                                 chunk->offset));
}

static void drop_unsound_samples(struct recording *recording, uint64_t offset)
{
    struct sample_block *block = &recording->block;
    const struct epoch *epoch = &recording->epoch;
    uint64_t sound_thread = 0;
    size_t kept = 0;
    vector_for_each (sample, &block->samples)
        id_table_prefetch(&epoch->stacks, sample->stack, sizeof(struct raw_stack));
    vector_for_each (sample, &block->samples) {
        if (sample->thread != sound_thread) {
            const Raw__Thread *thread = recording_thread(recording, sample->thread);
            bool is_sound = thread && recording_process(recording, thread->process_id);
            sound_thread = is_sound ? sample->thread : 0;
        }
        if (sound_thread && epoch_stack(epoch, sample->stack) &&
            (!sample->tag_set || epoch_tag_set(epoch, sample->tag_set)))
            block->samples.items[kept++] = *sample;
    }
    if (!recording->samples_dropped)
        recording->first_drop_offset = offset;
    recording->samples_dropped += block->samples.count - kept;
    block->samples.count = kept;
}

static struct error *read_samples(struct recording *recording, const struct chunk *chunk,
                                  enum recording_step *step_ret)
{
    struct error *error =
        sample_block_decode(&recording->block, chunk->payload, chunk->payload_size);
    if (error == error_no_memory())
        return error;
    if (error) {
        error_free(error);
        return skip_malformed(recording, chunk);
    }
    if (!epoch_add_stacks(&recording->epoch, &recording->block))
        return error_no_memory();
    drop_unsound_samples(recording, chunk->offset);
    if (recording->block.samples.count)
        *step_ret = RECORDING_SAMPLES;
    return NULL;
}

static bool is_sound_change(const struct recording *recording, const Raw__TaskChange *change)
{
    const Raw__Thread *thread = recording_thread(recording, change->thread_id);
    const struct epoch *epoch = &recording->epoch;
    bool is_sample = change->state == RAW__TASK_CHANGE__STATE__SAMPLED;
    return thread && recording_process(recording, thread->process_id) &&
           (change->stack_id ? epoch_stack(epoch, change->stack_id) != NULL : !is_sample) &&
           (!change->tag_set_id || epoch_tag_set(epoch, change->tag_set_id));
}

/* A change that refers to what was lost only ends what the task did before. */
static struct error *read_tasks(struct recording *recording, const struct chunk *chunk,
                                enum recording_step *step_ret)
{
    free_message(recording->tasks);
    recording->tasks = raw__task_changes__unpack(NULL, chunk->payload_size, chunk->payload);
    if (!recording->tasks)
        return skip_malformed(recording, chunk);
    for (size_t i = 0; i < recording->tasks->n_changes; i++) {
        Raw__TaskChange *change = recording->tasks->changes[i];
        if (change->time_us > MOST_TASK_US || change->task_id == MAP_NO_KEY)
            return skip_malformed(recording, chunk);
        if (change->state == RAW__TASK_CHANGE__STATE__CUT_OFF)
            change->thread_id = 0;
        else if (change->state == RAW__TASK_CHANGE__STATE__ENDED ||
                 !is_sound_change(recording, change)) {
            change->task_id =
                change->state == RAW__TASK_CHANGE__STATE__SAMPLED ? 0 : change->task_id;
            change->state = RAW__TASK_CHANGE__STATE__ENDED;
            change->thread_id = 0;
        }
    }
    *step_ret = RECORDING_TASKS;
    return NULL;
}

static bool has_heap_limits(const Raw__HeapChange *change)
{
    return change->time_us <= MOST_TASK_US && change->age_us <= MOST_TASK_US &&
           change->id != MAP_NO_KEY && change->process_id != MAP_NO_KEY &&
           change->size <= change->weight && change->weight / 1024 <= MOST_KIBIBYTES;
}

static bool is_sound_allocation(const struct recording *recording, const Raw__HeapChange *change)
{
    const struct epoch *epoch = &recording->epoch;
    return change->size && recording_process(recording, change->process_id) &&
           epoch_stack(epoch, change->stack_id) &&
           (!change->tag_set_id || epoch_tag_set(epoch, change->tag_set_id));
}

/* An allocation that refers to what was lost becomes a free of its id, which changes nothing. */
static struct error *read_heap(struct recording *recording, const struct chunk *chunk,
                               enum recording_step *step_ret)
{
    free_message(recording->heap);
    recording->heap = raw__heap_changes__unpack(NULL, chunk->payload_size, chunk->payload);
    if (!recording->heap)
        return skip_malformed(recording, chunk);
    for (size_t i = 0; i < recording->heap->n_changes; i++) {
        Raw__HeapChange *change = recording->heap->changes[i];
        if (!has_heap_limits(change))
            return skip_malformed(recording, chunk);
        if (change->kind != RAW__HEAP_CHANGE__KIND__ALLOCATED &&
            change->kind != RAW__HEAP_CHANGE__KIND__KEPT)
            continue;
        if (!recording_thread(recording, change->thread_id))
            change->thread_id = 0;
        if (is_sound_allocation(recording, change))
            continue;
        change->kind = RAW__HEAP_CHANGE__KIND__FREED;
        if (!recording->samples_dropped++)
            recording->first_drop_offset = chunk->offset;
    }
    *step_ret = RECORDING_HEAP;
    return NULL;
}

static struct error *read_sizes(struct recording *recording, const struct chunk *chunk,
                                enum recording_step *step_ret)
{
    free_message(recording->sizes);
    recording->sizes = raw__resident_sizes__unpack(NULL, chunk->payload_size, chunk->payload);
    if (!recording->sizes)
        return skip_malformed(recording, chunk);
    for (size_t i = 0; i < recording->sizes->n_sizes; i++) {
        const Raw__ResidentSize *size = recording->sizes->sizes[i];
        if (size->time_us > MOST_TASK_US || size->kibibytes > MOST_KIBIBYTES)
            return skip_malformed(recording, chunk);
    }
    *step_ret = RECORDING_SIZES;
    return NULL;
}

struct error *recording_step(struct recording *recording, enum recording_step *step_ret)
{
    struct chunk chunk;
    *step_ret = RECORDING_DECLARED;
    struct error *error = chunk_reader_next(&recording->chunks, &chunk);
    if (error)
        return error;
    recording->bytes_read = chunk.offset + chunk.size;
    if (chunk.kind == CHUNK_CUT || chunk.kind == CHUNK_END) {
        recording->last_end = chunk;
        *step_ret = RECORDING_AT_END;
        return NULL;
    }
    recording->last_end.kind = CHUNK_END;
    if (recording->is_foreign)
        return NULL;
    if (chunk.kind == CHUNK_DAMAGED)
        return warn_of_loss(recording,
                            error_new("skipped %" PRIu64 " damaged bytes at offset %" PRIu64,
                                      chunk.size, chunk.offset));
    if (!recording->epoch_serial || chunk.epoch != recording->epoch_number) {
        epoch_deinit(&recording->epoch);
        recording->epoch_serial++;
        recording->epoch_number = chunk.epoch;
    }
    if (strcmp(chunk.tag, CHUNK_SAMPLES) == 0)
        return read_samples(recording, &chunk, step_ret);
    if (strcmp(chunk.tag, CHUNK_TASKS) == 0)
        return read_tasks(recording, &chunk, step_ret);
    if (strcmp(chunk.tag, CHUNK_HEAP) == 0)
        return read_heap(recording, &chunk, step_ret);
    if (strcmp(chunk.tag, CHUNK_RESIDENT_SIZES) == 0)
        return read_sizes(recording, &chunk, step_ret);
    return read_message(recording, &chunk);
}

static struct error *warn_of_end(struct recording *recording)
{
    if (recording->last_end.kind == CHUNK_CUT)
        return add_warning(recording, error_new("the recording is cut short at offset %" PRIu64
                                                ", or is still being written",
                                                recording->last_end.offset));
    if (recording->footer)
        return NULL;
    return add_warning(recording, error_new("the recording is unfinished at offset %" PRIu64
                                            ": rec was killed, or is still running",
                                            recording->bytes_read));
}

struct error *recording_conclude(struct recording *recording)
{
    const char *name = recording->chunks.name;
    if (recording->bytes_read == 0)
        return error_new("%s is empty", name);
    if (!recording->epoch_serial)
        return error_new("%s is %s before its first chunk ends, at offset %" PRIu64, name,
                         interner_count(&recording->warnings) ? "damaged" : "cut short",
                         recording->bytes_read);

    struct error *error = NULL;
    if (recording->warnings_left_out)
        error = add_warning(recording, error_new("skipped %" PRIu64 " more damaged places",
                                                 recording->warnings_left_out));
    if (!error && recording->samples_dropped)
        error = add_warning(recording,
                            error_new("left out %" PRIu64 " samples whose stacks or threads are"
                                      " lost, from offset %" PRIu64 " on",
                                      recording->samples_dropped, recording->first_drop_offset));
    if (!error && !recording->header)
        error = add_warning(recording, error_new("the header is lost, and with it the start time,"
                                                 " the sampling rate and the run's tags"));
    return error ? error : warn_of_end(recording);
}

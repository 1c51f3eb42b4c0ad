#include "recorder/writer/process.h"

#include "formats/base/cursor.h"
#include "recorder/heap_message.h"
#include "schema/raw.pb-c.h"

/* Keeps any one declaration far below the limit of a chunk. */
#define MOST_FIELD_BYTES (4U << 20)

/* The top 4 GiB hold the kernel's text, its modules and BPF programs. */
#define KERNEL_START UINT64_C(0xffffffff00000000)

struct process *process_create(const struct process_event *event, struct binary_set *binaries)
{
    struct process *process = malloc(sizeof(*process));
    if (!process)
        return NULL;
    *process = (struct process){
        .id = event->id,
        .pid = event->pid,
        .parent_pid = event->parent_pid,
        .binaries = binaries,
        .jit_names = {.pid = event->pid, .own_pid = event->own_pid, .space = &process->space},
        .source_access = source_access_create(event->pid),
    };
    buffer_put(&process->command, event->command.data,
               MIN_OF(event->command.size, MOST_FIELD_BYTES));
    return process;
}

static void slots_deinit(struct slots *slots)
{
    vector_for_each (slot, &slots->all)
        free(slot->packed);
    vector_deinit(&slots->all);
}

void process_destroy(struct process *process, uint64_t time_ns)
{
    if (!process)
        return;
    vector_for_each (mapping, &process->space.mappings)
        mapping_end(*mapping, process->binaries, time_ns);
    if (process->kernel)
        mapping_end(process->kernel, process->binaries, time_ns);
    address_space_deinit(&process->space);
    slots_deinit(&process->functions);
    slots_deinit(&process->tag_sets);
    jit_names_deinit(&process->jit_names);
    source_access_destroy(process->source_access);
    buffer_deinit(&process->command);
    buffer_deinit(&process->python_version);
    free(process);
}

void process_declare(const struct process *process, struct batch *batch)
{
    Raw__Process message = RAW__PROCESS__INIT;
    message.id = process->id;
    message.pid = process->pid;
    message.parent_pid = process->parent_pid;
    message.command = message_bytes(process->command.data, process->command.size);
    if (!batch_check(batch, !process->command.failed && !process->python_version.failed))
        return;
    if (process->python_version.size)
        message.python_version = (char *)process->python_version.data;
    batch_declare(batch, DECLARE_PROCESS, &message.base);
}

static bool holds_interpreter(const struct process *process, const struct mapping *mapping)
{
    return process->has_interpreter && mapping->base &&
           mapping->base == process->interpreter.module_base;
}

void process_set_interpreter(struct process *process, const struct interpreter_event *event,
                             struct epoch *epoch)
{
    process->has_interpreter = true;
    process->interpreter = *event;
    process->interpreter.version = (struct bytes){0};
    buffer_clear(&process->python_version);
    buffer_put(&process->python_version, event->version.data, event->version.size);
    buffer_string(&process->python_version);
    process_declare(process, epoch->batch);

    vector_for_each (mapping, &process->space.mappings) {
        if (holds_interpreter(process, *mapping)) {
            (*mapping)->is_interpreter = true;
            epoch_update_mapping(epoch, *mapping);
        }
    }
}

static bool maps_library(const struct mapping_event *event, struct bytes library)
{
    struct bytes head = event->head;
    return head.size && head.size <= library.size &&
           event->path.size == strlen(HEAP_LIBRARY_PATH) &&
           memcmp(event->path.data, HEAP_LIBRARY_PATH, event->path.size) == 0 &&
           memcmp(head.data, library.data, head.size) == 0;
}

void process_map(struct process *process, const struct mapping_event *event,
                 struct bytes heap_library, uint64_t time_ns, struct epoch *epoch)
{
    /* No file has the library of --memory, so the recording holds it, as it does the vDSO. */
    struct mapping_event mapped = *event;
    bool is_heap_library = maps_library(event, heap_library);
    if (is_heap_library) {
        mapped.kind = OS_MAPPING_VDSO;
        mapped.path = bytes_of_string("[" HEAP_LIBRARY_NAME "]");
        mapped.head = heap_library;
    }
    struct mapping *mapping = mapping_create(process->binaries, &mapped, process->pid, time_ns);
    if (!batch_check(epoch->batch, mapping))
        return;
    mapping->is_heap_library = is_heap_library;
    jit_names_note_file(&process->jit_names, binary_path(mapping->binary));
    mapping->is_interpreter = holds_interpreter(process, mapping);
    if (!batch_check(epoch->batch, address_space_add(&process->space, mapping)))
        mapping_end(mapping, process->binaries, time_ns);
}

void process_unmap(struct process *process, uint64_t start, uint64_t time_ns, struct epoch *epoch)
{
    struct mapping *mapping = address_space_remove(&process->space, start);
    if (!mapping)
        return;
    mapping->unmapped_ns = time_ns;
    epoch_update_mapping(epoch, mapping);
    mapping_end(mapping, process->binaries, time_ns);
}

static void fill_slot(struct slots *slots, uint32_t number, const ProtobufCMessage *message,
                      struct batch *batch)
{
    if (number > EVENT_MAX_SLOTS)
        return;
    size_t size = protobuf_c_message_get_packed_size(message);
    AUTO_FREE uint8_t *packed = malloc(size + 1);
    if (!batch_check(batch, packed && vector_resize(&slots->all,
                                                    MAX_OF(slots->all.count, (size_t)number + 1))))
        return;
    protobuf_c_message_pack(message, packed);
    free(slots->all.items[number].packed);
    slots->all.items[number] = (struct slot){.packed = TAKE(packed), .size = (uint32_t)size};
}

static ProtobufCBinaryData bounded(struct bytes bytes)
{
    return message_bytes(bytes.data, MIN_OF(bytes.size, MOST_FIELD_BYTES));
}

void process_set_function(struct process *process, const struct function_event *event,
                          struct source_witness *witness, struct epoch *epoch)
{
    Raw__Function message = RAW__FUNCTION__INIT;
    message.name = bounded(event->name);
    message.file = bounded(event->file);
    message.first_line = event->first_line;
    message.line_format = (Raw__Function__LineFormat)process->interpreter.line_format;
    message.line_table = bounded(event->line_table);
    message.has_calls = true;
    message.n_calls = bounded(event->calls).len / sizeof(uint32_t);
    message.calls = (uint32_t *)event->calls.data;
    source_witness_attest(witness, process->source_access, &message);
    fill_slot(&process->functions, event->slot, &message.base, epoch->batch);
}

void process_set_tags(struct process *process, const struct tag_set_event *event,
                      struct epoch *epoch)
{
    AUTO_VECTOR VECTOR(Raw__Tag) tags = {0};
    AUTO_VECTOR VECTOR(Raw__Tag *) pointers = {0};
    struct cursor cursor = cursor_over(event->tags.data, bounded(event->tags).len);
    while (cursor_left(&cursor)) {
        const char *key = cursor_string(&cursor);
        const char *value = cursor_string(&cursor);
        if (cursor.failed)
            break;
        Raw__Tag tag = RAW__TAG__INIT;
        tag.key = message_bytes(key, strlen(key));
        tag.value = message_bytes(value, strlen(value));
        batch_check(epoch->batch, vector_append(&tags, tag));
    }
    vector_for_each (tag, &tags)
        batch_check(epoch->batch, vector_append(&pointers, tag));

    Raw__TagSet message = RAW__TAG_SET__INIT;
    message.n_tags = pointers.count;
    message.tags = pointers.items;
    fill_slot(&process->tag_sets, event->slot, &message.base, epoch->batch);
}

struct mapping *process_kernel(struct process *process)
{
    if (process->kernel)
        return process->kernel;
    struct mapping_event event = {
        .process = process->id,
        .kind = OS_MAPPING_ANONYMOUS,
        .start = KERNEL_START,
        .end = UINT64_MAX,
        .path = bytes_of_string("[kernel]"),
    };
    process->kernel = mapping_create(process->binaries, &event, process->pid, 0);
    if (process->kernel)
        process->kernel->is_kernel = process->kernel->is_prepared = true;
    return process->kernel;
}

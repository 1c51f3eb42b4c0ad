#include "tests/unit/fake_python.h"

#include <stdio.h>

#define BYTECODE_SIZE 32
#define FRAME_SIZE 192
#define CFRAME_SIZE 128
#define MAX_STRING_LENGTH 24

/* recorder/os.h */

uint64_t os_now_ns(void)
{
    return 1;
}

void os_process_read_many(struct os_process *process, struct os_read *reads, size_t count)
{
    for (struct os_read *read = reads; read < reads + count; read++) {
        uint64_t offset = read->address - FAKE_BASE;
        read->size =
            offset < process->capacity ? MIN_OF(read->size, process->capacity - offset) : 0;
        if (read->size)
            memcpy(read->into, process->memory + offset, read->size);
    }
}

bool os_process_read(struct os_process *process, uint64_t address, void *into, size_t size)
{
    struct os_read read = {address, into, size};
    os_process_read_many(process, &read, 1);
    return read.size == size;
}

bool os_mapping_find_export(struct os_process *process, const struct os_mapping *mapping,
                            const char *name, struct os_symbol *symbol_ret)
{
    const struct {
        const char *name;
        int since;
        uint64_t address;
    } exports[] = {
        {"Py_GetVersion", 6, FAKE_BASE + 256},
        {"_PyEval_EvalFrameDefault", 6, FAKE_BASE + 256},
        {"PyInterpreterState_Head", 6, FAKE_BASE + 16},
        {"_PyThreadState_Current", 6, FAKE_BASE + 8},
        {"PyCode_Type", 6, process->code_type},
        {"_PyRuntime", 7, process->runtime},
        {"PyConfig_Read", 8, FAKE_BASE},
        {"PyFrame_GetCode", 9, FAKE_BASE},
        {"PyModule_AddObjectRef", 10, FAKE_BASE},
        {"Py_Version", 11, FAKE_BASE},
    };
    (void)mapping;
    for (size_t i = 0; i < ARRAY_COUNT(exports); i++) {
        *symbol_ret = (struct os_symbol){exports[i].address, 8};
        if (strcmp(name, exports[i].name) == 0)
            return (process->layout->version >> 16 & 0xff) >= exports[i].since;
    }
    return false;
}

bool os_mapping_find_private(struct os_process *process, const struct os_mapping *mapping,
                             const char *name, struct os_symbol *symbol_ret)
{
    return os_mapping_find_export(process, mapping, name, symbol_ret);
}

/* Objects */

static uint8_t *at(struct os_process *process, uint64_t address, int offset)
{
    return process->memory + (address - FAKE_BASE) + offset;
}

void fake_put(struct os_process *process, uint64_t address, int offset, uint64_t word)
{
    memcpy(at(process, address, offset), &word, sizeof(word));
}

static void put_i32(struct os_process *process, uint64_t address, int offset, int32_t value)
{
    memcpy(at(process, address, offset), &value, sizeof(value));
}

static void put_if_there(struct os_process *process, uint64_t address, int offset, uint64_t word)
{
    if (offset)
        fake_put(process, address, offset, word);
}

static uint64_t get(struct os_process *process, uint64_t address, int offset)
{
    return field_u64(at(process, address, offset), 0);
}

static uint64_t allocate(struct os_process *process, size_t size)
{
    uint64_t address = FAKE_BASE + process->used;
    process->used += (size + 15) / 16 * 16;
    if (process->used > process->capacity)
        abort();
    return address;
}

static uint64_t new_type(struct os_process *process, const char *name, size_t size)
{
    uint64_t type = allocate(process, size);
    uint64_t text = allocate(process, strlen(name) + 1);
    memcpy(at(process, text, 0), name, strlen(name) + 1);
    fake_put(process, type, process->layout->type_name, text);
    return type;
}

static uint64_t new_object(struct os_process *process, uint64_t type, int size)
{
    uint64_t object = allocate(process, (size_t)size);
    fake_put(process, object, process->layout->object_type, type);
    return object;
}

static uint64_t new_of_type(struct os_process *process, const char *type_name)
{
    return new_object(process, new_type(process, type_name, 192), 96);
}

/* A | stands for a NUL. */
static void set_string(struct os_process *process, uint64_t string, const char *text)
{
    const struct python_layout *layout = process->layout;
    fake_put(process, string, layout->string_length, strlen(text));
    put_i32(process, string, layout->string_state, (1 | 8 | 16) << layout->string_kind_shift);
    for (uint8_t *out = at(process, string, layout->string_ascii_data); *text; text++)
        *out++ = *text == '|' ? 0 : (uint8_t)*text;
}

static uint64_t new_string(struct os_process *process, const char *text)
{
    uint64_t string = new_object(process, process->string_type,
                                 process->layout->string_ascii_data + MAX_STRING_LENGTH);
    set_string(process, string, text);
    return string;
}

static uint64_t new_bytes(struct os_process *process, int size)
{
    uint64_t bytes = new_object(process, process->bytes_type, process->layout->bytes_data + size);
    fake_put(process, bytes, process->layout->object_size, (uint64_t)size);
    return bytes;
}

/* Of eight slots, which all lead to its first entry. */
static uint64_t new_dict(struct os_process *process, const uint64_t (*entries)[3], size_t count)
{
    const struct python_layout *layout = process->layout;
    uint64_t dict = new_object(process, process->dict_type, layout->dict_values + 8);
    uint64_t keys = allocate(process, (size_t)layout->keys_indices + 8 + count * sizeof(*entries));
    fake_put(process, dict, layout->dict_used, count);
    fake_put(process, dict, layout->dict_keys, keys);
    fake_put(process, keys, layout->keys_size, layout->keys_kind ? 3 : 8);
    fake_put(process, keys, layout->keys_count, count);
    memcpy(at(process, keys, layout->keys_indices + 8), entries, count * sizeof(*entries));
    return dict;
}

static uint64_t new_namespace(struct os_process *process, uint64_t type, const char *name,
                              uint64_t value)
{
    uint64_t object = new_object(process, type, process->layout->object_size + 8);
    const uint64_t entries[][3] = {{0, new_string(process, name), value}};
    fake_put(process, object, process->layout->object_size, new_dict(process, entries, 1));
    return object;
}

static uint64_t new_context_variable(struct os_process *process, const char *value)
{
    const struct python_layout *layout = process->layout;
    uint64_t variable = new_of_type(process, "_contextvars.ContextVar");
    uint64_t node = new_of_type(process, "hamt_bitmap_node");
    uint64_t trie = allocate(process, 48);
    uint64_t context = allocate(process, 64);
    fake_put(process, node, layout->object_size + 8, 1);
    fake_put(process, node, layout->object_size + 16, variable);
    fake_put(process, node, layout->object_size + 24, new_string(process, value));
    fake_put(process, trie, layout->object_size, node);
    fake_put(process, context, layout->context_variables, trie);
    fake_put(process, process->thread_state, layout->thread_context, context);
    return variable;
}

static uint64_t new_shared_list(struct os_process *process, uint64_t ident)
{
    uint64_t marker = new_string(process, "rawprof protocol 1");
    const uint64_t threads[][3] = {{ident, 1, new_string(process, "\001route|/|")}};
    uint64_t shared[] = {
        marker, marker, new_string(process, "\001route|none|zone|a|"),
        new_dict(process, threads, 1),
        process->layout->thread_context ? new_context_variable(process, "\001zone|a|") : marker};
    uint64_t list = new_of_type(process, "list");
    uint64_t items = allocate(process, sizeof(shared));
    memcpy(at(process, items, 0), shared, sizeof(shared));
    fake_put(process, list, process->layout->list_items, items);
    return list;
}

static uint64_t new_modules(struct os_process *process, uint64_t ident)
{
    uint64_t module_type = new_type(process, "module", 192);
    uint64_t thread_type = new_type(process, "Thread", 320);
    fake_put(process, thread_type, process->layout->type_dict_offset,
             (uint64_t)process->layout->object_size);
    uint64_t thread = new_namespace(process, thread_type, "_name", new_string(process, "worker"));
    const uint64_t active[][3] = {{ident, 1, thread}};
    const uint64_t modules[][3] = {
        {0, new_string(process, "threading"),
         new_namespace(process, module_type, "_active", new_dict(process, active, 1))},
        {0, new_string(process, "rawprof._protocol"),
         new_namespace(process, module_type, "SHARED", new_shared_list(process, ident))},
    };
    return new_dict(process, modules, 2);
}

/* The interpreter */

static void make_runtime(struct os_process *process, const struct layout_row *row)
{
    const struct python_layout *layout = process->layout;
    allocate(process, 512);
    process->runtime = allocate(process, 2048);
    put_i32(process, FAKE_BASE, 0, layout->version);
    /* PyInterpreterState_Head loads the runtime's first word; Py_GetVersion takes a string. */
    if (strcmp(ARCH_NAME, "aarch64") == 0) {
        fake_put(process, FAKE_BASE, 16, 0xf941000090000000);  /* adrp; ldr #512 */
        fake_put(process, FAKE_BASE, 256, 0x9104200090000000); /* adrp; add #264 */
    } else {
        memcpy(at(process, FAKE_BASE, 16), "\x48\x8b\x05", 4);
        put_i32(process, FAKE_BASE, 19, 512 - 23);
        memcpy(at(process, FAKE_BASE, 256), "\x48\x8d\x0d\x01", 5);
    }
    (void)snprintf((char *)at(process, FAKE_BASE, 264), 16, "3.%d.%d", layout->version >> 16 & 0xff,
                   layout->version >> 8 & 0xff);
    if (layout->chain != CHAIN_ENTRY_FRAMES)
        return;
    memcpy(at(process, process->runtime, 0), "xdebugpy", 9);
    fake_put(process, process->runtime, 8, (uint64_t)layout->version);
    fake_put(process, process->runtime, 16, (uint64_t)layout->is_free_threaded);
    for (int member = 0; member < (int)sizeof(*layout); member += (int)sizeof(int))
        put_if_there(process, process->runtime, field_i32((const uint8_t *)&row->published, member),
                     (uint64_t)field_i32((const uint8_t *)layout, member));
}

static void make_thread(struct os_process *process, size_t frames)
{
    const struct python_layout *layout = process->layout;
    uint64_t state = process->thread_state = allocate(process, LAYOUT_MAX_SPAN);
    uint64_t pthread = allocate(process, 736);
    uint64_t ident = layout->ident_is_tid ? FAKE_TID : pthread;
    uint64_t modules = new_modules(process, ident);
    process->next_frame = allocate(process, frames * FRAME_SIZE);
    process->next_cframe = allocate(process, (frames + 1) * CFRAME_SIZE) + frames * CFRAME_SIZE;
    uint64_t interpreter = allocate(
        process, (size_t)MAX_OF(layout->interpreter_modules, layout->interpreter_threads) + 8);
    process->kernel_tid = pthread + (const uint64_t[]){ARCH_PTHREAD_TID_OFFSETS}[0];
    put_i32(process, process->kernel_tid, 0, FAKE_TID);
    fake_put(process, process->runtime, layout->runtime_interpreters, interpreter);
    put_if_there(process, process->runtime, layout->runtime_current, state);
    fake_put(process, FAKE_BASE, 8, state);
    fake_put(process, interpreter, layout->interpreter_threads, state);
    fake_put(process, interpreter, layout->interpreter_modules, modules);
    put_if_there(process, state, layout->thread_gilstate_counter, 1);
    put_if_there(process, state, layout->thread_status, (uint64_t)layout->attached_value);
    fake_put(process, state, layout->thread_interpreter, interpreter);
    fake_put(process, state, layout->thread_ident, ident);
    put_if_there(process, state, layout->thread_tid, FAKE_TID);
    put_if_there(process, state, layout->thread_serial, 1);
    put_if_there(process, state, layout->thread_cframe, state + LAYOUT_MAX_SPAN - 32);
    put_if_there(process, state, layout->thread_chunk, process->next_frame);
    put_if_there(process, state, layout->thread_chunk_limit,
                 process->next_frame + frames * FRAME_SIZE);
}

struct os_process *fake_create(const struct layout_row *row, size_t frames)
{
    struct os_process *process = calloc(1, sizeof(*process));
    size_t capacity = (frames / 4 + 8) * TARGET_PAGE_SIZE;
    uint8_t *memory = calloc(1, capacity);
    if (!process || !memory)
        abort();
    *process = (struct os_process){.layout = &row->layout, .memory = memory, .capacity = capacity};
    make_runtime(process, row);
    process->code_type = new_type(process, "code", 192);
    process->string_type = new_type(process, "str", 192);
    process->bytes_type = new_type(process, "bytes", 192);
    process->dict_type = new_type(process, "dict", 192);
    fake_put(process, process->code_type, row->layout.type_basic_size,
             (uint64_t)row->layout.code_size);
    make_thread(process, frames);
    return process;
}

void fake_destroy(struct os_process *process)
{
    python_thread_destroy(process->thread);
    python_destroy(process->python);
    memory_view_destroy(process->view);
    buffer_deinit(&process->events);
    vector_deinit(&process->plan.pages);
    vector_deinit(&process->stack.frames);
    free(process->memory);
    free(process);
}

uint64_t fake_code(struct os_process *process, const char *name)
{
    const struct python_layout *layout = process->layout;
    uint64_t code = new_object(process, process->code_type, layout->code_size + BYTECODE_SIZE);
    fake_put(process, code, 0, 1); /* Its count of references. */
    fake_put(process, code, layout->code_name, new_string(process, ""));
    fake_put(process, code, layout->code_file, new_string(process, "<fake>"));
    fake_put(process, code, layout->code_line_table, new_bytes(process, 4));
    if (layout->code_bytecode)
        fake_put(process, code, layout->code_bytecode, new_bytes(process, BYTECODE_SIZE));
    else
        fake_put(process, code, layout->object_size, BYTECODE_SIZE / 2);
    fake_replace_code(process, code, name);
    return code;
}

void fake_replace_code(struct os_process *process, uint64_t code, const char *name)
{
    set_string(process, get(process, code, process->layout->code_name), name);
    if (process->layout->code_version)
        put_i32(process, code, process->layout->code_version, (int32_t)++process->code_version);
}

/* Returns what the new frame links to. */
static uint64_t enter_evaluator(struct os_process *process)
{
    const struct python_layout *layout = process->layout;
    uint64_t cframe = process->next_cframe -= CFRAME_SIZE;
    put_if_there(process, cframe, layout->cframe_previous,
                 get(process, process->thread_state, layout->thread_cframe));
    put_if_there(process, process->thread_state, layout->thread_cframe, cframe);
    if (!layout->owner_entry)
        return process->leaf;
    uint64_t entry = cframe + 32;
    fake_put(process, entry, layout->frame_previous, process->leaf);
    *at(process, entry, layout->frame_owner) = (uint8_t)layout->owner_entry;
    return entry;
}

uint64_t fake_call(struct os_process *process, uint64_t code, bool enters)
{
    const struct python_layout *layout = process->layout;
    uint64_t frame = process->next_frame;
    enters |= layout->chain < CHAIN_CFRAMES;
    process->next_frame += FRAME_SIZE;
    fake_put(process, frame, layout->frame_previous,
             enters ? enter_evaluator(process) : process->leaf);
    fake_put(process, frame, layout->frame_code, code);
    if (layout->instruction_unit)
        put_i32(process, frame, layout->frame_instruction, 8 / layout->instruction_unit);
    else
        fake_put(process, frame, layout->frame_instruction, code + (uint64_t)layout->code_size + 8);
    if (layout->frame_state)
        *at(process, frame, layout->frame_state) = (uint8_t)layout->state_running;
    if (layout->frame_is_entry)
        *at(process, frame, layout->frame_is_entry) = enters;
    if (layout->chain == CHAIN_CFRAMES || layout->chain == CHAIN_BOTH)
        fake_put(process, process->next_cframe, layout->cframe_frame, frame);
    put_if_there(process, process->thread_state, layout->thread_frame, frame);
    put_if_there(process, process->thread_state, layout->thread_chunk_top, process->next_frame);
    return process->leaf = frame;
}

/* The reader */

bool fake_attach(struct os_process *process)
{
    struct os_mapping mapping = {.base = FAKE_BASE, .is_executable = true};
    process->view = memory_view_create();
    process->python = python_create(process, 1, &mapping, &mapping, &process->events);
    process->thread =
        process->python ? python_thread_create(process->python, FAKE_TID, true) : NULL;
    return process->view && process->thread;
}

bool fake_read(struct os_process *process, bool is_peek)
{
    struct os_read no_stack = {0};
    memory_view_begin(process->view, process, &process->plan, &no_stack);
    bool is_whole = is_peek ? python_peek_stack(process->thread, process->view, &process->stack)
                            : python_read_stack(process->thread, process->view, &process->stack);
    memory_view_end(process->view, &process->plan);
    return is_whole;
}

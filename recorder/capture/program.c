#include "recorder/capture/program.h"

#include "formats/base/duration.h"
#include "formats/base/hash.h"

/* A file that still looks half loaded after this has no writable segment. */
#define LONGEST_LOAD_NS (500 * NS_PER_MS)

static void bind_to_python(struct subject *subject)
{
    struct python *python = subject->program->python;
    python_thread_destroy(TAKE(subject->python));
    subject->has_old_orders = true;
    if (python)
        subject->python =
            python_thread_create(python, os_thread_own_tid(subject->os), subject->is_first);
}

void subject_open(struct subject *subject, uint64_t id)
{
    subject->id = id;
    if (map_put(&subject->program->subjects, subject->tid, (uintptr_t)subject))
        bind_to_python(subject);
}

void subject_close(struct subject *subject)
{
    map_remove(&subject->program->subjects, subject->tid);
    python_thread_destroy(subject->python);
    vector_deinit(&subject->plan.pages);
    *subject = (struct subject){.program = subject->program,
                                .os = subject->os,
                                .tid = subject->tid,
                                .is_first = subject->is_first};
}

static void set_python(struct program *program, struct python *python)
{
    struct python *old = program->python;
    program->python = python;
    program->has_new_python = true;
    map_for_each (entry, &program->subjects)
        bind_to_python(map_find_pointer(&program->subjects, entry->key));
    tasks_destroy(TAKE(program->tasks));
    python_destroy(old);
}

bool program_is_current(const struct program *program)
{
    const struct os_witness *witness = &program->image.witness;
    uint8_t bytes[ARCH_PAGE_SIZE];
    return !witness->size ||
           (os_process_read(program->os, witness->address, bytes, witness->size) &&
            hash_bytes(0, bytes, witness->size) == witness->hash);
}

static const struct os_mapping *main_program(const struct program *program)
{
    vector_for_each (range, &program->code.ranges) {
        if (range->mapping.is_executable && range->mapping.base)
            return &range->mapping;
    }
    return NULL;
}

/* Among the files that were not searched before. Returns whether there were any. */
static bool search_new_files(struct program *program, struct python **python_ret)
{
    struct code_map *code = &program->code;
    uint64_t base = 0;
    vector_for_each (range, &code->ranges) {
        const struct os_mapping *mapping = &range->mapping;
        if (*python_ret || range->was_searched || mapping->kind != OS_MAPPING_FILE ||
            !mapping->base)
            continue;
        if (!mapping->is_loaded) {
            code->is_doubtful |= code->refreshed_ns - range->seen_ns < LONGEST_LOAD_NS;
            continue;
        }
        range->was_searched = true;
        if (mapping->base != base)
            *python_ret = python_create(program->os, program->id, mapping, main_program(program),
                                        program->events);
        program->python_base = base = mapping->base;
    }
    return base != 0;
}

static void search_for_python(struct program *program)
{
    size_t events_size = program->events->size;
    struct python *python = NULL;
    if (!search_new_files(program, &python))
        return;
    /* If it has called exec or ended meanwhile, reads have failed, and that proves nothing. */
    if (!program_is_current(program)) {
        python_destroy(python);
        program->events->size = events_size;
        vector_for_each (range, &program->code.ranges)
            range->was_searched = false;
        program->code.is_doubtful = true;
    } else if (python) {
        /* Reading it shows that it is still there, so no snapshot need check that. */
        code_map_trust(&program->code, program->python_base);
        set_python(program, python);
    }
}

void program_refresh(struct program *program)
{
    code_map_refresh(&program->code, program->os, program->id, program->events);
    program->may_be_loading = true;
    bool has_python_file = false;
    vector_for_each (range, &program->code.ranges)
        has_python_file |= range->mapping.base == program->python_base;
    if (program->python && !has_python_file)
        set_python(program, NULL);
    if (!program->python)
        search_for_python(program);
}

void program_open(struct program *program, uint64_t id)
{
    program->id = id;
    program_refresh(program);
}

void program_close(struct program *program)
{
    tasks_destroy(program->tasks);
    python_destroy(program->python);
    code_map_deinit(&program->code);
    map_deinit(&program->subjects);
    *program =
        (struct program){.os = program->os, .events = program->events, .image = program->image};
}

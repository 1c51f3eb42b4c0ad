#include "recorder/sampler/heap_blind_spots.h"

#include "formats/base/duration.h"
#include "formats/base/text.h"
#include "recorder/sampler/roster.h"

/* A program without a sample is looked at after this. By then it is loaded, and may matter. */
#define SETTLING_NS (200 * NS_PER_MS)

static bool is_named(const struct os_mapping *mapping, const char *prefix)
{
    return strncmp(text_base_name(mapping->path), prefix, strlen(prefix)) == 0;
}

static bool is_c_library(const struct os_mapping *mapping)
{
    return is_named(mapping, "libc.") || is_named(mapping, "libc-");
}

/* glibc's loader maps a preloaded library before the C library. */
static bool is_being_loaded(const struct program *program)
{
    bool has_loader = false;
    vector_for_each (range, &program->code.ranges) {
        if (is_c_library(&range->mapping))
            return false;
        has_loader |= is_named(&range->mapping, "ld-linux");
    }
    return has_loader;
}

/* The notices name files rather than processes, so that a pool of workers makes only one. */
static void examine_files(struct sampler *sampler, struct program *program)
{
    const char *main_path = "a program";
    const struct os_mapping *allocator = NULL;
    bool has_library = false;
    vector_for_each (range, &program->code.ranges) {
        const struct os_mapping *mapping = &range->mapping;
        struct os_symbol symbol;
        if (mapping->is_executable)
            main_path = mapping->path;
        if (strcmp(mapping->path, HEAP_LIBRARY_PATH) == 0)
            has_library = true;
        else if (!allocator && mapping->kind == OS_MAPPING_FILE && mapping->base &&
                 !is_c_library(mapping) && !is_named(mapping, "ld-") &&
                 os_mapping_find_export(program->os, mapping, "malloc", &symbol))
            allocator = mapping;
    }
    if (!has_library)
        event_put_notice(
            &sampler->outbox,
            "the allocations of %s are not sampled: it is static or set-user-id, or "
            "was started as another user, in a container, or by a program that is not sampled",
            main_path);
    else if (allocator && allocator->is_executable)
        event_put_notice(&sampler->outbox,
                         "%s has a malloc of its own, whose blocks are not sampled: only Python "
                         "objects and anonymous mappings are",
                         main_path);
    else if (allocator)
        event_put_notice(&sampler->outbox,
                         "%s replaces malloc: that is sampled, but not its own functions, among "
                         "which may be C++'s new",
                         text_base_name(allocator->path));
}

static bool has_settled(struct sampler *sampler, struct process *process)
{
    uint64_t now_ns = sampler->core.schedule.round_ns;
    uint64_t id = process->program.id;
    if (!core_knows_program(&process->core))
        return false;
    if (!process->heap.first_seen_ns)
        process->heap.first_seen_ns = now_ns;
    return now_ns - process->heap.first_seen_ns >= SETTLING_NS &&
           roster_prepare_now(sampler, process) && process->program.id == id &&
           !is_being_loaded(&process->program);
}

void heap_blind_spots_tell(struct sampler *sampler, struct process *process,
                           const struct heap_message *sample)
{
    struct process_heap *heap = &process->heap;
    struct program *program = &process->program;
    if (!heap->was_examined && (sample || has_settled(sampler, process))) {
        heap->was_examined = true;
        examine_files(sampler, program);
    }
    if (sample && program->python && !sample->sees_python && !heap->misses_python) {
        heap->misses_python = true;
        event_put_notice(&sampler->outbox,
                         "a program loads Python late, or hides its symbols: its small objects "
                         "are sampled only as the arenas that hold them, and `--mode leaks` shows "
                         "only what survives its clean-up");
    }
}

/*
 * Hostile memory for the readers of tasks. It starts real programs, which tests/fuzz/run.sh names
 * in RAWPROF_TASK_PROGRAMS, stops each once its tasks stand still, and reads them through a layer
 * of damage. The input changes words that the readers have asked for, between their looks.
 */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "formats/base/cursor.h"
#include "recorder/python/interpreter.h"
#include "recorder/python/tasks/tasks.h"
#include "tests/fuzz/fuzz.h"

#define MOST_PROGRAMS 32
#define MOST_LOOKS 4

struct os_process {
    pid_t pid;
    struct located_python located;
    struct map pages;       /* Owned copies, or null where there is none. */
    struct map words;       /* Its keys are those that an undamaged look reads. */
    VECTOR(uint64_t) asked; /* The same, in order. */
    bool is_learning;
};

struct undo {
    uint64_t *word;
    uint64_t value;
};

/* libFuzzer passes no context. */
static struct os_process programs[MOST_PROGRAMS];
static size_t program_count;
static struct os_process *current;

static void require(bool holds)
{
    if (!holds)
        abort();
}

static uint8_t *byte_at(struct os_process *process, uint64_t address)
{
    uint64_t start = address - address % TARGET_PAGE_SIZE;
    if (!map_find(&process->pages, start)) {
        struct iovec here = {malloc(TARGET_PAGE_SIZE), TARGET_PAGE_SIZE};
        struct iovec there = {(void *)(uintptr_t)start, TARGET_PAGE_SIZE};
        if (process_vm_readv(process->pid, &here, 1, &there, 1, 0) != TARGET_PAGE_SIZE) {
            free(here.iov_base);
            return NULL;
        }
        require(map_put(&process->pages, start, (uintptr_t)here.iov_base));
    }
    return (uint8_t *)map_find_pointer(&process->pages, start) + (address - start);
}

void os_process_read_many(struct os_process *process, struct os_read *reads, size_t count)
{
    for (struct os_read *read = reads; read < reads + count; read++) {
        size_t done = 0;
        for (const uint8_t *from;
             done < read->size && (from = byte_at(process, read->address + done));) {
            size_t part = MIN_OF(read->size - done,
                                 TARGET_PAGE_SIZE - (read->address + done) % TARGET_PAGE_SIZE);
            memcpy((uint8_t *)read->into + done, from, part);
            done += part;
        }
        read->size = done;
    }
}

bool os_process_read(struct os_process *process, uint64_t address, void *into, size_t size)
{
    struct os_read read = {address, into, size};
    os_process_read_many(process, &read, 1);
    return read.size == size;
}

uint64_t os_now_ns(void)
{
    return 1;
}

/* The linker's --wrap gives these their names. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*) */
bool __real_target_read(const struct target *target, uint64_t address, void *into, size_t size);
bool __wrap_target_read(const struct target *target, uint64_t address, void *into, size_t size);

bool __wrap_target_read(const struct target *target, uint64_t address, void *into, size_t size)
{
    bool is_read = __real_target_read(target, address, into, size);
    for (uint64_t at = address & ~UINT64_C(7);
         is_read && current->is_learning && at < address + MIN_OF(size, 256); at += 8) {
        if (!map_find(&current->words, at))
            require(map_put(&current->words, at, 0) && vector_append(&current->asked, at));
    }
    return is_read;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-*) */

/* The interpreter is found by asking it, so nothing is looked up. */
bool python_locate(struct os_process *process, const struct os_mapping *mapping,
                   const struct os_mapping *program, struct buffer *events,
                   struct located_python *located_ret)
{
    (void)mapping, (void)program, (void)events;
    *located_ret = process->located;
    return true;
}

static uint64_t find_thread(void *context, os_tid own_tid)
{
    (void)context, (void)own_tid;
    return 1;
}

/* Returns how many of the events are of tasks. */
static size_t check_events(const struct buffer *events)
{
    size_t count = 0;
    struct event event;
    for (size_t at = 0, size; at < events->size; at += size) {
        size = event_get(events->data + at, events->size - at, &event);
        require(size);
        if (event.type != EVENT_TASK)
            continue;
        const struct python_frame *frames = event.task.python_frames.data;
        require(event.task.id && event.task.awaiter != event.task.id);
        for (size_t i = 0; i < event.task.python_frames.size / sizeof(*frames); i++)
            require(frames[i].function < EVENT_MAX_SLOTS);
        count++;
    }
    return count;
}

static uint64_t *pick_word(struct cursor *input, uint64_t *address_ret)
{
    *address_ret = current->asked.items[cursor_u16(input) % current->asked.count];
    return (uint64_t *)(void *)byte_at(current, *address_ret);
}

static uint64_t pick_value(struct cursor *input, uint8_t step, uint64_t old)
{
    uint64_t address;
    if (step % 4 == 0)
        return (uint64_t)cursor_zigzag(input);
    if (step % 4 == 1)
        return old + (uint64_t)cursor_zigzag(input);
    const uint64_t *other = pick_word(input, &address);
    return step % 4 == 2 ? *other : address;
}

static size_t run(struct cursor *input)
{
    AUTO_BUFFER struct buffer events = {0};
    AUTO_VECTOR VECTOR(struct undo) undos = {0};
    struct python *python = python_create(current, 1, &(struct os_mapping){0}, NULL, &events);
    struct python_thread *thread = python_thread_create(python, (os_tid)current->pid, true);
    struct tasks *tasks = tasks_create(python);
    struct task_look look = {
        .view = memory_view_create(), .time_ns = 1, .has_run = true, .find_thread = find_thread};
    for (int looks = 0; looks < MOST_LOOKS && (!looks || cursor_left(input)); looks++) {
        uint8_t step = 0;
        while (cursor_left(input) && (step = cursor_u8(input)) < 224) {
            uint64_t address;
            uint64_t *word = pick_word(input, &address);
            require(vector_append(&undos, (struct undo){word, *word}));
            *word = pick_value(input, step, *word);
        }
        look.is_paused = step == UINT8_MAX;
        look.has_run = step != UINT8_MAX - 1;
        look.time_ns <<= 15;
        tasks_look(tasks, &look);
    }
    while (undos.count--)
        *undos.items[undos.count].word = undos.items[undos.count].value;
    memory_view_destroy(look.view);
    tasks_destroy(tasks);
    python_thread_destroy(thread);
    python_destroy(python);
    return check_events(&events);
}

/* The command prints its version, whether it is free-threaded, and where _PyRuntime is. */
static void start_program(struct os_process *process, const char *command)
{
    int ends[2];
    require(pipe(ends) == 0);
    process->pid = fork();
    if (!process->pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    uint64_t facts[3];
    require(read(ends[0], facts, sizeof(facts)) == sizeof(facts));
    require(kill(process->pid, SIGSTOP) == 0 && waitpid(process->pid, NULL, WUNTRACED) > 0);
    const struct layout_row *row = layout_find((uint32_t)facts[0], facts[1]);
    struct located_python *located = &process->located;
    current = process;
    require(row &&
            layout_load(row, &(struct target){.process = process}, facts[2], &located->layout));
    located->opcodes = row->opcodes;
    located->interpreters = facts[2] + (uint64_t)located->layout.runtime_interpreters;

    /* The first look walks all of sys.modules and of the heap, which would drown the rest. */
    process->is_learning = true;
    struct cursor no_damage = cursor_over("", 0);
    require(run(&no_damage) > 0);
    process->is_learning = false;
    size_t kept = MIN_OF(process->asked.count, 4096);
    memmove(process->asked.items, process->asked.items + process->asked.count - kept,
            kept * sizeof(uint64_t));
    process->asked.count = kept;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *commands = program_count ? NULL : getenv("RAWPROF_TASK_PROGRAMS");
    for (const char *command; program_count < MOST_PROGRAMS && (command = strsep(&commands, "\n"));)
        start_program(&programs[program_count++], command);
    require(program_count);
    struct cursor input = cursor_over(data, size);
    current = &programs[cursor_u8(&input) % program_count];
    run(&input);
    return 0;
}

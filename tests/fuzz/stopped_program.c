#include "tests/fuzz/stopped_program.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_PROGRAMS 32

/* libFuzzer passes no context. */
static struct os_process programs[MOST_PROGRAMS];
static size_t program_count;
static struct os_process *current;

static uint8_t *byte_at(struct os_process *process, uint64_t address)
{
    uint64_t start = address - address % TARGET_PAGE_SIZE;
    if (!map_find(&process->pages, start)) {
        struct iovec here = {malloc(TARGET_PAGE_SIZE), TARGET_PAGE_SIZE};
        struct iovec there = {(void *)(uintptr_t)start, TARGET_PAGE_SIZE};
        if (process_vm_readv((pid_t)process->pid, &here, 1, &there, 1, 0) != TARGET_PAGE_SIZE) {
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

uint8_t stopped_damage(struct os_process *process, struct cursor *input)
{
    uint8_t step = 0;
    while (cursor_left(input) && (step = cursor_u8(input)) < STOPPED_FIRST_OWN_STEP) {
        uint64_t address;
        uint64_t *word = pick_word(input, &address);
        require(vector_append(&process->undos, (struct undo){word, *word}));
        *word = pick_value(input, step, *word);
    }
    return step;
}

static void start_program(struct os_process *process, const char *command, stopped_reader *run)
{
    int ends[2];
    require(pipe(ends) == 0);
    pid_t pid = fork();
    process->pid = (os_pid)pid;
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDOUT_FILENO);
        execl("/bin/sh", "sh", "-c", command, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    uint64_t facts[3];
    require(read(ends[0], facts, sizeof(facts)) == sizeof(facts));
    require(kill(pid, SIGSTOP) == 0 && waitpid(pid, NULL, WUNTRACED) > 0);
    const struct layout_row *row = layout_find((uint32_t)facts[0], facts[1]);
    struct located_python *located = &process->located;
    current = process;
    require(row &&
            layout_load(row, &(struct target){.process = process}, facts[2], &located->layout));
    located->opcodes = row->opcodes;
    located->interpreters = facts[2] + (uint64_t)located->layout.runtime_interpreters;

    /* A first look for tasks walks all of sys.modules and of the heap, which would drown the rest.
     */
    process->is_learning = true;
    struct cursor no_damage = cursor_over("", 0);
    require(run(process, &no_damage) > 0);
    process->is_learning = false;
    size_t kept = MIN_OF(process->asked.count, 4096);
    memmove(process->asked.items, process->asked.items + process->asked.count - kept,
            kept * sizeof(uint64_t));
    process->asked.count = kept;
}

void stopped_fuzz(const char *variable, stopped_reader *run, const uint8_t *data, size_t size)
{
    char *commands = program_count ? NULL : getenv(variable);
    for (const char *command; program_count < MOST_PROGRAMS && (command = strsep(&commands, "\n"));)
        start_program(&programs[program_count++], command, run);
    require(program_count);
    struct cursor input = cursor_over(data, size);
    current = &programs[cursor_u8(&input) % program_count];
    run(current, &input);
    while (current->undos.count) {
        struct undo undo = current->undos.items[--current->undos.count];
        *undo.word = undo.value;
    }
}

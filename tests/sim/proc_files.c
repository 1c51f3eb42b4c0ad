#include "tests/sim/proc_files.h"

#include <elf.h>
#include <errno.h>
#include <sys/stat.h>

#include "tests/sim/processor.h"
#include "tests/sim/program.h"
#include "tests/sim/scheduler.h"
#include "tests/sim/signals.h"
#include "tests/sim/system_calls.h"

#define MOST_DESCRIPTORS 2048
#define USER_ID 1000
#define NS_PER_CLOCK_TICK (10 * NS_PER_MS)

struct text {
    char bytes[512];
    size_t size;
};

struct file;

struct descriptor {
    const struct file *file; /* Null while it is closed. */
    /* It stays with the id that it was opened for, and some files with that program too. */
    const struct identity *id;
    const struct program *program;
    struct text text; /* Made by a read from the start. */
};

struct file {
    const char *name;
    void (*print)(struct text *text, const struct task *task, const struct program *program);
};

static struct descriptor descriptors[MOST_DESCRIPTORS];
static int descriptors_used;

static void put_bytes(struct text *text, const void *bytes, size_t size)
{
    if (size > sizeof(text->bytes) - text->size)
        abort();
    memcpy(text->bytes + text->size, bytes, size);
    text->size += size;
}

/* Puts the next value for each # in decimal, and for each $ in hexadecimal. printf is too slow. */
static void put_values(struct text *text, const char *pattern, const uint64_t *values, size_t count)
{
    for (size_t plain; count-- && pattern[plain = strcspn(pattern, "#$")]; pattern += plain + 1) {
        put_bytes(text, pattern, plain);
        char digits[20];
        size_t at = sizeof(digits);
        uint64_t value = *values++;
        bool is_decimal = pattern[plain] == '#';
        do {
            digits[--at] = "0123456789abcdef"[is_decimal ? value % 10 : value % 16];
            value = is_decimal ? value / 10 : value / 16;
        } while (value);
        put_bytes(text, digits + at, sizeof(digits) - at);
    }
    put_bytes(text, pattern, strlen(pattern));
}

#define put(text, pattern, ...)                                \
    put_values(text, pattern, (const uint64_t[]){__VA_ARGS__}, \
               sizeof((uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static void put_state(struct text *text, const struct task *task)
{
    put_bytes(text, &"RRSDTtZX"[task->state], 1);
}

static void put_credentials(struct text *text)
{
    put(text, "Uid:\t#\t#\t#\t#\nGid:\t#\t#\t#\t#\n", USER_ID, USER_ID, USER_ID, USER_ID, USER_ID,
        USER_ID, USER_ID, USER_ID);
}

static void print_status(struct text *text, const struct task *task, const struct program *program)
{
    const struct process *process = task->process;
    put(text, "Name:\tprogram\nState:\t", 0);
    put_state(text, task);
    put(text, "\nTgid:\t#\nPid:\t#\nPPid:\t#\nTracerPid:\t#\n", process->pid, task->id->tid,
        process->parent_pid, task->is_traced ? SAMPLER_PID : task->has_debugger * DEBUGGER_PID);
    put_credentials(text);
    put(text, "NSpid:\t#\n", task->id->tid);
    if (program)
        put(text, "VmSize:\t64 kB\nVmExe:\t# kB\nVmLib:\t0 kB\n", program->is_loaded ? 4 : 0);
    put(text, "Threads:\t#\nSigPnd:\t$\nShdPnd:\t0\nSigBlk:\t0\nSigIgn:\t0\nSigCgt:\t$\n",
        process->unreaped, task->pending | task->is_killed * SIGNAL_BIT(SIGKILL),
        SIGNAL_BIT(HANDLED_SIGNAL));
}

static void print_stat(struct text *text, const struct task *task, const struct program *program)
{
    const struct process *process = task->process;
    put(text, "# (program) ", task->id->tid);
    put_state(text, task);
    /*
     * Real start times count in ticks too, but a real id is not reused within one. Here it is, so
     * they count in microseconds.
     */
    put(text, " # 1 1 0 -1 # 0 0 0 0 # 0 # 0 20 0 # 0 # 65536 16 0 0 0 # 0 0 # 0 0 # 0 0 0 #\n",
        process->parent_pid,
        !!task->exited_ns * FLAG_EXITING | !task->has_execed * FLAG_FORKED_WITHOUT_EXEC |
            task->took_fatal_signal * FLAG_SIGNALED,
        task_shown_cpu(task) / NS_PER_CLOCK_TICK, process->children_cpu_ns / NS_PER_CLOCK_TICK,
        process->unreaped, task->born_ns / NS_PER_US,
        program && program->is_loaded ? FIRST_STACK_ADDRESS + STACK_TOP_OFFSET : 0, task->pending,
        SIGNAL_BIT(HANDLED_SIGNAL), task == process->leader ? SIGCHLD : UINT64_MAX);
}

static void print_schedstat(struct text *text, const struct task *task,
                            const struct program *program)
{
    (void)program;
    put(text, "# # #\n", task_shown_cpu(task), task->settled_queued_ns, task->dispatches);
}

static void print_syscall(struct text *text, const struct task *task, const struct program *program)
{
    (void)program;
    const struct user_regs_struct *r = &task->registers;
    if (task->state <= TASK_QUEUED)
        put(text, "running\n", 0);
    else if (!task_is_alive(task))
        put(text, "-1 0x0 0x0\n", 0);
    else if (processor_call_number(task) < 0)
        put(text, "-1 0x$ 0x$\n", REGISTER(*r, ROLE_STACK), REGISTER(*r, ROLE_PC));
    else
        put(text, "# 0x$ 0x$ 0x$ 0x$ 0x$ 0x$ 0x$ 0x$\n", (uint64_t)processor_call_number(task),
            processor_first_argument(task), REGISTER(*r, ROLE_ARGUMENT + 1),
            REGISTER(*r, ROLE_ARGUMENT + 2), REGISTER(*r, ROLE_ARGUMENT + 3),
            REGISTER(*r, ROLE_ARGUMENT + 4), REGISTER(*r, ROLE_ARGUMENT + 5),
            REGISTER(*r, ROLE_STACK), REGISTER(*r, ROLE_PC));
}

static void print_statm(struct text *text, const struct task *task, const struct program *program)
{
    (void)task;
    put(text, "# 0 0 0 0 # 0\n", !program ? 0 : program->is_loaded ? 16 : 1, program != NULL);
}

static void print_comm(struct text *text, const struct task *task, const struct program *program)
{
    (void)task;
    (void)program;
    put(text, "program\n", 0);
}

static void print_cmdline(struct text *text, const struct task *task, const struct program *program)
{
    (void)task;
    if (program && program->is_loaded) {
        put(text, "program #", program->number);
        put_bytes(text, "", 1);
    }
}

static void print_fdinfo(struct text *text, const struct task *task, const struct program *program)
{
    (void)task;
    (void)program;
    put(text, "pos:\t0\nflags:\t02\n", 0);
}

static void print_auxv(struct text *text, const struct task *task, const struct program *program)
{
    (void)task;
    const uint64_t entries[] = {AT_ENTRY, CODE_ADDRESS, AT_RANDOM, RANDOM_ADDRESS, AT_NULL, 0};
    if (program && program->is_loaded)
        put_bytes(text, entries, sizeof(entries));
    else if (program)
        put_bytes(text, entries + 4, 2 * sizeof(*entries));
}

static void print_maps(struct text *text, const struct task *task, const struct program *program)
{
    if (program && program->is_loaded && program == task->process->program)
        put(text,
            "$-$ r--p 00000000 08:01 7 /program\n$-$ r-xp 00001000 08:01 7 /program\n"
            "$-$ rw-p 00002000 08:01 7 /program\n",
            IMAGE_ADDRESS, CODE_ADDRESS, CODE_ADDRESS, RANDOM_ADDRESS, RANDOM_ADDRESS,
            RANDOM_ADDRESS + ARCH_PAGE_SIZE);
}

static void print_loadavg(struct text *text, const struct task *task, const struct program *program)
{
    (void)task;
    (void)program;
    uint64_t runnable = 1;
    vector_for_each (other, &world.tasks)
        runnable += (*other)->state <= TASK_QUEUED;
    put(text, "0.00 0.00 0.00 #/99 #\n", runnable, world.newest_id);
}

static void print_own_status(struct text *text, const struct task *task,
                             const struct program *program)
{
    (void)task;
    (void)program;
    put(text, "Name:\trec\nPid:\t#\n", SAMPLER_PID);
    put_credentials(text);
}

static void print_own_counters(struct text *text, const struct task *task,
                               const struct program *program)
{
    (void)task;
    (void)program;
    put(text, "1 1 1\n", 0);
}

static const struct file own_counters = {"schedstat", print_own_counters};
static const struct file loadavg = {"loadavg", print_loadavg};
static const struct file own_status = {"status", print_own_status};
static const struct file thread_files[] = {
    {"status", print_status},   {"stat", print_stat},   {"schedstat", print_schedstat},
    {"syscall", print_syscall}, {"statm", print_statm}, {"comm", print_comm},
    {"cmdline", print_cmdline}, {"auxv", print_auxv},   {"maps", print_maps},
    {"fdinfo", print_fdinfo},
};

static bool skip(const char **text, const char *prefix)
{
    bool is_there = strncmp(*text, prefix, strlen(prefix)) == 0;
    *text += is_there ? strlen(prefix) : 0;
    return is_there;
}

static os_tid take_id(const char **text)
{
    char *rest;
    os_tid id = (os_tid)strtoul(*text, &rest, 10);
    *text = rest + (*rest == '/');
    return id;
}

/* Takes "/proc/ID/" or "/proc/PID/task/TID/" from the path. Null if there is no such thread. */
static struct task *take_thread(const char **path)
{
    struct task *task = skip(path, "/proc/") ? world_find(take_id(path)) : NULL;
    if (!task || !skip(path, "task/"))
        return task;
    struct task *thread = world_find(take_id(path));
    return thread && thread->process == task->process ? thread : NULL;
}

/* Null for a thread that has let go of its memory. */
static const struct program *program_of(const struct task *task)
{
    return task->exited_ns ? NULL : task->process->program;
}

static int add_descriptor(const struct file *file, const struct task *task)
{
    int fd = 0;
    while (fd < descriptors_used && descriptors[fd].file)
        fd++;
    if (fd == MOST_DESCRIPTORS)
        world_fail("the sampler has opened %d files", fd);
    descriptors_used += fd == descriptors_used;
    descriptors[fd].file = file;
    descriptors[fd].id = task ? task->id : NULL;
    descriptors[fd].program = task ? program_of(task) : NULL;
    return fd;
}

int proc_open(const char *path)
{
    if (strcmp(path, "/proc/loadavg") == 0)
        return add_descriptor(&loadavg, NULL);
    if (strcmp(path, "/proc/self/status") == 0 || strcmp(path, "/proc/51/status") == 0)
        return add_descriptor(&own_status, NULL);
    if (strcmp(path, "/proc/self/schedstat") == 0 || strcmp(path, "/proc/self/syscall") == 0)
        return add_descriptor(&own_counters, NULL);
    const char *name = path;
    const struct task *task = take_thread(&name);
    errno = ENOENT;
    if (!task)
        return -1;
    size_t length = strcspn(name, "/");
    for (const struct file *file = thread_files; file < thread_files + ARRAY_COUNT(thread_files);
         file++) {
        if (strncmp(name, file->name, length) == 0 && !file->name[length])
            return add_descriptor(file, task);
    }
    if (strcmp(name, "cgroup") == 0)
        return -1;
    world_fail("the simulated kernel lacks %s", path);
}

static struct descriptor *find_descriptor(int fd)
{
    if (fd < 0 || fd >= descriptors_used || !descriptors[fd].file)
        world_fail("the sampler used the descriptor %d, which is not open", fd);
    return &descriptors[fd];
}

struct task *proc_subject(int fd)
{
    const struct identity *id = find_descriptor(fd)->id;
    return id ? id->task : NULL;
}

const char *proc_name(int fd)
{
    return find_descriptor(fd)->file->name;
}

ssize_t proc_read(int fd, uint64_t offset, void *into, size_t size)
{
    struct descriptor *descriptor = find_descriptor(fd);
    const struct file *file = descriptor->file;
    const struct task *task = proc_subject(fd);
    struct text *text = &descriptor->text;
    if (offset == 0 && descriptor->id && !task) {
        errno = ESRCH;
        return -1;
    }
    if (offset == 0) {
        bool keeps_program = !task || file->print == print_auxv || file->print == print_maps;
        text->size = 0;
        file->print(text, task, keeps_program ? descriptor->program : program_of(task));
    }
    size_t count = MIN_OF(size, text->size - MIN_OF(text->size, offset));
    memcpy(into, text->bytes + MIN_OF(text->size, offset), count);
    return (ssize_t)count;
}

void proc_close(int fd)
{
    find_descriptor(fd)->file = NULL;
}

size_t proc_close_all(void)
{
    size_t open = 0;
    while (descriptors_used)
        open += descriptors[--descriptors_used].file != NULL;
    return open;
}

void proc_list(const char *folder, void (*visit)(void *context, uint32_t number), void *context)
{
    const struct task *owner = skip(&folder, "/proc/") ? world_find(take_id(&folder)) : NULL;
    bool lists_threads = strcmp(folder, "task") == 0;
    /* A visit makes calls, during which threads come and go. */
    for (size_t i = 0; i < world.identities.count; i++) {
        const struct identity *id = world.identities.items[i];
        if (id->task &&
            (lists_threads ? owner && id->process == owner->process : id->tid == id->process->pid))
            visit(context, id->tid);
    }
}

bool proc_stat(const char *path, struct kernel_file *file_ret)
{
    *file_ret = (struct kernel_file){.mode = S_IFREG, .owner = USER_ID};
    if (skip(&path, "/proc/self/"))
        return true;
    const struct task *task = take_thread(&path);
    if (task && skip(&path, "fd/")) {
        task = task->exited_ns ? NULL : system_call_find_stream(task->process, (int)take_id(&path));
        file_ret->mode = task && task->step->kind == STEP_SEND ? S_IFSOCK : S_IFIFO;
        file_ret->inode = task ? task->stream.inode : 0;
    }
    errno = ENOENT;
    return task != NULL;
}

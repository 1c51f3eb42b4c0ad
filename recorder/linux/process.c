/* A process's identity, memory and CPU time. */
#include <elf.h>
#include <errno.h>

#include "formats/base/cursor.h"
#include "formats/base/hash.h"
#include "recorder/linux/refusal.h"
#include "recorder/linux/tracker.h"

#define LONGEST_COMMAND 4096U
#define AUXV_SIZE 1024U
#define RANDOM_BYTES 16U

struct os_process *os_process_open(struct os_tracker *tracker, os_pid pid)
{
    struct member *member = map_find_pointer(&tracker->discovery.members, pid);
    struct os_process *process = member ? malloc(sizeof(*process)) : NULL;
    if (process)
        *process = (struct os_process){tracker, member, pid, .living_tid = pid, .statm = -1};
    return process;
}

void os_process_close(struct os_process *process)
{
    if (!process)
        return;
    discovery_drop(&process->tracker->discovery, process->member);
    procfs_close_kept(&process->statm, &process->tracker->spare_fds);
    free(process);
}

static uint64_t auxiliary_value(const struct buffer *auxv, uint64_t wanted)
{
    struct cursor cursor = cursor_over(auxv->data, auxv->size);
    while (cursor_left(&cursor)) {
        uint64_t type = cursor_u64(&cursor);
        uint64_t value = cursor_u64(&cursor);
        if (type == wanted)
            return value;
    }
    return 0;
}

/* False while the process is in exec or ending, when the file is empty. */
static bool read_command(os_pid pid, os_tid tid, struct buffer *command)
{
    buffer_clear(command);
    if (!procfs_append(pid, procfs_in_task(tid, "cmdline").text, LONGEST_COMMAND, command) ||
        !command->size)
        return false;
    while (command->size && command->data[command->size - 1] == 0)
        command->size--;
    for (size_t i = 0; i < command->size; i++)
        command->data[i] = command->data[i] ? command->data[i] : ' ';
    return true;
}

struct error *os_process_read_image(struct os_process *process, struct os_image *image,
                                    bool *ready_ret)
{
    os_pid pid = process->pid;
    os_tid tid = process->living_tid;
    *ready_ret = false;
    AUTO_BUFFER struct buffer auxv = {0};
    bool is_refused = !procfs_append(pid, procfs_in_task(tid, "auxv").text, AUXV_SIZE, &auxv) &&
                      procfs_says_refused();
    AUTO_FREE char *status = procfs_read(pid, procfs_in_task(tid, "status").text);
    if (!status || !*procfs_field(status, "VmSize"))
        return NULL;
    if (is_refused)
        return refusal_diagnose(pid, tid);
    /* Its entries are then pairs of 32-bit words, and the first value is not 0. */
    struct cursor first_entry = cursor_over(auxv.data, auxv.size);
    if (cursor_u64(&first_entry) > UINT32_MAX)
        return error_new("cannot record process %u: it is a 32-bit program", process->pid);

    /* exec gives each program random bytes of its own, at the very end of its work. */
    uint8_t random[RANDOM_BYTES];
    uint64_t address = auxiliary_value(&auxv, AT_RANDOM);
    if (!address)
        return NULL;
    if (!os_process_read(process, address, random, sizeof(random)))
        return errno == EPERM ? refusal_diagnose(pid, tid) : NULL;
    image->witness = process->witness =
        (struct os_witness){address, sizeof(random), hash_bytes(0, random, sizeof(random))};
    image->parent_pid = (os_pid)procfs_number(status, "PPid", 10);
    image->own_pid = tid == pid ? procfs_own_id(status, tid) : pid;
    if (!read_command(pid, tid, &image->command))
        return NULL;

    const char *ids = procfs_field(status, "NSpid");
    process->in_other_namespace = ids[strcspn(ids, "\t\n")] == '\t';
    process->entry = auxiliary_value(&auxv, AT_ENTRY);
    AUTO_FREE char *stat = procfs_read(pid, procfs_in_task(tid, "stat").text);
    process->first_stack_top = stat ? procfs_stat_field(stat, STAT_START_STACK) : 0;
    /* A sandbox may not say where the stack starts. The random bytes lie just above. */
    if (process->tracker->has_only_stat && !process->first_stack_top)
        process->first_stack_top = address;
    *ready_ret = process->first_stack_top != 0 &&
                 discovery_is_alive(&process->tracker->discovery, process->member);
    return NULL;
}

const bool os_cpu_time_is_exact = true;

bool os_process_cpu_time(struct os_process *process, uint64_t *cpu_ns_ret)
{
    uint64_t cpu_ns;
    if (!kernel_cpu_time(process->pid, &cpu_ns) ||
        !discovery_is_alive(&process->tracker->discovery, process->member))
        return false;
    *cpu_ns_ret = cpu_ns;
    return true;
}

/* 0 if the process is gone. */
static uint64_t read_stat_field(struct os_process *process, enum procfs_stat_field field)
{
    struct procfs_line stat;
    return discovery_read_stat(&process->tracker->discovery, process->member, &stat)
               ? procfs_stat_field(stat.text, field)
               : 0;
}

uint64_t os_process_children_cpu_time(struct os_process *process)
{
    return STAT_TICK_NS * (read_stat_field(process, STAT_CHILDREN_USER_TIME) +
                           read_stat_field(process, STAT_CHILDREN_SYSTEM_TIME));
}

size_t os_process_thread_count(struct os_process *process)
{
    return read_stat_field(process, STAT_THREADS);
}

bool process_has_called_exec(const struct os_process *process)
{
    uint8_t random[RANDOM_BYTES];
    struct os_read read = {process->witness.address, random, sizeof(random)};
    if (kernel_read_memory(process->pid, &read, 1) != sizeof(random))
        return errno != ESRCH;
    return hash_bytes(0, random, sizeof(random)) != process->witness.hash;
}

/* Returns how many of the reads are settled: those before the first that fails, and that one. */
static size_t read_batch(struct os_process *process, struct os_read *reads, size_t count)
{
    /* Another thread's id may have been reused since its last look, so the first is preferred. */
    ssize_t result = kernel_read_memory(process->pid, reads, count);
    if (result < 0 && errno == ESRCH && process->living_tid != process->pid &&
        discovery_is_alive(&process->tracker->discovery, process->member))
        result = kernel_read_memory(process->living_tid, reads, count);
    size_t left = (size_t)MAX_OF(result, 0);
    for (size_t i = 0; i < count; i++) {
        if (left < reads[i].size) {
            reads[i].size = left;
            return i + 1;
        }
        left -= reads[i].size;
    }
    return count;
}

void os_process_read_many(struct os_process *process, struct os_read *reads, size_t count)
{
    for (size_t done = 0; done < count;)
        done += read_batch(process, reads + done, MIN_OF(count - done, KERNEL_MOST_READS));
}

bool os_process_read(struct os_process *process, uint64_t address, void *into, size_t size)
{
    struct os_read read = {address, into, size};
    os_process_read_many(process, &read, 1);
    return read.size == size;
}

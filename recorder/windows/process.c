#include "recorder/windows/process.h"

#define GUARD_SIZE (4 * ARCH_PAGE_SIZE)

struct os_process *os_process_open(struct os_tracker *tracker, os_pid pid)
{
    AUTO_HANDLE HANDLE handle = OpenProcess(PROCESS_RIGHTS, false, pid);
    struct os_process *process = handle ? malloc(sizeof(*process)) : NULL;
    if (process)
        *process = (struct os_process){
            .tracker = tracker,
            .pid = pid,
            .handle = TAKE(handle),
        };
    return process;
}

void os_process_close(struct os_process *process)
{
    if (process)
        handle_close(&process->handle);
    free(process);
}

struct error *process_check_width(HANDLE process, os_pid pid)
{
    BOOL is_narrow;
    if (IsWow64Process(process, &is_narrow) && is_narrow)
        return error_new("cannot record process %u: it is a 32-bit program; use a 64-bit Python",
                         pid);
    return NULL;
}

bool process_read_text(struct os_process *process, const UNICODE_STRING *text, struct buffer *out)
{
    AUTO_FREE wchar_t *units = malloc(text->Length + 1U);
    if (!units || !os_process_read(process, (uint64_t)text->Buffer, units, text->Length))
        return false;
    buffer_put_wide(out, units, text->Length / sizeof(*units));
    return !out->failed;
}

/* A process runs one program all its life, so it needs no witness. */
struct error *os_process_read_image(struct os_process *process, struct os_image *image,
                                    bool *ready_ret)
{
    /* Wine announces a process before it knows its width or has made its PEB. */
    PROCESS_BASIC_INFORMATION basics;
    *ready_ret = NT_SUCCESS(NtQueryInformationProcess(process->handle, ProcessBasicInformation,
                                                      &basics, sizeof(basics), NULL)) &&
                 basics.PebBaseAddress;
    if (!*ready_ret)
        return NULL;
    struct error *error = process_check_width(process->handle, process->pid);
    PEB block;
    RTL_USER_PROCESS_PARAMETERS parameters;
    image->parent_pid = (os_pid)basics.InheritedFromUniqueProcessId;
    image->own_pid = process->pid;
    buffer_clear(&image->command);
    *ready_ret = !error &&
                 os_process_read(process, (uint64_t)basics.PebBaseAddress, &block, sizeof(block)) &&
                 block.Ldr &&
                 os_process_read(process, (uint64_t)block.ProcessParameters, &parameters,
                                 sizeof(parameters)) &&
                 process_read_text(process, &parameters.CommandLine, &image->command);
    if (*ready_ret)
        process->loader = (uint64_t)block.Ldr;
    return error;
}

const bool os_cpu_time_is_exact = false;

bool os_process_cpu_time(struct os_process *process, uint64_t *cpu_ns_ret)
{
    FILETIME created;
    FILETIME ended;
    FILETIME kernel;
    FILETIME user;
    if (!GetProcessTimes(process->handle, &created, &ended, &kernel, &user))
        return false;
    *cpu_ns_ret = (file_time_ticks(kernel) + file_time_ticks(user)) * NS_PER_TICK;
    return true;
}

uint64_t os_process_children_cpu_time(struct os_process *process)
{
    (void)process;
    return 0;
}

bool os_process_read(struct os_process *process, uint64_t address, void *into, size_t size)
{
    uint64_t guarded = process->guard_end - address;
    size_t skipped = guarded <= GUARD_SIZE ? MIN_OF(guarded, size) : 0;
    memset(into, 0, skipped);
    return skipped == size || ReadProcessMemory(process->handle, (const void *)(address + skipped),
                                                (uint8_t *)into + skipped, size - skipped, NULL);
}

/* ReadProcessMemory gives all or nothing. */
static size_t read_readable_part(struct os_process *process, const struct os_read *read)
{
    size_t done = 0;
    while (done < read->size) {
        uint64_t at = read->address + done;
        size_t part = MIN_OF(read->size - done, ARCH_PAGE_SIZE - at % ARCH_PAGE_SIZE);
        if (part == read->size || !os_process_read(process, at, (uint8_t *)read->into + done, part))
            break;
        done += part;
    }
    return done;
}

void os_process_read_many(struct os_process *process, struct os_read *reads, size_t count)
{
    for (struct os_read *read = reads; read < reads + count; read++) {
        if (read->size && !os_process_read(process, read->address, read->into, read->size))
            read->size = read_readable_part(process, read);
    }
}

size_t os_process_thread_count(struct os_process *process)
{
    (void)process;
    return 0;
}

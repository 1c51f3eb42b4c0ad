#include "formats/base/process.h"

#include <io.h>
#include <stdio.h>

#include "formats/base/duration.h"
#include "formats/base/file.h"
#include "formats/base/text.h"
#include "formats/base/windows/open.h"

#define PIPE_SIZE (64U << 10)

/* From 1601 to 1970. */
#define UNIX_EPOCH_TICKS INT64_C(116444736000000000)

struct error *process_sibling_path(const char *name, char **path_ret)
{
    AUTO_FREE char *own = path_resolve(_pgmptr);
    if (own && asprintf(path_ret, "%.*s%s.exe", (int)(text_base_name(own) - own), own, name) >= 0)
        return NULL;
    *path_ret = NULL;
    return error_no_memory();
}

void process_sleep(uint64_t ns)
{
    Sleep((DWORD)MIN_OF(ns / NS_PER_MS + 1, INFINITE - 1));
}

int64_t process_now_ns(void)
{
    FILETIME now;
    GetSystemTimePreciseAsFileTime(&now);
    return ((int64_t)file_time_ticks(now) - UNIX_EPOCH_TICKS) * NS_PER_TICK;
}

uint64_t process_clock_ms(void)
{
    return GetTickCount64();
}

/* The C runtime reads backslashes as they are, unless a quote follows them. */
static void put_argument(struct buffer *line, const char *argument)
{
    buffer_put_string(line, line->size ? " \"" : "\"");
    for (size_t backslashes = 0;; argument++) {
        size_t escapes = *argument == '"' ? backslashes + 1 : *argument ? 0 : backslashes;
        while (escapes--)
            buffer_put_u8(line, '\\');
        buffer_put_u8(line, *argument ? (uint8_t)*argument : '"');
        if (!*argument)
            return;
        backslashes = *argument == '\\' ? backslashes + 1 : 0;
    }
}

/* Null for a stream that is closed. */
static HANDLE inheritable_copy(HANDLE handle)
{
    HANDLE copy = NULL;
    if (handle && handle != INVALID_HANDLE_VALUE)
        DuplicateHandle(GetCurrentProcess(), handle, GetCurrentProcess(), &copy, 0, true,
                        DUPLICATE_SAME_ACCESS);
    return copy;
}

/* Returns 0, or why it failed. */
static DWORD spawn(const char *const *argv, HANDLE input, HANDLE output, HANDLE *process_ret)
{
    /* A child that another thread started meanwhile would inherit these, and keep them open. */
    static SRWLOCK inheritance = SRWLOCK_INIT;
    AUTO_BUFFER struct buffer line = {0};
    for (const char *const *argument = argv; *argument; argument++)
        put_argument(&line, *argument);

    const char *program = text_base_name(argv[0]) == argv[0] ? NULL : argv[0];

    AcquireSRWLockExclusive(&inheritance);
    STARTUPINFOA startup = {
        .cb = sizeof(startup),
        .dwFlags = STARTF_USESTDHANDLES,
        .hStdInput = inheritable_copy(input ? input : GetStdHandle(STD_INPUT_HANDLE)),
        .hStdOutput = inheritable_copy(output),
        .hStdError = inheritable_copy(GetStdHandle(STD_ERROR_HANDLE)),
    };
    PROCESS_INFORMATION started = {0};
    bool is_started = CreateProcessA(program, (char *)buffer_string(&line), NULL, NULL, true, 0,
                                     NULL, NULL, &startup, &started);
    DWORD cause = is_started ? 0 : GetLastError();
    handle_close(&startup.hStdInput);
    handle_close(&startup.hStdOutput);
    handle_close(&startup.hStdError);
    ReleaseSRWLockExclusive(&inheritance);
    handle_close(&started.hThread);
    *process_ret = started.hProcess;
    return cause;
}

static bool make_pipe(bool we_write, int *ours_ret, HANDLE *theirs_ret)
{
    HANDLE ends[2];
    if (!CreatePipe(&ends[0], &ends[1], NULL, PIPE_SIZE))
        return false;
    *theirs_ret = ends[!we_write];
    *ours_ret = descriptor_from_handle(ends[we_write]);
    return *ours_ret >= 0;
}

struct error *child_start(struct child *child, const char *const *argv, bool pipe_input)
{
    AUTO_HANDLE HANDLE input = NULL;
    AUTO_HANDLE HANDLE output = NULL;
    HANDLE process = NULL;
    *child = (struct child){.input_fd = -1, .output_fd = -1};
    bool has_pipes = make_pipe(false, &child->output_fd, &output) &&
                     (!pipe_input || make_pipe(true, &child->input_fd, &input));
    DWORD cause = has_pipes ? spawn(argv, input, output, &process) : GetLastError();
    child->handle = (intptr_t)process;
    if (process)
        return NULL;
    child_wait(child);
    return error_win32(cause, "cannot run %s", argv[0]);
}

struct error *child_start_aside(struct child *child, const char *const *argv)
{
    AUTO_HANDLE HANDLE no_input =
        CreateFileA("NUL", GENERIC_READ, SHARE_ALL, NULL, OPEN_EXISTING, 0, NULL);
    HANDLE process = NULL;
    DWORD cause = spawn(argv, no_input, GetStdHandle(STD_ERROR_HANDLE), &process);
    *child = (struct child){.handle = (intptr_t)process, .input_fd = -1, .output_fd = -1};
    return process ? NULL : error_win32(cause, "cannot run %s", argv[0]);
}

struct error *child_start_on_file(struct child *child, const char *const *argv, int fd)
{
    HANDLE input = (HANDLE)_get_osfhandle(fd);
    HANDLE process = NULL;
    SetFilePointer(input, 0, NULL, FILE_BEGIN);
    DWORD cause = spawn(argv, input, GetStdHandle(STD_OUTPUT_HANDLE), &process);
    *child = (struct child){.handle = (intptr_t)process, .input_fd = -1, .output_fd = -1};
    return process ? NULL : error_win32(cause, "cannot run %s", argv[0]);
}

struct error *child_start_for_user(struct child *child, const char *const *argv)
{
    return child_start_aside(child, argv);
}

int child_wait(struct child *child)
{
    file_close(&child->input_fd);
    file_close(&child->output_fd);
    AUTO_HANDLE HANDLE process = (HANDLE)child->handle;
    DWORD status = 0;
    if (process && WaitForSingleObject(process, INFINITE) == WAIT_OBJECT_0)
        GetExitCodeProcess(process, &status);
    child->handle = 0;
    return (int)status;
}

void child_terminate(const struct child *child)
{
    if (child->handle)
        TerminateProcess((HANDLE)child->handle, STATUS_CONTROL_C_EXIT);
}

/* The sampler is a thread. It shares no lock with the writer but the heap's. */
#include "recorder/windows/link.h"

#include <fcntl.h>
#include <io.h>
#include <process.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "formats/base/file.h"
#include "recorder/windows/hold.h"

/* Windows allows five seconds after the console is closed. */
#define CLOSING_PATIENCE_MS 4000

/* For the handler of console events and the reader of standard input, which may outlive it. */
static struct {
    SRWLOCK lock;
    struct os_link *link;
} current;

uint64_t os_now_ns(void)
{
    LARGE_INTEGER count;
    LARGE_INTEGER per_second;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&per_second);
    uint64_t ticks = (uint64_t)count.QuadPart;
    uint64_t rate = (uint64_t)per_second.QuadPart;
    return ticks / rate * NS_PER_S + ticks % rate * NS_PER_S / rate;
}

void os_prepare(void)
{
    hold_prepare();
    /* A missing disk, named by a module's path, must not bring up a dialog. */
    SetThreadErrorMode(SEM_FAILCRITICALERRORS, NULL);
}

static void set_current(struct os_link *link)
{
    AcquireSRWLockExclusive(&current.lock);
    current.link = link;
    ReleaseSRWLockExclusive(&current.lock);
}

static void end_current(bool even_around_command)
{
    AcquireSRWLockExclusive(&current.lock);
    if (current.link && (even_around_command || !current.link->options.wraps_command))
        os_link_request_end(current.link);
    ReleaseSRWLockExclusive(&current.lock);
}

/* A command shares the console, so it gets these events by itself. */
static BOOL WINAPI on_console_event(DWORD event)
{
    bool is_fatal = event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT;
    end_current(is_fatal);
    if (is_fatal) {
        /* Returning ends the process, so the writer has until then to finish the file. */
        hold_forbid();
        Sleep(CLOSING_PATIENCE_MS);
    }
    return true;
}

static unsigned WINAPI wait_for_end_of_input(void *unused)
{
    (void)unused;
    char ignored[256];
    for (size_t size = 1; size;)
        error_free(file_read_some(STDIN_FILENO, "-", ignored, sizeof(ignored), &size));
    end_current(true);
    return 0;
}

static unsigned WINAPI run_sampler(void *context)
{
    struct os_link *link = context;
    /* So that it is not put aside while it holds a thread. */
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_HIGHEST);
    link->options.run_sampler(link, link->options.context);
    return 0;
}

static HANDLE start_thread(unsigned(WINAPI *run)(void *), void *context)
{
    return (HANDLE)_beginthreadex(NULL, 0, run, context, 0, NULL);
}

static bool start(struct os_link *link)
{
    link->memory =
        VirtualAlloc(NULL, link->options.shared_size, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE);
    link->wake_writer = CreateEventA(NULL, false, false, NULL);
    link->wake_sampler = CreateEventA(NULL, false, false, NULL);
    if (!link->memory || !link->wake_writer || !link->wake_sampler)
        return false;
    set_current(link);
    AUTO_HANDLE HANDLE reader =
        link->options.ends_with_input ? start_thread(wait_for_end_of_input, NULL) : NULL;
    if ((link->options.ends_with_input && !reader) ||
        !SetConsoleCtrlHandler(on_console_event, true))
        return false;
    link->sampler = start_thread(run_sampler, link);
    return link->sampler;
}

struct error *os_link_create(const struct os_link_options *options, struct os_link **link_ret)
{
    struct os_link *link = calloc(1, sizeof(*link));
    if (!link)
        return error_no_memory();
    link->options = *options;
    struct error *error =
        start(link) ? NULL : error_win32(GetLastError(), "cannot start the sampler");
    if (error)
        os_link_destroy(TAKE(link));
    *link_ret = link;
    return error;
}

void os_link_destroy(struct os_link *link)
{
    if (!link)
        return;
    set_current(NULL);
    if (link->sampler) {
        link->writer_is_gone = true;
        SetEvent(link->wake_sampler);
        WaitForSingleObject(link->sampler, INFINITE);
    }
    handle_close(&link->sampler);
    handle_close(&link->wake_writer);
    handle_close(&link->wake_sampler);
    if (link->memory)
        VirtualFree(link->memory, 0, MEM_RELEASE);
    free(link);
}

void *os_link_memory(struct os_link *link)
{
    return link->memory;
}

bool os_link_wait(struct os_link *link, uint64_t timeout_ns)
{
    HANDLE news[] = {link->wake_writer, link->sampler};
    DWORD timeout_ms = (DWORD)MIN_OF(timeout_ns / NS_PER_MS, INFINITE - 1);
    return WaitForMultipleObjects(ARRAY_COUNT(news), news, false, timeout_ms) != WAIT_OBJECT_0 + 1;
}

void os_link_release_inherited(struct os_link *link)
{
    /* One handle may serve as several streams, and messages must still get out. */
    AUTO_CLOSE int null = link->options.wraps_command ? _open("NUL", _O_RDWR | _O_NOINHERIT) : -1;
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDOUT_FILENO; fd++) {
        bool is_ours = fd == STDOUT_FILENO && link->options.output_is_data;
        if (!is_ours && GetFileType((HANDLE)_get_osfhandle(fd)) == FILE_TYPE_PIPE &&
            _get_osfhandle(fd) != _get_osfhandle(STDERR_FILENO))
            _dup2(null, fd);
    }
}

void os_link_request_end(struct os_link *link)
{
    link->end_requested = true;
    SetEvent(link->wake_sampler);
}

void os_link_wake_writer(struct os_link *link)
{
    SetEvent(link->wake_writer);
}

bool os_link_end_requested(struct os_link *link)
{
    return link->end_requested;
}

bool os_link_writer_is_gone(struct os_link *link)
{
    return link->writer_is_gone;
}

int os_exit_like(const struct os_exit *exit)
{
    return (int)exit->code;
}

#include "recorder/windows/tracker.h"

#include "formats/base/duration.h"
#include "recorder/windows/command.h"
#include "recorder/windows/hold.h"
#include "recorder/windows/process.h"

/* CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, which mingw-w64 10 lacks. */
#define HIGH_RESOLUTION_TIMER 2

struct error *os_tracker_create(struct os_link *link, bool follows_children,
                                struct os_tracker **tracker_ret)
{
    struct os_tracker *tracker = *tracker_ret = calloc(1, sizeof(*tracker));
    if (!tracker)
        return error_no_memory();
    tracker->link = link;
    tracker->family.follows_children = follows_children;
    system_calls_init(&tracker->system_calls);
    tracker->timer = CreateWaitableTimerExW(NULL, NULL, HIGH_RESOLUTION_TIMER, TIMER_ALL_ACCESS);
    return tracker->timer ? NULL : error_win32(GetLastError(), "cannot make a timer");
}

void os_tracker_destroy(struct os_tracker *tracker)
{
    if (!tracker)
        return;
    hold_end();
    family_deinit(&tracker->family);
    handle_close(&tracker->timer);
    handle_close(&tracker->command);
    free(tracker);
}

struct error *os_tracker_launch(struct os_tracker *tracker, char *const *command, os_pid *pid_ret)
{
    PROCESS_INFORMATION started;
    struct error *error = command_start(command, tracker->link->options.output_is_data, &started);
    if (error)
        return error;
    tracker->command = started.hProcess;
    *pid_ret = started.dwProcessId;
    if (family_add(&tracker->family, started.dwProcessId)) {
        family_watch(&tracker->family, started.hProcess);
        ResumeThread(started.hThread);
    } else {
        error = error_win32(GetLastError(), "cannot record %s", command[0]);
        TerminateProcess(started.hProcess, 1);
    }
    CloseHandle(started.hThread);
    return error;
}

/* An administrator has it, but switched off. */
static void enable_debug_privilege(void)
{
    AUTO_HANDLE HANDLE token = NULL;
    TOKEN_PRIVILEGES wanted = {1, {{.Attributes = SE_PRIVILEGE_ENABLED}}};
    if (OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token) &&
        LookupPrivilegeValueA(NULL, SE_DEBUG_NAME, &wanted.Privileges[0].Luid))
        AdjustTokenPrivileges(token, false, &wanted, 0, NULL, NULL);
}

struct error *os_tracker_attach(struct os_tracker *tracker, bool stops_threads, os_pid *pid)
{
    (void)stops_threads;
    enable_debug_privilege();
    AUTO_HANDLE HANDLE thread = OpenThread(THREAD_QUERY_LIMITED_INFORMATION, false, *pid);
    if (thread)
        *pid = GetProcessIdOfThread(thread);
    if (*pid == GetCurrentProcessId())
        return error_new("cannot record process %u: it is rec itself", *pid);
    if (family_add(&tracker->family, *pid)) {
        HANDLE process = tracker->family.members.items[0].process;
        if (WaitForSingleObject(process, 0) == WAIT_TIMEOUT)
            return process_check_width(process, *pid);
    } else if (GetLastError() == ERROR_ACCESS_DENIED) {
        return error_new("cannot record process %u: access is denied; run rec as administrator, "
                         "or have it start the program",
                         *pid);
    } else if (GetLastError() != ERROR_INVALID_PARAMETER) {
        return error_win32(GetLastError(), "cannot record process %u", *pid);
    }
    return error_new("there is no process %u", *pid);
}

bool os_tracker_command_ended(struct os_tracker *tracker, struct os_exit *exit_ret)
{
    if (tracker->command_has_ended)
        *exit_ret = tracker->exit;
    return tracker->command_has_ended;
}

void os_tracker_discover(struct os_tracker *tracker, bool thorough, struct os_sightings *sightings)
{
    family_discover(&tracker->family, thorough, sightings);
}

/* Only a listing of all threads would tell. */
void os_tracker_note_births(struct os_tracker *tracker, uint64_t now_ns)
{
    (void)tracker;
    (void)now_ns;
}

static void note_command_end(struct os_tracker *tracker)
{
    DWORD code = 0;
    GetExitCodeProcess(tracker->command, &code);
    handle_close(&tracker->command);
    tracker->command_has_ended = true;
    tracker->exit = (struct os_exit){.code = code, .cpu_ns = family_cpu_ns(&tracker->family)};
    tracker->family.next_census_ns = 0;
}

bool os_tracker_wait_briefly(struct os_tracker *tracker, struct os_stop *stop_ret)
{
    bool has_stop = tracker->has_stop;
    if (has_stop)
        *stop_ret = tracker->stop;
    tracker->has_stop = false;
    return has_stop;
}

bool os_tracker_wait(struct os_tracker *tracker, uint64_t deadline_ns, struct os_stop *stop_ret)
{
    if (tracker->has_stop || !deadline_ns)
        return os_tracker_wait_briefly(tracker, stop_ret);
    uint64_t now_ns = os_now_ns();
    /* The writer wakes no one when it has made room, so even an endless wait must end. */
    uint64_t left_ns = MIN_OF(deadline_ns - MIN_OF(deadline_ns, now_ns), NS_PER_S);
    LARGE_INTEGER due = {.QuadPart = -(int64_t)(left_ns / NS_PER_TICK + 1)};
    SetWaitableTimer(tracker->timer, &due, 0, NULL, NULL, false);

    HANDLE news[] = {tracker->command, tracker->link->wake_sampler, tracker->timer};
    DWORD skipped = !tracker->command;
    DWORD woken = WaitForMultipleObjects(ARRAY_COUNT(news) - skipped, news + skipped, false,
                                         left_ns ? INFINITE : 0);
    if (tracker->command && woken == WAIT_OBJECT_0)
        note_command_end(tracker);
    return false;
}

const char *os_tracker_limitation(const struct os_tracker *tracker)
{
    (void)tracker;
    return NULL;
}

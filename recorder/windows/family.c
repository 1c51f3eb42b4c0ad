/*
 * A job object reports new processes at once. But a process cannot leave a job, so one that rec
 * attaches to is put into none; and children may break away from theirs. Those are found by a
 * census of all processes, which is slow, and so taken only now and then.
 */
#include "recorder/windows/family.h"

#include <tlhelp32.h>
#include <winternl.h>

#include "formats/base/duration.h"
#include "recorder/windows/process.h"

#define LEAST_CENSUS_INTERVAL_NS (100 * NS_PER_MS)
#define CENSUS_INTERVAL_PER_COST 100

/* Walks a process's threads in order of creation. ntdll has exported it since Vista. */
/* NOLINTNEXTLINE(readability-identifier-naming) */
NTSTATUS NTAPI NtGetNextThread(HANDLE process, HANDLE thread, ACCESS_MASK access, ULONG attributes,
                               ULONG flags, HANDLE *next_ret);

static void member_deinit(struct member *member)
{
    handle_close(&member->process);
    handle_close(&member->last_thread);
}

void family_deinit(struct family *family)
{
    vector_for_each (member, &family->members)
        member_deinit(member);
    vector_deinit(&family->members);
    handle_close(&family->job);
    handle_close(&family->job_news);
}

static const struct member *find(const struct family *family, os_pid pid)
{
    vector_for_each (member, &family->members) {
        if (member->pid == pid)
            return member;
    }
    return NULL;
}

/* A process names its parent by id, which may have been another's before. */
static bool add_unless_older(struct family *family, os_pid pid, uint64_t parent_created)
{
    struct member member = {.pid = pid, .process = OpenProcess(PROCESS_RIGHTS, false, pid)};
    FILETIME times[4];
    if (member.process &&
        GetProcessTimes(member.process, &times[0], &times[1], &times[2], &times[3])) {
        member.created = file_time_ticks(times[0]);
        if (member.created >= parent_created && vector_append(&family->members, member))
            return true;
    }
    member_deinit(&member);
    return false;
}

bool family_add(struct family *family, os_pid pid)
{
    return find(family, pid) || add_unless_older(family, pid, 0);
}

void family_watch(struct family *family, HANDLE process)
{
    if (!family->follows_children)
        return;
    family->job = CreateJobObjectA(NULL, NULL);
    family->job_news = CreateIoCompletionPort(INVALID_HANDLE_VALUE, NULL, 0, 1);
    JOBOBJECT_ASSOCIATE_COMPLETION_PORT news = {.CompletionPort = family->job_news};
    /* Otherwise starting a child that asks to break away would fail. */
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_BREAKAWAY_OK};
    if (!SetInformationJobObject(family->job, JobObjectExtendedLimitInformation, &limits,
                                 sizeof(limits)) ||
        !SetInformationJobObject(family->job, JobObjectAssociateCompletionPortInformation, &news,
                                 sizeof(news)) ||
        !AssignProcessToJobObject(family->job, process))
        handle_close(&family->job);
}

uint64_t family_cpu_ns(const struct family *family)
{
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION used;
    if (!family->job ||
        !QueryInformationJobObject(family->job, JobObjectBasicAccountingInformation, &used,
                                   sizeof(used), NULL) ||
        used.ActiveProcesses)
        return 0;
    return (uint64_t)(used.TotalUserTime.QuadPart + used.TotalKernelTime.QuadPart) * NS_PER_TICK;
}

static void take_job_news(struct family *family)
{
    DWORD message;
    ULONG_PTR key;
    OVERLAPPED *subject;
    while (family->job &&
           GetQueuedCompletionStatus(family->job_news, &message, &key, &subject, 0)) {
        if (message == JOB_OBJECT_MSG_NEW_PROCESS)
            (void)!family_add(family, (os_pid)(uintptr_t)subject);
    }
}

static void take_census(struct family *family)
{
    AUTO_HANDLE HANDLE census = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    PROCESSENTRY32W entry = {.dwSize = sizeof(entry)};
    for (size_t known = 0; known < family->members.count;) {
        known = family->members.count;
        for (bool more = Process32FirstW(census, &entry); more;
             more = Process32NextW(census, &entry)) {
            const struct member *parent = find(family, entry.th32ParentProcessID);
            if (parent && entry.th32ProcessID != GetCurrentProcessId() &&
                !find(family, entry.th32ProcessID))
                add_unless_older(family, entry.th32ProcessID, parent->created);
        }
    }
}

/* Only after a census, which needs them to know their orphans. */
static void drop_ended(struct family *family)
{
    size_t kept = 0;
    vector_for_each (member, &family->members) {
        if (WaitForSingleObject(member->process, 0) == WAIT_TIMEOUT)
            family->members.items[kept++] = *member;
        else
            member_deinit(member);
    }
    family->members.count = kept;
}

static void report_new_threads(struct member *member, struct os_sightings *sightings)
{
    for (HANDLE next; NT_SUCCESS(NtGetNextThread(member->process, member->last_thread,
                                                 THREAD_QUERY_LIMITED_INFORMATION, 0, 0, &next));) {
        handle_close(&member->last_thread);
        member->last_thread = next;
        (void)vector_append(&sightings->threads,
                            (struct os_sighting){.pid = member->pid, .tid = GetThreadId(next)});
    }
}

void family_discover(struct family *family, bool thorough, struct os_sightings *sightings)
{
    take_job_news(family);
    uint64_t start_ns = os_now_ns();
    if (family->follows_children && (thorough || start_ns >= family->next_census_ns)) {
        take_census(family);
        drop_ended(family);
        uint64_t cost_ns = os_now_ns() - start_ns;
        family->next_census_ns =
            start_ns +
            MIN_OF(LEAST_CENSUS_INTERVAL_NS + cost_ns * CENSUS_INTERVAL_PER_COST, NS_PER_S);
    }
    vector_for_each (member, &family->members) {
        if (thorough)
            handle_close(&member->last_thread);
        report_new_threads(member, sightings);
    }
}

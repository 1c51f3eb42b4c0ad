#include "recorder/windows/system_call.h"

#include "formats/base/cursor.h"
#include "formats/base/windows/win32.h"
#include "formats/object/pe.h"

/* Each call has a stub of at most this size, which begins with `mov r10, rcx; mov eax, NUMBER`. */
#define STUB_SIZE 32U
#define STUB_START "\x4c\x8b\xd1\xb8"

static const char *const libraries[SYSTEM_CALL_LIBRARIES] = {"ntdll.dll", "win32u.dll"};

static const char *const waiting_calls[] = {
    "NtAlpcSendWaitReceivePort",
    "NtDelayExecution",
    "NtRemoveIoCompletion",
    "NtRemoveIoCompletionEx",
    "NtReplyWaitReceivePort",
    "NtRequestWaitReplyPort",
    "NtSignalAndWaitForSingleObject",
    "NtUserGetMessage",
    "NtUserMsgWaitForMultipleObjectsEx",
    "NtUserWaitMessage",
    "NtWaitForAlertByThreadId",
    "NtWaitForDebugEvent",
    "NtWaitForKeyedEvent",
    "NtWaitForMultipleObjects",
    "NtWaitForSingleObject",
    "NtWaitForWorkViaWorkerFactory",
};

_Static_assert(ARRAY_COUNT(waiting_calls) <= MOST_WAITING_CALLS, "they must fit");

static void add_library(struct system_calls *calls, size_t index)
{
    /* It stays mapped for good, and none of its code runs. */
    HMODULE library = LoadLibraryExA(libraries[index], NULL,
                                     DONT_RESOLVE_DLL_REFERENCES | LOAD_LIBRARY_SEARCH_SYSTEM32);
    struct cursor memory = cursor_over(library, UINT32_MAX);
    struct pe_image image;
    if (!library || !pe_open((struct pe_source){pe_read_from_cursor, &memory, true}, &image))
        return;
    for (size_t i = 0; i < ARRAY_COUNT(waiting_calls); i++) {
        uint32_t stub = pe_find_export(&image, waiting_calls[i]);
        const struct pe_section *section = pe_find_section(&image, stub);
        if (!section || calls->waiting_count == MOST_WAITING_CALLS)
            continue;
        calls->waiting_stubs[calls->waiting_count++] = (uint64_t)library + stub;
        calls->code[index].start = (uint64_t)library + section->address;
        calls->code[index].end = calls->code[index].start + section->size;
    }
}

void system_calls_init(struct system_calls *calls)
{
    *calls = (struct system_calls){0};
    for (size_t i = 0; i < SYSTEM_CALL_LIBRARIES; i++)
        add_library(calls, i);
}

/* 0 if the pc is in no stub. */
static uint64_t find_stub(const struct system_calls *calls, uint64_t pc)
{
    for (size_t i = 0; i < SYSTEM_CALL_LIBRARIES; i++) {
        if (pc < calls->code[i].start + STUB_SIZE || pc >= calls->code[i].end)
            continue;
        for (uint64_t start = pc - strlen(STUB_START); start > pc - STUB_SIZE; start--) {
            if (memcmp((const void *)start, STUB_START, strlen(STUB_START)) == 0)
                return start;
        }
    }
    return 0;
}

enum system_call system_calls_classify(const struct system_calls *calls, uint64_t pc)
{
    uint64_t stub = find_stub(calls, pc);
    for (size_t i = 0; i < calls->waiting_count; i++) {
        if (calls->waiting_stubs[i] == stub)
            return SYSTEM_CALL_WAITS;
    }
    return stub ? SYSTEM_CALL_OTHER : SYSTEM_CALL_NONE;
}

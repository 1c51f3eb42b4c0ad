#include "recorder/windows/hold.h"

#include <signal.h>

/* Global, since the handlers of a program's end take no context. */
static struct {
    CRITICAL_SECTION lock; /* Never held while the thread is copied, which might crash. */
    HANDLE thread;
    bool is_forbidden;
} hold;

bool hold_begin(HANDLE thread)
{
    EnterCriticalSection(&hold.lock);
    bool is_held = !hold.is_forbidden && SuspendThread(thread) != (DWORD)-1;
    hold.thread = is_held ? thread : NULL;
    LeaveCriticalSection(&hold.lock);
    return is_held;
}

void hold_end(void)
{
    EnterCriticalSection(&hold.lock);
    if (hold.thread)
        ResumeThread(TAKE(hold.thread));
    LeaveCriticalSection(&hold.lock);
}

void hold_forbid(void)
{
    EnterCriticalSection(&hold.lock);
    hold.is_forbidden = true;
    hold_end();
    LeaveCriticalSection(&hold.lock);
}

static LONG WINAPI on_crash(EXCEPTION_POINTERS *exception)
{
    (void)exception;
    hold_forbid();
    return EXCEPTION_CONTINUE_SEARCH;
}

/* On Windows abort simply calls this, so it interrupts nothing. */
static void on_abort(int signal)
{
    (void)signal;
    hold_forbid();
}

void hold_prepare(void)
{
    InitializeCriticalSection(&hold.lock);
    SetUnhandledExceptionFilter(on_crash);
    signal(SIGABRT, on_abort);
    atexit(hold_forbid);
}

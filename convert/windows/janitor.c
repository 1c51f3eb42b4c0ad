/* Windows runs the handler of console events in a thread of its own, and then ends the process. */
#include "convert/janitor.h"

#include "formats/base/folder.h"
#include "formats/base/windows/startup.h"
#include "formats/base/windows/win32.h"

struct janitor {
    SRWLOCK lock; /* Guards the rest. */
    const char *file;
    const char *folder;
    HANDLE child; /* Our own handle. */
    bool ignores_interrupts;
};

/* The handler takes no context. */
static struct janitor only;

static BOOL WINAPI clear_up_and_end(DWORD event)
{
    AcquireSRWLockExclusive(&only.lock);
    if (event == CTRL_C_EVENT && only.ignores_interrupts) {
        ReleaseSRWLockExclusive(&only.lock);
        return true;
    }
    struct child child = {(intptr_t)only.child, -1, -1};
    child_terminate(&child);
    child_wait(&child);
    if (only.file)
        file_remove(only.file);
    if (only.folder)
        temporary_folder_remove(only.folder);
    startup_restore_console();
    return false;
}

struct error *janitor_create(struct janitor **janitor_ret)
{
    if (!SetConsoleCtrlHandler(clear_up_and_end, true))
        return error_win32(GetLastError(), "cannot watch for Ctrl-C");
    *janitor_ret = &only;
    return NULL;
}

void janitor_destroy(struct janitor *janitor)
{
    if (!janitor)
        return;
    SetConsoleCtrlHandler(clear_up_and_end, false);
    janitor_watch_file(janitor, NULL);
    janitor_watch_folder(janitor, NULL);
    janitor_watch_child(janitor, NULL);
}

void janitor_watch_file(struct janitor *janitor, const char *path)
{
    AcquireSRWLockExclusive(&janitor->lock);
    janitor->file = path;
    ReleaseSRWLockExclusive(&janitor->lock);
}

void janitor_watch_folder(struct janitor *janitor, const char *path)
{
    AcquireSRWLockExclusive(&janitor->lock);
    janitor->folder = path;
    ReleaseSRWLockExclusive(&janitor->lock);
}

void janitor_watch_child(struct janitor *janitor, const struct child *child)
{
    AcquireSRWLockExclusive(&janitor->lock);
    handle_close(&janitor->child);
    if (child && child->handle)
        DuplicateHandle(GetCurrentProcess(), (HANDLE)child->handle, GetCurrentProcess(),
                        &janitor->child, 0, false, DUPLICATE_SAME_ACCESS);
    ReleaseSRWLockExclusive(&janitor->lock);
}

/* Reading keys changes nothing about a console, so there is nothing to put back. */
void janitor_watch_keyboard(struct janitor *janitor, const struct keyboard *keyboard)
{
    (void)janitor;
    (void)keyboard;
}

void janitor_ignore_interrupts(struct janitor *janitor, bool ignores)
{
    AcquireSRWLockExclusive(&janitor->lock);
    janitor->ignores_interrupts = ignores;
    ReleaseSRWLockExclusive(&janitor->lock);
}

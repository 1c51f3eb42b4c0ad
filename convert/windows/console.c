#include "convert/console.h"

#include <io.h>

#include "formats/base/windows/win32.h"

enum {
    RECHECK_MS = 20
};

struct keyboard {
    HANDLE input;
};

struct keyboard *keyboard_open(void)
{
    HANDLE input = CreateFileA("CONIN$", GENERIC_READ | GENERIC_WRITE,
                               FILE_SHARE_READ | FILE_SHARE_WRITE, NULL, OPEN_EXISTING, 0, NULL);
    struct keyboard *keyboard = input == INVALID_HANDLE_VALUE ? NULL : malloc(sizeof(*keyboard));
    if (keyboard)
        keyboard->input = input;
    else
        handle_close(&input);
    return keyboard;
}

void keyboard_restore(const struct keyboard *keyboard)
{
    (void)keyboard;
}

void keyboard_close(struct keyboard *keyboard)
{
    if (keyboard)
        handle_close(&keyboard->input);
    free(keyboard);
}

/* 0 if no key that has a character is waiting. */
static int take_key(const struct keyboard *keyboard)
{
    DWORD count;
    INPUT_RECORD record;
    while (GetNumberOfConsoleInputEvents(keyboard->input, &count) && count &&
           ReadConsoleInputW(keyboard->input, &record, 1, &count)) {
        const KEY_EVENT_RECORD *key = &record.Event.KeyEvent;
        if (record.EventType == KEY_EVENT && key->bKeyDown && key->uChar.UnicodeChar)
            return key->uChar.UnicodeChar;
    }
    return 0;
}

/* An anonymous pipe cannot be waited for, so it is looked at now and then. */
int keyboard_wait(struct keyboard *keyboard, int pipe_fd, int timeout_ms)
{
    for (;; timeout_ms -= RECHECK_MS) {
        int key = take_key(keyboard);
        if (key)
            return key;
        DWORD size;
        if (pipe_fd >= 0 &&
            (!PeekNamedPipe((HANDLE)_get_osfhandle(pipe_fd), NULL, 0, NULL, &size, NULL) || size))
            return KEYBOARD_PIPE_READY;
        if (timeout_ms <= 0)
            return KEYBOARD_TIMED_OUT;
        WaitForSingleObject(keyboard->input, RECHECK_MS);
    }
}

/* There is no default: Windows' own `more` garbles UTF-8. */
bool pager_find(struct pager_command *command_ret)
{
    const char *pager = getenv("PAGER");
    const char *shell = getenv("COMSPEC");
    *command_ret = (struct pager_command){{shell, "/c", pager}};
    return shell && pager && *pager;
}

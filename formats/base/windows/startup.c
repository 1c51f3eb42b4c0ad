#include "formats/base/windows/startup.h"

#include <fcntl.h>
#include <io.h>
#include <stdio.h>

#include "formats/base/windows/win32.h"

/* Global because the console is, and exit handlers take no argument. */
static struct {
    UINT code_page; /* 0 if there is nothing to restore. */
    HANDLE screen;  /* Or null. */
    DWORD mode;
} found;

void startup_restore_console(void)
{
    if (found.code_page)
        SetConsoleOutputCP(found.code_page);
    if (found.screen)
        SetConsoleMode(found.screen, found.mode);
    found.code_page = 0;
    found.screen = NULL;
}

static __attribute__((constructor)) void start(void)
{
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);

    HANDLE screen = GetStdHandle(STD_OUTPUT_HANDLE);
    if (!GetConsoleMode(screen, &found.mode))
        screen = GetStdHandle(STD_ERROR_HANDLE);
    if (!GetConsoleMode(screen, &found.mode))
        return;
    found.screen = screen;
    found.code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    SetConsoleMode(screen, found.mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    atexit(startup_restore_console);
}

/*
 * A Windows program splits its own command line, and cmd.exe does so by other rules than most. So
 * the command gets its part of rec's command line just as it was typed, and is not quoted anew.
 */
#include "recorder/windows/command.h"

#include "formats/base/windows/startup.h"

/* By the C runtime's rules. In the program's name, backslashes escape nothing. */
static const wchar_t *skip_argument(const wchar_t *text, bool is_program)
{
    for (bool is_quoted = false; *text && (is_quoted || !wcschr(L" \t", *text)); text++) {
        if (!is_program && text[0] == L'\\' && (text[1] == L'\\' || text[1] == L'"'))
            text++;
        else if (*text == L'"')
            is_quoted = !is_quoted;
    }
    return text + wcsspn(text, L" \t");
}

struct error *command_start(char *const *command, bool output_is_data,
                            PROCESS_INFORMATION *started_ret)
{
    int own_count = __argc;
    for (char *const *argument = command; *argument; argument++)
        own_count--;
    const wchar_t *typed = GetCommandLineW();
    for (int i = 0; i < own_count; i++)
        typed = skip_argument(typed, i == 0);
    AUTO_FREE wchar_t *line = _wcsdup(typed);
    if (!line)
        return error_new("out of memory");

    /* Ours carries the C runtime's inherited descriptors too. */
    STARTUPINFOW startup;
    GetStartupInfoW(&startup);
    startup.lpReserved = NULL;
    if (output_is_data) {
        SetHandleInformation(GetStdHandle(STD_OUTPUT_HANDLE), HANDLE_FLAG_INHERIT, 0);
        startup.cbReserved2 = 0;
        startup.lpReserved2 = NULL;
    }
    startup.dwFlags |= STARTF_USESTDHANDLES;
    startup.hStdInput = GetStdHandle(STD_INPUT_HANDLE);
    startup.hStdError = GetStdHandle(STD_ERROR_HANDLE);
    startup.hStdOutput = output_is_data ? startup.hStdError : GetStdHandle(STD_OUTPUT_HANDLE);

    startup_restore_console();
    if (CreateProcessW(NULL, line, NULL, NULL, true, CREATE_SUSPENDED, NULL, NULL, &startup,
                       started_ret))
        return NULL;
    return error_win32(GetLastError(), "cannot run %s", command[0]);
}

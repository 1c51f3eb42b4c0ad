/*
 * A Windows program splits its own command line, each by its own rules. So the command gets its
 * part of rec's command line just as it was typed, and is not quoted anew. Only a batch file's is:
 * that goes through cmd.exe, which would expand it and act on its punctuation.
 */
#include "recorder/windows/command.h"

#include <errno.h>

#include "formats/base/text.h"
#include "formats/base/windows/startup.h"

#define DEFAULT_ENDINGS ".COM;.EXE;.BAT;.CMD"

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

static const wchar_t *typed_line(char *const *command)
{
    int own_count = __argc;
    for (char *const *argument = command; *argument; argument++)
        own_count--;
    const wchar_t *typed = GetCommandLineW();
    for (int i = 0; i < own_count; i++)
        typed = skip_argument(typed, i == 0);
    return typed;
}

/* Takes the next entry of a list such as PATH, without its quotes. False at the end. */
static bool take_entry(const char **list, struct buffer *entry)
{
    buffer_clear(entry);
    *list += strspn(*list, ";");
    if (!**list)
        return false;
    for (bool is_quoted = false; **list && (is_quoted || **list != ';'); ++*list) {
        if (**list == '"')
            is_quoted = !is_quoted;
        else
            buffer_put_u8(entry, (uint8_t) * *list);
    }
    return true;
}

static bool is_file(const char *path)
{
    DWORD attributes = GetFileAttributesA(path);
    return attributes != INVALID_FILE_ATTRIBUTES && !(attributes & FILE_ATTRIBUTE_DIRECTORY);
}

/* Tries the name as it is, if it has an ending, and then with each of PATHEXT. The result is owned.
 */
static char *find_in(const char *folder, const char *name)
{
    const char *endings = getenv("PATHEXT");
    endings = endings && *endings ? endings : DEFAULT_ENDINGS;
    AUTO_BUFFER struct buffer ending = {0};
    bool needs_separator = *folder && !strchr("\\/", folder[strlen(folder) - 1]);
    for (bool more = strchr(text_base_name(name), '.') || take_entry(&endings, &ending); more;
         more = take_entry(&endings, &ending)) {
        AUTO_FREE char *path = text_format("%s%s%s%s", folder, needs_separator ? "\\" : "", name,
                                           buffer_string(&ending));
        if (path && is_file(path))
            return _fullpath(NULL, path, 0);
    }
    return NULL;
}

/*
 * As cmd.exe does: in the current folder, and then along PATH. CreateProcess would look beside
 * rec.exe and in the system's folders first, and only for .exe. Null if there is none.
 */
static char *find_program(const char *name)
{
    if (strpbrk(name, "\\/:"))
        return find_in("", name);
    char *found = NeedCurrentDirectoryForExePathA(name) ? find_in("", name) : NULL;
    AUTO_BUFFER struct buffer folder = {0};
    for (const char *folders = getenv("PATH"); !found && folders && take_entry(&folders, &folder);)
        found = find_in(buffer_string(&folder), name);
    return found;
}

static bool is_batch_file(const char *program)
{
    const char *ending = strrchr(program, '.');
    return ending && (_stricmp(ending, ".bat") == 0 || _stricmp(ending, ".cmd") == 0);
}

/*
 * Within quotes cmd.exe acts only on a quote and a percent sign. A quote is doubled. A percent sign
 * cannot be escaped, but it starts no variable when an empty part of one follows it. Backslashes
 * are doubled before a quote, for the program to which the batch file hands the word.
 */
static void put_batch_word(struct buffer *line, const char *word, bool wants_quotes)
{
    if (!wants_quotes && !strpbrk(word, " \t\"%&|<>()^!")) {
        buffer_put_string(line, word);
        return;
    }
    buffer_put_u8(line, '"');
    for (size_t backslashes = 0;; backslashes = *word++ == '\\' ? backslashes + 1 : 0) {
        for (size_t i = 0; i < backslashes && (*word == '"' || !*word); i++)
            buffer_put_u8(line, '\\');
        if (!*word)
            break;
        if (*word == '"' || *word == '%')
            buffer_put_string(line, *word == '"' ? "\"\"" : "%%cd:~,%");
        else
            buffer_put_u8(line, (uint8_t)*word);
    }
    buffer_put_u8(line, '"');
}

/* Replaces *program by the system's cmd.exe, and gives the line that has it run the batch file. */
static struct error *through_cmd(char **program, char *const *command, wchar_t **line_ret)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_put_string(&line, "cmd.exe /d /e:on /v:off /s /c \"");
    put_batch_word(&line, *program, true);
    const wchar_t *typed = skip_argument(typed_line(command), false);
    for (char *const *word = command + 1; *word; word++) {
        if (strpbrk(*word, "\r\n"))
            return error_errno(EINVAL, "cannot run %s: a batch file takes no line break",
                               command[0]);
        buffer_put_u8(&line, ' ');
        /* A batch file can tell, and takes a=b for two words unless it is in quotes. */
        put_batch_word(&line, *word, *typed == L'"');
        typed = skip_argument(typed, false);
    }
    buffer_put_u8(&line, '"');
    char folder[MAX_PATH] = "";
    GetSystemDirectoryA(folder, sizeof(folder));
    free(*program);
    *program = text_format("%s\\cmd.exe", folder);
    *line_ret = to_wide(buffer_string(&line));
    return line.failed ? error_new("out of memory") : NULL;
}

static STARTUPINFOW inherit_streams(bool output_is_data)
{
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
    return startup;
}

struct error *command_start(char *const *command, bool output_is_data,
                            PROCESS_INFORMATION *started_ret)
{
    AUTO_FREE char *program = find_program(command[0]);
    if (!program)
        return error_win32(ERROR_FILE_NOT_FOUND, "cannot run %s", command[0]);
    AUTO_FREE wchar_t *line = NULL;
    if (is_batch_file(program)) {
        struct error *error = through_cmd(&program, command, &line);
        if (error)
            return error;
    } else {
        line = _wcsdup(typed_line(command));
    }
    AUTO_FREE wchar_t *wide_program = program ? to_wide(program) : NULL;
    if (!line || !wide_program)
        return error_new("out of memory");

    STARTUPINFOW startup = inherit_streams(output_is_data);
    startup_restore_console();
    if (CreateProcessW(wide_program, line, NULL, NULL, true, CREATE_SUSPENDED, NULL, NULL, &startup,
                       started_ret))
        return NULL;
    return error_win32(GetLastError(), "cannot run %s", command[0]);
}

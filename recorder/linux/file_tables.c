#include "recorder/linux/file_tables.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

enum {
    INTERNET_LOCAL = 1,
    INTERNET_REMOTE = 2,
    INTERNET_INODE = 9,
    UNIX_INODE = 6,
    UNIX_PATH = 7,
    LOCK_PID = 4, /* One more in the line of a waiter, as is the next. */
    LOCK_FILE = 5,
};

const char *file_tables_next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

/* Counts from 0. Gives the end of the line if it has too few. */
static const char *field(const char *line, unsigned number)
{
    for (line += strspn(line, " "); number; number--) {
        line += strcspn(line, " \n");
        line += strspn(line, " ");
    }
    return line;
}

static uint64_t decimal(const char *text)
{
    return *text >= '0' && *text <= '9' ? strtoull(text, NULL, 10) : 0;
}

uint64_t file_tables_socket_inode(const char *line, bool is_unix)
{
    return decimal(field(line, is_unix ? UNIX_INODE : INTERNET_INODE));
}

/* The text is "ADDRESS:PORT" in hexadecimal, with the address as 32-bit words in memory order. */
static bool put_end(struct buffer *out, const char *word, const char *text)
{
    uint32_t address[4];
    size_t digits = strspn(text, "0123456789ABCDEF");
    if ((digits != 8 && digits != 32) || text[digits] != ':')
        return false;
    for (size_t i = 0; i < digits / 8; i++) {
        char piece[9] = "";
        memcpy(piece, text + i * 8, 8);
        address[i] = (uint32_t)strtoul(piece, NULL, 16);
    }
    unsigned long port = strtoul(text + digits + 1, NULL, 16);
    bool is_wide = digits == 32;
    char name[INET6_ADDRSTRLEN];
    if (!port || !inet_ntop(is_wide ? AF_INET6 : AF_INET, address, name, sizeof(name)))
        return false;
    buffer_printf(out, " %s %s%s%s:%lu", word, is_wide ? "[" : "", name, is_wide ? "]" : "", port);
    return true;
}

void file_tables_put_internet_ends(struct buffer *out, const char *line)
{
    if (!put_end(out, "to", field(line, INTERNET_REMOTE)))
        put_end(out, "on", field(line, INTERNET_LOCAL));
}

bool file_tables_put_unix_path(struct buffer *out, const char *word, const char *line)
{
    const char *path = field(line, UNIX_PATH);
    size_t size = strcspn(path, "\n");
    if (size)
        buffer_printf(out, " %s %.*s", word, (int)size, path);
    return size != 0;
}

/* The file is spelled MAJOR:MINOR:INODE. */
static uint64_t locked_inode(const char *file)
{
    const char *last = file + strcspn(file, " \n");
    while (last > file && last[-1] != ':')
        last--;
    return decimal(last);
}

/* Each lock is followed by the requests that it blocks, which are marked with an arrow. */
os_pid file_tables_lock_holder(const char *locks, os_pid waiter, uint64_t inode)
{
    uint64_t owner = 0;
    uint64_t found = 0;
    for (const char *line = locks; *line; line = file_tables_next_line(line)) {
        if (strncmp(field(line, 1), "->", 2) != 0) {
            owner = decimal(field(line, LOCK_PID));
        } else if (decimal(field(line, LOCK_PID + 1)) == waiter &&
                   locked_inode(field(line, LOCK_FILE + 1)) == inode) {
            if (!owner || (found && found != owner))
                return 0;
            found = owner;
        }
    }
    return found <= INT32_MAX ? (os_pid)found : 0;
}

/* Parsers of the tables in /proc that list sockets and file locks. Any text is safe. */
#pragma once

#include "formats/base/buffer.h"
#include "recorder/os_types.h"

/* From a line of /proc/net/tcp, udp, tcp6 or udp6, or with `is_unix` of unix. 0 if it has none. */
uint64_t file_tables_socket_inode(const char *line, bool is_unix);

/* Appends " to PEER", or " on ADDRESS" for a socket without a peer, or nothing. */
void file_tables_put_internet_ends(struct buffer *out, const char *line);

/* Appends a space, the word and the socket's path. False if it has no path. */
bool file_tables_put_unix_path(struct buffer *out, const char *word, const char *line);

/* From /proc/locks: the one process whose lock on the file blocks `waiter`, or 0. */
os_pid file_tables_lock_holder(const char *locks, os_pid waiter, uint64_t inode);

/* The start of the next line, or the end of the text. */
const char *file_tables_next_line(const char *line);

/* What symb needs of the operating system. Each system implements this in its own folder. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Makes a closed pipe or a full file a failed write, and not the end of the process. */
void system_init(void);

/* How many files the process may have open. */
uint64_t system_open_file_limit(void);

/*
 * Has the file removed if a signal ends the process, where the system lets it notice that. Any
 * thread may call this. A null path is ignored.
 */
void system_remove_if_killed(const char *path);

/* Takes back all those calls. No other thread may be running. */
void system_forget_removals(void);

/* The whole file, read-only, or null. The descriptor may be closed afterwards. */
const uint8_t *system_map_file(int fd, size_t size);
void system_unmap_file(const uint8_t *bytes, size_t size);

/* The path of a program on PATH, which the caller frees, or null. */
char *system_find_program(const char *name);

/* False for a pipe or terminal, whose end is final. Otherwise gives the file's present size. */
bool system_file_size(int fd, uint64_t *size_ret);

bool system_is_directory(const char *path);

enum system_wake {
    SYSTEM_TIMED_OUT,
    SYSTEM_INPUT_READY,   /* A read would not wait. */
    SYSTEM_OUTPUT_CLOSED, /* Nobody reads standard output any more. */
};

/* With a negative descriptor, watches standard output alone. */
enum system_wake system_wait(int input_fd, int timeout_ms);

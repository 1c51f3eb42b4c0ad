/* The user at the terminal: keys, and the pager. Each system implements this in its own folder. */
#pragma once

#include <stdbool.h>

struct keyboard;

/* Takes keys one by one, without echo, even if standard input is a pipe. Null if it cannot. */
struct keyboard *keyboard_open(void);

/* Puts the terminal back as it was. Any thread may call it. */
void keyboard_restore(const struct keyboard *keyboard);

/* Restores and frees. Accepts null. */
void keyboard_close(struct keyboard *keyboard);

enum {
    KEYBOARD_TIMED_OUT = -1,
    KEYBOARD_PIPE_READY = -2,
};

/* Returns a key's character, unless the pipe can be read or has ended first. It may be -1. */
int keyboard_wait(struct keyboard *keyboard, int pipe_fd, int timeout_ms);

/* The shell and its option, the user's pager as a command for that shell, and null. */
struct pager_command {
    const char *argv[4];
};

/* False if the user has no pager, or if it must not be run. */
bool pager_find(struct pager_command *command_ret);

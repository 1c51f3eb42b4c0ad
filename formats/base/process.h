/* This process and the helpers that it runs. Each system implements this in its own folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "formats/base/error.h"

/* The path of the program `name` in the folder of the running one. The caller frees it. */
MUST_USE struct error *process_sibling_path(const char *name, char **path_ret);

void process_sleep(uint64_t ns);

/* Unix time. */
int64_t process_now_ns(void);

/* On a clock that never steps. */
uint64_t process_clock_ms(void);

/* A zeroed child is not running. */
struct child {
    intptr_t handle;
    int input_fd;  /* Leads to its standard input, if that is piped. */
    int output_fd; /* Comes from its standard output. */
};

/*
 * Runs the program at argv[0]. It shares standard error, and standard input unless that is piped.
 * argv ends with null.
 */
MUST_USE struct error *child_start(struct child *child, const char *const *argv, bool pipe_input);

/*
 * Runs a program, which is sought on PATH unless argv[0] has a folder. It has no input, and its
 * output goes to standard error. There are no pipes. It runs on if it is not waited for.
 */
MUST_USE struct error *child_start_aside(struct child *child, const char *const *argv);

/* The same, but under sudo it runs as the invoking user. */
MUST_USE struct error *child_start_for_user(struct child *child, const char *const *argv);

/* Runs a program that reads the open file from its start, and shares our output. No pipes. */
MUST_USE struct error *child_start_on_file(struct child *child, const char *const *argv, int fd);

/* Closes the pipes and waits. Returns the exit status, or 128 plus the signal that ended it. */
int child_wait(struct child *child);

/* Asks the child to end, without waiting. */
void child_terminate(const struct child *child);

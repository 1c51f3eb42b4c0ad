/* The simulated /proc. Failure is -1 or false, with the cause in errno. */
#pragma once

#include "tests/sim/world.h"

/* Of a thread, in its stat file. */
enum {
    FLAG_EXITING = 0x4,
    FLAG_FORKED_WITHOUT_EXEC = 0x40,
    FLAG_SIGNALED = 0x400,
};

int proc_open(const char *path);
ssize_t proc_read(int fd, uint64_t offset, void *into, size_t size);
void proc_close(int fd);
void proc_list(const char *folder, void (*visit)(void *context, uint32_t number), void *context);
bool proc_stat(const char *path, struct kernel_file *file_ret);

/* Null unless the descriptor is of some thread's file. */
struct task *proc_subject(int fd);
const char *proc_name(int fd);

/* Closes all descriptors, and returns how many were open. */
size_t proc_close_all(void);

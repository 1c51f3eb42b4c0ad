/*
 * The seam between the recorder and the operating system. Each system implements it in its own
 * folder. Nothing here assumes signals, or that the sampler is a process rather than a thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "formats/base/error.h"
#include "recorder/arch/x86_64.h"
#include "recorder/os_types.h"

/* A clock that never steps. */
uint64_t os_now_ns(void);

/* Memory */

struct os_process;

struct os_read {
    uint64_t address;
    void *into;
    size_t size; /* On return, how much was read: all, or up to the first unreadable page. */
};

/* Does all the reads in as few system calls as it can. */
void os_process_read_many(struct os_process *process, struct os_read *reads, size_t count);

/* False unless all of it was read. */
MUST_USE bool os_process_read(struct os_process *process, uint64_t address, void *into,
                              size_t size);

/* Mappings */

/* A range of executable memory. */
struct os_mapping {
    enum os_mapping_kind kind;
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t base; /* Where the file's header is mapped; 0 if it is not. */
    uint64_t device;
    uint64_t inode;
    bool is_executable; /* The file is the process's main program. */
    char *path;         /* As the process sees it. */
};

struct os_symbol {
    uint64_t address; /* At run time. */
    uint64_t size;    /* 0 if the system does not say. */
};

/* Looks among what the mapping's file defines and exports. Reads only the process's memory. */
MUST_USE bool os_mapping_find_export(struct os_process *process, const struct os_mapping *mapping,
                                     const char *name, struct os_symbol *symbol_ret);

/*
 * Looks in the file itself, for a program that exports nothing: among its symbols, or its sections
 * if the name starts with a dot. Slow, and only for the main program.
 */
MUST_USE bool os_mapping_find_private(struct os_process *process, const struct os_mapping *mapping,
                                      const char *name, struct os_symbol *symbol_ret);

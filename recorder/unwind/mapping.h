/* The executable memory of the recorded processes, and the files behind it. */
#pragma once

#include "formats/base/map.h"
#include "formats/base/vector.h"
#include "recorder/event.h"
#include "recorder/unwind/rule_cache.h"

/* One file, shared by all the processes that map it; or one range of code made at run time. */
struct binary {
    enum os_mapping_kind kind;
    uint64_t device;
    uint64_t inode;
    struct buffer path; /* Followed by a NUL. */
    struct buffer head; /* As in struct mapping_event. */

    struct module *module; /* Owned. Null until it is needed, and for anonymous memory. */
    uint64_t opened_for;   /* The process through which the module was opened. */
    struct rule_cache rules;
    struct map pages;         /* Owned copies of code, by page number within the module. */
    uint64_t code_generation; /* A copy of an earlier one is out of date. */

    bool was_searched;       /* For the GDB JIT interface's list. */
    uint64_t jit_descriptor; /* Where that is, from the mapping's `base`; or 0. */
    bool was_offered;        /* To the writer's store of binaries. */
    uint64_t key;
    unsigned references; /* Mappings, living or not. */
    unsigned users;      /* Living mappings. Without any, only the identity is kept. */
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t bias;         /* An address less this is the module's own. Set by mapping_prepare. */
    struct binary *binary; /* Shared. */
    bool is_prepared;

    bool is_executable;
    bool is_interpreter;
    bool is_heap_library;
    bool is_kernel;
    os_pid pid;
    uint64_t process;
    uint64_t file_offset;
    uint64_t base;
    uint64_t mapped_ns;
    uint64_t unmapped_ns; /* 0 while it lasts. */
    unsigned references;

    /* For the writer: its id in the raw file, which holds for one epoch. */
    uint32_t id;
    uint32_t epoch;
};

/* The binaries that some process maps. A zeroed set is empty; it must outlive those mappings. */
struct binary_set {
    struct map by_key;
};

void binary_set_deinit(struct binary_set *set);

/* Opens nothing yet. The mapping has one reference. Null when out of memory. */
MUST_USE struct mapping *mapping_create(struct binary_set *set, const struct mapping_event *event,
                                        os_pid pid, uint64_t time_ns);

/* Ends its life, once, and drops the reference that mapping_create gave. */
void mapping_end(struct mapping *mapping, struct binary_set *set, uint64_t time_ns);

struct mapping *mapping_retain(struct mapping *mapping);
void mapping_release(struct mapping *mapping);

/* Opens the module, if there is one, and sets the bias. False when out of memory. */
MUST_USE bool mapping_prepare(struct mapping *mapping);

/*
 * The code of a prepared mapping at a run-time address. Returns how much was read, which is less
 * than `size` at the mapping's end or where the code is out of reach.
 */
size_t mapping_read_code(struct mapping *mapping, uint64_t address, void *into, size_t size);

/* Makes mapping_read_code read anew. Its copies still serve for code that is then out of reach. */
static inline void binary_outdate_code(struct binary *binary)
{
    binary->code_generation++;
}

/* The living mappings of one process. A zeroed one is empty. */
struct address_space {
    VECTOR(struct mapping *) mappings; /* By address. Borrowed. */
};

void address_space_deinit(struct address_space *space);
MUST_USE bool address_space_add(struct address_space *space, struct mapping *mapping);

/* Returns the mapping that started there, or null. */
struct mapping *address_space_remove(struct address_space *space, uint64_t start);

struct mapping *address_space_find(const struct address_space *space, uint64_t address);

static inline bool mapping_contains(const struct mapping *mapping, uint64_t address)
{
    return address >= mapping->start && address < mapping->end;
}

static inline const char *binary_path(const struct binary *binary)
{
    return (const char *)binary->path.data;
}

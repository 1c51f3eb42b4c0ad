/*
 * Reads the GDB JIT interface: a list in the process's memory, with an ELF object for each piece of
 * code that was made. LLVM keeps one unasked, and so numba does. An object is copied when its code
 * is first hit, since by the next flush the process may be gone.
 */
#pragma once

#include "recorder/unwind/mapping.h"
#include "recorder/writer/symbol_list.h"

/* A section of code, and the object in the process that describes it. */
struct gdb_jit_section {
    uint64_t start;
    uint64_t size;
    uint64_t object;
    uint32_t object_size;
    bool was_copied;
};

/* A zeroed one is ready. */
struct gdb_jit {
    uint64_t list_hash;                      /* Of the lists' heads, when they were last walked. */
    VECTOR(struct gdb_jit_section) sections; /* By address. */
    struct map copies;   /* From a section's start to the hash of the object last added for it. */
    size_t objects_seen; /* By all walks, for the caller to limit them by. */
};

/* Leaves it ready. */
void gdb_jit_deinit(struct gdb_jit *jit);

/* Walks the process's lists again if they have changed, and returns whether it did. */
bool gdb_jit_refresh(struct gdb_jit *jit, os_pid pid, const struct address_space *space);

/* Adds the object that describes the address, unless it was added before. False if none does. */
bool gdb_jit_copy(struct gdb_jit *jit, os_pid pid, uint64_t address, struct symbol_list *list);

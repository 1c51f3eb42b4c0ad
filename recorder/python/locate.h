/* Recognizing a Python by what a mapped file holds, whatever the file is called. */
#pragma once

#include "formats/base/buffer.h"
#include "recorder/python/layout.h"
#include "recorder/python/target.h"

/* A CPython that can be read. */
struct located_python {
    struct python_layout layout;
    const char *opcodes; /* As in struct layout_row. */
    char version[24];
    uint64_t interpreters;      /* The variable that points to the newest interpreter. */
    uint64_t current;           /* To 3.11: the one that points to the GIL holder's thread state. */
    struct os_symbol evaluator; /* Zero in a program without symbols. */
};

/*
 * False if the file holds no such CPython; where it holds another Python, a notice in `events` says
 * so. `program` is the mapping of the main program, or null. The file need not be relocated yet.
 */
MUST_USE bool python_locate(struct os_process *process, const struct os_mapping *mapping,
                            const struct os_mapping *program, struct buffer *events,
                            struct located_python *found_ret);

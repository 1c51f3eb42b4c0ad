/* libdwarf, the same in Debian's 20210528 and in 2.x, reading the sections of an object. */
#pragma once

#include <dwarf.h>
#include <libdwarf.h>

#include "symbolizer/object/object.h"

struct library {
    Dwarf_Debug debug;
    Dwarf_Error error; /* For calls to fill in. Pass their result to library_ok. */
    bool is_damaged;   /* Some call has failed. */
};

/* Borrows the object. Null if libdwarf refuses it. Whatever libdwarf gives must be deallocated. */
struct library *library_open(struct object *object, bool is_split);
void library_close(struct library *library);

/* Whether the call gave a result. */
static inline bool library_ok(struct library *library, int status)
{
    if (status == DW_DLV_ERROR) {
        library->is_damaged = true;
        dwarf_dealloc_error(library->debug, TAKE(library->error));
    }
    return status == DW_DLV_OK;
}

/* What a function of an index is to the reader of a Python program's profile. */
#pragma once

#include "formats/index/reader.h"

enum role {
    ROLE_PYTHON,
    ROLE_MARKER,
    ROLE_NATIVE_MARKER, /* Says something about native frames only. */
    ROLE_KERNEL,
    ROLE_LIBRARY,  /* Native code that is not the interpreter's. */
    ROLE_RUNTIME,  /* The same, but it may be what starts a process or a thread. */
    ROLE_BRIDGE,   /* Carries calls between Python and a library. */
    ROLE_WORK,     /* The interpreter, doing what the program asked for. */
    ROLE_DISPATCH, /* The interpreter, looking up, making and freeing objects. */
    ROLE_PLUMBING, /* The interpreter, running bytecode and making calls. */
};

enum role role_of(const struct index *index, const struct index_function *function);

/*
 * Whether the interpreter does its own work through this module: it is the C runtime, or a part of
 * the standard library that other builds of CPython link in.
 */
bool role_is_support(const struct index *index, const struct index_module *module);

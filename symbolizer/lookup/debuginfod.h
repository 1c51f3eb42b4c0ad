/* The servers that DEBUGINFOD_URLS names. */
#pragma once

#include <protobuf-c/protobuf-c.h>

enum debuginfod_file {
    DEBUGINFOD_BINARY,
    DEBUGINFOD_DEBUG_FILE,
};

/* The path of a copy in the user's cache, which the caller frees, or null. */
char *debuginfod_fetch(ProtobufCBinaryData build_id, enum debuginfod_file kind);

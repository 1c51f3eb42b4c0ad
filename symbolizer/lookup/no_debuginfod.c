/* Takes the place of posix/debuginfod.c in a build without libdebuginfod. */
#include "symbolizer/lookup/debuginfod.h"

char *debuginfod_fetch(ProtobufCBinaryData build_id, enum debuginfod_file kind)
{
    (void)build_id;
    (void)kind;
    return NULL;
}

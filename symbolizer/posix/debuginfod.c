/*
 * libdebuginfod is loaded only when there are servers to ask: with libcurl and its thirty
 * libraries, it would cost every run more time and memory than a small recording does.
 */
#include "symbolizer/lookup/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <stdlib.h>
#include <unistd.h>

#define LOAD(library, name) ((__typeof__(name) *)dlsym(library, #name))

enum {
    LONGEST_BUILD_ID = 64,
};

char *debuginfod_fetch(ProtobufCBinaryData build_id, enum debuginfod_file kind)
{
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!servers || !servers[0] || build_id.len > LONGEST_BUILD_ID)
        return NULL;
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    debuginfod_client *client = library ? LOAD(library, debuginfod_begin)() : NULL;
    if (!client)
        return NULL;
    __typeof__(debuginfod_find_debuginfo) *find = kind == DEBUGINFOD_BINARY
                                                      ? LOAD(library, debuginfod_find_executable)
                                                      : LOAD(library, debuginfod_find_debuginfo);
    char *path = NULL;
    int fd = find(client, build_id.data, (int)build_id.len, &path);
    LOAD(library, debuginfod_end)(client);
    if (fd < 0)
        return NULL;
    close(fd);
    return path;
}

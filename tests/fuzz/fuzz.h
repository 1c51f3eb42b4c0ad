/* What the fuzz targets share. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-identifier-naming) */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A descriptor of a file in memory, at its start. */
static inline int fuzz_file(const void *data, size_t size)
{
    int fd = memfd_create("input", 0);
    if (pwrite(fd, data, size, 0) != (ssize_t)size)
        abort();
    return fd;
}

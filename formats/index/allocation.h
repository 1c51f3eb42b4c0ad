/* The codes of the table `allocations`. */
#pragma once

/* How a row comes to be alive. */
enum allocation_birth {
    BIRTH_ALLOCATED,
    BIRTH_CARRIED,   /* It was alive when a rotated file began. */
    BIRTH_REMAINDER, /* It is what was left of a larger block. */
};

enum allocation_fate {
    FATE_FREED,
    FATE_LEAKED, /* It was alive when its process's code had finished. */
    FATE_OPEN,   /* It was alive when the file ended. */
};

/* As HeapChange.Allocator of schema/raw.proto. */
enum allocator {
    ALLOCATOR_MALLOC,
    ALLOCATOR_PYTHON,
    ALLOCATOR_MMAP,
};

/* No size is above this pebibyte, so that many can be added safely. */
#define MOST_BYTES (INT64_C(1) << 50)

/* Asks the kernel which of its functions holds an address. It takes the rights of the probe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KERNEL_NAME_SIZE 384

struct os_kernel_names;

struct kernel_function {
    uint64_t start;
    uint32_t size;
    char name[KERNEL_NAME_SIZE];
};

/* Null if the kernel will not answer. */
struct os_kernel_names *os_kernel_names_create(void);
void os_kernel_names_destroy(struct os_kernel_names *names);

/* False if no function holds it. */
bool os_kernel_names_find(struct os_kernel_names *names, uint64_t address,
                          struct kernel_function *function_ret);

/* For builds without a probe, whose samples have no kernel frames. */
#include "recorder/os_kernel_names.h"

#include <stddef.h>

struct os_kernel_names *os_kernel_names_create(void)
{
    return NULL;
}

void os_kernel_names_destroy(struct os_kernel_names *names)
{
    (void)names;
}

bool os_kernel_names_find(struct os_kernel_names *names, uint64_t address,
                          struct kernel_function *function_ret)
{
    (void)names;
    (void)address;
    (void)function_ret;
    return false;
}

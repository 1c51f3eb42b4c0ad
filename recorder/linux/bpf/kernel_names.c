/*
 * /proc/kallsyms takes a tenth of a second to read, has no sizes, and misses modules that are
 * loaded afterwards. A BPF program gets one name in microseconds.
 */
#include "recorder/os_kernel_names.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/linux/bpf/embed.h"
#include "recorder/linux/bpf/shared.h"

EMBED_BPF_OBJECT(kernel_names);

struct os_kernel_names {
    struct bpf_object *object;
    int program_fd;
};

struct os_kernel_names *os_kernel_names_create(void)
{
    struct os_kernel_names *names = malloc(sizeof(*names));
    if (!names)
        return NULL;
    libbpf_set_print(NULL);
    names->object = bpf_object__open_mem(
        kernel_names_object, (size_t)(kernel_names_object_end - kernel_names_object), NULL);
    if (!names->object || bpf_object__load(names->object) < 0) {
        os_kernel_names_destroy(names);
        return NULL;
    }
    names->program_fd = bpf_program__fd(bpf_object__next_program(names->object, NULL));
    return names;
}

void os_kernel_names_destroy(struct os_kernel_names *names)
{
    if (names)
        bpf_object__close(names->object);
    free(names);
}

bool os_kernel_names_find(struct os_kernel_names *names, uint64_t address,
                          struct kernel_function *function_ret)
{
    struct name_request request = {.address = address};
    struct bpf_test_run_opts run = {
        .sz = sizeof(run), .ctx_in = &request, .ctx_size_in = sizeof(request)};
    if (bpf_prog_test_run_opts(names->program_fd, &run) < 0)
        return false;
    memcpy(function_ret->name, request.text, sizeof(function_ret->name));
    char *plus = strchr(function_ret->name, '+');
    char *slash = plus ? strchr(plus, '/') : NULL;
    if (!slash)
        return false;
    *plus = '\0';
    uint64_t offset = strtoull(plus + 1, NULL, 16);
    function_ret->start = address - offset;
    function_ret->size = (uint32_t)strtoul(slash + 1, NULL, 16);
    return offset < function_ret->size;
}

/* Run on request. It has the kernel print an address as NAME+0xOFFSET/0xSIZE, where it can. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "recorder/linux/bpf/shared.h"

const char licence[] SEC("license") = "Dual MIT/GPL";

SEC("syscall")
int print_address(struct name_request *request)
{
    /* A helper may not write to the request itself. */
    uint64_t text[sizeof(request->text) / sizeof(uint64_t)] = {0};
    BPF_SNPRINTF((char *)text, sizeof(text), "%pS", request->address);
    __builtin_memcpy(request->text, text, sizeof(text));
    return 0;
}

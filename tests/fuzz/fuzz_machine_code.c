/* The input is a function that has no unwind table, or a trace from CPython's JIT. */
#include "recorder/unwind/machine_code.h"
#include "recorder/unwind/python_trace.h"
#include "tests/fuzz/fuzz.h"

#define START UINT64_C(0x10000000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct binary_set binaries = {0};
    struct mapping_event event = {
        .kind = OS_MAPPING_VDSO, .start = START, .end = START + size, .head = {data, size}};
    struct mapping *mapping = mapping_create(&binaries, &event, 0, 1);
    if (!mapping || !mapping_prepare(mapping))
        abort();

    struct frame_rule rule;
    code_derive_rule(mapping, START, size % 2, &rule);
    if (rule.saved_count > REGISTER_COUNT || rule.cfa_base >= REGISTER_COUNT)
        abort();
    code_measure_frame(mapping, START, START + size / 2, &rule);
    code_is_return_site(mapping, START + size);
    struct bytecode_span span;
    if (python_trace_find_span(mapping, START + size / 2,
                               &(struct python_frame){.jitted_bytecode = 1}, &span) &&
        span.first > span.last)
        abort();

    mapping_end(mapping, &binaries, 2);
    binary_set_deinit(&binaries);
    return 0;
}

/* The input is an ELF file, given as the vDSO is, and also the stack that is unwound through it. */
#include "recorder/unwind/unwinder.h"
#include "tests/fuzz/fuzz.h"

#define START UINT64_C(0x10000000)
#define STACK UINT64_C(0x20000000)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct binary_set binaries = {0};
    struct address_space space = {0};
    struct native_stack stack = {0};
    struct mapping_event event = {
        .kind = OS_MAPPING_VDSO, .start = START, .end = START + size, .head = {data, size}};
    struct mapping *mapping = mapping_create(&binaries, &event, 0, 1);
    if (!mapping || !address_space_add(&space, mapping))
        abort();

    for (size_t offset = 0; offset < size; offset += size / 11 + 1) {
        struct snapshot_event snapshot = {.stacks = {{STACK, {data, size}}}};
        for (size_t i = 0; i < REGISTER_COUNT; i++)
            snapshot.registers.values[i] = STACK + offset;
        snapshot.registers.values[REGISTER_PC] = START + offset;
        snapshot.registers.known =
            offset % 2 ? REGISTERS_ALL : REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_STACK);
        uint64_t root;
        if (!unwind_snapshot(&space, &snapshot, 1, &stack, &root) || !stack.frames.count)
            abort();
    }
    native_stack_deinit(&stack);
    mapping_end(mapping, &binaries, 2);
    address_space_deinit(&space);
    binary_set_deinit(&binaries);
    return 0;
}

/*
 * compare_unwinding PID SAMPLES THREAD
 *
 * Unwinds a busy thread with our rules and with StackWalk64, and prints how many stacks agree.
 */
#include <stdio.h>

#include "formats/base/windows/win32.h"
#include "recorder/unwind/pe/pdata.h"

#include <dbghelp.h>

enum {
    MOST_FRAMES = 512,
    STACK_BYTES = 1 << 20,
};

struct walk {
    uint64_t pcs[MOST_FRAMES];
    size_t count;
};

struct remote_image {
    HANDLE process;
    uint64_t base;
};

static bool read_remote(void *context, uint64_t offset, void *into, size_t size)
{
    const struct remote_image *image = context;
    return ReadProcessMemory(image->process, (void *)(image->base + offset), into, size, NULL);
}

static void walk_by_oracle(HANDLE process, HANDLE thread, CONTEXT context, struct walk *walk)
{
    STACKFRAME64 frame = {
        .AddrPC = {context.Rip, 0, AddrModeFlat},
        .AddrFrame = {context.Rbp, 0, AddrModeFlat},
        .AddrStack = {context.Rsp, 0, AddrModeFlat},
    };
    while (walk->count < MOST_FRAMES &&
           StackWalk64(IMAGE_FILE_MACHINE_AMD64, process, thread, &frame, &context, NULL,
                       SymFunctionTableAccess64, SymGetModuleBase64, NULL) &&
           frame.AddrPC.Offset)
        walk->pcs[walk->count++] = frame.AddrPC.Offset;
}

static void walk_by_rules(HANDLE process, const CONTEXT *at, uint8_t *stack, struct walk *walk)
{
    struct stack_copy copies[2] = {{at->Rsp, {stack, 0}}};
    for (size_t *size = &copies[0].memory.size, part; *size < STACK_BYTES - ARCH_PAGE_SIZE;
         *size += part) {
        part = ARCH_PAGE_SIZE - (at->Rsp + *size) % ARCH_PAGE_SIZE;
        if (!ReadProcessMemory(process, (void *)(at->Rsp + *size), stack + *size, part, NULL))
            break;
    }
    struct stack_reader reader = {copies, 0};
    struct registers frame = {{at->Rax, at->Rdx, at->Rcx, at->Rbx, at->Rsi, at->Rdi, at->Rbp,
                               at->Rsp, at->R8, at->R9, at->R10, at->R11, at->R12, at->R13, at->R14,
                               at->R15, at->Rip},
                              REGISTERS_ALL};
    for (struct registers caller; walk->count < MOST_FRAMES && frame.values[REGISTER_PC];
         frame = caller) {
        uint64_t pc = walk->pcs[walk->count++] = frame.values[REGISTER_PC];
        struct remote_image remote = {process, SymGetModuleBase64(process, pc)};
        struct pe_image image;
        struct frame_rule rule;
        if (!pe_open((struct pe_source){read_remote, &remote, true}, &image))
            return;
        pdata_find_rule(&image, (uint32_t)(pc - remote.base), walk->count > 1, &rule);
        if (rule.kind == RULE_NONE || !frame_rule_apply(&rule, &reader, &frame, &caller))
            return;
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    HANDLE process = OpenProcess(PROCESS_ALL_ACCESS, false, strtoul(argv[1], NULL, 10));
    HANDLE thread = OpenThread(THREAD_ALL_ACCESS, false, strtoul(argv[3], NULL, 10));
    AUTO_FREE uint8_t *stack = malloc(STACK_BYTES);
    if (!process || !thread || !stack || !SymInitialize(process, NULL, true))
        return 1;
    unsigned agreed = 0;
    for (unsigned long left = strtoul(argv[2], NULL, 10); left > 0; left--) {
        CONTEXT context = {.ContextFlags = CONTEXT_FULL};
        struct walk ours = {0};
        struct walk theirs = {0};
        Sleep(2);
        SuspendThread(thread);
        if (GetThreadContext(thread, &context)) {
            walk_by_rules(process, &context, stack, &ours);
            walk_by_oracle(process, thread, context, &theirs);
        }
        ResumeThread(thread);
        if (ours.count > 4 && memcmp(&ours, &theirs, sizeof(ours)) == 0)
            agreed++;
        else
            fprintf(stderr, "at %llx: %zu frames against %zu\n", context.Rip, ours.count,
                    theirs.count);
    }
    printf("%u\n", agreed);
    return 0;
}

/* Where a thread's stack begins. */
#include "formats/base/cursor.h"
#include "recorder/linux/tracker.h"

/* How far above a sleeper's stack pointer its thread control block is looked for. */
#define CONTROL_BLOCK_SEARCH (8U << 20)
#define CONTROL_BLOCK_ALIGNMENT 64U

/* C libraries put a thread's control block above its stack, and it starts with its own address. */
static uint64_t search_control_block(struct os_process *process, uint64_t stack_pointer)
{
    uint8_t page[ARCH_PAGE_SIZE];
    uint64_t first = stack_pointer & ~(uint64_t)(ARCH_PAGE_SIZE - 1);
    uint64_t at = first;
    for (; at - first < CONTROL_BLOCK_SEARCH && os_process_read(process, at, page, sizeof(page));
         at += sizeof(page)) {
        struct cursor cursor = cursor_over(page, sizeof(page));
        for (size_t offset = 0; offset < sizeof(page); offset += CONTROL_BLOCK_ALIGNMENT) {
            cursor_seek(&cursor, offset);
            uint64_t self = cursor_u64(&cursor);
            cursor_u64(&cursor);
            if (self == at + offset && self > stack_pointer && cursor_u64(&cursor) == self)
                return self;
        }
    }
    return at;
}

const bool os_stack_top_is_exact = false;

uint64_t os_thread_stack_top(struct os_thread *thread, uint64_t stack_pointer)
{
    struct os_process *process = thread->process;
    if (thread->tid == process->pid)
        return process->first_stack_top;
    if (!thread->thread_pointer) {
        uint64_t top = search_control_block(process, stack_pointer);
        /* If not even the first page could be read, the next search may do better. */
        thread->thread_pointer = top > stack_pointer ? top : 0;
    }
    return thread->thread_pointer;
}

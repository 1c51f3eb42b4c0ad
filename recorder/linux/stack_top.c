/* Where a thread's stack begins. */
#include "recorder/linux/tracker.h"

/* How far above a sleeper's stack pointer its thread control block is looked for. */
#define CONTROL_BLOCK_SEARCH (8U << 20)
#define GLIBC_ALIGNMENT 64U
#define GLIBC_LINK_TO_LOCK ((uint64_t)-32)
#define HEAD_WORDS 4U

/* musl links all control blocks in a ring: word `link` is the previous one, and then the next. */
static bool is_in_ring(struct os_process *process, const uint64_t head[HEAD_WORDS], size_t link)
{
    uint64_t previous[HEAD_WORDS];
    return head[link] != head[0] &&
           os_process_read(process, head[link], previous, sizeof(previous)) &&
           previous[0] == head[link] && previous[link + 1] == head[0];
}

/*
 * For a word that holds its own address, as an empty list on the stack does too: the control block
 * that it belongs to, or 0. glibc's repeats its address on some architectures. On all, it has an
 * empty list of robust mutexes, followed by the distance from a mutex's link to its lock.
 */
static uint64_t control_block_at(struct os_process *process, uint64_t address)
{
    uint64_t head[HEAD_WORDS];
    if (!os_process_read(process, address, head, sizeof(head)))
        return 0;
    if (head[1] == GLIBC_LINK_TO_LOCK)
        return address - ARCH_GLIBC_ROBUST_LIST;
    /* The ring's place depends on the architecture. */
    bool is_start = (head[2] == address && address % GLIBC_ALIGNMENT == 0) ||
                    is_in_ring(process, head, 1) || is_in_ring(process, head, 2);
    return is_start ? address : 0;
}

/* C libraries put a thread's control block above its stack. */
static uint64_t search_control_block(struct os_process *process, uint64_t stack_pointer)
{
    uint64_t page[ARCH_PAGE_SIZE / sizeof(uint64_t)];
    uint64_t first = stack_pointer & ~(uint64_t)(ARCH_PAGE_SIZE - 1);
    uint64_t at = first;
    for (; at - first < CONTROL_BLOCK_SEARCH && os_process_read(process, at, page, sizeof(page));
         at += sizeof(page)) {
        for (size_t i = 0; i < ARRAY_COUNT(page); i++) {
            uint64_t address = at + i * sizeof(page[0]);
            uint64_t block = page[i] == address ? control_block_at(process, address) : 0;
            if (block > stack_pointer)
                return block;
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

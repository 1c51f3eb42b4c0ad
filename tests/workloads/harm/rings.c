/*
 * Submits polls of timers to an io_uring, and waits for them in the same call. Usage: rings CALLS
 *
 * Known answer: it prints "early 0 0", for waits on one and on three, or else "unavailable".
 */
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "harm.h"

#define ENTRIES 4U

static int ring;
static struct io_uring_params layout;
static char *queues;
static struct io_uring_sqe *requests;
static int timers[ENTRIES];

static _Atomic unsigned *word(size_t offset)
{
    return (_Atomic unsigned *)(void *)(queues + offset);
}

static void *map(off_t part)
{
    void *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);
    must(memory == MAP_FAILED ? -1 : 0);
    return memory;
}

static unsigned count_completions(void)
{
    return *word(layout.cq_off.tail) - *word(layout.cq_off.head);
}

static bool returns_early(unsigned wanted)
{
    for (unsigned i = 0; i < wanted; i++) {
        must(timerfd_settime(timers[i], 0,
                             &(struct itimerspec){.it_value = {0, 300000 + i * 50000}}, NULL));
        unsigned slot = *word(layout.sq_off.tail) % ENTRIES;
        requests[slot] =
            (struct io_uring_sqe){.opcode = IORING_OP_POLL_ADD, .fd = timers[i], .poll_events = 1};
        word(layout.sq_off.array)[slot] = slot;
        ++*word(layout.sq_off.tail);
    }
    long result =
        syscall(SYS_io_uring_enter, ring, wanted, wanted, IORING_ENTER_GETEVENTS, NULL, 0);
    bool is_early = result != wanted || count_completions() < wanted;
    while (count_completions() < wanted)
        syscall(SYS_io_uring_enter, ring, 0, wanted, IORING_ENTER_GETEVENTS, NULL, 0);
    *word(layout.cq_off.head) += wanted;
    return is_early;
}

int main(int count, char **arguments)
{
    if (count < 2)
        return 2;
    ring = (int)syscall(SYS_io_uring_setup, ENTRIES, &layout);
    if (ring < 0 || !(layout.features & IORING_FEAT_CQE_SKIP))
        return puts("unavailable") < 0;
    queues = map(IORING_OFF_SQ_RING);
    requests = map(IORING_OFF_SQES);
    for (size_t i = 0; i < ENTRIES; i++)
        timers[i] = must(timerfd_create(CLOCK_MONOTONIC, 0));
    int early[2] = {0};
    for (long i = strtol(arguments[1], NULL, 10); i > 0; i--) {
        work(50 + i * 37 % 100);
        early[i % 2] += returns_early(i % 2 ? 3 : 1);
    }
    printf("early %d %d\n", early[0], early[1]);
    return 0;
}

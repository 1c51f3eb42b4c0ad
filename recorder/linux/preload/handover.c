#include "recorder/linux/preload/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "formats/base/duration.h"

/* A thread waits this long for a rec that is suspended, and looks this often for one that died. */
#define PATIENCE_NS (500 * NS_PER_MS)
#define WAIT_SLICE_NS (20 * NS_PER_MS)

/* rec has usually answered by then, and a thread that sleeps may lose its core for much longer. */
#define SPIN_NS (100 * NS_PER_US)

__attribute__((weak)) int Py_IsInitialized(void);

static struct board_directions directions;
static struct board *board;
static _Atomic bool python_has_run;
static _Atomic bool python_has_finished;

/* Locates the file first, which acts on no device, and opens it only if it is rec's. */
static int open_file(const struct board_file *file, int access)
{
    struct stat status;
    char path[32];
    int located = (int)syscall(SYS_openat, AT_FDCWD, file->path, O_PATH | O_CLOEXEC);
    bool is_ours = syscall(SYS_fstat, located, &status) == 0 && status.st_dev == file->device &&
                   status.st_ino == file->inode && status.st_uid == file->owner;
    snprintf(path, sizeof(path), PRELOAD_PATH "%d", located);
    int fd = is_ours ? (int)syscall(SYS_openat, AT_FDCWD, path, access | O_CLOEXEC) : -1;
    syscall(SYS_close, located);
    return fd;
}

static void open_board(int fd)
{
    int saved_errno = errno;
    long end = syscall(SYS_lseek, fd, 0L, SEEK_END);
    syscall(SYS_pread64, fd, &directions, sizeof(directions), end - (long)sizeof(directions));
    long board_fd = open_file(&directions.board, O_RDWR);
    long address = syscall(SYS_mmap, NULL, sizeof(*board), (long)(PROT_READ | PROT_WRITE),
                           (long)MAP_SHARED, board_fd, 0L);
    syscall(SYS_close, board_fd);
    board = address == -1 ? NULL : (struct board *)address;
    errno = saved_errno;
}

int handover_start(char ***entry_ret)
{
    char **entry = environ;
    while (entry && *entry && !starts_with(*entry, VARIABLE PRELOAD_PATH))
        entry++;
    if (!entry || !*entry)
        return -1;
    int fd = 0;
    for (char *rest = *entry + strlen(VARIABLE PRELOAD_PATH); *rest >= '0' && *rest <= '9'; rest++)
        fd = fd * 10 + *rest - '0';
    if (!board)
        open_board(fd);
    *entry_ret = entry;
    return fd;
}

static bool is_recorded(void)
{
    return board && !(board->recorder & BOARD_CLOSED) &&
           (!board->only_pid || board->only_pid == (uint32_t)getpid());
}

int handover_open_library(void)
{
    int low = is_recorded() ? open_file(&directions.library, O_RDONLY) : -1;
    if (low < 0)
        return -1;
    int high = (int)syscall(SYS_fcntl, low, F_DUPFD_CLOEXEC, PRELOAD_LOWEST_FD);
    syscall(SYS_close, low);
    return high;
}

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

/* Waits until rec has dealt with the message that holds the slot, or fails to. */
static void wait_for(struct board_slot *slot, uint32_t holder)
{
    uint64_t start_ns = now_ns();
    board_ring(board);
    holder |= SLOT_HAS_SLEEPER;
    for (uint32_t seen; ((seen = slot->holder) | SLOT_HAS_SLEEPER) == holder;) {
        uint64_t waited_ns = now_ns() - start_ns;
        if (waited_ns > PATIENCE_NS)
            board->is_stalled = true;
        if (board->is_stalled || board->recorder & BOARD_CLOSED)
            return;
        if (waited_ns > SPIN_NS && atomic_compare_exchange_strong(&slot->holder, &seen, holder))
            futex_wait(&slot->holder, holder, &(struct timespec){.tv_nsec = WAIT_SLICE_NS});
    }
}

static void post(struct heap_message *message)
{
    int saved_errno = errno;
    message->pid = (uint32_t)getpid();
    for (unsigned tries = 1;; tries++) {
        uint64_t ticket = ++board->tickets;
        size_t index = ticket % BOARD_SLOTS;
        struct board_slot *slot = &board->slots[index];
        uint64_t bit = UINT64_C(1) << index % 64;
        uint32_t holder = (uint32_t)ticket << 2 | SLOT_IS_HELD;
        uint32_t other = 0;
        if (atomic_compare_exchange_strong(&slot->holder, &other, holder)) {
            slot->message = *message;
            board->posted[index / 64] |= bit;
            if (message->kind == HEAP_SAMPLED)
                wait_for(slot, holder);
            else if (index % (BOARD_SLOTS / 4) == 0)
                board_ring(board);
            break;
        }
        if (board->is_stalled || tries == BOARD_SLOTS) {
            board->lost++;
            break;
        }
        /* The board is full, unless this slot was left by a thread that died while writing it. */
        if (board->posted[index / 64] & bit)
            wait_for(slot, other);
    }
    errno = saved_errno;
}

static void report_finish(void)
{
    static volatile uint64_t proof;
    proof = handover_random() | 1;
    post(&(struct heap_message){
        .kind = HEAP_FINISHED, .address = (uintptr_t)&proof, .proof = proof});
}

/* CPython says that it is no longer initialized just before it starts to free everything. */
static bool is_running(void)
{
    if (python_has_finished || !is_recorded())
        return false;
    if (Py_IsInitialized && Py_IsInitialized())
        python_has_run = true;
    else if (python_has_run && !atomic_exchange(&python_has_finished, true))
        report_finish();
    return !python_has_finished;
}

uint64_t handover_interval(void)
{
    return is_running() ? board->interval : 0;
}

/* SplitMix64. Its state is shared, so a forked child does not repeat its parent's numbers. */
uint64_t handover_random(void)
{
    uint64_t bits = ++board->seed * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

void handover_count_loss(void)
{
    board->lost++;
}

static __attribute__((noinline)) uintptr_t callers_pc(void)
{
    return (uintptr_t)__builtin_return_address(0);
}

/*
 * rec unwinds from this frame, which stays as it is while the thread waits. A frame that grows is
 * described by its frame pointer, and the part that grew lies below the registers that it saved.
 */
void handover_sample(struct heap_message *message)
{
    __builtin_unwind_init();
    volatile size_t size = sizeof(uint64_t);
    volatile uint64_t *proof = __builtin_alloca(size);
    *proof = message->proof = handover_random() | 1;
    message->tid = (uint32_t)syscall(SYS_gettid);
    message->sees_python = Py_IsInitialized != NULL;
    message->pc = callers_pc();
    message->frame_pointer = (uintptr_t)__builtin_frame_address(0);
    message->stack_pointer = (uintptr_t)proof;
    if (board->is_stalled)
        board->lost++;
    else
        post(message);
    *proof = 0;
}

void handover_report(enum heap_message_kind kind, const void *address, size_t size)
{
    if (is_running())
        post(&(struct heap_message){.kind = kind, .address = (uintptr_t)address, .size = size});
}

/*
 * rec's end of the board. The library and the board are files in memory, which only the sampler
 * keeps open. A futex is the one bell that a process can ring after it has closed its descriptors
 * or changed its user, so a thread of the sampler waits there and passes it on as a signal.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "formats/base/file.h"
#include "formats/base/text.h"
#include "recorder/linux/kernel.h"
#include "recorder/linux/preload/board.h"
#include "recorder/linux/preload/loadable.h"
#include "recorder/os_heap.h"

#define WITHOUT_MEMORY "; without --memory, the recording still has its resident size over time"
#define FIXED_SIZE (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

__attribute__((visibility("hidden"))) extern const char preload_library[];
__attribute__((visibility("hidden"))) extern const char preload_library_end[];
__asm__(".pushsection .rodata\n"
        "preload_library: .incbin \"" PRELOAD_LIBRARY "\"\n"
        "preload_library_end:\n"
        ".popsection");

/* The kernel's struct robust_list_head, and a list of one entry. */
struct robust_list {
    void *first;
    long futex_offset; /* From an entry to its futex. */
    void *pending;
    void *entry;
};

struct os_heap_link {
    struct board *board;
    int board_fd;
    int library_fd;
    pid_t sampler; /* Its first thread, which waits for the signal. */
    pthread_t listener;
    bool is_listening;
    _Atomic bool is_ending;
    struct robust_list robust_list;
};

struct bytes os_heap_library(void)
{
    return (struct bytes){preload_library,
                          (uintptr_t)preload_library_end - (uintptr_t)preload_library};
}

static struct error *check_program(const char *program)
{
    if (getauxval(AT_SECURE))
        return error_new("--memory cannot work in a rec that is set-user-id or has file "
                         "capabilities: use a plain copy, which needs no privileges for a command");
    switch (loadability_of(program, true)) {
    case LOAD_STATIC:
        return error_new("--memory cannot load its library into %s, which is linked statically: "
                         "use a dynamically linked build" WITHOUT_MEMORY,
                         program);
    case LOAD_PRIVILEGED:
        return error_new("--memory cannot load its library into %s, which is set-user-id, "
                         "set-group-id or has capabilities: run rec with those rights, on a plain "
                         "copy or on the program that it starts" WITHOUT_MEMORY,
                         program);
    case LOAD_FOREIGN:
        return error_new("--memory cannot load its library into %s, which is not a program of "
                         "this architecture for glibc or musl" WITHOUT_MEMORY,
                         program);
    default:
        return NULL;
    }
}

static bool describe(int fd, struct board_file *file_ret)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    *file_ret = (struct board_file){"", status.st_dev, status.st_ino, status.st_uid};
    snprintf(file_ret->path, sizeof(file_ret->path), "/proc/%u/fd/%d", kernel_own_pid(), fd);
    return true;
}

static bool write_whole(int fd, const void *data, size_t size)
{
    return write(fd, data, size) == (ssize_t)size;
}

static bool create_files(struct os_heap_link *link)
{
    struct board_directions directions;
    struct bytes library = os_heap_library();
    link->board_fd = memfd_create("rawprof-board", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    link->library_fd = memfd_create(HEAP_LIBRARY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (!describe(link->board_fd, &directions.board) ||
        !describe(link->library_fd, &directions.library) ||
        ftruncate(link->board_fd, sizeof(*link->board)) < 0 ||
        fcntl(link->board_fd, F_ADD_SEALS, FIXED_SIZE) < 0 ||
        !write_whole(link->library_fd, library.data, library.size) ||
        !write_whole(link->library_fd, &directions, sizeof(directions)) ||
        fcntl(link->library_fd, F_ADD_SEALS, FIXED_SIZE | F_SEAL_WRITE) < 0)
        return false;
    void *board =
        mmap(NULL, sizeof(*link->board), PROT_READ | PROT_WRITE, MAP_SHARED, link->board_fd, 0);
    link->board = board == MAP_FAILED ? NULL : board;
    return link->board;
}

/* The descriptor is one that exec passes on, so the sampler closes it after the launch. */
static bool offer_library(const struct os_heap_link *link)
{
    int fd = fcntl(link->library_fd, F_DUPFD, PRELOAD_LOWEST_FD);
    if (fd < 0)
        fd = dup(link->library_fd);
    const char *others = getenv("LD_PRELOAD");
    AUTO_FREE char *value =
        text_format(PRELOAD_PATH "%d%s%s", fd, others ? ":" : "", others ? others : "");
    return fd >= 0 && value && setenv("LD_PRELOAD", value, true) == 0;
}

struct error *os_heap_link_create(const char *program, uint64_t interval,
                                  struct os_heap_link **link_ret)
{
    *link_ret = NULL;
    struct error *error = check_program(program);
    struct os_heap_link *link = error ? NULL : calloc(1, sizeof(*link));
    if (!link)
        return error ? error : error_no_memory();
    if (!create_files(link) || !offer_library(link)) {
        error = error_errno(errno, "cannot prepare the library for --memory");
        os_heap_link_destroy(link);
        return error;
    }
    link->board->interval = interval;
    link->board->seed = os_now_ns();
    *link_ret = link;
    return NULL;
}

static void *listen_for_bell(void *context)
{
    struct os_heap_link *link = context;
    struct board *board = link->board;
    /* Whatever kills this thread, the kernel marks the board. */
    struct robust_list *list = &link->robust_list;
    *list = (struct robust_list){
        .first = &list->entry,
        .futex_offset = (long)((uintptr_t)&board->recorder - (uintptr_t)&list->entry),
        .entry = list,
    };
    board->recorder |= (uint32_t)syscall(SYS_gettid);
    syscall(SYS_set_robust_list, list, offsetof(struct robust_list, entry));
    for (uint32_t heard; heard = board->bell, !link->is_ending;) {
        syscall(SYS_tgkill, link->sampler, link->sampler, KERNEL_WAKE_SIGNAL);
        futex_wait(&board->bell, heard, NULL);
    }
    return NULL;
}

struct error *os_heap_link_listen(struct os_heap_link *link, os_pid only_pid)
{
    link->board->only_pid = only_pid;
    link->sampler = getpid();
    int cause = pthread_create(&link->listener, NULL, listen_for_bell, link);
    link->is_listening = cause == 0;
    return cause ? error_errno(cause, "cannot start the thread for --memory") : NULL;
}

void os_heap_link_destroy(struct os_heap_link *link)
{
    if (!link)
        return;
    link->is_ending = true;
    if (link->board) {
        link->board->recorder |= BOARD_CLOSED;
        board_ring(link->board);
        if (link->is_listening)
            pthread_join(link->listener, NULL);
        munmap(link->board, sizeof(*link->board));
    }
    file_close(&link->board_fd);
    file_close(&link->library_fd);
    free(link);
}

void os_heap_link_set_interval(struct os_heap_link *link, uint64_t interval)
{
    link->board->interval = interval;
}

/* The bits of one word of `posted` whose messages are samples, or else are not. */
static uint64_t list_slots(const struct board *board, size_t word, bool are_samples)
{
    uint64_t listed = 0;
    for (uint64_t bits = board->posted[word]; bits; bits &= bits - 1) {
        const struct board_slot *slot = &board->slots[word * 64 + (size_t)__builtin_ctzll(bits)];
        if ((slot->message.kind == HEAP_SAMPLED) == are_samples)
            listed |= bits & -bits;
    }
    return listed;
}

static void take_slots(struct board *board, const uint64_t *listed, bool are_samples,
                       os_heap_receiver *take, void *context)
{
    for (size_t word = 0; word < ARRAY_COUNT(board->posted); word++) {
        for (uint64_t bits = listed[word]; bits; bits &= bits - 1) {
            struct board_slot *slot = &board->slots[word * 64 + (size_t)__builtin_ctzll(bits)];
            struct heap_message message = slot->message;
            /* The program may have changed it since it was listed. */
            if ((message.kind == HEAP_SAMPLED) == are_samples)
                take(context, &message);
            board->posted[word] &= ~(bits & -bits);
            if (atomic_exchange(&slot->holder, 0) & SLOT_HAS_SLEEPER)
                futex_wake(&slot->holder);
        }
    }
}

void os_heap_link_receive(struct os_heap_link *link, bool with_samples, os_heap_receiver *take,
                          void *context)
{
    struct board *board = link->board;
    uint64_t samples[ARRAY_COUNT(board->posted)];
    uint64_t others[ARRAY_COUNT(board->posted)];
    board->is_stalled = false;
    /* The samples are listed first, so that all that was sent before them is in the second list. */
    for (size_t word = 0; word < ARRAY_COUNT(samples); word++)
        samples[word] = list_slots(board, word, true);
    for (size_t word = 0; word < ARRAY_COUNT(others); word++)
        others[word] = list_slots(board, word, false);
    take_slots(board, others, false, take, context);
    if (with_samples)
        take_slots(board, samples, true, take, context);
}

uint64_t os_heap_link_lost(const struct os_heap_link *link)
{
    return link->board->lost;
}

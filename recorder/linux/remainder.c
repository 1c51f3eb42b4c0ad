#include "recorder/linux/remainder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "recorder/linux/kernel.h"
#include "recorder/linux/procfs.h"

/* No call moves more than this: MAX_RW_COUNT in the kernel. */
#define MOST_BYTES_PER_CALL UINT64_C(0x7ffff000)

enum descriptor_kind {
    DESCRIPTOR_OTHER, /* Or one that does not block. */
    DESCRIPTOR_FILE,
    DESCRIPTOR_PIPE,
    DESCRIPTOR_TERMINAL,
    DESCRIPTOR_ENDLESS, /* /dev/zero, /dev/full, /dev/random, /dev/urandom */
    DESCRIPTOR_STREAM,
    DESCRIPTOR_DATAGRAMS,
    DESCRIPTOR_SOCKET, /* One of those two. */
};

static enum descriptor_kind examine_socket(const char *path)
{
    enum kernel_socket type = kernel_socket_type(path);
    if (type == KERNEL_SOCKET_UNKNOWN)
        return DESCRIPTOR_SOCKET;
    return type == KERNEL_SOCKET_STREAM ? DESCRIPTOR_STREAM : DESCRIPTOR_DATAGRAMS;
}

/* To other devices a write may be a command, and its remainder another one. */
static bool is_terminal(unsigned driver)
{
    /* Pseudo-terminals old and new, consoles, and serial ports. */
    return (driver >= 2 && driver <= 5) || (driver >= 136 && driver <= 143) || driver == 166 ||
           driver == 188 || driver == 204 || driver == 229;
}

static bool is_endless(const struct kernel_file *file)
{
    return file->driver == 1 && (file->unit == 5 || (file->unit >= 7 && file->unit <= 9));
}

static enum descriptor_kind examine(os_tid tid, uint64_t fd)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%u/fd/%d", tid, (int)fd);
    struct kernel_file status;
    if (!kernel_stat(path, &status))
        return DESCRIPTOR_OTHER;
    if (S_ISREG(status.mode))
        return DESCRIPTOR_FILE;
    if (S_ISCHR(status.mode) && is_endless(&status))
        return DESCRIPTOR_ENDLESS;

    char name[32];
    snprintf(name, sizeof(name), "fdinfo/%d", (int)fd);
    AUTO_FREE char *info = procfs_read(tid, name);
    if (!info || procfs_number(info, "flags", 8) & O_NONBLOCK)
        return DESCRIPTOR_OTHER;
    if (S_ISSOCK(status.mode))
        return examine_socket(path);
    if (S_ISFIFO(status.mode))
        return DESCRIPTOR_PIPE;
    return S_ISCHR(status.mode) && is_terminal(status.driver) ? DESCRIPTOR_TERMINAL
                                                              : DESCRIPTOR_OTHER;
}

static bool read_memory(os_tid tid, uint64_t address, void *into, size_t size)
{
    return kernel_read_memory(tid, &(struct os_read){address, into, size}, 1) == (ssize_t)size;
}

static bool add_buffer(struct remainder *remainder, uint64_t address, uint64_t count)
{
    return vector_append(&remainder->pieces, (struct remainder_piece){address, count});
}

/* Each buffer becomes a call of its own, so that nothing is written to the program's memory. */
static bool add_vector(struct remainder *remainder, os_tid tid, uint64_t address, uint64_t count)
{
    _Static_assert(sizeof(struct remainder_piece) == sizeof(struct iovec), "a piece is an iovec");
    return count <= IOV_MAX && vector_resize(&remainder->pieces, count) &&
           read_memory(tid, address, remainder->pieces.items, count * sizeof(struct iovec));
}

static bool add_message(struct remainder *remainder, os_tid tid, uint64_t address, bool receives)
{
    /* Descriptors that come with later data would be lost. */
    struct msghdr message;
    return read_memory(tid, address, &message, sizeof(message)) &&
           !(receives && message.msg_control) &&
           add_vector(remainder, tid, (uintptr_t)message.msg_iov, message.msg_iovlen);
}

/* Steps over `count` items, and then over empty pieces. */
static void skip(struct remainder *remainder, uint64_t count)
{
    remainder->result += (int64_t)count;
    for (; remainder->next_piece < remainder->pieces.count; remainder->next_piece++) {
        struct remainder_piece *piece = &remainder->pieces.items[remainder->next_piece];
        uint64_t step = MIN_OF(count, piece->count);
        piece->address += step * remainder->item_size;
        piece->count -= step;
        count -= step;
        if (piece->count)
            break;
    }
}

/* Lists the buffers of a call that moves data. */
static bool add_pieces(struct remainder *remainder, os_tid tid, const struct system_call *call)
{
    const uint64_t *argument = call->arguments;
    switch (call->number) {
    case SYS_sendmmsg:
    case SYS_recvmmsg:
        remainder->item_size = sizeof(struct mmsghdr);
        return add_buffer(remainder, argument[1], MIN_OF((uint32_t)argument[2], IOV_MAX));
    case SYS_read:
    case SYS_pread64:
    case SYS_write:
    case SYS_sendto:
    case SYS_recvfrom:
        return add_buffer(remainder, argument[1], argument[2]);
    case SYS_preadv2:
    case SYS_pwritev2:
        return argument[5] == 0 && add_vector(remainder, tid, argument[1], argument[2]);
    case SYS_readv:
    case SYS_preadv:
    case SYS_writev:
        return add_vector(remainder, tid, argument[1], argument[2]);
    case SYS_sendmsg:
    case SYS_recvmsg:
        return add_message(remainder, tid, argument[1], call->number == SYS_recvmsg);
    case SYS_getrandom:
        remainder->address_argument = 0;
        remainder->count_argument = 1;
        return add_buffer(remainder, argument[0], argument[1]);
    case SYS_sendfile:
    case SYS_copy_file_range:
        remainder->address_argument = -1;
        remainder->count_argument = call->number == SYS_sendfile ? 3 : 4;
        return add_buffer(remainder, 0, argument[remainder->count_argument]);
    default:
        return false;
    }
}

static bool use_call(struct remainder *remainder, long number, uint64_t flags)
{
    uint64_t fd = remainder->call.arguments[0];
    remainder->call = (struct system_call){number, {fd, 0, 0, flags}};
    return true;
}

static bool choose_send(struct remainder *remainder, enum descriptor_kind kind, uint64_t flags)
{
    if (kind == DESCRIPTOR_PIPE || kind == DESCRIPTOR_TERMINAL || kind == DESCRIPTOR_ENDLESS)
        return use_call(remainder, SYS_write, 0);
    /* A send that has moved some data raises no SIGPIPE, so neither may its remainder. */
    return (kind == DESCRIPTOR_STREAM || kind == DESCRIPTOR_SOCKET) &&
           !(flags & (MSG_DONTWAIT | MSG_OOB | MSG_ZEROCOPY | MSG_FASTOPEN)) &&
           use_call(remainder, SYS_sendto, flags | MSG_NOSIGNAL);
}

static bool choose_receive(struct remainder *remainder, os_tid tid, uint64_t flags)
{
    remainder->repeats = flags & MSG_PEEK;
    return (flags & (MSG_WAITALL | MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE)) == MSG_WAITALL &&
           examine(tid, remainder->call.arguments[0]) == DESCRIPTOR_STREAM &&
           (remainder->repeats || use_call(remainder, SYS_recvfrom, flags));
}

/* The kernel leaves the interruption behind as the socket's error. The remainder takes that away.
 */
static bool awaits_more_messages(os_tid tid, const uint64_t *argument)
{
    struct timespec left = {.tv_sec = 1};
    return !(argument[3] & (MSG_DONTWAIT | MSG_WAITFORONE | MSG_OOB | MSG_ERRQUEUE)) &&
           (!argument[4] || read_memory(tid, argument[4], &left, sizeof(left))) &&
           (left.tv_sec || left.tv_nsec) && examine(tid, argument[0]) != DESCRIPTOR_OTHER;
}

/* False if the short count is the proper answer. */
static bool choose_call(struct remainder *remainder, os_tid tid, const struct system_call *call)
{
    const uint64_t *argument = call->arguments;
    switch (call->number) {
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
        return choose_send(remainder, examine(tid, argument[0]), 0);
    case SYS_sendto:
        return choose_send(remainder, examine(tid, argument[0]), argument[3]);
    case SYS_sendmsg:
        return choose_send(remainder, examine(tid, argument[0]), argument[2]);
    case SYS_recvfrom:
        return choose_receive(remainder, tid, argument[3]);
    case SYS_recvmsg:
        return choose_receive(remainder, tid, argument[2]);
    case SYS_sendmmsg:
        return !(argument[3] & MSG_DONTWAIT) && examine(tid, argument[0]) == DESCRIPTOR_DATAGRAMS;
    case SYS_recvmmsg:
        return awaits_more_messages(tid, argument);
    case SYS_sendfile: {
        enum descriptor_kind kind = examine(tid, argument[0]);
        return kind == DESCRIPTOR_STREAM || kind == DESCRIPTOR_SOCKET || kind == DESCRIPTOR_FILE;
    }
    case SYS_getrandom:
    case SYS_copy_file_range:
        return true;
    default:
        return examine(tid, argument[0]) == DESCRIPTOR_ENDLESS && use_call(remainder, SYS_read, 0);
    }
}

bool remainder_plan(struct remainder *remainder, os_tid tid, const struct system_call *call,
                    int64_t result)
{
    remainder_deinit(remainder);
    *remainder = (struct remainder){
        .call = *call, .address_argument = 1, .count_argument = 2, .item_size = 1};
    /* Restarted, connect would report a time-out otherwise, and fallocate might never finish. */
    if (result == -EINTR && (call->number == SYS_connect || call->number == SYS_fallocate)) {
        remainder->result = result;
        remainder->repeats = true;
        return true;
    }
    if (result <= 0 || !add_pieces(remainder, tid, call))
        return false;
    skip(remainder, (uint64_t)result);
    struct system_call next;
    return remainder_next_call(remainder, &next) && choose_call(remainder, tid, call);
}

static uint64_t next_count(const struct remainder *remainder)
{
    uint64_t done = (uint64_t)remainder->result;
    if (remainder->next_piece >= remainder->pieces.count || done >= MOST_BYTES_PER_CALL)
        return 0;
    return MIN_OF(remainder->pieces.items[remainder->next_piece].count, MOST_BYTES_PER_CALL - done);
}

bool remainder_next_call(const struct remainder *remainder, struct system_call *call_ret)
{
    uint64_t count = next_count(remainder);
    *call_ret = remainder->call;
    if (remainder->repeats || count == 0)
        return remainder->repeats;
    call_ret->arguments[remainder->count_argument] = count;
    if (remainder->address_argument >= 0)
        call_ret->arguments[remainder->address_argument] =
            remainder->pieces.items[remainder->next_piece].address;
    return true;
}

/* A socket reports these once. Were they kept back, the program's next send would raise SIGPIPE. */
static bool is_lost_connection(const struct system_call *call, int64_t result)
{
    return (call->number == SYS_sendto || call->number == SYS_sendfile) &&
           (result == -ECONNRESET || result == -ECONNABORTED || result == -ETIMEDOUT ||
            result == -EHOSTUNREACH || result == -ENETUNREACH);
}

bool remainder_advance(struct remainder *remainder, int64_t result)
{
    if (system_call_was_interrupted(result))
        return false;
    if (remainder->repeats || is_lost_connection(&remainder->call, result)) {
        bool is_connecting = remainder->call.number == SYS_connect && result == -EALREADY;
        remainder->result = is_connecting ? -EINPROGRESS : result;
        return false;
    }
    if (result <= 0)
        return false;
    bool is_whole = (uint64_t)result == next_count(remainder);
    skip(remainder, (uint64_t)result);
    return is_whole;
}

void remainder_deinit(struct remainder *remainder)
{
    vector_deinit(&remainder->pieces);
}

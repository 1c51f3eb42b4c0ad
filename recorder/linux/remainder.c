#include "recorder/linux/remainder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "formats/base/hash.h"
#include "recorder/linux/kernel.h"
#include "recorder/linux/procfs.h"

/* No call moves more than this: MAX_RW_COUNT in the kernel. */
#define MOST_BYTES_PER_CALL UINT64_C(0x7ffff000)

/* It goes just below the red zone, where the kernel would put the frame of a signal handler. */
struct scratch {
    struct msghdr message;
    struct iovec piece;
};

struct path {
    char text[48];
};

static struct path path_of(os_tid tid, const char *folder, uint64_t fd)
{
    struct path path;
    snprintf(path.text, sizeof(path.text), "/proc/%u/%s/%d", tid, folder, (int)fd);
    return path;
}

static bool read_memory(os_tid tid, uint64_t address, void *into, size_t size)
{
    return kernel_read_memory(tid, &(struct os_read){address, into, size}, 1) == (ssize_t)size;
}

static unsigned kind_of_device(const struct kernel_file *file)
{
    unsigned driver = file->driver;
    if (driver == 1 && (file->unit == 5 || (file->unit >= 7 && file->unit <= 9)))
        return FILE_ENDLESS;
    /* Pseudo-terminals old and new, consoles, and serial ports. */
    bool is_terminal = (driver >= 2 && driver <= 5) || (driver >= 136 && driver <= 143) ||
                       driver == 166 || driver == 188 || driver == 204 || driver == 229;
    return is_terminal ? FILE_TERMINAL : 0;
}

/* Which of the wanted kinds of file the descriptor is, or 0. */
static unsigned examine(os_tid tid, uint64_t fd, unsigned wanted)
{
    static const unsigned sockets[] = {[KERNEL_SOCKET_UNKNOWN] = FILE_SOCKET,
                                       [KERNEL_SOCKET_STREAM] = FILE_STREAM,
                                       [KERNEL_SOCKET_DATAGRAMS] = FILE_DATAGRAMS};
    struct path path = path_of(tid, "fd", fd);
    struct kernel_file file;
    if (!kernel_stat(path.text, &file))
        return 0;
    unsigned kind = S_ISREG(file.mode) ? FILE_REGULAR : 0;
    if (S_ISFIFO(file.mode))
        kind = FILE_PIPE;
    else if (S_ISCHR(file.mode))
        kind = kind_of_device(&file);
    else if (S_ISSOCK(file.mode) && wanted & (FILE_STREAM | FILE_DATAGRAMS))
        kind = sockets[kernel_socket_type(path.text)];
    if (!(kind & wanted & ~(unsigned)(FILE_REGULAR | FILE_ENDLESS)))
        return kind & wanted;
    AUTO_FREE char *info = procfs_read_path(path_of(tid, "fdinfo", fd).text);
    return info && !(procfs_number(info, "flags", 8) & O_NONBLOCK) ? kind : 0;
}

static uint64_t hash_files(const struct remainder *remainder)
{
    const struct system_call *call = &remainder->call;
    uint64_t hash = 0;
    for (size_t i = 0; i < ARRAY_COUNT(call->arguments); i++) {
        struct kernel_file file;
        if (system_call_rule(call)->descriptors >> i & 1 &&
            kernel_stat(path_of(remainder->tid, "fd", call->arguments[i]).text, &file))
            hash = hash_mix(hash_mix(hash, file.device), file.inode);
    }
    return hash;
}

/*
 * Narrows an array of iovec, given as its address and length, to what is not yet done. A piece that
 * is partly done needs a call of its own. Returns the bytes that the array now covers.
 */
static uint64_t narrow_vector(const struct remainder *remainder, uint64_t vector[2],
                              struct scratch *scratch)
{
    struct iovec pieces[IOV_MAX];
    uint64_t count = vector[1];
    if (count > IOV_MAX || !read_memory(remainder->tid, vector[0], pieces, count * sizeof(*pieces)))
        return 0;
    uint64_t done = remainder->repeats ? 0 : (uint64_t)remainder->result;
    size_t first = 0;
    while (first < count && done >= pieces[first].iov_len)
        done -= pieces[first++].iov_len;
    if (first < count && done) {
        scratch->piece = (struct iovec){(void *)((uintptr_t)pieces[first].iov_base + done),
                                        pieces[first].iov_len - done};
        vector[0] = remainder->scratch + offsetof(struct scratch, piece);
        vector[1] = 1;
        return scratch->piece.iov_len;
    }
    vector[0] += first * sizeof(*pieces);
    vector[1] -= first;
    uint64_t size = 0;
    for (size_t i = first; i < count; i++)
        size += pieces[i].iov_len;
    return size;
}

static uint64_t narrow_message(const struct remainder *remainder, uint64_t *address,
                               struct scratch *scratch)
{
    /* Control data was sent with the first part. What came with a later part would be lost. */
    struct msghdr message;
    if (!read_memory(remainder->tid, *address, &message, sizeof(message)) ||
        (message.msg_control && !system_call_rule(&remainder->call)->sends))
        return 0;
    uint64_t vector[2] = {(uintptr_t)message.msg_iov, message.msg_iovlen};
    uint64_t size = narrow_vector(remainder, vector, scratch);
    scratch->message =
        (struct msghdr){.msg_iov = (struct iovec *)(uintptr_t)vector[0], .msg_iovlen = vector[1]};
    *address = remainder->scratch;
    return size;
}

static uint64_t narrow_count(uint64_t *count, uint64_t most, uint64_t done)
{
    uint64_t total = MIN_OF(*count, most);
    *count = total - MIN_OF(total, done);
    return *count;
}

/* Narrows the program's call to what is not yet done. Returns how much that is. */
static uint64_t narrow(const struct remainder *remainder, struct system_call *call_ret,
                       struct scratch *scratch)
{
    *call_ret = remainder->call;
    const struct call_rule *rule = system_call_rule(call_ret);
    uint64_t *work = &call_ret->arguments[rule->work_argument];
    uint64_t done = remainder->repeats ? 0 : (uint64_t)remainder->result;
    if (done >= MOST_BYTES_PER_CALL)
        return 0;
    switch (rule->work) {
    case WORK_BUFFER:
        work[0] += done;
        return narrow_count(&work[1], MOST_BYTES_PER_CALL, done);
    case WORK_VECTOR:
        return narrow_vector(remainder, work, scratch);
    case WORK_MESSAGE:
        return narrow_message(remainder, work, scratch);
    case WORK_MESSAGES:
        work[0] += done * sizeof(struct mmsghdr);
        work[1] = (uint32_t)work[1];
        return narrow_count(&work[1], IOV_MAX, done);
    case WORK_COUNT:
        return narrow_count(work, MOST_BYTES_PER_CALL, done);
    case WORK_RING:
        /* It waits only if it has submitted everything. */
        work[0] = (uint32_t)work[0] - done;
        return work[0] ? 0 : (uint32_t)work[1];
    case WORK_WHOLE:
        break;
    }
    return 1;
}

/* io_uring_enter returns what it submitted, however its wait ended. */
static bool ring_still_waits(const struct remainder *remainder)
{
    /* Waiting again for one completion is always safe: if it is there, the call returns at once. */
    uint32_t wanted = (uint32_t)remainder->call.arguments[2];
    if (wanted == 1)
        return remainder->result > 0;
    /* A request that timed out, with ETIME, rightly ends a wait for several. */
    AUTO_FREE char *info =
        procfs_read_path(path_of(remainder->tid, "fdinfo", remainder->call.arguments[0]).text);
    return info && *procfs_field(info, "CqTail") && !strstr(info, "res:-62,") &&
           (uint32_t)(procfs_number(info, "CqTail", 10) - procfs_number(info, "CqHead", 10)) <
               wanted;
}

/* recvmmsg writes back how much of its time-out is left. */
static bool has_time_left(const struct remainder *remainder)
{
    uint64_t address = remainder->call.arguments[4];
    struct timespec left;
    return !address || (read_memory(remainder->tid, address, &left, sizeof(left)) &&
                        (left.tv_sec || left.tv_nsec));
}

static bool was_cut_short(struct remainder *remainder)
{
    const struct system_call *call = &remainder->call;
    const struct call_rule *rule = system_call_rule(call);
    if (remainder->result < (rule->work == WORK_RING ? 0 : 1) || !system_call_wants_all(call) ||
        !narrow(remainder, &(struct system_call){0}, &(struct scratch){0}))
        return false;
    if (rule->work == WORK_RING)
        return ring_still_waits(remainder);
    if (call->number == SYS_recvmmsg && !has_time_left(remainder))
        return false;
    unsigned kind = rule->files ? examine(remainder->tid, call->arguments[0], rule->files) : 0;
    remainder->sends_to_socket = rule->sends && kind & (FILE_STREAM | FILE_SOCKET | FILE_DATAGRAMS);
    /* A peek takes nothing out of the socket, so it can only start over. */
    remainder->repeats =
        rule->needed_flags == MSG_WAITALL && call->arguments[rule->flags_argument] & MSG_PEEK;
    return kind || !rule->files;
}

bool remainder_plan(struct remainder *remainder, os_tid tid, const struct landing *landing,
                    uint64_t stack_pointer)
{
    *remainder = (struct remainder){
        .tid = tid,
        .call = landing->call,
        .scratch = (stack_pointer - ARCH_RED_ZONE - sizeof(struct scratch)) & ~UINT64_C(7),
        .result = landing->result,
    };
    remainder->repeats =
        remainder->result == -EINTR && system_call_rule(&remainder->call)->interruption == REPEATS;
    if (!remainder->repeats && !was_cut_short(remainder))
        return false;
    remainder->files = hash_files(remainder);
    return true;
}

bool remainder_may_be_owed(os_tid tid, const struct landing *landing)
{
    struct remainder remainder = {.tid = tid, .call = landing->call, .result = landing->result};
    /* Nearly every short read is of some other file, and ended by itself. */
    return landing->result > 0 && system_call_wants_all(&landing->call) &&
           system_call_rule(&landing->call)->files != FILE_ENDLESS &&
           narrow(&remainder, &(struct system_call){0}, &(struct scratch){0});
}

bool remainder_next_call(struct remainder *remainder, struct system_call *call_ret)
{
    struct scratch scratch = {0};
    remainder->asked = narrow(remainder, call_ret, &scratch);
    bool needs_scratch = scratch.piece.iov_len || scratch.message.msg_iov;
    return remainder->asked &&
           (!needs_scratch ||
            kernel_write_memory(remainder->tid, remainder->scratch, &scratch, sizeof(scratch)));
}

bool remainder_abandon_if_reused(struct remainder *remainder, struct system_call *call_ret)
{
    /* Skipping the call would change its number, for which a seccomp filter might kill. */
    *call_ret = remainder->call;
    call_ret->arguments[0] = UINT64_MAX;
    remainder->is_abandoned = hash_files(remainder) != remainder->files;
    return remainder->is_abandoned;
}

/* A socket reports these once. Were they kept back, the program's next send would raise SIGPIPE. */
static bool is_lost_connection(int64_t result)
{
    return result == -ECONNRESET || result == -ECONNABORTED || result == -ETIMEDOUT ||
           result == -EHOSTUNREACH || result == -ENETUNREACH;
}

enum remainder_progress remainder_advance(struct remainder *remainder, int64_t result)
{
    if (remainder->is_abandoned)
        return REMAINDER_OVER;
    if (system_call_was_interrupted(result))
        return REMAINDER_INTERRUPTED;
    if (remainder->repeats || (remainder->sends_to_socket && is_lost_connection(result))) {
        bool is_connecting = remainder->call.number == SYS_connect && result == -EALREADY;
        remainder->result = is_connecting ? -EINPROGRESS : result;
        return result > 0 && (uint64_t)result < remainder->asked ? REMAINDER_FELL_SHORT
                                                                 : REMAINDER_OVER;
    }
    if (result <= 0)
        return REMAINDER_OVER;
    remainder->result += result;
    return (uint64_t)result == remainder->asked ? REMAINDER_GOES_ON : REMAINDER_FELL_SHORT;
}

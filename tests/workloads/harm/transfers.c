/*
 * Moves numbered words with each kind of call that a signal can cut short, and checks them at the
 * other end. Usage: transfers MILLISECONDS [NAME]
 *
 * Prints "NAME SHORT CORRUPT" for each: how many calls moved less than all, and whether any data
 * was lost, repeated or changed. Known answer: all are 0. A seccomp filter kills it for any other
 * way of moving data than the one under test.
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pty.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "harm.h"

#define BLOCK (512 << 10)
#define DATAGRAM 8192
#define DATAGRAMS (BLOCK / DATAGRAM)

static char pattern[BLOCK];
static char space[BLOCK];
static int pattern_file;

static void open_pipe(int ends[2])
{
    must(pipe(ends));
}

static void open_unix(int ends[2])
{
    must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
}

static void open_packets(int ends[2])
{
    must(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
}

/* A peek frees no room, so a sender that got far ahead would be stuck behind it for ever. */
static void open_slow_tcp(int ends[2])
{
    open_tcp(ends);
    must(setsockopt(ends[0], SOL_SOCKET, SO_RCVBUF, &(int){BLOCK}, sizeof(int)));
    must(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){DATAGRAM}, sizeof(int)));
}

static void open_terminal(int ends[2])
{
    struct termios raw = {0};
    cfmakeraw(&raw);
    must(openpty(&ends[0], &ends[1], NULL, &raw, NULL));
}

static struct iovec *in_pieces(char *block)
{
    static struct iovec pieces[4];
    pieces[0] = (struct iovec){block, 70001};
    pieces[1] = (struct iovec){NULL, 0};
    pieces[2] = (struct iovec){block + 70001, 3};
    pieces[3] = (struct iovec){block + 70004, BLOCK - 70004};
    return pieces;
}

static struct mmsghdr *in_datagrams(char *block)
{
    static struct iovec pieces[DATAGRAMS];
    static struct mmsghdr messages[DATAGRAMS];
    for (size_t i = 0; i < DATAGRAMS; i++) {
        pieces[i] = (struct iovec){block + i * DATAGRAM, DATAGRAM};
        messages[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &pieces[i], .msg_iovlen = 1}};
    }
    return messages;
}

static long by_write(int fd)
{
    return write(fd, pattern, BLOCK);
}

static long by_writev(int fd)
{
    return writev(fd, in_pieces(pattern), 4);
}

static long by_send(int fd)
{
    return send(fd, pattern, BLOCK, 0);
}

static long by_sendmsg(int fd)
{
    return sendmsg(fd, &(struct msghdr){.msg_iov = in_pieces(pattern), .msg_iovlen = 4}, 0);
}

static long by_sendmmsg(int fd)
{
    return sendmmsg(fd, in_datagrams(pattern), DATAGRAMS, 0) * DATAGRAM;
}

static long by_sendfile(int fd)
{
    return sendfile(fd, pattern_file, &(off_t){0}, BLOCK);
}

static long by_recv(int fd)
{
    return recv(fd, space, BLOCK, MSG_WAITALL);
}

static long by_recvmsg(int fd)
{
    return recvmsg(fd, &(struct msghdr){.msg_iov = in_pieces(space), .msg_iovlen = 4}, MSG_WAITALL);
}

static long by_recvmmsg(int fd)
{
    return recvmmsg(fd, in_datagrams(space), DATAGRAMS, 0, NULL) * DATAGRAM;
}

static long by_peeking(int fd)
{
    const long step = 2 * DATAGRAM;
    long done = 0;
    while (done < BLOCK && recv(fd, space + done, step, MSG_PEEK | MSG_WAITALL) == step)
        done += recv(fd, space + done, step, 0);
    return done;
}

static long by_read(int fd)
{
    return read(fd, space, BLOCK);
}

static long by_readv(int fd)
{
    return readv(fd, in_pieces(space), 4);
}

static long by_getrandom(int fd)
{
    (void)fd;
    return getrandom(space, BLOCK, 0);
}

static const struct transfer {
    const char *name;
    long (*call)(int fd);
    unsigned number;           /* Of the system call that it makes. */
    void (*open)(int ends[2]); /* For reading, and for writing. */
    bool receives;
    const char *device; /* In place of the ends. */
} transfers[] = {
    {"write_pipe", by_write, SYS_write, open_pipe, false, NULL},
    {"write_terminal", by_write, SYS_write, open_terminal, false, NULL},
    {"write_unix", by_write, SYS_write, open_unix, false, NULL},
    {"writev_pipe", by_writev, SYS_writev, open_pipe, false, NULL},
    {"writev_unix", by_writev, SYS_writev, open_unix, false, NULL},
    {"send_tcp", by_send, SYS_sendto, open_tcp, false, NULL},
    {"sendmsg_unix", by_sendmsg, SYS_sendmsg, open_unix, false, NULL},
    {"sendmmsg", by_sendmmsg, SYS_sendmmsg, open_packets, false, NULL},
    {"sendfile_tcp", by_sendfile, SYS_sendfile, open_tcp, false, NULL},
    {"recv_tcp", by_recv, SYS_recvfrom, open_tcp, true, NULL},
    {"recvmsg_unix", by_recvmsg, SYS_recvmsg, open_unix, true, NULL},
    {"recvmmsg", by_recvmmsg, SYS_recvmmsg, open_packets, true, NULL},
    {"peek_tcp", by_peeking, SYS_recvfrom, open_slow_tcp, true, NULL},
    {"read_zero", by_read, SYS_read, NULL, false, "/dev/zero"},
    {"readv_urandom", by_readv, SYS_readv, NULL, false, "/dev/urandom"},
    {"getrandom", by_getrandom, SYS_getrandom, NULL, false, "/dev/null"},
};

static _Noreturn void check_all(int fd)
{
    size_t at = 0;
    bool is_corrupt = false;
    for (ssize_t size; (size = read(fd, space, BLOCK - at)) > 0; at = (at + size) % BLOCK)
        is_corrupt |= memcmp(space, pattern + at, size) != 0;
    _exit(is_corrupt || at);
}

static _Noreturn void feed(int fd)
{
    for (size_t at = 0; send(fd, pattern + at, DATAGRAM, MSG_NOSIGNAL) == DATAGRAM;)
        at = (at + DATAGRAM) % BLOCK;
    _exit(0);
}

/* Returns our end. */
static int start_peer(const struct transfer *transfer)
{
    int ends[2];
    transfer->open(ends);
    int ours = ends[!transfer->receives];
    int theirs = ends[transfer->receives];
    if (must(fork()) == 0) {
        close(ours);
        (transfer->receives ? feed : check_all)(theirs);
    }
    close(theirs);
    return ours;
}

static void allow_only(unsigned number, int fd)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)fd, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_close, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(rules), rules}));
}

/* A filter cannot be taken off, so each transfer has a descriptor of its own. */
static void try_transfer(const struct transfer *transfer, int fd, int64_t duration_us)
{
    int opened = transfer->device ? must(open(transfer->device, O_RDONLY)) : start_peer(transfer);
    must(dup2(opened, fd));
    close(opened);
    allow_only(transfer->number, fd);
    int cut = 0;
    bool is_corrupt = false;
    for (int64_t end = now_us() + duration_us; now_us() < end;) {
        memset(space, 0xff, BLOCK);
        work(200);
        cut += transfer->call(fd) != BLOCK;
        if (transfer->receives)
            is_corrupt |= memcmp(space, pattern, BLOCK) != 0;
        else if (transfer->device)
            is_corrupt |= memmem(space, BLOCK, "\xff\xff\xff\xff\xff\xff\xff\xff", 8) != NULL;
    }
    close(fd);
    int status = 0;
    wait(&status);
    printf("%s %d %d\n", transfer->name, cut, is_corrupt || status);
}

int main(int count, char **arguments)
{
    if (count < 2)
        return 2;
    for (uint32_t at = 0; at < BLOCK; at += sizeof(at))
        memcpy(pattern + at, &at, sizeof(at));
    pattern_file = must(memfd_create("pattern", 0));
    must(write(pattern_file, pattern, BLOCK));
    for (size_t i = 0; i < COUNT(transfers); i++) {
        if (count == 2 || strcmp(arguments[2], transfers[i].name) == 0)
            try_transfer(&transfers[i], 100 + (int)i, strtol(arguments[1], NULL, 10) * 1000);
    }
    return 0;
}

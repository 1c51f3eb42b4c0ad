/*
 * Examines a FUSE mount whose server gives up a request when the kernel asks it to.
 * Usage: fuse FOLDER CALLS
 *
 * Known answer: it prints "failed 0", or "unavailable" if it may not mount.
 */
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "harm.h"

static void reply(int device, uint64_t request, int error, void *data, size_t size)
{
    struct fuse_out_header header = {(uint32_t)(sizeof(header) + size), -error, request};
    must(writev(device, (struct iovec[]){{&header, sizeof(header)}, {data, size}}, 2));
}

static _Noreturn void serve(int device)
{
    static union {
        struct fuse_in_header header;
        char space[FUSE_MIN_READ_BUFFER];
    } request;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (read(device, &request, sizeof(request)) > 0) {
        uint64_t id = request.header.unique;
        struct fuse_init_out version = {.major = 7, .minor = 23, .max_write = 4096};
        struct fuse_attr_out folder = {.attr = {.ino = 1, .mode = S_IFDIR | 0755, .nlink = 2}};
        if (request.header.opcode == FUSE_INIT)
            reply(device, id, 0, &version, sizeof(version));
        else if (request.header.opcode == FUSE_INTERRUPT)
            continue;
        else if (request.header.opcode != FUSE_GETATTR)
            reply(device, id, ENOSYS, NULL, 0);
        /* With one client, all that can come meanwhile is the request to give up. */
        else if (ppoll(&(struct pollfd){device, POLLIN, 0}, 1, &(struct timespec){0, 100000}, NULL))
            reply(device, id, EINTR, NULL, 0);
        else
            reply(device, id, 0, &folder, sizeof(folder));
    }
    _exit(0);
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    int device = open("/dev/fuse", O_RDWR);
    char options[80];
    snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
    /* The mount ends with its namespace. */
    if (device < 0 || unshare(CLONE_NEWNS) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("harm", arguments[1], "fuse", 0, options) < 0)
        return puts("unavailable") < 0;
    if (must(fork()) == 0)
        serve(device);
    close(device);
    int failed = 0;
    for (long i = strtol(arguments[2], NULL, 10); i > 0; i--) {
        work(50 + i * 37 % 100);
        failed += stat(arguments[1], &(struct stat){0}) < 0;
    }
    printf("failed %d\n", failed);
    return 0;
}

/* Preloaded into rec, it hides the files of /proc that sandboxes such as gVisor lack. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int hiding_open(const char *path, int flags, ...) __asm__("open");
int hiding_open64(const char *path, int flags, ...) __asm__("open64")
    __attribute__((alias("open")));

int hiding_open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = va_arg(arguments, int);
    va_end(arguments);
    const char *name = strrchr(path, '/');
    if (name && (strcmp(name, "/schedstat") == 0 || strcmp(name, "/syscall") == 0)) {
        errno = ENOENT;
        return -1;
    }
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

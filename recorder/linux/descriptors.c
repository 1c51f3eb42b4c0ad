#include "recorder/linux/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "formats/base/file.h"

void descriptors_close(int keep, unsigned kinds)
{
    DIR *listing = opendir("/proc/self/fd");
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != keep && fd != dirfd(listing) &&
            kinds & (fcntl(fd, F_GETFD) == 0 ? DESCRIPTORS_INHERITED : DESCRIPTORS_OWN))
            close(fd);
    }
    closedir(listing);
}

void descriptors_discard_stream(int fd)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null >= 0)
        dup2(null, fd);
}

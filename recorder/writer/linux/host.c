#include "recorder/writer/host.h"

#include <errno.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "formats/base/duration.h"

const char *host_system(void)
{
    return "linux";
}

void host_put_name(struct buffer *out)
{
    struct utsname names;
    if (uname(&names) == 0)
        buffer_put_string(out, names.nodename);
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

int64_t host_unix_ns(uint64_t time_ns)
{
    return (int64_t)(read_clock(CLOCK_REALTIME) - (read_clock(CLOCK_MONOTONIC) - time_ns));
}

struct error *host_random(void *data, size_t size)
{
    return getentropy(data, size) < 0 ? error_errno(errno, "cannot make a recording id") : NULL;
}

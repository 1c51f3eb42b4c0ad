#include "formats/object/file_facts.h"

#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/duration.h"

static int64_t ns_of(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec);
}

bool file_facts_read(const char *path, struct file_facts *facts_ret)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return false;
    *facts_ret = (struct file_facts){status.st_ino, status.st_uid, (uint64_t)status.st_size,
                                     ns_of(status.st_mtim), ns_of(status.st_ctim)};
    return true;
}

bool file_facts_owner_is_trusted(const struct file_facts *facts)
{
    return facts->owner == 0 || facts->owner == geteuid();
}

#include "recorder/writer/host.h"

#include "formats/base/process.h"
#include "formats/base/windows/win32.h"
#include "recorder/os.h"

#include <bcrypt.h>

const char *host_system(void)
{
    return "windows";
}

void host_put_name(struct buffer *out)
{
    char name[256];
    DWORD size = sizeof(name);
    if (GetComputerNameExA(ComputerNameDnsHostname, name, &size))
        buffer_put(out, name, size);
}

int64_t host_unix_ns(uint64_t time_ns)
{
    return process_now_ns() - (int64_t)(os_now_ns() - time_ns);
}

struct error *host_random(void *data, size_t size)
{
    NTSTATUS status = BCryptGenRandom(NULL, data, (ULONG)size, BCRYPT_USE_SYSTEM_PREFERRED_RNG);
    return status < 0 ? error_new("cannot make a recording id: status %#lx", status) : NULL;
}

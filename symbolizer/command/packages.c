#include "symbolizer/command/packages.h"

#include <string.h>

#include "formats/base/folder.h"
#include "formats/base/text.h"

struct distribution {
    const char *sign; /* A file that only such systems have. */
    const char *install;
    const char *python; /* This and the next are packages. Null for pythonX.Y-dbg. */
    const char *c_library;
    bool has_musl;
};

static const struct distribution distributions[] = {
    {"/etc/debian_version", "apt install", NULL, "libc6-dbg", false},
    {"/etc/redhat-release", "dnf debuginfo-install", "python3-libs", "glibc", false},
    {"/etc/alpine-release", "apk add", "python3-dbg", "musl-dbg", true},
};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && strncmp(text, *prefixes, strlen(*prefixes)) != 0)
        prefixes++;
    return *prefixes;
}

#define STARTS_WITH_ANY(text, ...) starts_with_any(text, (const char *const[]){__VA_ARGS__, NULL})

bool packages_put_command(struct buffer *out, const char *path)
{
    const char *name = text_base_name(path);
    const char *python = strstr(path, "-packages/") ? NULL : strstr(path, "python3.");
    bool is_musl = STARTS_WITH_ANY(name, "ld-musl-") || strstr(path, "-linux-musl");
    bool is_c_library = STARTS_WITH_ANY(name, "libc.so", "libc-2", "libm.so", "libm-2", "ld-");
    if (!STARTS_WITH_ANY(path, "/usr/bin/", "/usr/lib", "/lib") || !(python || is_c_library))
        return false;
    for (size_t i = 0; i < ARRAY_COUNT(distributions); i++) {
        const struct distribution *system = &distributions[i];
        if (!path_exists(system->sign) || (is_c_library && is_musl != system->has_musl))
            continue;
        if (is_c_library || system->python)
            buffer_printf(out, "%s %s", system->install,
                          is_c_library ? system->c_library : system->python);
        else
            buffer_printf(out, "%s python3.%lu-dbg", system->install,
                          strtoul(python + strlen("python3."), NULL, 10));
        return true;
    }
    return false;
}

#include "recorder/linux/preload/loadable.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_SCRIPT_LEVELS 4
#define MOST_SEGMENTS 64U

/* The kernel reads no more of a #! line. */
#define HEAD_SIZE 256

/* The linker's name for the header of the file that this code is in. */
extern const Elf64_Ehdr own_header __asm__("__ehdr_start") __attribute__((visibility("hidden")));

static bool read_at(int fd, uint64_t offset, void *into, size_t size)
{
    return syscall(SYS_pread64, fd, into, size, offset) == (long)size;
}

static enum loadability judge_elf(int fd)
{
    Elf64_Ehdr header;
    if (!read_at(fd, 0, &header, sizeof(header)) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != own_header.e_machine)
        return LOAD_FOREIGN;
    for (size_t i = 0; i < header.e_phnum && i < MOST_SEGMENTS; i++) {
        Elf64_Phdr segment;
        if (!read_at(fd, header.e_phoff + i * sizeof(segment), &segment, sizeof(segment)))
            return LOAD_FOREIGN;
        if (segment.p_type == PT_INTERP) {
            char loader[HEAD_SIZE] = "";
            syscall(SYS_pread64, fd, loader, sizeof(loader) - 1, segment.p_offset);
            return strstr(loader, "/ld-linux") || strstr(loader, "/ld-musl") ? LOADABLE
                                                                             : LOAD_FOREIGN;
        }
    }
    return LOAD_STATIC;
}

static bool is_program(const char *path, struct stat *status_ret)
{
    return syscall(SYS_newfstatat, AT_FDCWD, path, status_ret, 0) == 0 &&
           S_ISREG(status_ret->st_mode) && syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0;
}

static bool grants_privileges(const char *path, const struct stat *status)
{
    return status->st_mode & (S_ISUID | S_ISGID) ||
           syscall(SYS_getxattr, path, "security.capability", NULL, 0L) > 0 ||
           getuid() != geteuid() || getgid() != getegid();
}

/* A file that is neither ELF nor has a #! line is for `shell`, which may be null. */
static enum loadability judge_file(const char *path, const char *shell)
{
    char interpreter[HEAD_SIZE];
    for (int level = 0; path && level <= MOST_SCRIPT_LEVELS; level++) {
        struct stat status;
        if (!is_program(path, &status))
            return LOAD_UNREADABLE;
        if (grants_privileges(path, &status))
            return LOAD_PRIVILEGED;
        int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0)
            return LOAD_UNREADABLE;
        memset(interpreter, 0, sizeof(interpreter));
        syscall(SYS_pread64, fd, interpreter, sizeof(interpreter) - 1, 0L);
        bool is_elf = memcmp(interpreter, ELFMAG, SELFMAG) == 0;
        enum loadability verdict = is_elf ? judge_elf(fd) : LOAD_FOREIGN;
        syscall(SYS_close, fd);
        if (is_elf)
            return verdict;
        bool is_script = memcmp(interpreter, "#!", 2) == 0;
        char *name = interpreter + 2 + strspn(interpreter + 2, " \t");
        name[strcspn(name, " \t\n")] = 0;
        path = is_script ? name : shell;
    }
    return LOAD_FOREIGN;
}

enum loadability loadability_of(const char *program, bool searches)
{
    const char *shell = searches ? "/bin/sh" : NULL;
    if (!searches || strchr(program, '/'))
        return judge_file(program, shell);
    const char *folder = getenv("PATH");
    size_t name_size = strlen(program) + 1;
    for (folder = folder ? folder : "/bin:/usr/bin";; folder++) {
        char path[PATH_MAX];
        struct stat status;
        size_t length = strcspn(folder, ":");
        if (length + 1 + name_size <= sizeof(path)) {
            memcpy(path, folder, length);
            path[length] = '/';
            memcpy(path + length + (length != 0), program, name_size);
            if (is_program(path, &status))
                return judge_file(path, shell);
        }
        folder += length;
        if (!*folder)
            return LOAD_UNREADABLE;
    }
}

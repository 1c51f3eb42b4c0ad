/*
 * Preloaded, this moves the code of the program and of its libraries onto other memory at the same
 * addresses, as servers do to have it on huge pages. With MOVE_TO_FILE in the environment that
 * memory belongs to a file, as it does on hugetlbfs. With MOVE_PART only the middle of the code
 * moves.
 */
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096UL

static void move_pages(char *start, size_t size)
{
    int fd = getenv("MOVE_TO_FILE") ? memfd_create("huge", MFD_CLOEXEC) : -1;
    if (fd >= 0 && ftruncate(fd, (off_t)size) < 0)
        abort();
    void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
    if (copy == MAP_FAILED)
        abort();
    memcpy(copy, start, size);
    if (mprotect(copy, size, PROT_READ | PROT_EXEC) < 0 ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
        abort();
}

static int move_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    if (strstr(object->dlpi_name, "vdso"))
        return 0;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t address = object->dlpi_addr + segment->p_vaddr;
        uintptr_t first = address / PAGE;
        size_t pages = (address + segment->p_memsz + PAGE - 1) / PAGE - first;
        size_t margin = getenv("MOVE_PART") ? pages / 16 : 0;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            move_pages((char *)((first + margin) * PAGE), (pages - 2 * margin) * PAGE);
    }
    return 0;
}

__attribute__((constructor)) static void move_code(void)
{
    dl_iterate_phdr(move_object, NULL);
}

/*
 * A JIT in miniature: it makes a function that counts down, publishes it, and runs it.
 *
 * Usage: publishing_jit MEMORY WAY [replace]
 *   MEMORY  anonymous, or memfd: written through one mapping, and run through another
 *   WAY     perf-map, jitdump, gdb, or none
 *
 * The function is `countdown`, and a jitdump puts its loop on line 7 of countdown.js. With
 * `replace`, `successor` later takes its place. Prints the path of any file that it leaves behind.
 */
#include <elf.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define LOOP_OFFSET 2

/* mov %edi,%ecx; 1: dec %ecx; jnz 1b; ret */
static const unsigned char code[] = {0x89, 0xf9, 0xff, 0xc9, 0x75, 0xfc, 0xc3};

static void check(int is_true)
{
    if (!is_true)
        abort();
}

static void put(FILE *file, const void *data, size_t size)
{
    check(fwrite(data, size, 1, file) == 1);
}

static void publish_in_perf_map(uint64_t address, const char *name)
{
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "ae");
    check(map && fprintf(map, "%lx %zx %s\n", address, sizeof(code), name) > 0 && !fclose(map));
    puts(path);
}

static FILE *open_jitdump(void)
{
    char path[64];
    snprintf(path, sizeof(path), "jit-%d.dump", getpid());
    FILE *dump = fopen(path, "a+e");
    check(dump && fseek(dump, 0, SEEK_END) == 0);
    if (ftell(dump) == 0) {
        put(dump, (uint32_t[10]){0x4a695444, 1, 40, EM_X86_64, 0, (uint32_t)getpid()}, 40);
        check(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);
    }
    return dump;
}

static void publish_in_jitdump(uint64_t address, const char *name)
{
    static const char source[] = "countdown.js";
    const uint64_t shift = 64; /* As V8 and LLVM have it. */
    FILE *dump = open_jitdump();
    put(dump, (uint32_t[4]){2, 64 + 2 * sizeof(source)}, 16);
    put(dump, (uint64_t[]){address, 2, address + shift, 6}, 32);
    put(dump, source, sizeof(source));
    put(dump, (uint64_t[]){address + shift + LOOP_OFFSET, 7}, 16);
    put(dump, source, sizeof(source));

    put(dump, (uint32_t[4]){0, (uint32_t)(56 + strlen(name) + 1 + sizeof(code))}, 16);
    put(dump, (uint64_t[]){0, address, address, sizeof(code), 1}, 40);
    put(dump, name, strlen(name) + 1);
    put(dump, code, sizeof(code));
    check(!fclose(dump));
}

struct object {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    Elf64_Sym symbols[2];
    char strings[32];
};

struct entry {
    struct entry *next;
    struct entry *previous;
    const struct object *object;
    uint64_t size;
};

static volatile struct {
    uint32_t version;
    uint32_t action;
    struct entry *changed;
    struct entry *first;
} descriptor __asm__("__jit_debug_descriptor") __attribute__((used)) = {.version = 1};

static void publish_to_gdb(uint64_t address, const char *name)
{
    struct object *object = malloc(sizeof(*object));
    struct entry *entry = malloc(sizeof(*entry));
    check(object && entry);
    *object = (struct object){
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_REL,
                   .e_machine = EM_X86_64,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct object, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 4,
                   .e_shstrndx = 3},
        .sections[1] = {.sh_type = SHT_NOBITS,
                        .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                        .sh_addr = address,
                        .sh_size = sizeof(code)},
        .sections[2] = {.sh_type = SHT_SYMTAB,
                        .sh_offset = offsetof(struct object, symbols),
                        .sh_size = sizeof(object->symbols),
                        .sh_link = 3,
                        .sh_entsize = sizeof(Elf64_Sym)},
        .sections[3] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(struct object, strings),
                        .sh_size = sizeof(object->strings)},
        .symbols[1] = {.st_name = 1, .st_info = STT_FUNC, .st_shndx = 1, .st_size = sizeof(code)},
    };
    snprintf(object->strings + 1, sizeof(object->strings) - 1, "%s", name);
    *entry = (struct entry){.object = object, .size = sizeof(*object)};
    descriptor.action = 1;
    descriptor.changed = entry;
    descriptor.first = entry;
}

static void *make_code(const char *memory)
{
    int fd = strcmp(memory, "memfd") == 0 ? memfd_create("code", MFD_CLOEXEC) : -1;
    check(fd < 0 || ftruncate(fd, PAGE) == 0);
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    check(page != MAP_FAILED);
    memcpy(page, code, sizeof(code));
    if (fd >= 0)
        page = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    check(page != MAP_FAILED && mprotect(page, PAGE, PROT_READ | PROT_EXEC) == 0);
    return page;
}

static void publish(const char *way, void *function, const char *name)
{
    if (strcmp(way, "perf-map") == 0)
        publish_in_perf_map((uintptr_t)function, name);
    else if (strcmp(way, "jitdump") == 0)
        publish_in_jitdump((uintptr_t)function, name);
    else if (strcmp(way, "gdb") == 0)
        publish_to_gdb((uintptr_t)function, name);
}

static __attribute__((noinline)) void run(void *function, clock_t span)
{
    for (clock_t end = clock() + span; clock() < end;)
        ((void (*)(int))function)(1000000);
}

int main(int argc, char **argv)
{
    check(argc >= 3);
    void *function = make_code(argv[1]);
    publish(argv[2], function, "countdown");
    run(function, CLOCKS_PER_SEC / (argc > 3 ? 5 : 2));
    if (argc > 3) {
        sleep(1); /* Names are read once for each flush. */
        publish(argv[2], function, "successor");
        run(function, 2 * CLOCKS_PER_SEC);
    }
    return 0;
}

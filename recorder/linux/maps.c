/* A process's executable mappings, from /proc/PID/maps. */
#include "recorder/linux/loaded_elf.h"
#include "recorder/linux/tracker.h"

/* A million mappings, where the kernel's default limit is 65,530. */
#define LONGEST_MAPS (256U << 20)
#define DELETED " (deleted)"

/* A line of the file. The mapping's path is borrowed from the text. */
struct region {
    struct os_mapping mapping;
    bool is_writable;
    bool is_code;
};

struct regions {
    VECTOR(struct region) list;
};

static uint64_t read_code_kilobytes(const struct os_process *process)
{
    AUTO_FREE char *status =
        procfs_read(process->pid, procfs_in_task(process->living_tid, "status").text);
    if (!status)
        return 0;
    return procfs_number(status, "VmExe", 10) + procfs_number(status, "VmLib", 10);
}

/* All its pages less the writable ones: a heap that grows leaves this alone. */
static uint64_t read_pages_not_data(struct os_process *process)
{
    struct procfs_line line;
    (void)!procfs_read_kept(&process->statm, &process->tracker->spare_fds, process->pid,
                            process->living_tid, "statm", &line);
    uint64_t fields[6];
    char *at = line.text;
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++)
        fields[i] = strtoull(at, &at, 10);
    if (fields[0] == 0) /* The thread that it was opened through has ended. */
        procfs_close_kept(&process->statm, &process->tracker->spare_fds);
    process->resident_pages = fields[1];
    return fields[0] - fields[5];
}

bool os_process_mappings_changed(struct os_process *process)
{
    uint64_t pages = read_pages_not_data(process);
    if (pages == process->pages_not_data)
        return false;
    /* New threads and mapped data files get this far. */
    process->pages_not_data = pages;
    /* A sandbox does not say how much code there is. */
    return !process->code_kilobytes || read_code_kilobytes(process) != process->code_kilobytes;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH". */
static bool parse_line(char *line, struct region *region)
{
    struct os_mapping *mapping = &region->mapping;
    *mapping = (struct os_mapping){.start = strtoull(line, &line, 16)};
    if (*line != '-')
        return false;
    mapping->end = strtoull(line + 1, &line, 16);
    if (strnlen(line, 6) < 6)
        return false;
    region->is_writable = line[2] == 'w';
    region->is_code = line[3] == 'x';
    mapping->file_offset = strtoull(line + 5, &line, 16);
    mapping->device = strtoull(line, &line, 16) << 32;
    if (*line != ':')
        return false;
    mapping->device |= strtoull(line + 1, &line, 16);
    mapping->inode = strtoull(line, &line, 10);
    mapping->path = line + strspn(line, " ");

    size_t length = strlen(mapping->path);
    if (length > strlen(DELETED) && strcmp(mapping->path + length - strlen(DELETED), DELETED) == 0)
        mapping->path[length - strlen(DELETED)] = 0;
    if (strcmp(mapping->path, "[vdso]") == 0)
        mapping->kind = OS_MAPPING_VDSO;
    else if (mapping->inode == 0 || mapping->path[0] != '/')
        mapping->kind = OS_MAPPING_ANONYMOUS;
    return true;
}

static bool is_same_file(const struct os_mapping *a, const struct os_mapping *b)
{
    return a->inode == b->inode && a->device == b->device;
}

static bool parse_regions(char *text, struct regions *regions)
{
    uint64_t last_end = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        struct region region;
        /* The file is read in pieces, between which the mappings can change. */
        if (!parse_line(line, &region) || region.mapping.start < last_end)
            continue;
        last_end = region.mapping.end;
        if (!vector_append(&regions->list, region))
            return false;
    }
    return true;
}

/* Gives the code the identity of `file`, if the ELF header at `base` says that it is that file's.
 */
static bool adopt(struct os_process *process, struct os_mapping *code,
                  const struct os_mapping *file, uint64_t base)
{
    struct os_mapping adopted = *file;
    adopted.start = code->start;
    adopted.end = code->end;
    if (file->kind != OS_MAPPING_FILE || is_same_file(code, file) ||
        !loaded_elf_file_offset(process, base, code->start, &adopted.file_offset))
        return false;
    *code = adopted;
    return true;
}

/*
 * Large servers copy their code onto huge pages, at the same addresses. It then shows as anonymous
 * memory, or as a file on hugetlbfs, between the other segments of its own file. The ELF header
 * lies before it, or has moved with it.
 */
static void restore_moved_code(struct os_process *process, struct region *region,
                               const struct regions *regions, const struct os_mapping *header)
{
    const struct region *before = region > regions->list.items ? region - 1 : NULL;
    const struct region *after =
        region + 1 < regions->list.items + regions->list.count ? region + 1 : NULL;
    if (before && !before->is_writable && is_same_file(&before->mapping, header) &&
        adopt(process, &region->mapping, header, header->start))
        return;
    /* A JIT's pages stand between whole files, so they cost no read. */
    uint64_t offset;
    if (after && after->mapping.file_offset && !is_same_file(&after->mapping, header) &&
        !is_same_file(&after->mapping, &region->mapping) &&
        loaded_elf_file_offset(process, region->mapping.start, after->mapping.start, &offset) &&
        offset == after->mapping.file_offset)
        adopt(process, &region->mapping, &after->mapping, region->mapping.start);
}

/* A file's writable segment is the last to be mapped. */
static void mark_loaded(struct os_mappings *mappings, uint64_t base)
{
    for (size_t i = mappings->list.count; i > 0 && mappings->list.items[i - 1].base == base; i--)
        mappings->list.items[i - 1].is_loaded = true;
}

static void mark_executable(const struct os_process *process, struct os_mappings *mappings)
{
    uint64_t base = 0;
    vector_for_each (mapping, &mappings->list) {
        if (process->entry >= mapping->start && process->entry < mapping->end)
            base = mapping->base;
    }
    vector_for_each (mapping, &mappings->list)
        mapping->is_executable = base && mapping->base == base;
}

static bool list_code(struct os_process *process, const struct regions *regions,
                      struct os_mappings *mappings)
{
    struct os_mapping header = {0};
    vector_for_each (region, &regions->list) {
        if (region->is_code)
            restore_moved_code(process, region, regions, &header);
        struct os_mapping mapping = region->mapping;
        if (region->is_writable && mapping.kind == OS_MAPPING_FILE &&
            is_same_file(&mapping, &header))
            mark_loaded(mappings, header.start);
        /* lld packs small files so that several segments start in the first page. */
        bool continues = is_same_file(&mapping, &header) && mapping.start == header.end;
        if (mapping.kind != OS_MAPPING_ANONYMOUS && mapping.file_offset == 0 &&
            !(continues && region->is_code))
            header = mapping;
        if (!region->is_code)
            continue;
        if (mapping.kind != OS_MAPPING_ANONYMOUS && is_same_file(&mapping, &header))
            mapping.base = header.start;
        mapping.path = strdup(mapping.path);
        if (!mapping.path || !vector_append(&mappings->list, mapping)) {
            free(mapping.path);
            return false;
        }
    }
    return true;
}

bool os_process_read_mappings(struct os_process *process, struct os_mappings *mappings)
{
    /* Noted first, so that a change during the reading is seen next time. */
    if (!mappings->only_confirms) {
        process->pages_not_data = read_pages_not_data(process);
        process->code_kilobytes = read_code_kilobytes(process);
    }
    AUTO_BUFFER struct buffer text = {0};
    if (!procfs_append(process->pid, procfs_in_task(process->living_tid, "maps").text, LONGEST_MAPS,
                       &text) ||
        !*buffer_string(&text))
        return false;

    struct regions regions = {0};
    bool is_listed =
        parse_regions((char *)text.data, &regions) && list_code(process, &regions, mappings);
    vector_deinit(&regions.list);
    mark_executable(process, mappings);
    return is_listed;
}

/* A process's executable mappings, from /proc/PID/maps. */
#include "recorder/linux/tracker.h"

/* A million mappings, where the kernel's default limit is 65,530. */
#define LONGEST_MAPS (256U << 20)
#define DELETED " (deleted)"

static uint64_t read_code_kilobytes(const struct os_process *process)
{
    AUTO_FREE char *status = procfs_read(process->living_tid, "status");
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
    return fields[0] - fields[5];
}

bool os_process_mappings_changed(struct os_process *process)
{
    uint64_t pages = read_pages_not_data(process);
    if (pages == process->pages_not_data)
        return false;
    /* New threads and mapped data files get this far. */
    process->pages_not_data = pages;
    return read_code_kilobytes(process) != process->code_kilobytes;
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH". The path is borrowed from the line. */
static bool parse_line(char *line, struct os_mapping *mapping, const char **permissions_ret)
{
    *mapping = (struct os_mapping){.start = strtoull(line, &line, 16)};
    if (*line != '-')
        return false;
    mapping->end = strtoull(line + 1, &line, 16);
    if (strnlen(line, 6) < 6)
        return false;
    *permissions_ret = line + 1;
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

bool os_process_read_mappings(struct os_process *process, struct os_mappings *mappings)
{
    /* Noted first, so that a change during the reading is seen next time. */
    process->pages_not_data = read_pages_not_data(process);
    process->code_kilobytes = read_code_kilobytes(process);
    AUTO_BUFFER struct buffer text = {0};
    if (!procfs_append(process->living_tid, "maps", LONGEST_MAPS, &text) || !*buffer_string(&text))
        return false;

    struct os_mapping header = {0};
    uint64_t last_end = 0;
    char *rest = (char *)text.data;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct os_mapping mapping;
        const char *permissions;
        /* The file is read in pieces, between which the mappings can change. */
        if (!parse_line(line, &mapping, &permissions) || mapping.start < last_end)
            continue;
        last_end = mapping.end;
        bool is_code = permissions[2] == 'x';
        if (permissions[1] == 'w' && mapping.kind == OS_MAPPING_FILE &&
            is_same_file(&mapping, &header))
            mark_loaded(mappings, header.start);
        /* lld packs small files so that several segments start in the first page. */
        bool continues = is_same_file(&mapping, &header) && mapping.start == header.end;
        if (mapping.kind != OS_MAPPING_ANONYMOUS && mapping.file_offset == 0 &&
            !(continues && is_code))
            header = mapping;
        if (!is_code)
            continue;
        if (mapping.kind != OS_MAPPING_ANONYMOUS && is_same_file(&mapping, &header))
            mapping.base = header.start;
        mapping.path = strdup(mapping.path);
        if (!mapping.path || !vector_append(&mappings->list, mapping)) {
            free(mapping.path);
            return false;
        }
    }
    mark_executable(process, mappings);
    return true;
}

/* Names the files, pipes and sockets that a thread waits on, and who is at their other end. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "recorder/linux/file_tables.h"
#include "recorder/linux/tracker.h"
#include "recorder/os_wait.h"

static const struct {
    const char *file;
    const char *name;
    bool is_unix;
} protocols[] = {
    {"net/tcp", "a TCP socket", false},  {"net/tcp6", "a TCP socket", false},
    {"net/unix", "a Unix socket", true}, {"net/udp", "a UDP socket", false},
    {"net/udp6", "a UDP socket", false},
};

struct socket_table {
    bool is_read;
    char *text;
    struct map lines; /* By inode: where in `text` its line starts. */
};

struct os_wait_tables {
    const os_pid *pids;
    size_t pid_count;
    bool has_ends;
    struct map ends; /* By end_key: the one process that has it open, or 0 for several. */
    char *locks;
    uint64_t network; /* The inode of the namespace that `sockets` are of. */
    struct socket_table sockets[ARRAY_COUNT(protocols)];
};

struct descriptor_path {
    char text[48];
};

static struct descriptor_path descriptor_path(os_tid id, uint32_t descriptor)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof(path.text), "/proc/%u/fd/%u", id, descriptor);
    return path;
}

static char *read_descriptor_info(os_tid id, uint32_t descriptor)
{
    char name[32];
    snprintf(name, sizeof(name), "fdinfo/%u", descriptor);
    return procfs_read(id, name);
}

struct os_wait_tables *os_wait_tables_create(const os_pid *pids, size_t count)
{
    struct os_wait_tables *tables = malloc(sizeof(*tables));
    if (tables)
        *tables = (struct os_wait_tables){.pids = pids, .pid_count = count};
    return tables;
}

static void forget_sockets(struct os_wait_tables *tables)
{
    for (size_t i = 0; i < ARRAY_COUNT(protocols); i++) {
        free(TAKE(tables->sockets[i].text));
        map_deinit(&tables->sockets[i].lines);
        tables->sockets[i] = (struct socket_table){.is_read = false};
    }
}

void os_wait_tables_destroy(struct os_wait_tables *tables)
{
    if (!tables)
        return;
    forget_sockets(tables);
    map_deinit(&tables->ends);
    free(tables->locks);
    free(tables);
}

/* Other ends and file locks, which take a search of a process's descriptors */

struct search {
    os_pid pid;
    struct map *ends;
    uint64_t locked_inode;
    bool holds_lock;
};

static void search_descriptors(struct search *search, void (*visit)(void *, uint32_t))
{
    char folder[32];
    snprintf(folder, sizeof(folder), "/proc/%u/fd", search->pid);
    kernel_list(folder, visit, search);
}

/* The two ends of a pipe share an inode. Each end of a Unix socket has its own. */
static uint64_t end_key(uint64_t inode, bool only_writes)
{
    return inode << 1 | only_writes;
}

static bool only_writes(os_tid id, uint32_t descriptor)
{
    AUTO_FREE char *info = read_descriptor_info(id, descriptor);
    return info && (procfs_number(info, "flags", 8) & O_ACCMODE) == O_WRONLY;
}

static void note_end(void *context, uint32_t descriptor)
{
    struct search *search = context;
    struct kernel_file file;
    if (!kernel_stat(descriptor_path(search->pid, descriptor).text, &file) ||
        !(S_ISFIFO(file.mode) || S_ISSOCK(file.mode)))
        return;
    uint64_t end = end_key(file.inode, S_ISFIFO(file.mode) && only_writes(search->pid, descriptor));
    const uint64_t *known = map_find(search->ends, end);
    bool is_shared = known && *known != search->pid;
    uint64_t *slot = map_slot(search->ends, end);
    if (slot)
        *slot = is_shared ? 0 : search->pid;
}

static void put_other_end(struct os_wait_tables *tables, uint64_t end, struct buffer *out)
{
    for (size_t i = 0; !tables->has_ends && i < tables->pid_count; i++)
        search_descriptors(&(struct search){.pid = tables->pids[i], .ends = &tables->ends},
                           note_end);
    tables->has_ends = true;
    const uint64_t *peer = map_find(&tables->ends, end);
    if (peer && *peer)
        buffer_printf(out, " whose other end is open in process %u", (os_pid)*peer);
}

static void put_pipe(struct os_wait_tables *tables, os_tid tid, struct os_wait_file file,
                     struct buffer *out)
{
    buffer_put_string(out, "a pipe");
    put_other_end(tables, end_key(file.inode, !only_writes(tid, (uint32_t)file.descriptor)), out);
}

static void note_lock(void *context, uint32_t descriptor)
{
    struct search *search = context;
    struct kernel_file file;
    if (!kernel_stat(descriptor_path(search->pid, descriptor).text, &file) ||
        file.inode != search->locked_inode)
        return;
    AUTO_FREE char *info = read_descriptor_info(search->pid, descriptor);
    search->holds_lock |= info && *procfs_field(info, "lock");
}

/* The kernel names the process that took the lock, which may have left it to a child since. */
static os_pid find_lock_holder(struct os_wait_tables *tables, os_pid waiter, uint64_t inode)
{
    if (!tables->locks)
        tables->locks = procfs_read_path("/proc/locks");
    struct search search = {.locked_inode = inode};
    search.pid = tables->locks ? file_tables_lock_holder(tables->locks, waiter, inode) : 0;
    if (search.pid)
        search_descriptors(&search, note_lock);
    return search.holds_lock ? search.pid : 0;
}

/* Sockets */

static const char *find_socket(struct socket_table *table, size_t protocol, os_tid tid,
                               uint64_t inode)
{
    if (!table->is_read) {
        table->is_read = true;
        table->text = procfs_read(tid, protocols[protocol].file);
        for (const char *line = table->text; line && *line; line = file_tables_next_line(line)) {
            uint64_t key = file_tables_socket_inode(line, protocols[protocol].is_unix);
            if (!map_put(&table->lines, key, (uintptr_t)line))
                break;
        }
    }
    return map_find_pointer(&table->lines, inode);
}

/* Only the end that was accepted has the path. */
static void put_unix_ends(struct os_wait_tables *tables, const struct socket_table *table,
                          uint64_t inode, struct buffer *out)
{
    uint64_t peer = kernel_unix_peer(inode);
    const char *peers_line = peer ? map_find_pointer(&table->lines, peer) : NULL;
    if (!file_tables_put_unix_path(out, "on", map_find_pointer(&table->lines, inode)) && peers_line)
        file_tables_put_unix_path(out, "to", peers_line);
    if (peer)
        put_other_end(tables, end_key(peer, false), out);
}

static void put_socket(struct os_wait_tables *tables, os_tid tid, uint64_t inode,
                       struct buffer *out)
{
    char path[48];
    struct kernel_file file;
    snprintf(path, sizeof(path), "/proc/%u/ns/net", tid);
    uint64_t network = kernel_stat(path, &file) ? file.inode : 0;
    if (network != tables->network) {
        forget_sockets(tables);
        tables->network = network;
    }
    for (size_t i = 0; network && i < ARRAY_COUNT(protocols); i++) {
        const char *line = find_socket(&tables->sockets[i], i, tid, inode);
        if (!line)
            continue;
        buffer_put_string(out, protocols[i].name);
        if (protocols[i].is_unix)
            put_unix_ends(tables, &tables->sockets[i], inode, out);
        else
            file_tables_put_internet_ends(out, line);
        return;
    }
    buffer_put_string(out, "a socket");
}

static void put_file(struct os_wait_tables *tables, os_tid tid, struct os_wait_file file,
                     struct buffer *out)
{
    struct descriptor_path path = descriptor_path(tid, (uint32_t)file.descriptor);
    struct kernel_file now;
    char target[PATH_MAX];
    ssize_t size = kernel_read_link(path.text, target, sizeof(target));
    if (size <= 0 || !kernel_stat(path.text, &now) || now.inode != file.inode)
        buffer_put_string(out, "a file that has been closed");
    else if (S_ISSOCK(now.mode))
        put_socket(tables, tid, file.inode, out);
    else if (S_ISFIFO(now.mode) && target[0] != '/')
        put_pipe(tables, tid, file, out);
    else
        buffer_put(out, target, (size_t)size);
    buffer_printf(out, " (fd %d)", file.descriptor);
}

void os_wait_describe(struct os_wait_tables *tables, struct os_thread *thread, struct os_wait *wait,
                      struct buffer *names)
{
    if (wait->path) {
        char path[PATH_MAX] = "";
        os_process_read_many(thread->process, &(struct os_read){wait->path, path, PATH_MAX - 1}, 1);
        buffer_put_string(names, path);
    }
    for (size_t i = 0; i < MIN_OF(wait->file_count, OS_WAIT_FILES); i++) {
        buffer_put_string(names, i ? ", " : "");
        put_file(tables, thread->tid, wait->files[i], names);
    }
    if (wait->file_count > OS_WAIT_FILES)
        buffer_printf(names, " and %zu more", wait->file_count - OS_WAIT_FILES);
    if (wait->cause == CAUSE_FILE_LOCK)
        wait->holder_pid = find_lock_holder(tables, thread->process->pid, wait->files[0].inode);
}

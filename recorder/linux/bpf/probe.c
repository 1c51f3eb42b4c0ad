/* Loads the BPF program, and gives each watched thread a timer of its own that runs it. */
#include "recorder/os_probe.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "formats/base/file.h"
#include "recorder/linux/bpf/embed.h"
#include "recorder/linux/bpf/shared.h"
#include "recorder/linux/kernel.h"
#include "recorder/linux/tracker.h"

#define LEAST_RING_SIZE (2U << 20)
#define MOST_RING_SIZE (64U << 20)
#define RING_SIZE_PER_CORE (1U << 20)

EMBED_BPF_OBJECT(probe);

struct os_probe {
    struct os_tracker *tracker;
    uint64_t period_ns;
    struct bpf_object *object;
    int program_fd;
    int first_timer_fd;
    struct probe_shared *shared;
    struct ring_buffer *ring;
    struct bpf_link *exit_link;
    int link_fds[PROBE_MAX_THREADS];  /* By slot of the orders; -1 if it is free. */
    int timer_fds[PROBE_MAX_THREADS]; /* Open until the period is steady; then the link keeps it. */
    size_t next_slot;

    void (*take)(void *context, const struct probe_sample *sample, size_t size);
    void *context;
    uint64_t drain_start_ns;
};

/* It counts only while the thread is on a core, and no child inherits it. */
static int open_timer(uint64_t period_ns, os_tid tid, bool is_disabled)
{
    struct perf_event_attr timer = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(timer),
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
        .disabled = is_disabled,
    };
    return (int)syscall(SYS_perf_event_open, &timer, (pid_t)tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool has_capabilities(void)
{
    AUTO_FREE char *status = procfs_read((os_tid)getpid(), "status");
    uint64_t own = status ? procfs_number(status, "CapEff", 16) : 0;
    return (own >> CAP_SYS_ADMIN & 1) || ((own >> CAP_BPF & 1) && (own >> CAP_PERFMON & 1));
}

/* A time namespace shifts our clock, but not the one that BPF reads. A negative shift wraps. */
static uint64_t read_clock_offset(void)
{
    AUTO_FREE char *offsets = procfs_read_path("/proc/self/timens_offsets");
    char *at = offsets ? strstr(offsets, "monotonic") : NULL;
    if (!at)
        return 0;
    uint64_t seconds = strtoull(at + strlen("monotonic"), &at, 10);
    return seconds * NS_PER_S + strtoull(at, NULL, 10);
}

/* libbpf goes on until the ring is empty, which a busy one never is, or until this is negative. */
static int pass_sample(void *context, void *data, size_t size)
{
    struct os_probe *probe = context;
    const struct probe_sample *sample = data;
    probe->take(probe->context, sample, size);
    return sample->time_ns > probe->drain_start_ns ? -EAGAIN : 0;
}

static struct bpf_map *find_map(const struct os_probe *probe, const char *name)
{
    return bpf_object__find_map_by_name(probe->object, name);
}

/* Without this, the end of a thread is known only to within a round. */
static void note_exits(struct os_probe *probe)
{
    struct kernel_file namespace;
    if (!kernel_stat("/proc/self/ns/pid", &namespace))
        return;
    probe->shared->namespace_device = namespace.device;
    probe->shared->namespace_inode = namespace.inode;
    probe->exit_link =
        bpf_program__attach(bpf_object__find_program_by_name(probe->object, "note_exit"));
}

static struct error *load(struct os_probe *probe)
{
    libbpf_set_print(NULL);
    int cores = libbpf_num_possible_cpus();
    if (cores < 0)
        return error_errno(-cores, "cannot count the cores in /sys");
    uint32_t ring_size = LEAST_RING_SIZE;
    while (ring_size < MOST_RING_SIZE && ring_size < probe->tracker->cores * RING_SIZE_PER_CORE)
        ring_size *= 2;

    probe->object =
        bpf_object__open_mem(probe_object, (size_t)(probe_object_end - probe_object), NULL);
    if (!probe->object ||
        bpf_map__set_max_entries(find_map(probe, "scratches"), (uint32_t)cores) < 0 ||
        bpf_map__set_max_entries(find_map(probe, "samples"), ring_size) < 0 ||
        bpf_object__load(probe->object) < 0)
        return error_errno(errno, "the kernel refused the program; it takes Linux 5.17 with BTF, "
                                  "outside any user namespace");
    probe->program_fd =
        bpf_program__fd(bpf_object__find_program_by_name(probe->object, "take_sample"));

    void *shared = mmap(NULL, sizeof(*probe->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
                        bpf_map__fd(find_map(probe, "shared")), 0);
    if (shared == MAP_FAILED)
        return error_errno(errno, "cannot map the program's memory");
    probe->shared = shared;
    probe->shared->period_ns = probe->period_ns;
    probe->shared->clock_offset_ns = read_clock_offset();
    probe->shared->urgent_backlog = ring_size / 4;
    note_exits(probe);
    int ring_fd = bpf_map__fd(find_map(probe, "samples"));
    probe->ring = ring_buffer__new(ring_fd, pass_sample, probe, NULL);
    if (!probe->ring)
        return error_errno(errno, "cannot map the program's ring buffer");
    return tracker_also_wake_for(probe->tracker, ring_fd);
}

struct error *os_probe_create(struct os_tracker *tracker, uint64_t period_ns,
                              struct os_probe **probe_ret)
{
    if (!has_capabilities())
        return error_new("it takes root, or CAP_BPF and CAP_PERFMON");
    struct os_probe *probe = calloc(1, sizeof(*probe));
    if (!probe)
        return error_no_memory();
    probe->tracker = tracker;
    probe->period_ns = period_ns;
    memset(probe->link_fds, 0xff, sizeof(probe->link_fds));

    /* The system's first timer takes milliseconds to open, so that is done before the program runs.
     */
    probe->first_timer_fd = open_timer(period_ns, 0, true);
    struct error *error =
        probe->first_timer_fd < 0 ? error_errno(errno, "cannot open a perf event") : load(probe);
    if (error)
        os_probe_destroy(TAKE(probe));
    *probe_ret = probe;
    return error;
}

void os_probe_destroy(struct os_probe *probe)
{
    if (!probe)
        return;
    error_free(tracker_also_wake_for(probe->tracker, -1));
    ring_buffer__free(probe->ring);
    bpf_link__destroy(probe->exit_link);
    if (probe->shared)
        munmap(probe->shared, sizeof(*probe->shared));
    bpf_object__close(probe->object);
    file_close(&probe->first_timer_fd);
    free(probe);
}

struct probe_orders *os_probe_watch(struct os_probe *probe, os_tid tid, uint64_t first_period_ns,
                                    const struct probe_orders *orders)
{
    size_t slot = probe->next_slot;
    for (size_t tried = 0; tried < PROBE_MAX_THREADS && probe->link_fds[slot] >= 0; tried++)
        slot = (slot + 1) % PROBE_MAX_THREADS;
    if (probe->link_fds[slot] >= 0 || probe->tracker->spare_fds < 2)
        return NULL;
    probe->shared->orders[slot] = *orders;
    probe->shared->orders[slot].early_ticks_per_sample =
        (uint16_t)((probe->period_ns + first_period_ns / 2) / first_period_ns);

    int timer_fd = open_timer(first_period_ns, tid, false);
    const struct bpf_link_create_opts options = {.sz = sizeof(options),
                                                 .perf_event.bpf_cookie = slot};
    int link_fd =
        timer_fd < 0 ? -1 : bpf_link_create(probe->program_fd, timer_fd, BPF_PERF_EVENT, &options);
    if (link_fd < 0) {
        file_close(&timer_fd);
        return NULL;
    }
    probe->link_fds[slot] = link_fd;
    probe->timer_fds[slot] = timer_fd;
    probe->next_slot = slot;
    probe->tracker->spare_fds -= 2;
    return &probe->shared->orders[slot];
}

static void give_back(struct os_probe *probe, int *fd)
{
    probe->tracker->spare_fds += *fd >= 0;
    file_close(fd);
}

void os_probe_steady(struct os_probe *probe, struct probe_orders *orders)
{
    int *timer_fd = &probe->timer_fds[orders - probe->shared->orders];
    if (*timer_fd < 0)
        return;
    ioctl(*timer_fd, PERF_EVENT_IOC_PERIOD, &probe->period_ns);
    orders->early_ticks_per_sample = 0;
    give_back(probe, timer_fd);
}

void os_probe_unwatch(struct os_probe *probe, struct probe_orders *orders)
{
    give_back(probe, &probe->timer_fds[orders - probe->shared->orders]);
    give_back(probe, &probe->link_fds[orders - probe->shared->orders]);
}

void os_probe_drain(struct os_probe *probe,
                    void (*take)(void *context, const struct probe_sample *sample, size_t size),
                    void *context)
{
    probe->take = take;
    probe->context = context;
    probe->drain_start_ns = os_now_ns();
    ring_buffer__consume(probe->ring);
    probe->shared->backlog_is_told = false;
}

uint64_t os_probe_lost(const struct os_probe *probe)
{
    return probe->shared->lost;
}

uint64_t os_probe_exit_time(const struct os_probe *probe, os_tid tid)
{
    const struct probe_exit *exit = &probe->shared->exits[tid % PROBE_EXITS];
    return exit->tid == tid ? exit->time_ns : 0;
}

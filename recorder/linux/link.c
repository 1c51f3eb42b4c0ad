/*
 * The writer forks the sampler, which alone touches the program. The sampler blocks every signal
 * and has a session of its own, so nothing that is aimed at the user's job can stop or kill it
 * while it holds a thread.
 */
#include "recorder/linux/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "formats/base/file.h"
#include "recorder/linux/descriptors.h"
#include "recorder/linux/relay.h"

#define LINGER_PATIENCE_NS (20 * NS_PER_MS)

void os_prepare(void)
{
    /* A file of ours must not become a standard stream; the command still finds them closed. */
    int fd;
    do {
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    } while (fd >= 0 && fd <= STDERR_FILENO);
    file_close(&fd);
}

static void *map_shared(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static _Noreturn void become_sampler(struct os_link *link)
{
    prctl(PR_SET_NAME, SAMPLER_NAME);
    prctl(PR_SET_PDEATHSIG, KERNEL_WAKE_SIGNAL);
    link->sampler_pid = getpid();
    /* It may outlive the writer, and a reader of the output must not wait for it. */
    descriptors_close(link->wake_fd, DESCRIPTORS_OWN);
    link->options.run_sampler(link, link->options.context);
    _exit(0);
}

static struct error *fork_sampler(struct os_link *link)
{
    int wake[2];
    if (pipe2(wake, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_errno(errno, "cannot start the sampler");
    link->sampler_pid = fork();
    int cause = errno;
    bool is_sampler = link->sampler_pid == 0;
    link->wake_fd = wake[is_sampler];
    close(wake[!is_sampler]);
    if (is_sampler)
        become_sampler(link);
    return link->sampler_pid < 0 ? error_errno(cause, "cannot start the sampler") : NULL;
}

struct error *os_link_create(const struct os_link_options *options, struct os_link **link_ret)
{
    struct os_link *link = calloc(1, sizeof(*link));
    if (!link)
        return error_no_memory();
    link->options = *options;
    link->writer_pid = getpid();
    link->wake_fd = -1;
    link->inheritance.output_goes_to_errors = options->output_is_data;
    link->shared = map_shared(sizeof(*link->shared));
    link->memory = map_shared(options->shared_size);

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &link->inheritance.blocked);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &link->inheritance.child_action);

    struct error *error =
        link->shared && link->memory ? relay_create(link, &link->relay) : error_no_memory();
    if (!error)
        error = fork_sampler(link);
    if (!error)
        error = relay_start(link->relay);
    if (error)
        os_link_destroy(TAKE(link));
    *link_ret = link;
    return error;
}

/* Else it would be left to init, which in a container may never do it. */
static void reap_sampler(struct os_link *link)
{
    uint64_t deadline_ns = os_now_ns() + NS_PER_S;
    while (os_link_wait(link, LINGER_PATIENCE_NS)) {
        if (link->shared->sampler_lingers || os_now_ns() > deadline_ns)
            return;
    }
    waitpid(link->sampler_pid, NULL, 0);
}

void os_link_destroy(struct os_link *link)
{
    if (!link)
        return;
    relay_destroy(link->relay);
    if (link->shared && link->sampler_pid > 0)
        reap_sampler(link);
    file_close(&link->wake_fd);
    if (link->shared)
        munmap(link->shared, sizeof(*link->shared));
    if (link->memory)
        munmap(link->memory, link->options.shared_size);
    free(link);
}

bool os_link_wait(struct os_link *link, uint64_t timeout_ns)
{
    struct pollfd wake = {.fd = link->wake_fd, .events = POLLIN};
    struct timespec timeout = {(time_t)(timeout_ns / NS_PER_S), (long)(timeout_ns % NS_PER_S)};
    char wakes[256];
    return ppoll(&wake, 1, &timeout, NULL) <= 0 || read(link->wake_fd, wakes, sizeof(wakes)) != 0;
}

void os_link_release_inherited(struct os_link *link)
{
    if (!link->options.wraps_command)
        return;
    descriptors_close(-1, DESCRIPTORS_INHERITED);
    descriptors_discard_stream(STDIN_FILENO);
    if (!link->options.output_is_data)
        descriptors_discard_stream(STDOUT_FILENO);
}

void os_link_request_end(struct os_link *link)
{
    link_request_end(link);
}

int os_exit_like(const struct os_exit *exit)
{
    if (!exit->signal)
        return (int)exit->code;
    /* A core of ours would overwrite the command's. */
    prctl(PR_SET_DUMPABLE, 0);
    relay_take_default_action(exit->signal);
    return 128 + exit->signal;
}

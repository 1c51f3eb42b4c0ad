/*
 * When attached, a signal ends the recording. Around a command, signals are the command's: one sent
 * to rec alone is passed on, but one sent to the whole process group has reached it already. The
 * kernel does not say which it was, so an idle process stays in the group as a bystander. If it got
 * the signal too, so did the command.
 *
 * A thread does this, so that it goes on while the writer waits for a disk.
 */
#include "recorder/linux/relay.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "formats/base/file.h"
#include "formats/base/posix/retry.h"
#include "recorder/linux/descriptors.h"
#include "recorder/privilege.h"

/* Service managers signal the processes of a unit one after another. */
#define BYSTANDER_PATIENCE_NS (5 * NS_PER_MS)

/* A request to end that comes this long after the first means that the output is stuck. */
#define END_PATIENCE_NS NS_PER_S

struct relay {
    struct os_link *link;
    pid_t bystander_pid;
    int talk_fd;  /* To the bystander. Shutting it down also ends the thread. */
    int other_fd; /* The other end, where there is no bystander. */
    int signal_fd;
    pthread_t thread;
    bool is_started;
    uint64_t first_request_ns;
};

static sigset_t set_of(int signal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

static bool take_pending(int signal, uint64_t patience_ns)
{
    sigset_t set = set_of(signal);
    return RETRY_IF_INTERRUPTED(
               sigtimedwait(&set, NULL, &(struct timespec){0, (long)patience_ns})) > 0;
}

static void deliver_pending(int signal)
{
    sigset_t set = set_of(signal);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

void relay_take_default_action(int signal)
{
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
    deliver_pending(signal);
}

static _Noreturn void stand_by(int talk_fd)
{
    prctl(PR_SET_NAME, "rawprof-signals");
    descriptors_close(talk_fd, DESCRIPTORS_INHERITED | DESCRIPTORS_OWN);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close(fd);
    privilege_keep_only(0);
    for (uint8_t signal; read(talk_fd, &signal, 1) == 1;) {
        bool got_it = take_pending(signal, BYSTANDER_PATIENCE_NS);
        send(talk_fd, &got_it, 1, MSG_NOSIGNAL);
    }
    _exit(0);
}

static bool ask_bystander(struct relay *relay, int signal)
{
    uint8_t byte = (uint8_t)signal;
    return send(relay->talk_fd, &byte, 1, MSG_NOSIGNAL) == 1 &&
           read(relay->talk_fd, &byte, 1) == 1 && byte;
}

static bool bystander_got(struct relay *relay, int signal)
{
    /* The group was sent SIGSTOP, and then only rec was continued. */
    siginfo_t report = {0};
    if (waitid(P_PID, (id_t)relay->bystander_pid, &report, WSTOPPED | WNOHANG) == 0 &&
        report.si_pid) {
        kill(relay->bystander_pid, SIGCONT);
        ask_bystander(relay, SIGCONT);
    }
    return ask_bystander(relay, signal);
}

/* The shell must see the job stop when the command does. */
static void stop_like_command(struct relay *relay, int signal)
{
    /* The sampler clears the flag before it sends SIGCONT, which cancels a pending stop. */
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
    if (relay->link->shared->command_is_stopped)
        deliver_pending(signal);
    else
        take_pending(signal, 0);
}

static bool asks_to_stop(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* In rec's place at the head of the job, a command that starts its own group would not have left.
 */
static void pass_to_new_group(pid_t command, int signal)
{
    if (command > 0 && getpgrp() == getpid() && getpgid(command) == command)
        kill(-command, signal);
}

static void pass_on(struct relay *relay, const struct signalfd_siginfo *info)
{
    struct link_shared *shared = relay->link->shared;
    int signal = (int)info->ssi_signo;
    if (bystander_got(relay, signal)) {
        /* timeout(1) signals its child and then the group, and the two would have merged. */
        if (signal < SIGRTMIN && !asks_to_stop(signal))
            take_pending(signal, 0);
        pass_to_new_group(shared->command_pid, signal);
        return;
    }
    while (shared->command_pid == 0 && !shared->end_requested)
        usleep(1000);
    pid_t command = shared->command_pid;
    if (command > 0 && info->ssi_code == SI_QUEUE)
        sigqueue(command, signal, (union sigval){.sival_ptr = (void *)(uintptr_t)info->ssi_ptr});
    else if (command > 0)
        kill(command, signal);
}

static void take_signal_for_command(struct relay *relay, const struct signalfd_siginfo *info)
{
    int signal = (int)info->ssi_signo;
    bool is_own_limit = signal == SIGXCPU && info->ssi_code == SI_KERNEL;
    if ((pid_t)info->ssi_pid != relay->link->sampler_pid && !is_own_limit)
        pass_on(relay, info);
    /* The sampler's word that the command has stopped may have merged with the terminal's. */
    if (asks_to_stop(signal) && relay->link->shared->command_is_stopped)
        stop_like_command(relay, signal);
}

static void request_end(struct relay *relay, int signal)
{
    if (!relay->first_request_ns)
        relay->first_request_ns = os_now_ns();
    else if (os_now_ns() - relay->first_request_ns > END_PATIENCE_NS)
        relay_take_default_action(signal);
    link_request_end(relay->link);
}

static bool asks_to_end(int signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

static void take_signal(struct relay *relay)
{
    struct os_link *link = relay->link;
    struct signalfd_siginfo info;
    if (read(relay->signal_fd, &info, sizeof(info)) != sizeof(info))
        return;
    int signal = (int)info.ssi_signo;
    if (link->options.wraps_command && link->shared->command_pid >= 0) {
        take_signal_for_command(relay, &info);
    } else if (signal == SIGTSTP && !link->options.wraps_command) {
        relay_take_default_action(signal);
    } else if (asks_to_end(signal)) {
        struct sigaction action;
        sigaction(signal, NULL, &action);
        if (signal != SIGHUP || action.sa_handler != SIG_IGN) /* As under nohup. */
            request_end(relay, signal);
    }
}

static void *run(void *context)
{
    struct relay *relay = context;
    privilege_keep_only(NEEDS_SIGNALS);
    struct pollfd sources[] = {
        {.fd = relay->signal_fd, .events = POLLIN},
        {.fd = relay->link->options.ends_with_input ? STDIN_FILENO : -1, .events = POLLIN},
        {.fd = relay->talk_fd, .events = POLLIN},
    };
    while (poll(sources, ARRAY_COUNT(sources), -1) < 0 || !sources[2].revents) {
        char input[256];
        if (sources[0].revents)
            take_signal(relay);
        if (sources[1].revents && read(STDIN_FILENO, input, sizeof(input)) <= 0) {
            sources[1].fd = -1;
            link_request_end(relay->link);
        }
    }
    return NULL;
}

struct error *relay_create(struct os_link *link, struct relay **relay_ret)
{
    struct relay *relay = malloc(sizeof(*relay));
    if (!relay)
        return error_no_memory();
    *relay = (struct relay){.link = link, .talk_fd = -1, .other_fd = -1, .signal_fd = -1};
    *relay_ret = relay;

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(errno, "cannot watch for signals");
    relay->talk_fd = ends[0];
    relay->other_fd = ends[1];
    if (!link->options.wraps_command)
        return NULL;
    relay->bystander_pid = fork();
    if (relay->bystander_pid < 0)
        return error_errno(errno, "cannot watch for signals");
    if (relay->bystander_pid == 0)
        stand_by(relay->other_fd);
    file_close(&relay->other_fd);
    return NULL;
}

struct error *relay_start(struct relay *relay)
{
    /* SIGPIPE and SIGXFSZ from our own writes stay pending on the thread that wrote. */
    sigset_t taken;
    sigfillset(&taken);
    sigdelset(&taken, SIGCHLD);
    relay->signal_fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    int cause = relay->signal_fd < 0 ? errno : pthread_create(&relay->thread, NULL, run, relay);
    relay->is_started = cause == 0;
    return cause ? error_errno(cause, "cannot watch for signals") : NULL;
}

void relay_destroy(struct relay *relay)
{
    if (!relay)
        return;
    shutdown(relay->talk_fd, SHUT_RDWR);
    if (relay->is_started)
        pthread_join(relay->thread, NULL);
    if (relay->bystander_pid > 0) {
        kill(relay->bystander_pid, SIGKILL);
        waitpid(relay->bystander_pid, NULL, 0);
    }
    file_close(&relay->talk_fd);
    file_close(&relay->other_fd);
    file_close(&relay->signal_fd);
    free(relay);
}

/* Races that are rare in a recording, played step by step against a child on the real kernel. */
#include <linux/sched.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/linux/tracker.h"
#include "tests/unit/unit.h"

#define BLOCK (4 << 20)
#define WAIT_UNTIL(condition) \
    while (!(condition))      \
    usleep(200)

/* Shared with the child. */
struct scene {
    struct link_shared shared;
    struct os_link link;
    struct os_tracker *tracker;
    struct os_process *process;
    struct os_thread *thread;
    os_pid pid;
    int ends[2]; /* The child writes to the second. */
    int other[2];
    atomic_bool may_write;
    atomic_bool may_reuse;
    atomic_bool has_reused;
    atomic_long written;
};

static void *reuse_descriptor(void *context)
{
    struct scene *scene = context;
    WAIT_UNTIL(scene->may_reuse);
    scene->has_reused = dup2(scene->other[1], scene->ends[1]) >= 0;
    return NULL;
}

static _Noreturn void be_child(struct scene *scene)
{
    static char block[BLOCK];
    pthread_t thread;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pthread_create(&thread, NULL, reuse_descriptor, scene);
    while (!scene->may_write) {
    }
    scene->written = write(scene->ends[1], block, BLOCK);
    for (;;)
        pause();
}

static enum os_activity look(struct scene *scene)
{
    struct os_look look;
    os_thread_look(scene->thread, &look);
    return look.activity;
}

static bool is_in_state(const struct scene *scene, char state)
{
    return procfs_stat_number(scene->pid, STAT_STATE) == (uint64_t)state;
}

static int set_up(void **state)
{
    struct scene *scene =
        mmap(NULL, sizeof(*scene), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *state = scene;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, scene->ends), 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, scene->other), 0);
    pid_t pid = fork();
    if (pid == 0)
        be_child(scene);
    scene->pid = (os_pid)pid;
    scene->link.shared = &scene->shared;
    assert_ok(os_tracker_create(&scene->link, true, &scene->tracker));
    discovery_add_root(&scene->tracker->discovery, scene->pid, true);
    scene->process = os_process_open(scene->tracker, scene->pid);
    scene->thread = os_thread_open(scene->process, scene->pid, scene);
    WAIT_UNTIL(look(scene) == OS_RUNNING);
    return 0;
}

static void end_child(const struct scene *scene)
{
    kill((pid_t)scene->pid, SIGKILL);
    while (waitpid((pid_t)scene->pid, NULL, 0) > 0) {
    }
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    if (scene->pid)
        end_child(scene);
    os_thread_close(scene->thread);
    os_process_close(scene->process);
    os_tracker_destroy(scene->tracker);
    for (size_t i = 0; i < 2; i++) {
        close(scene->ends[i]);
        close(scene->other[i]);
    }
    return munmap(scene, sizeof(*scene));
}

static bool has_data(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 1;
}

static void block_in_write(struct scene *scene)
{
    scene->may_write = true;
    WAIT_UNTIL(has_data(scene->ends[0]) && is_in_state(scene, 'S'));
}

/* Cuts the write short behind the tracer's back, and leaves the child about to enter the remainder.
 */
static void begin_remainder(struct scene *scene)
{
    /* Where a stop is not harmless, that is because there are no remainders. */
    if (os_stop_risk)
        skip();
    block_in_write(scene);
    assert_true(kernel_seize(scene->pid, false));
    assert_true(kernel_interrupt(scene->pid));
    struct kernel_report report;
    WAIT_UNTIL(kernel_next_report(&report));
    tracer_take_report(&scene->tracker->tracer, &report);
    const struct tracee *tracee = tracer_find(&scene->tracker->tracer, scene->pid);
    assert_non_null(tracee);
    assert_int_equal(tracee->state, TRACEE_ENTERING);
}

static long drain(int fd)
{
    static char space[BLOCK];
    long total = 0;
    for (ssize_t count; (count = recv(fd, space, sizeof(space), MSG_DONTWAIT)) > 0;)
        total += count;
    return total;
}

/* Serves the child until its write returns or it dies. Returns how much it sent to `fd`. */
static long finish_write(struct scene *scene, int fd)
{
    long total = 0;
    for (; !scene->written && look(scene) != OS_GONE; usleep(200)) {
        tracker_collect(scene->tracker);
        total += drain(fd);
    }
    return total + drain(fd);
}

static void a_thread_that_fell_asleep_since_the_look_is_not_stopped(void **state)
{
    struct scene *scene = *state;
    block_in_write(scene);
    usleep(1000);
    bool is_asked;
    assert_ok(os_thread_request_stop(scene->thread, &is_asked));
    assert_false(is_asked);
    assert_true(is_in_state(scene, 'S'));
}

static void a_stop_that_is_not_yet_collected_is_no_sleep(void **state)
{
    struct scene *scene = *state;
    bool is_asked;
    assert_ok(os_thread_request_stop(scene->thread, &is_asked));
    assert_true(is_asked);
    WAIT_UNTIL(is_in_state(scene, 't'));
    assert_int_equal(look(scene), OS_DELICATE);
}

static void a_tracee_that_is_not_listed_gets_its_remainder(void **state)
{
    struct scene *scene = *state;
    begin_remainder(scene);
    assert_int_equal(finish_write(scene, scene->ends[0]), BLOCK);
    assert_int_equal(scene->written, BLOCK);
    assert_null(tracer_find(&scene->tracker->tracer, scene->pid));
}

static void a_remainder_does_not_follow_a_reused_descriptor(void **state)
{
    struct scene *scene = *state;
    begin_remainder(scene);
    scene->may_reuse = true;
    WAIT_UNTIL(scene->has_reused);
    assert_int_equal(finish_write(scene, scene->other[0]), 0);
    assert_int_equal(scene->written, drain(scene->ends[0]));
}

static void a_remainder_raises_no_sigpipe(void **state)
{
    struct scene *scene = *state;
    begin_remainder(scene);
    assert_int_equal(shutdown(scene->ends[0], SHUT_RD), 0);
    long sent = finish_write(scene, scene->ends[0]);
    assert_in_range(sent, 1, BLOCK - 1);
    assert_int_equal(scene->written, sent);
}

static void check_reused_pid(struct scene *scene)
{
    os_pid pid = scene->pid;
    end_child(scene);
    struct clone_args options = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
    long stranger = syscall(SYS_clone3, &options, sizeof(options));
    if (stranger == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;)
            pause();
    }
    if (stranger < 0) { /* Choosing a pid needs root. */
        scene->pid = 0;
        skip();
    }
    assert_int_equal(look(scene), OS_GONE);
    assert_null(os_thread_open(scene->process, pid, NULL));
    assert_false(os_process_cpu_time(scene->process, &(uint64_t){0}));
}

static void a_reused_pid_is_not_adopted(void **state)
{
    struct scene *scene = *state;
    scene->tracker->spare_fds = 8;
    assert_int_equal(look(scene), OS_RUNNING);
    check_reused_pid(scene);
}

static void nor_is_it_when_no_descriptor_can_be_spared(void **state)
{
    usleep(2 * STAT_TICK_NS / 1000);
    check_reused_pid(*state);
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(a_thread_that_fell_asleep_since_the_look_is_not_stopped),
        SCENE(a_stop_that_is_not_yet_collected_is_no_sleep),
        SCENE(a_tracee_that_is_not_listed_gets_its_remainder),
        SCENE(a_remainder_does_not_follow_a_reused_descriptor),
        SCENE(a_remainder_raises_no_sigpipe),
        SCENE(a_reused_pid_is_not_adopted),
        SCENE(nor_is_it_when_no_descriptor_can_be_spared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

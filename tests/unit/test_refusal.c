/* Refusals that a test cannot provoke at will, or on a machine without Yama or SELinux. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/linux/kernel.h"
#include "recorder/linux/refusal.h"
#include "tests/unit/unit.h"

static const struct refusal_facts own_process = {
    .pid = 7, .own_uid = 1000, .target_uid = 1000, .same_ids = true, .is_dumpable = true};

static void assert_says(const struct refusal_facts *facts, const char *cause, const char *cure)
{
    struct error *error = refusal_explain(facts);
    if (!strstr(error->message, "process 7") || !strstr(error->message, cause) ||
        !strstr(error->message, cure))
        fail_msg("%s", error->message);
    error_free(error);
}

static void each_yama_scope_has_its_cure(void **state)
{
    (void)state;
    struct refusal_facts facts = own_process;
    facts.yama_scope = 1;
    assert_says(&facts, "ptrace_scope is 1", "rec -- COMMAND");
    facts.yama_scope = 2;
    assert_says(&facts, "ptrace_scope is 2", "sudo");
    facts.yama_scope = 3;
    facts.have_cap_sys_ptrace = true;
    assert_says(&facts, "ptrace_scope is 3", "reboot");
}

static void yama_is_not_blamed_where_it_allows(void **state)
{
    (void)state;
    struct refusal_facts facts = own_process;
    facts.yama_scope = 2;
    facts.have_cap_sys_ptrace = true;
    assert_says(&facts, "kernel refused", "SELinux");
    facts.under_seccomp = true;
    assert_says(&facts, "seccomp", "SYS_PTRACE");
}

static void what_yama_would_not_cure_comes_first(void **state)
{
    (void)state;
    struct refusal_facts facts = own_process;
    facts.yama_scope = 1;
    facts.is_dumpable = false;
    assert_says(&facts, "not dumpable", "sudo");
    facts.same_ids = false;
    facts.target_uid = 33;
    assert_says(&facts, "uid 33", "sudo");
    facts.own_uid = 0;
    assert_says(&facts, "uid 33", "--cap-add SYS_PTRACE");
}

static void a_tracer_counts_only_if_it_is_still_there(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0)
        _exit(pause());
    char status[64];
    snprintf(status, sizeof(status), "Name:\tapp\nTracerPid:\t%d\n", getpid());
    struct error *passing = refusal_by_debugger(7, (os_tid)child, status);
    bool is_seized = kernel_seize((os_tid)child, false);
    struct error *lasting = refusal_by_debugger(7, (os_tid)child, status);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);

    assert_true(is_seized);
    assert_null(passing);
    assert_true(lasting && strstr(lasting->message, "attached already (test_refusal"));
    error_free(lasting);
}

/* It may end between the refusal and the look for a cause, and then shows false ones. */
static void a_process_that_has_ended_gets_no_diagnosis(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0)
        _exit(pause());
    struct error *living = refusal_diagnose(7, (os_tid)child);
    kill(child, SIGKILL);
    siginfo_t end;
    waitid(P_PID, (id_t)child, &end, WEXITED | WNOWAIT);
    struct error *ended = refusal_diagnose(7, (os_tid)child);
    waitpid(child, NULL, 0);
    struct error *gone = refusal_diagnose(7, (os_tid)child);

    assert_non_null(living);
    assert_null(ended);
    assert_null(gone);
    error_free(living);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_yama_scope_has_its_cure),
        cmocka_unit_test(yama_is_not_blamed_where_it_allows),
        cmocka_unit_test(what_yama_would_not_cure_comes_first),
        cmocka_unit_test(a_tracer_counts_only_if_it_is_still_there),
        cmocka_unit_test(a_process_that_has_ended_gets_no_diagnosis),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

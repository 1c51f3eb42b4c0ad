#include "recorder/linux/refusal.h"

#include <linux/capability.h>
#include <stdio.h>
#include <string.h>

#include "recorder/linux/link.h"
#include "recorder/linux/procfs.h"

#define REFUSED "cannot record process %u: "
#define YAMA_SETTING "kernel.yama.ptrace_scope"

static const char *cure_by_privilege(const struct refusal_facts *facts)
{
    return facts->own_uid == 0 ? "rec runs as root without CAP_SYS_PTRACE; in a container, add it "
                                 "with --cap-add SYS_PTRACE"
                               : "run rec with sudo";
}

struct error *refusal_explain(const struct refusal_facts *facts)
{
    os_pid pid = facts->pid;
    const char *cure = cure_by_privilege(facts);
    if (facts->tracer)
        return error_new(
            REFUSED
            "a debugger is attached already (%s, process %u); detach it, or use --capture peek",
            pid, facts->tracer_name, facts->tracer);
    if (facts->yama_scope >= 3)
        return error_new(REFUSED "Yama forbids all tracing (" YAMA_SETTING
                                 " is 3); lower it in /etc/sysctl.d and reboot",
                         pid);
    if (!facts->have_cap_sys_ptrace) {
        if (!facts->same_ids)
            return error_new(REFUSED "it runs as another user or group (uid %u); %s", pid,
                             facts->target_uid, cure);
        if (facts->has_more_capabilities)
            return error_new(REFUSED "it has capabilities that rec lacks; %s", pid, cure);
        if (!facts->is_dumpable)
            return error_new(REFUSED "it has made itself not dumpable, or changed its user; %s",
                             pid, cure);
        if (facts->yama_scope == 2)
            return error_new(REFUSED "Yama allows tracing only with CAP_SYS_PTRACE (" YAMA_SETTING
                                     " is 2); %s",
                             pid, cure);
        if (facts->yama_scope == 1)
            return error_new(REFUSED
                             "Yama allows tracing only one's descendants (" YAMA_SETTING
                             " is 1); launch the program with `rec -- COMMAND`, which reaches its "
                             "children too, or set that to 0, or else %s",
                             pid, cure);
    }
    if (facts->under_seccomp)
        return error_new(REFUSED "rec runs under a seccomp filter, which may forbid ptrace; in a "
                                 "container, allow it with --cap-add SYS_PTRACE",
                         pid);
    return error_new(
        REFUSED "the kernel refused; look for a denial by SELinux or AppArmor in the audit log",
        pid);
}

/* The real, effective and saved ids of a Uid or Gid line. */
static bool all_ids_are(const char *ids, unsigned long wanted)
{
    for (int i = 0; i < 3; i++) {
        char *rest;
        if (strtoul(ids, &rest, 10) != wanted)
            return false;
        ids = rest;
    }
    return true;
}

static int read_yama_scope(void)
{
    AUTO_FREE char *text = procfs_read_path("/proc/sys/kernel/yama/ptrace_scope");
    return text ? (int)strtol(text, NULL, 10) : 0;
}

static bool is_traced_by(os_tid tid, os_pid tracer)
{
    AUTO_FREE char *status = procfs_read(tid, "status");
    return status && procfs_number(status, "TracerPid", 10) == tracer;
}

static void find_debugger(os_tid tid, const char *status, struct refusal_facts *facts)
{
    os_pid tracer = (os_pid)procfs_number(status, "TracerPid", 10);
    if (!tracer)
        return;
    AUTO_FREE char *name = procfs_read(tracer, "comm");
    /*
     * While another rec attaches or detaches, the kernel gives the parent's id for an instant. And
     * that rec may have ended before its name was read.
     */
    if ((name && strcmp(name, SAMPLER_NAME "\n") == 0) || !is_traced_by(tid, tracer))
        return;
    facts->tracer = tracer;
    if (name)
        snprintf(facts->tracer_name, sizeof(facts->tracer_name), "%.*s", (int)strcspn(name, "\n"),
                 name);
}

struct error *refusal_by_debugger(os_pid pid, os_tid tid, const char *status)
{
    struct refusal_facts facts = {.pid = pid};
    find_debugger(tid, status, &facts);
    return facts.tracer ? refusal_explain(&facts) : NULL;
}

struct error *refusal_diagnose(os_pid pid, os_tid tid)
{
    /* The files of a process that is not dumpable belong to root. */
    char path[48];
    snprintf(path, sizeof(path), "/proc/%u/mem", tid);
    struct kernel_file memory;
    bool knows_owner = kernel_stat(path, &memory);

    /* So do those of one that is ending. If it still has memory now, it was not ending then. */
    AUTO_FREE char *target = procfs_read(tid, "status");
    AUTO_FREE char *own = procfs_read(kernel_own_pid(), "status");
    if (!own || !target || !*procfs_field(target, "VmSize"))
        return NULL;

    uint32_t own_uid = (uint32_t)procfs_number(own, "Uid", 10);
    uint64_t capabilities = procfs_number(own, "CapEff", 16);
    struct refusal_facts facts = {
        .pid = pid,
        .own_uid = own_uid,
        .target_uid = (uint32_t)procfs_number(target, "Uid", 10),
        .same_ids = all_ids_are(procfs_field(target, "Uid"), own_uid) &&
                    all_ids_are(procfs_field(target, "Gid"), procfs_number(own, "Gid", 10)),
        .is_dumpable = !knows_owner || memory.owner == own_uid,
        .has_more_capabilities = (procfs_number(target, "CapPrm", 16) & ~capabilities) != 0,
        .have_cap_sys_ptrace = capabilities >> CAP_SYS_PTRACE & 1,
        .under_seccomp = procfs_number(own, "Seccomp", 10) != 0,
        .yama_scope = read_yama_scope(),
    };
    find_debugger(tid, target, &facts);
    return refusal_explain(&facts);
}

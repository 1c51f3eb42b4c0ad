/*
 * The kernel keeps ids and capabilities for each thread. The C library would change the ids of all
 * threads at once, so the system calls are made directly.
 */
#include "recorder/privilege.h"

#include <linux/capability.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "formats/base/posix/account.h"
#include "formats/base/user.h"

/*
 * Debian and systemd give this id to no account. Under a shared one such as nobody's, that user's
 * processes could send rec signals, which it would pass on to the command.
 */
#define UNUSED_ID 65530

/* From this kernel.perf_event_paranoid on, Debian's kernels do not accept CAP_PERFMON. */
#define ADMIN_ONLY_PARANOIA 3

#define BIT(capability) (UINT64_C(1) << (capability))

/* Headers before Linux 5.9 lack these. */
#define PERFMON_BIT BIT(38)
#define BPF_BIT BIT(39)
#define CHECKPOINT_RESTORE_BIT BIT(40)

#define READING_BITS (BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_DAC_OVERRIDE))

static uint64_t effective_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, halves);
    return (uint64_t)halves[1].effective << 32 | halves[0].effective;
}

static void set_capabilities(uint64_t kept)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct halves[_LINUX_CAPABILITY_U32S_3] = {0};
    halves[0].effective = halves[0].permitted = (uint32_t)kept;
    halves[1].effective = halves[1].permitted = (uint32_t)(kept >> 32);
    syscall(SYS_capset, &header, halves);
}

static bool timers_take_admin(void)
{
    char level[16] = "";
    FILE *file = fopen("/proc/sys/kernel/perf_event_paranoid", "re");
    bool is_read = file && fgets(level, sizeof(level), file);
    if (file)
        fclose(file);
    return is_read && strtol(level, NULL, 10) >= ADMIN_ONLY_PARANOIA;
}

static uint64_t needed_capabilities(unsigned needs, uint64_t held)
{
    /* Where the narrow capability is not held, or the kernel is too old for it, the wide one
     * serves. */
    static const struct {
        unsigned need;
        uint64_t narrow;
        uint64_t wide;
    } uses[] = {
        {NEEDS_TRACING, BIT(CAP_SYS_PTRACE), 0},
        {NEEDS_TRACING, BIT(CAP_DAC_READ_SEARCH), BIT(CAP_DAC_OVERRIDE)},
        {NEEDS_TRACING, CHECKPOINT_RESTORE_BIT, BIT(CAP_SYS_ADMIN)}, /* For /proc/PID/map_files. */
        {NEEDS_SIGNALS, BIT(CAP_KILL), 0},
        {NEEDS_BPF, BPF_BIT, BIT(CAP_SYS_ADMIN)},
        {NEEDS_BPF, PERFMON_BIT, BIT(CAP_SYS_ADMIN)},
        {NEEDS_ROOTS_FILES, BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER), 0},
        {NEEDS_USER_SWITCH, BIT(CAP_SETUID) | BIT(CAP_SETGID), 0},
    };
    uint64_t needed = 0;
    for (size_t i = 0; i < ARRAY_COUNT(uses); i++) {
        if (needs & uses[i].need)
            needed |= held & uses[i].narrow ? uses[i].narrow : uses[i].wide;
    }
    if (needs & NEEDS_TIMERS && timers_take_admin())
        needed |= BIT(CAP_SYS_ADMIN);
    if (needs & NEEDS_ROOTS_FILES && user_is_behind_sudo())
        needed |= BIT(CAP_CHOWN);
    return needed & held;
}

/* Root may signal and read what is root's. Any other user needs a capability for that. */
static bool can_leave_root(unsigned needs, uint64_t held)
{
    return geteuid() == 0 && !(needs & NEEDS_ROOTS_FILES) && held & BIT(CAP_KILL) &&
           (!(needs & NEEDS_TRACING) || held & READING_BITS);
}

/* Only the effective id becomes the invoking user's: the other two decide who may signal us. */
static void leave_root(unsigned needs)
{
    AUTO_ACCOUNT struct account account = {.uid = UNUSED_ID, .gid = UNUSED_ID};
    if (needs & NEEDS_INVOKERS_FILES && account_init_invoker(&account))
        account_set_environment(&account);
    /* A change of ids would clear both. */
    int parent_death_signal = 0;
    prctl(PR_GET_PDEATHSIG, &parent_death_signal);
    prctl(PR_SET_KEEPCAPS, 1);
    /* This fails in a user namespace that lacks the ids. */
    if (syscall(SYS_setgroups, account.groups.count, account.groups.items) == 0 &&
        syscall(SYS_setresgid, account.gid, account.gid, account.gid) == 0)
        syscall(SYS_setresuid, UNUSED_ID, account.uid, UNUSED_ID);
    prctl(PR_SET_PDEATHSIG, parent_death_signal);
}

void privilege_keep_only(unsigned needs)
{
    uint64_t held = effective_capabilities();
    /* Without CAP_SYS_PTRACE, a tracer must have the program's ids and all its capabilities. */
    if (!held || (needs & NEEDS_TRACING && !(held & BIT(CAP_SYS_PTRACE))))
        return;
    uint64_t kept = needed_capabilities(needs, held);
    if (can_leave_root(needs, held))
        leave_root(needs);
    set_capabilities(kept);
    /* Else running a program as root, or a set-user-id one, would bring everything back. */
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
}

bool privilege_reads_all_files(void)
{
    return geteuid() == 0 || effective_capabilities() & READING_BITS;
}

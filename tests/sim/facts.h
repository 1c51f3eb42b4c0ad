/* What the tests of the real kernel are written with. */
#pragma once

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "recorder/linux/procfs.h"
#include "tests/sim/puppet.h"
#include "tests/sim/signals.h"
#include "tests/unit/unit.h"

#define FACT(name)                          \
    static void name##_of(struct puppet *); \
    static void name(void **state)          \
    {                                       \
        name##_of(*state);                  \
    }                                       \
    static void name##_of(struct puppet *puppet)

#define TRY(fact) cmocka_unit_test_setup_teardown(fact, puppet_set_up, puppet_tear_down)

/* For the child. All but the first block in one call. */
long compute(struct puppet *puppet);
long nap(struct puppet *puppet);
long poll_pipe(struct puppet *puppet);
long read_pipe(struct puppet *puppet);
long overfill_pipe(struct puppet *puppet);

/* For the test. Each asserts that its steps succeed. */
bool starts_with(os_tid tid, const char *file, const char *start);
uint64_t stat_field(os_tid tid, int field);
void await_state(os_tid tid, char state);
void await_call(os_tid tid, int number);
void expect_report(os_tid tid, enum kernel_event event, int value);
struct user_regs_struct registers_of(os_tid tid);
struct user_regs_struct stop(os_tid tid);
struct user_regs_struct stop_in_call(struct puppet *puppet, puppet_body *body, int number);
void expect_result(struct puppet *puppet, long result);

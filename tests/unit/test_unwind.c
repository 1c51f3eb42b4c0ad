/*
 * Unwinds a forked copy of this process. It stops after every instruction of a function under test,
 * and each time the stack must be the one that a shadow stack of the calls and returns says it is.
 */
#include <elf.h>
#include <inttypes.h>
#include <link.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "recorder/arch/linux/convention.h"
#include "recorder/linux/kernel.h"
#include "recorder/unwind/module.h"
#include "recorder/unwind/target.h"
#include "recorder/unwind/unwinder.h"
#include "tests/unit/unit.h"
#include "tests/unit/unwind_code.h"
#include "tests/unit/unwind_subjects.h"

#define COPIED_BYTES 65536U

struct tally {
    unsigned whole;
    unsigned cut; /* True as far as it goes. */
    unsigned wrong;
};

enum phase {
    PHASE_STARTING,
    PHASE_READY,
    PHASE_STEPPING,
    PHASE_DONE,
};

static struct {
    volatile enum phase *phase; /* Shared with the child. */
    struct binary_set binaries;
    struct address_space space;
    struct native_stack stack;
    uint64_t stack_top;
    uint8_t copy[COPIED_BYTES];

    uint64_t shadow[64]; /* Return addresses, outermost first. */
    size_t depth;
    uint64_t last_pc;
    uint64_t last_sp;
    size_t outer_frames; /* Of the first stack. */
    struct tally running;
    struct tally sleeping;
} self;

static void add_mapping(const struct dl_phdr_info *info, const ElfW(Phdr) * segment)
{
    uint64_t base = (uintptr_t)info->dlpi_phdr & ~(uint64_t)(ARCH_PAGE_SIZE - 1);
    bool is_vdso = base == getauxval(AT_SYSINFO_EHDR);
    uint64_t lead = segment->p_offset % (uint64_t)getpagesize();
    const char *path = *info->dlpi_name ? info->dlpi_name : "/proc/self/exe";
    struct stat status = {0};
    stat(path, &status);
    struct mapping_event event = {
        .kind = is_vdso ? OS_MAPPING_VDSO : OS_MAPPING_FILE,
        .start = info->dlpi_addr + segment->p_vaddr - lead,
        .end = info->dlpi_addr + segment->p_vaddr + segment->p_memsz,
        .file_offset = segment->p_offset - lead,
        .base = base,
        .inode = status.st_ino,
        .path = bytes_of_string(path),
        .head = {self.copy, is_vdso ? segment->p_filesz : ARCH_PAGE_SIZE},
    };
    assert_true(target_read_memory((os_pid)getpid(), base, self.copy, event.head.size));
    struct mapping *mapping = mapping_create(&self.binaries, &event, (os_pid)getpid(), 1);
    assert_true(mapping && address_space_add(&self.space, mapping) && mapping_prepare(mapping));
    assert_int_equal(mapping->bias, info->dlpi_addr);
}

static int add_object(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    (void)context;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        if (info->dlpi_phdr[i].p_type == PT_LOAD && info->dlpi_phdr[i].p_flags & PF_X)
            add_mapping(info, &info->dlpi_phdr[i]);
    }
    return 0;
}

/* Not by the decoder under test: a call pushes or links an address just past the last instruction.
 */
static void follow_calls(uint64_t pc, uint64_t sp, uint64_t top)
{
    bool is_call = ARCH_HAS_LINK_REGISTER ? top == self.last_pc + 4
                                          : sp == self.last_sp - 8 && top - self.last_pc - 2 < 7;
    if (is_call && pc != top)
        self.shadow[self.depth++] = top;
    else if (self.depth && pc == self.shadow[self.depth - 1])
        self.depth--;
    self.last_pc = pc;
    self.last_sp = sp;
}

static void judge(const struct snapshot_event *snapshot, struct tally *tally)
{
    uint64_t root;
    bool is_true = unwind_snapshot(&self.space, snapshot, 1, &self.stack, &root);
    size_t count = self.stack.frames.count;
    self.outer_frames = self.outer_frames ? self.outer_frames : count - self.depth;
    for (size_t i = 1; i < count && i <= self.depth; i++)
        is_true &= self.stack.frames.items[i].pc == self.shadow[self.depth - i];
    if (self.stack.is_complete)
        is_true &= count == self.outer_frames + self.depth && root <= self.stack_top;
    tally->wrong += !is_true;
    tally->whole += is_true && self.stack.is_complete;
    tally->cut += is_true && !self.stack.is_complete;
}

static void on_step(os_pid pid)
{
    struct user_regs_struct registers;
    assert_true(kernel_get_registers(pid, &registers));
    struct snapshot_event snapshot = {.registers = convention_registers(&registers)};
    uint64_t sp = snapshot.registers.values[REGISTER_STACK];
    size_t size = MIN_OF(self.stack_top - sp, COPIED_BYTES);
    assert_true(target_read_memory(pid, sp, self.copy, size));
    snapshot.stacks[0] = (struct stack_copy){sp, {self.copy, size}};
    uint64_t top = ARCH_PLAIN_ADDRESS(snapshot.registers.values[REGISTER_RETURN]);
    if (!ARCH_HAS_LINK_REGISTER)
        memcpy(&top, self.copy, sizeof(top));
    follow_calls(snapshot.registers.values[REGISTER_PC], sp, top);
    if (!self.depth)
        return;
    judge(&snapshot, &self.running);
    if (!self.stack.is_complete && self.stack.frames.count)
        print_message("cut short from %s+%#" PRIx64 "\n",
                      binary_path(self.stack.mappings.items[0]->binary),
                      self.last_pc - self.stack.mappings.items[0]->bias);
    /* Only a leaf can be in a system call. */
    snapshot.registers.known = REGISTER_BIT(REGISTER_STACK) | REGISTER_BIT(REGISTER_PC);
    if (self.last_pc == (uintptr_t)subject_leaf)
        judge(&snapshot, &self.sleeping);
}

/* It waits for the test by a loop, since a call would overwrite what `first` left on the stack. */
__attribute__((noinline, no_sanitize("address", "undefined"))) static _Noreturn void
be_stepped(subject *first, subject *function, void (*leaf)(void))
{
    if (first)
        first(leaf, 16);
    for (*self.phase = PHASE_READY; *self.phase == PHASE_READY;) {
    }
    function(leaf, 1024);
    for (*self.phase = PHASE_DONE;;) {
    }
}

static void step_through(subject *first, subject *function, void (*leaf)(void))
{
    self.depth = self.outer_frames = 0;
    self.running = self.sleeping = (struct tally){0};
    *self.phase = PHASE_STARTING;
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        be_stepped(first, function, leaf);
    }
    while (*self.phase != PHASE_READY)
        usleep(1000);
    assert_true(kernel_seize((os_tid)pid, false) && kernel_interrupt((os_tid)pid));
    assert_int_equal(waitpid(pid, NULL, 0), pid);
    for (*self.phase = PHASE_STEPPING; *self.phase != PHASE_DONE;) {
        on_step((os_pid)pid);
        int status;
        assert_int_equal(ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL), 0);
        assert_int_equal(waitpid(pid, &status, 0), pid);
        assert_int_equal(WSTOPSIG(status), SIGTRAP);
    }
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static void check_every_step(subject *function, void (*leaf)(void), unsigned least_steps)
{
    step_through(NULL, function, leaf);
    assert_int_equal(self.running.wrong, 0);
    assert_int_equal(self.running.cut, 0);
    assert_in_range(self.running.whole, least_steps, UINT32_MAX);
}

TEST(every_instruction_of_awkward_frames_unwinds)
{
    check_every_step(with_fixed_frame, subject_leaf, 8);
    check_every_step(with_growing_frame, subject_leaf, 8);
    check_every_step(with_aligned_frame, subject_leaf, 8);
    check_every_step(with_realigned_growing_frame, subject_leaf, 8);
}

TEST(every_instruction_of_assembly_without_tables_unwinds)
{
    check_every_step(without_tables, subject_leaf, 20);
}

TEST(every_instruction_of_the_plt_the_loader_and_the_vdso_unwinds)
{
    check_every_step(with_fixed_frame, subject_library_leaf, 100);
}

static void check_sleeper(subject *function, unsigned whole)
{
    step_through(leave_stale_records, function, subject_leaf);
    assert_int_equal(self.sleeping.wrong, 0);
    assert_int_equal(self.sleeping.whole, whole);
    assert_int_equal(self.sleeping.cut, 1 - whole);
}

TEST(a_sleepers_frame_pointer_is_found_past_stale_records)
{
    /* Where the return address is in a register, a call through a pointer leaves no trace. */
    check_sleeper(with_fixed_frame, !ARCH_HAS_LINK_REGISTER);
}

TEST(a_sleeping_leaf_that_is_called_by_name_has_its_callers)
{
    check_sleeper(through_named_calls, 1);
}

/* Whether the padding holds a stale record, which makes it a gap, depends on the stack's address.
 */
TEST(a_sleeper_in_an_aligned_frame_gets_no_stale_callers)
{
    step_through(leave_stale_records, with_aligned_frame, subject_leaf);
    assert_int_equal(self.sleeping.whole + self.sleeping.cut, 1);
}

TEST(a_sleeper_in_a_growing_frame_gets_a_gap_and_no_stale_callers)
{
    check_sleeper(with_growing_frame, 0);
    check_sleeper(through_direct_call, 0);
}

static enum rule_kind kind_of_rule(void (*function)(void))
{
    struct frame_rule rule;
    struct mapping *mapping = address_space_find(&self.space, (uintptr_t)function);
    module_find_rule(mapping->binary->module, (uintptr_t)function - mapping->bias, false, &rule);
    return rule.kind;
}

TEST(tables_that_would_cost_gigabytes_are_refused)
{
    assert_int_equal(kind_of_rule(subject_leaf), RULE_CALL);
    assert_int_equal(kind_of_rule(with_huge_register), RULE_NONE);
    assert_int_equal(kind_of_rule(with_deep_states), RULE_NONE);
}

/* The C library's own tables are the oracle for the rules that are derived from its code. */
TEST(derived_rules_agree_with_the_tables)
{
    struct mapping *libc = address_space_find(&self.space, (uintptr_t)getauxval);
    assert_non_null(libc);
    unsigned agreed = 0;
    unsigned differed = 0;
    unsigned seen = 0;
    for (uint64_t pc = libc->start; pc < libc->end;) {
        struct frame_rule table;
        struct frame_rule derived;
        if (!pass_instruction(libc, &pc))
            continue;
        module_find_rule(libc->binary->module, pc - 1 - libc->bias, true, &table);
        if (table.kind != RULE_CALL || table.cfa_base != REGISTER_STACK)
            continue;
        seen++;
        if (!derive_from_epilogue(libc, pc, &derived) || derived.cfa_base != REGISTER_STACK)
            continue;
        agreed += derived.cfa_offset == table.cfa_offset;
        differed += derived.cfa_offset != table.cfa_offset;
    }
    /* The unwinder goes on to check that a rule leads to a call, which refutes any other. */
    assert_in_range(agreed, seen * 8 / 10, seen);
    assert_in_range(differed, 0, seen / 1000);
}

static uint8_t code_byte(struct mapping *mapping, uint64_t offset)
{
    uint8_t byte;
    assert_int_equal(mapping_read_code(mapping, mapping->start + offset, &byte, 1), 1);
    return byte;
}

/* The writer can be a second behind, and the program may have ended by then. */
TEST(code_made_at_run_time_is_read_anew_and_outlasts_its_memory)
{
    const size_t size = 2 * (size_t)getpagesize();
    uint8_t *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(code != MAP_FAILED);
    struct mapping_event event = {
        .kind = OS_MAPPING_ANONYMOUS, .start = (uintptr_t)code, .end = (uintptr_t)code + size};
    struct mapping *mapping = mapping_create(&self.binaries, &event, (os_pid)getpid(), 1);
    assert_true(mapping && mapping_prepare(mapping));
    code[0] = 1;
    assert_int_equal(code_byte(mapping, 0), 1);
    code[0] = 2;
    assert_int_equal(code_byte(mapping, 0), 1);
    binary_outdate_code(mapping->binary);
    assert_int_equal(code_byte(mapping, 0), 2);

    assert_int_equal(mprotect(code, size, PROT_NONE), 0);
    binary_outdate_code(mapping->binary);
    uint8_t unseen;
    assert_int_equal(mapping_read_code(mapping, event.end - 1, &unseen, 1), 0);
    assert_int_equal(code_byte(mapping, 0), 2);
    mapping_end(mapping, &self.binaries, 2);
    munmap(code, size);
}

static int set_up(void **state)
{
    (void)state;
    self.stack_top = getauxval(AT_RANDOM);
    dl_iterate_phdr(add_object, NULL);
    self.phase =
        mmap(NULL, sizeof(*self.phase), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return self.phase == MAP_FAILED;
}

static int tear_down(void **state)
{
    (void)state;
    vector_for_each (mapping, &self.space.mappings)
        mapping_end(*mapping, &self.binaries, 2);
    address_space_deinit(&self.space);
    binary_set_deinit(&self.binaries);
    native_stack_deinit(&self.stack);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_instruction_of_awkward_frames_unwinds),
        cmocka_unit_test(every_instruction_of_assembly_without_tables_unwinds),
        cmocka_unit_test(every_instruction_of_the_plt_the_loader_and_the_vdso_unwinds),
        cmocka_unit_test(a_sleepers_frame_pointer_is_found_past_stale_records),
        cmocka_unit_test(a_sleeping_leaf_that_is_called_by_name_has_its_callers),
        cmocka_unit_test(a_sleeper_in_an_aligned_frame_gets_no_stale_callers),
        cmocka_unit_test(a_sleeper_in_a_growing_frame_gets_a_gap_and_no_stale_callers),
        cmocka_unit_test(tables_that_would_cost_gigabytes_are_refused),
        cmocka_unit_test(derived_rules_agree_with_the_tables),
        cmocka_unit_test(code_made_at_run_time_is_read_anew_and_outlasts_its_memory),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}

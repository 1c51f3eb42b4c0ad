#include "tests/sim/program.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>

#include "tests/sim/processor.h"
#include "tests/sim/scheduler.h"
#include "tests/sim/signals.h"
#include "tests/sim/system_calls.h"

#define STACK_SPACING UINT64_C(0x10000)
#define STACK_POINTER_OFFSET 3072U
#define VECTOR_OFFSET (STACK_POINTER_OFFSET + 64)
#define BEFORE_CALL_NS 300U
#define TIME_SLICE_NS (1500 * NS_PER_US)
#define TRANSFER_SIZE (3 * STREAM_ROOM)
#define FIRST_PIECE_SIZE 20000U

/* A stop may land just after a wait has begun, and start its time-out again. */
#define LATEST_TIME_OUT_NS (300 * NS_PER_US)

static uint64_t step_address(const struct task *task)
{
    return REGISTER(task->registers, ROLE_PC) & ~(uint64_t)(CODE_PER_STEP - 1);
}

static void mark_stack(struct task *task)
{
    struct stack_mark mark = {task->process->program, task->id, step_address(task)};
    memcpy(task->stack + STACK_POINTER_OFFSET, &mark, sizeof(mark));
}

void program_begin(struct task *task, const struct step *script)
{
    static const struct step start = {STEP_COMPUTE, 0, NULL};
    task->script = task->next_step = script;
    task->step = &start;
    task->step_ends_cpu_ns = 0;
    task->call.is_open = false;
    task->stream = (struct stream){.inode = ++world.last_inode};
    task->stack_address = FIRST_STACK_ADDRESS + task->process->program->stacks++ * STACK_SPACING;
    processor_begin_thread(task);
    REGISTER(task->registers, ROLE_PC) = CODE_ADDRESS;
    REGISTER(task->registers, ROLE_STACK) = task->stack_address + STACK_POINTER_OFFSET;
    const uint64_t vector[] = {DATA_ADDRESS, FIRST_PIECE_SIZE, DATA_ADDRESS + FIRST_PIECE_SIZE,
                               TRANSFER_SIZE - FIRST_PIECE_SIZE};
    memcpy(task->stack + VECTOR_OFFSET, vector, sizeof(vector));
    mark_stack(task);
}

static void prepare_call(struct task *task)
{
    static const uint64_t numbers[] = {
        [STEP_NAP] = SYS_clock_nanosleep, [STEP_POLL] = SYS_epoll_pwait, [STEP_READ] = SYS_read,
        [STEP_WRITE] = SYS_write,         [STEP_SEND] = SYS_writev,      [STEP_THREAD] = SYS_clone,
        [STEP_FORK] = SYS_clone,          [STEP_EXEC] = SYS_execve,      [STEP_EXIT] = SYS_exit,
    };
    const struct step *step = task->step;
    struct user_regs_struct *registers = &task->registers;
    bool has_vector = step->kind == STEP_SEND;
    REGISTER(*registers, ROLE_PC) += CALL_OFFSET;
    REGISTER(*registers, ROLE_NUMBER) = numbers[step->kind];
    REGISTER(*registers, ROLE_ARGUMENT) = (uint64_t)STREAM_FD(task);
    REGISTER(*registers, ROLE_ARGUMENT + 1) =
        has_vector ? task->stack_address + VECTOR_OFFSET : DATA_ADDRESS;
    REGISTER(*registers, ROLE_ARGUMENT + 2) = has_vector ? 2 : TRANSFER_SIZE;
    REGISTER(*registers, ROLE_ARGUMENT + 3) = step->kind == STEP_POLL ? step->us / 1000 : 0;
    task->stream.room = STREAM_ROOM;
    task->call = (struct program_call){
        .is_open = true,
        .registers = *registers,
        .began_ns = world.now_ns,
        .began_delay_ns = task_delay(task),
        .ready_ns = step->kind == STEP_READ ? world.now_ns + step->us * NS_PER_US : NEVER,
    };
}

static void begin_step(struct task *task)
{
    if (task->next_step->kind == STEP_REPEAT)
        task->next_step = task->script + task->next_step->us;
    uint64_t number = task->forced_step ? MOST_STEPS : (uint64_t)(task->next_step - task->script);
    task->step = task->forced_step ? TAKE(task->forced_step) : task->next_step++;
    REGISTER(task->registers, ROLE_PC) = CODE_ADDRESS + number * CODE_PER_STEP;
    mark_stack(task);
    if (task->step->kind == STEP_COMPUTE)
        task->step_ends_cpu_ns = task->cpu_ns + task->step->us * NS_PER_US;
    else
        prepare_call(task);
}

static void check_wait(struct task *task, int64_t result)
{
    const struct program_call *call = &task->call;
    uint64_t waited_ns = world.now_ns - call->began_ns;
    uint64_t wanted_ns = task->step->us * NS_PER_US;
    if (call->may_end_early || world.now_ns >= call->ready_ns)
        return;
    if (result != 0 || waited_ns < wanted_ns)
        world_fail("a wait of thread %u ended with %" PRId64 " after %" PRIu64 " us of %u",
                   task->id->tid, result, waited_ns / NS_PER_US, task->step->us);
    uint64_t delay_ns = task_delay(task) - call->began_delay_ns;
    if (waited_ns > wanted_ns + LATEST_TIME_OUT_NS + 2 * delay_ns)
        world_fail("a time-out of thread %u came %" PRIu64 " us late", task->id->tid,
                   (waited_ns - wanted_ns) / NS_PER_US);
}

static void check_transfer(const struct task *task, int64_t result)
{
    const struct program_call *call = &task->call;
    if ((uint64_t)MAX_OF(result, 0) != call->moved)
        world_fail("a write of thread %u returned %" PRId64 ", but had moved %" PRIu64 " bytes",
                   task->id->tid, result, call->moved);
    if (result != TRANSFER_SIZE && !call->may_end_early && !world.has_failed_call)
        world_fail("a write of thread %u was cut short at %" PRId64, task->id->tid, result);
}

static void check_call(struct task *task)
{
    const struct user_regs_struct *before = &task->call.registers;
    const struct user_regs_struct *after = &task->registers;
    int64_t result = (int64_t)REGISTER(*after, ROLE_RESULT);
    struct user_regs_struct expected = *before;
    REGISTER(expected, ROLE_PC) += processor_call_size;
    REGISTER(expected, ROLE_RESULT) = (uint64_t)result;
    for (unsigned role = 0; role < ROLE_ARGUMENT + 6; role++) {
        if (role != ROLE_NUMBER && REGISTER(*after, role) != REGISTER(expected, role))
            world_fail("a call changed the registers of thread %u", task->id->tid);
    }
    if (result < 0 && !(result == -EINTR && task->call.may_end_early))
        world_fail("call %llu of thread %u failed with %" PRId64, REGISTER(*before, ROLE_NUMBER),
                   task->id->tid, result);
    if (task->step->kind == STEP_WRITE || task->step->kind == STEP_SEND)
        check_transfer(task, result);
    else if (task->step->kind <= STEP_READ)
        check_wait(task, result);
    task->call.is_open = false;
}

static void leave_user_code(struct task *task)
{
    task->is_in_user_code = false;
    processor_leave_user_code(task);
    if (task->call.is_open && !task->looks_for_signals)
        system_call_enter(task);
    else
        task_return_to_user(task);
}

static void compute(struct task *task)
{
    uint64_t until_ns = task->step_ends_cpu_ns;
    bool yields = world.scenario->crowding && task->cpu_ns >= task->slice_ends_cpu_ns;
    if (yields)
        task->slice_ends_cpu_ns = task->cpu_ns + TIME_SLICE_NS;
    if (world.scenario->crowding)
        until_ns = MIN_OF(until_ns, task->slice_ends_cpu_ns);
    task_work(task, until_ns - task->cpu_ns, leave_user_code);
    if (yields)
        task_preempt(task, world.scenario->crowding * TIME_SLICE_NS);
}

void program_resume(struct task *task)
{
    if (task->process->is_stopped)
        world_fail("thread %u ran while its process was stopped", task->id->tid);
    if (task->call.is_open &&
        REGISTER(task->registers, ROLE_PC) != REGISTER(task->call.registers, ROLE_PC))
        check_call(task);
    while (!task->call.is_open &&
           (task->step->kind != STEP_COMPUTE || task->cpu_ns >= task->step_ends_cpu_ns))
        begin_step(task);
    task->is_in_user_code = true;
    if (task->call.is_open)
        task_work(task, BEFORE_CALL_NS, leave_user_code);
    else
        compute(task);
}

void program_satisfy_wait(struct task *task)
{
    task->call.ready_ns = task->stream.drain_ns = world.now_ns;
    if (task->state == TASK_SLEEPING)
        task_wake(task);
}

void program_force_step(struct task *task, const struct step *step)
{
    task->forced_step = step;
    task->step_ends_cpu_ns = 0;
    if (task->is_in_user_code && task->state == TASK_RUNNING)
        task_work(task, 0, task->next);
    task->work_left_ns *= !task->is_in_user_code;
    program_satisfy_wait(task);
}

static struct task *find_stack(const struct program *program, uint64_t address)
{
    if (program != program->process->program || !program->is_loaded)
        return NULL;
    for_each_thread(task, program->process)
    {
        if (address - (*task)->stack_address < STACK_SIZE)
            return *task;
    }
    return NULL;
}

size_t program_read(const struct program *program, uint64_t address, void *into, size_t size)
{
    const struct task *task = find_stack(program, address);
    size_t offset = address % ARCH_PAGE_SIZE;
    size_t there = MIN_OF(size, ARCH_PAGE_SIZE - offset);
    if (task) {
        memcpy(into, task->stack + offset, there);
        return there;
    }
    if (!program->is_loaded || address < IMAGE_ADDRESS ||
        address >= RANDOM_ADDRESS + ARCH_PAGE_SIZE)
        return 0;
    if (address >= CODE_ADDRESS && address < RANDOM_ADDRESS)
        processor_read_code(address, into, there);
    else
        memset(into, address < RANDOM_ADDRESS ? 0 : 1 + (int)program->random, there);
    return there;
}

void program_write(struct task *task, uint64_t address, const void *data, size_t size)
{
    if (address < task->stack_address ||
        address + size > REGISTER(task->registers, ROLE_STACK) - ARCH_RED_ZONE)
        world_fail("the sampler wrote to memory that process %u may be using", task->process->pid);
    memcpy(task->stack + (address - task->stack_address), data, size);
}

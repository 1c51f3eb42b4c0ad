#include "tests/sim/system_calls.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>

#include "tests/sim/lifecycle.h"
#include "tests/sim/processor.h"
#include "tests/sim/program.h"
#include "tests/sim/scheduler.h"
#include "tests/sim/signals.h"

#define ENTRY_NS NS_PER_US
#define CLONE_NS (20 * NS_PER_US)
#define COPY_NS (100 * NS_PER_US) /* To fill a stream. */

static void finish(struct task *task, int64_t result)
{
    REGISTER(task->registers, ROLE_RESULT) = (uint64_t)result;
    if (task->stops_at_calls)
        task_trap(task, KERNEL_SYSTEM_CALL, 0, task_return_to_user);
    else
        task_return_to_user(task);
}

static void continue_wait(struct task *task)
{
    static const int interruptions[] = {[STEP_NAP] = RESTART_THROUGH_BLOCK,
                                        [STEP_POLL] = -EINTR,
                                        [STEP_READ] = RESTART_UNLESS_HANDLED};
    uint64_t until_ns = MIN_OF(task->call.ready_ns, task->entry.deadline_ns);
    if (world.now_ns >= until_ns)
        finish(task, world.now_ns >= task->call.ready_ns && task->step->kind != STEP_NAP);
    else if (task->looks_for_signals)
        finish(task, interruptions[task->step->kind]);
    else
        task_wait(task, TASK_SLEEPING, until_ns, continue_wait);
}

static void continue_write(struct task *task);

static void finish_copy(struct task *task)
{
    struct kernel_call *entry = &task->entry;
    struct program_call *call = &task->call;
    if (entry->address != DATA_ADDRESS + call->moved)
        world_fail("thread %u wrote from byte %" PRId64 " on, where byte %" PRIu64 " was due",
                   task->id->tid, (int64_t)(entry->address - DATA_ADDRESS), call->moved);
    if (call->moved && call->inode != entry->inode)
        world_fail("the rest of a write of thread %u went to another file", task->id->tid);
    uint64_t size = MIN_OF(entry->left, task->stream.room);
    call->inode = entry->inode;
    call->moved += size;
    entry->moved += size;
    entry->address += size;
    entry->left -= size;
    task->stream.room -= size;
    task->stream.drain_ns = world.now_ns + task->step->us * NS_PER_US;
    continue_write(task);
}

/* Like pipe_write, it looks for signals only when there is no room. */
static void continue_write(struct task *task)
{
    struct stream *stream = &task->stream;
    if (stream->room == 0 && world.now_ns >= stream->drain_ns)
        stream->room = STREAM_ROOM;
    if (task->entry.left == 0)
        finish(task, (int64_t)task->entry.moved);
    else if (stream->room)
        task_work(task, COPY_NS, finish_copy);
    else if (task->looks_for_signals)
        finish(task, task->entry.moved ? (int64_t)task->entry.moved : RESTART_UNLESS_HANDLED);
    else
        task_wait(task, TASK_SLEEPING, stream->drain_ns, continue_write);
}

/* The program's buffers lie end to end, so any true part of them is one range. */
static void read_vector(struct task *task)
{
    task->entry.left = 0;
    for (uint64_t i = 0; i < REGISTER(task->registers, ROLE_ARGUMENT + 2); i++) {
        uint64_t piece[2];
        if (program_read(task->process->program,
                         REGISTER(task->registers, ROLE_ARGUMENT + 1) + i * sizeof(piece), piece,
                         sizeof(piece)) != sizeof(piece) ||
            (i && piece[0] != task->entry.address + task->entry.left))
            world_fail("thread %u was given a wrong list of buffers", task->id->tid);
        if (i == 0)
            task->entry.address = piece[0];
        task->entry.left += piece[1];
    }
}

static void begin_write(struct task *task)
{
    if ((int)REGISTER(task->registers, ROLE_ARGUMENT) < 0) {
        finish(task, -EBADF);
        return;
    }
    if ((int)REGISTER(task->registers, ROLE_ARGUMENT) != STREAM_FD(task))
        world_fail("thread %u wrote to another descriptor", task->id->tid);
    task->entry = (struct kernel_call){.inode = task->stream.inode,
                                       .address = REGISTER(task->registers, ROLE_ARGUMENT + 1),
                                       .left = REGISTER(task->registers, ROLE_ARGUMENT + 2)};
    if (processor_call_number(task) == SYS_writev)
        read_vector(task);
    task_work(task, ENTRY_NS, continue_write);
}

static void finish_clone(struct task *task)
{
    if (task->looks_for_signals) {
        finish(task, RESTART_ALWAYS);
        return;
    }
    if (task->step->kind == STEP_THREAD)
        task_clone(task, task->step->script);
    else
        task_fork(task, task->step->script, task->step->us);
    finish(task, world.newest_id);
}

static void begin(struct task *task)
{
    task->is_entering_call = false;
    uint64_t number = (uint64_t)processor_call_number(task);
    bool resumes = number == SYS_restart_syscall && task->step->kind == STEP_NAP;
    /* A tracer skips a call by changing its number at the entry. */
    if (task->is_killed || number == UINT64_MAX) {
        finish(task, (int64_t)REGISTER(task->registers, ROLE_RESULT));
        return;
    }
    if (number != REGISTER(task->call.registers, ROLE_NUMBER) && !resumes)
        world_fail("thread %u made call %" PRIu64 " for the program's %llu: seccomp might kill it",
                   task->id->tid, number, REGISTER(task->call.registers, ROLE_NUMBER));
    switch (number) {
    case SYS_write:
    case SYS_writev:
        begin_write(task);
        break;
    case SYS_clone:
        task_work(task, CLONE_NS, finish_clone);
        break;
    case SYS_execve:
        task_exec(task);
        break;
    case SYS_exit:
        task_exit(task);
        break;
    default:
        if (!resumes)
            task->entry.deadline_ns =
                number == SYS_read ? NEVER : world.now_ns + task->step->us * NS_PER_US;
        task_work(task, ENTRY_NS, continue_wait);
    }
}

void system_call_enter(struct task *task)
{
    task->is_entering_call = true;
    processor_enter_call(task);
    if (task->stops_at_calls)
        task_trap(task, KERNEL_SYSTEM_CALL, 0, begin);
    else
        begin(task);
}

struct task *system_call_find_stream(const struct process *process, int fd)
{
    for_each_thread(task, process)
    {
        if (STREAM_FD(*task) == fd)
            return *task;
    }
    return NULL;
}

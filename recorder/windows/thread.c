/*
 * Suspending a thread disturbs no wait, so any thread may be stopped, and its pc then says whether
 * it was waiting. To spare sleepers that, their cycle counts are watched: a thread whose count
 * stands still has not run. A stop moves the count itself, so a sleeper is first copied once more
 * without one, which is sound if its stack is as the stop saw it. Wine counts no cycles, and there
 * every thread is stopped for every sample.
 */
#include "formats/base/duration.h"
#include "formats/base/hash.h"
#include "recorder/windows/hold.h"
#include "recorder/windows/process.h"
#include "recorder/windows/tracker.h"

#define THREAD_RIGHTS \
    (THREAD_QUERY_INFORMATION | THREAD_GET_CONTEXT | THREAD_SUSPEND_RESUME | SYNCHRONIZE)

/* CPU time moves at clock ticks, 64 a second. A thread that missed two of them is not working. */
#define IDLE_AFTER_NS (35 * NS_PER_MS)

/* Nothing but padding lies above this, and the sampler reads a little beyond the top. */
#define UNUSED_STACK_TOP 64U
#define LONGEST_HASHED_STACK (256U << 10)

struct os_thread {
    struct os_process *process;
    os_tid tid;
    HANDLE handle;
    void *owner;
    uint64_t environment_block; /* The address of its TEB. */
    uint64_t stack_base;        /* As last read; the stack grows down from it, */
    uint64_t stack_limit;       /* and is in use as far as this. */

    uint64_t cpu_ns;
    uint64_t busy_at_ns; /* When that was last seen to have grown. */

    uint64_t cycles; /* As of the last look; 0 where they are not counted. */
    bool was_waiting;
    bool is_settled; /* Its stack was copied while `cycles` stood still. */
    struct registers registers;
    uint64_t stack_hash;
};

/* THREAD_BASIC_INFORMATION, which winternl.h lacks. */
struct thread_basics {
    NTSTATUS exit_status;
    void *environment_block;
    CLIENT_ID id;
    KAFFINITY affinity;
    LONG priorities[2];
};

struct os_thread *os_thread_open(struct os_process *process, os_tid tid, void *owner)
{
    AUTO_HANDLE HANDLE handle = OpenThread(THREAD_RIGHTS, false, tid);
    struct thread_basics basics;
    if (!handle ||
        !NT_SUCCESS(NtQueryInformationThread(handle, ThreadBasicInformation, &basics,
                                             sizeof(basics), NULL)) ||
        (uintptr_t)basics.id.UniqueProcess != process->pid)
        return NULL;
    struct os_thread *thread = malloc(sizeof(*thread));
    if (thread)
        *thread = (struct os_thread){
            .process = process,
            .tid = tid,
            .handle = TAKE(handle),
            .owner = owner,
            .environment_block = (uint64_t)basics.environment_block,
        };
    return thread;
}

void os_thread_close(struct os_thread *thread)
{
    if (thread)
        handle_close(&thread->handle);
    free(thread);
}

os_tid os_thread_own_tid(struct os_thread *thread)
{
    return thread->tid;
}

/* The class behind GetThreadDescription, which mingw-w64 10 cannot link. */
#define THREAD_NAME_INFORMATION ((THREADINFOCLASS)38)

void os_thread_name(struct os_thread *thread, struct buffer *name)
{
    struct {
        UNICODE_STRING text;
        wchar_t room[512];
    } reply;
    if (NT_SUCCESS(NtQueryInformationThread(thread->handle, THREAD_NAME_INFORMATION, &reply,
                                            sizeof(reply), NULL)))
        buffer_put_wide(name, reply.text.Buffer, reply.text.Length / sizeof(wchar_t));
}

/* The bounds change as the stack grows, and when the thread switches to another fiber. */
static void prepare_stack_copy(struct os_thread *thread, uint64_t stack_pointer)
{
    NT_TIB block;
    if ((stack_pointer < thread->stack_limit + ARCH_RED_ZONE ||
         stack_pointer >= thread->stack_base) &&
        os_process_read(thread->process, thread->environment_block, &block, sizeof(block))) {
        thread->stack_base = (uint64_t)block.StackBase;
        thread->stack_limit = (uint64_t)block.StackLimit;
    }
    thread->process->guard_end = thread->stack_limit;
}

const bool os_stack_top_is_exact = true;

uint64_t os_thread_stack_top(struct os_thread *thread, uint64_t stack_pointer)
{
    return stack_pointer < thread->stack_base ? thread->stack_base - UNUSED_STACK_TOP : 0;
}

/* Exception handlers run on the thread's own stack. */
uint64_t os_interrupted_stack_pointer(const void *copy, size_t size)
{
    (void)copy, (void)size;
    return 0;
}

/* 0 if it cannot be had cheaply. */
static uint64_t hash_stack(struct os_thread *thread)
{
    uint64_t start = thread->registers.values[REGISTER_STACK];
    uint64_t size = thread->stack_base - start;
    AUTO_FREE void *copy = size <= LONGEST_HASHED_STACK ? malloc(size) : NULL;
    return copy && os_process_read(thread->process, start, copy, size) ? hash_bytes(0, copy, size)
                                                                       : 0;
}

static uint64_t count_cycles(const struct os_thread *thread)
{
    ULONG64 cycles;
    return QueryThreadCycleTime(thread->handle, &cycles) ? cycles : 0;
}

const bool os_look_knows_sleepers = false;
const char *const os_stop_risk = NULL;

void os_thread_look(struct os_thread *thread, struct os_look *look_ret)
{
    uint64_t cycles = count_cycles(thread);
    *look_ret = (struct os_look){.activity = OS_UNMOVED, .cpu_ns = thread->cpu_ns};
    if (thread->is_settled && cycles == thread->cycles)
        return;
    thread->cycles = cycles;
    thread->is_settled = false;

    FILETIME created;
    FILETIME ended;
    FILETIME kernel;
    FILETIME user;
    look_ret->activity = OS_GONE;
    if (WaitForSingleObject(thread->handle, 0) != WAIT_TIMEOUT ||
        !GetThreadTimes(thread->handle, &created, &ended, &kernel, &user))
        return;
    uint64_t cpu_ns = (file_time_ticks(kernel) + file_time_ticks(user)) * NS_PER_TICK;
    if (cpu_ns > thread->cpu_ns) {
        thread->cpu_ns = look_ret->cpu_ns = cpu_ns;
        thread->busy_at_ns = os_now_ns();
    }

    thread->was_waiting =
        thread->was_waiting && thread->stack_hash && hash_stack(thread) == thread->stack_hash;
    look_ret->activity = thread->was_waiting ? OS_ASLEEP : OS_RUNNING;
    if (thread->was_waiting) {
        look_ret->registers = thread->registers;
        thread->process->guard_end = thread->stack_limit;
    }
}

bool os_thread_slept_on(struct os_thread *thread)
{
    thread->is_settled = thread->was_waiting = count_cycles(thread) == thread->cycles;
    return thread->is_settled;
}

/* An id is not reused while a handle to its thread is open. */
bool os_thread_keeps_id(struct os_thread *thread)
{
    (void)thread;
    return true;
}

void os_thread_forget_sleep(struct os_thread *thread)
{
    thread->is_settled = false;
}

static struct registers to_registers(const CONTEXT *context)
{
    return (struct registers){
        {context->Rax, context->Rdx, context->Rcx, context->Rbx, context->Rsi, context->Rdi,
         context->Rbp, context->Rsp, context->R8, context->R9, context->R10, context->R11,
         context->R12, context->R13, context->R14, context->R15, context->Rip},
        REGISTERS_ALL,
    };
}

struct error *os_thread_request_stop(struct os_thread *thread, bool *asked_ret)
{
    struct os_tracker *tracker = thread->process->tracker;
    /* NOLINTNEXTLINE(misc-redundant-expression): both flags include that of the architecture. */
    CONTEXT context = {.ContextFlags = CONTEXT_CONTROL | CONTEXT_INTEGER};
    /* SuspendThread only asks. GetThreadContext returns once the thread has stopped. */
    *asked_ret = hold_begin(thread->handle) && GetThreadContext(thread->handle, &context);
    if (!*asked_ret) {
        hold_end();
        return NULL;
    }
    uint64_t now_ns = os_now_ns();
    enum system_call call = system_calls_classify(&tracker->system_calls, context.Rip);
    thread->registers = to_registers(&context);
    thread->was_waiting =
        call == SYSTEM_CALL_WAITS ||
        (call == SYSTEM_CALL_OTHER && now_ns > thread->busy_at_ns + IDLE_AFTER_NS);
    prepare_stack_copy(thread, context.Rsp);
    thread->stack_hash = thread->was_waiting && thread->cycles ? hash_stack(thread) : 0;
    tracker->stop = (struct os_stop){.owner = thread->owner,
                                     .registers = thread->registers,
                                     .is_waiting = thread->was_waiting,
                                     .held_since_ns = now_ns};
    tracker->has_stop = true;
    return NULL;
}

void os_thread_release(struct os_thread *thread)
{
    thread->process->guard_end = 0;
    hold_end();
}

/*
 * What the sampler tells the writer, in order. Both ends are the same program, so events are plain
 * structs; but their bytes and addresses come from the profiled process and are not trusted.
 *
 * Whatever an event refers to was announced before it. Process and thread ids are serial numbers
 * from 1, never reused. Times are on the clock of os_now_ns.
 */
#pragma once

#include "formats/base/buffer.h"
#include "formats/raw/sample_state.h"
#include "formats/raw/task_status.h"
#include "formats/raw/wait_cause.h"
#include "recorder/arch/arch.h"
#include "recorder/os_types.h"

/* Borrowed. In an event that was read, `data` is 8-byte aligned and followed by a NUL. */
struct bytes {
    const void *data;
    size_t size;
};

enum event_type {
    EVENT_PROCESS,
    EVENT_INTERPRETER,
    EVENT_PROCESS_END,
    EVENT_THREAD,
    EVENT_THREAD_END,
    EVENT_MAPPING,
    EVENT_UNMAPPING,
    EVENT_FUNCTION,
    EVENT_TAG_SET,
    EVENT_SNAPSHOT,
    EVENT_STILL,
    EVENT_TASK,
    EVENT_INSPECTION,
    EVENT_ALLOCATION,
    EVENT_FREE,
    EVENT_HEAP_END,
    EVENT_RESIDENT,
    EVENT_NOTICE,
    EVENT_TYPE_COUNT,
};

/* A new program image. After exec the old process ends and another begins with the same pid. */
struct process_event {
    uint64_t id;
    os_pid pid;
    os_pid parent_pid;
    os_pid own_pid; /* As it sees itself, in its namespace. */
    struct bytes command;
};

/* How a version's Python frames are placed among the native ones. */
enum python_placement {
    PLACE_BY_ANCHOR, /* Each frame has an address inside the native frame that runs it. */
    PLACE_BY_COUNT,  /* One call of the evaluator for each frame. */
};

struct interpreter_event {
    uint64_t process;
    uint64_t module_base; /* The `base` of the mappings that hold the interpreter. */
    uint64_t evaluator_start;
    uint64_t evaluator_end;
    enum python_placement placement;
    uint32_t line_format;  /* Function.LineFormat of schema/raw.proto. */
    bool has_unmarked_jit; /* 3.13: its JIT may run a frame that has no `jitted_bytecode`. */
    struct bytes version;
};

/* Its threads have ended before it. */
struct process_end_event {
    uint64_t id;
    uint64_t unclaimed_cpu_ns; /* Used by threads that came and went unseen. */
};

/* Sent again when the name changes. */
struct thread_event {
    uint64_t id;
    uint64_t process;
    os_tid tid;
    struct bytes name;
};

/* The part of an event's wall time in which the thread was ready to run, but had no core. */
struct core_wait {
    uint64_t queued_ns;
    uint64_t throttled_ns; /* The part of that in which its CPU quota was used up. */
};

/* Also sent for each living thread when the recording ends. */
struct thread_end_event {
    uint64_t id;
    uint64_t wall_ns; /* Since its last event; the last stack stands for it. */
    uint64_t cpu_ns;
    struct core_wait wait;
};

/* Never overlaps a living mapping of its process. The fields are those of struct os_mapping. */
struct mapping_event {
    uint64_t process;
    enum os_mapping_kind kind;
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t base;
    uint64_t device;
    uint64_t inode;
    bool is_executable;
    struct bytes path;
    struct bytes
        head; /* The memory at `base`: one page of a file, all of the vDSO. May be empty. */
};

struct unmapping_event {
    uint64_t process;
    uint64_t start;
};

/* The most slots of either kind that one process uses. It exceeds the frames of a Python stack. */
#define EVENT_MAX_SLOTS 24576U

/* Puts a code object into a slot of its process, replacing what was there. Text is UTF-8. */
struct function_event {
    uint64_t process;
    uint32_t slot;
    int32_t first_line;
    struct bytes name;
    struct bytes file;
    struct bytes line_table;
    struct bytes calls; /* uint32_t, as Function.calls of schema/raw.proto. */
};

/* Likewise for a set of tags, whose slots start at 1. */
struct tag_set_event {
    uint64_t process;
    uint32_t slot;
    struct bytes tags; /* Key, NUL, value, NUL, and so on. No key stands twice. */
};

/* Stands in for frames left out: the middle of a deep stack, or inner ones that are unconfirmed. */
#define PYTHON_FRAME_GAP UINT32_MAX

struct python_frame {
    uint32_t function; /* A slot, or PYTHON_FRAME_GAP. */
    uint32_t offset;   /* In bytes, of the running instruction. */
    uint64_t anchor;   /* For PLACE_BY_ANCHOR; 0 if unknown. */
    /* From 3.14: if a trace from CPython's JIT runs the frame, the address of its bytecode. */
    uint64_t jitted_bytecode;
};

struct stack_copy {
    uint64_t address;
    struct bytes memory;
};

/* What every way of capturing yields. */
struct snapshot_event {
    uint64_t thread;
    uint64_t wall_ns; /* Since the thread's last event. */
    uint64_t cpu_ns;  /* Likewise, as the kernel charged it; it may lag by a clock tick. */
    /*
     * A running thread's CPU time is shared among its snapshots in proportion to this: the time
     * that the snapshot stands for, less what the thread spent waiting for a core. 0 for a sleeper.
     */
    uint64_t cpu_claim_ns;
    struct core_wait wait;
    uint32_t state;             /* Bits of enum sample_state. */
    uint32_t tag_set;           /* A slot, or 0. */
    uint32_t task_frames;       /* How many of the Python frames, from the leaf, are a task's. */
    uint64_t task;              /* Its id; 0 if it is not known. */
    struct registers registers; /* None is known where native frames are not recorded. */
    /* The second is the thread's own stack, when it runs a signal handler on another. */
    struct stack_copy stacks[2];
    struct bytes python_frames; /* struct python_frame, leaf first. */
    struct bytes kernel_frames; /* uint64_t addresses, leaf first. */
};

/* Time passed for a thread, and no snapshot was taken. */
struct still_event {
    uint64_t thread;
    uint64_t wall_ns;  /* It slept on in its last stack. 0 where sleepers are not recorded. */
    uint64_t cpu_ns;   /* Used unseen, and owed to its running stacks. */
    bool is_unsampled; /* Instead, both belong to no stack that was seen. */
    struct core_wait wait;
};

/* What a task or greenlet does from now on. Its id is a serial number within the process. */
struct task_event {
    uint64_t process;
    uint64_t id;
    enum task_status state;
    uint64_t awaiter; /* A task whose last event stands as long as this one does; or 0. */
    uint64_t thread;  /* 0 if this and the rest are as before. */
    uint32_t tag_set;
    struct bytes name;
    struct bytes python_frames; /* struct python_frame, outermost first. */
};

/* Follows a thread's only snapshot. The fields are those of Wait in schema/raw.proto. */
struct inspection_event {
    uint64_t thread;
    enum wait_cause cause;
    bool has_timeout;
    bool is_lasting;
    os_pid holder_pid;
    os_tid holder_tid;
    struct bytes object;
    struct bytes variables; /* For each: a 32-bit height, the name, NUL, the value, NUL. */
};

/* A sampled allocation. The fields are those of HeapChange in schema/raw.proto. */
struct heap_sample {
    uint64_t id;
    uint64_t size;
    uint64_t weight;
};

struct allocation_event {
    struct snapshot_event snapshot; /* It stands for no time. */
    struct heap_sample sample;
    uint32_t allocator;
    bool is_growth; /* The heap has a new peak, at which the program might be killed. */
};

struct free_event {
    uint64_t id;
    struct heap_sample rest[2]; /* What is left of a mapping, before and after the gap; or zeros. */
};

/* The process's own code has finished: what lives now, it has leaked. */
struct heap_end_event {
    uint64_t process;
};

/* How much of a process is in RAM from now on. */
struct resident_event {
    uint64_t process;
    uint64_t bytes;
};

/* One line for the user. */
struct notice_event {
    struct bytes text;
};

struct event {
    enum event_type type;
    uint64_t time_ns;
    union {
        struct process_event process;
        struct interpreter_event interpreter;
        struct process_end_event process_end;
        struct thread_event thread;
        struct thread_end_event thread_end;
        struct mapping_event mapping;
        struct unmapping_event unmapping;
        struct function_event function;
        struct tag_set_event tag_set;
        struct snapshot_event snapshot;
        struct still_event still;
        struct task_event task;
        struct inspection_event inspection;
        struct allocation_event allocation;
        struct free_event freed;
        struct heap_end_event heap_end;
        struct resident_event resident;
        struct notice_event notice;
    };
};

/* Borrows a string, without its NUL. Null gives no bytes. */
struct bytes bytes_of_string(const char *string);

/* Appends the event, with copies of its bytes. */
void event_put(struct buffer *out, const struct event *event);

PRINTF_LIKE(2, 3) void event_put_notice(struct buffer *out, const char *format, ...);

/*
 * Reads the event at `data`, which is 8-byte aligned, and borrows its bytes from there. Returns the
 * size that it took, or 0 if it is not all there yet.
 */
size_t event_get(const uint8_t *data, size_t size, struct event *event_ret);

/*
 * A Lock records no owner. But a frame inside `with lock:` keeps the lock's __exit__ on its value
 * stack, among the slots that belong to its open blocks. A frame that is still waiting to enter
 * has it just above those.
 */
#include "recorder/python/locks.h"

#include "recorder/python/dicts.h"
#include "recorder/python/frame_contents.h"
#include "recorder/python/interpreter.h"
#include "recorder/python/values.h"

/* The operands of a call are sought in this many slots above the open blocks. */
#define OPERAND_SLOTS 32U
#define MOST_HELD 256U
#define MOST_GENERATORS 64U
#define MAX_MODULE_LENGTH 256U

#define THREADING "threading.py"
#define IMPORTLIB "<frozen importlib._bootstrap>"

static enum wait_cause kind_of_lock(const struct reader *reader, uint64_t object)
{
    if (object_has_type(reader, object, "_thread.lock"))
        return CAUSE_LOCK;
    return object_has_type(reader, object, "_thread.RLock") ? CAUSE_RLOCK : CAUSE_UNKNOWN;
}

/* The object itself if it is a lock, the lock of a Condition, or 0. */
static uint64_t lock_within(const struct reader *reader, uint64_t object)
{
    if (object_has_type(reader, object, "Condition"))
        object = instance_attribute(reader, object, "_lock");
    return kind_of_lock(reader, object) ? object : 0;
}

static bool is_builtin_method(const struct reader *reader, uint64_t object)
{
    return object_has_type(reader, object, "builtin_function_or_method") ||
           object_has_type(reader, object, "builtin_method");
}

/* What a method is bound to, or 0. Both kinds have it as their second word. */
static uint64_t bound_object(const struct reader *reader, uint64_t method)
{
    return is_builtin_method(reader, method) || object_has_type(reader, method, "method")
               ? object_word(reader, method, 1)
               : 0;
}

/* The context manager whose __exit__ ends at this slot, or 0. */
static uint64_t manager_at(const struct frame_contents *frame, uint64_t slot)
{
    const struct reader *reader = frame->reader;
    uint64_t object = frame_stack_slot(frame, slot);
    if (is_builtin_method(reader, object)) {
        /* Its first word leads to a PyMethodDef, which begins with the name. */
        char name[sizeof("__exit__")];
        uint64_t address = target_follow(&reader->target, object_word(reader, object, 0), 0);
        bool is_exit = target_read(&reader->target, address, name, sizeof(name)) &&
                       memcmp(name, "__exit__", sizeof(name)) == 0;
        return is_exit ? object_word(reader, object, 1) : 0;
    }
    if (!reader->layout->frame_stack_pointer || !slot)
        return bound_object(reader, object);
    /* From 3.14 the method is not bound, and lies under its object. */
    uint64_t method = frame_stack_slot(frame, slot - 1);
    bool is_exit = object_has_type(reader, method, "method_descriptor")
                       ? string_equals(reader, object_word(reader, method, 1), "__exit__")
                       : object_has_type(reader, method, "function");
    return is_exit ? object : 0;
}

static bool is_in_threading(const struct frame_contents *frame, const char *function)
{
    return frame_is_named(frame, function) && frame_is_in_file(frame, THREADING);
}

/* Whether the code could have released a lock inside its `with` block, or a caller's. */
static bool may_release(const struct frame_contents *frame)
{
    return frame_mentions(frame, "release") && !frame_is_in_file(frame, THREADING) &&
           !frame_is_in_file(frame, IMPORTLIB);
}

/* The frame of the generator behind a contextlib.contextmanager, or 0. */
static uint64_t generator_frame(const struct reader *reader, uint64_t manager)
{
    if (!object_has_type(reader, manager, "_GeneratorContextManager"))
        return 0;
    uint64_t generator = instance_attribute(reader, manager, "gen");
    if (!object_has_type(reader, generator, "generator"))
        return 0;
    /* From 3.11 the frame is part of the generator. */
    int minor = layout_minor(reader->layout);
    return minor < 11 ? object_word(reader, generator, 0)
                      : generator + (uint64_t)object_field(reader, minor == 11 ? 8 : 7);
}

struct search {
    struct python_locks *locks;
    uint64_t given_up; /* Condition.wait gives its lock up until it returns. */
    unsigned generators_left;
};

static void search_blocks(struct search *search, const struct frame_contents *frame)
{
    const struct reader *reader = frame->reader;
    for (uint64_t slot = frame_block_depth(frame); slot--;) {
        uint64_t manager = manager_at(frame, slot);
        uint64_t lock = lock_within(reader, manager);
        if (lock != search->given_up && kind_of_lock(reader, lock) == CAUSE_LOCK &&
            (search->locks->held.count == MOST_HELD || !vector_append(&search->locks->held, lock)))
            return;
        uint64_t address = search->generators_left ? generator_frame(reader, manager) : 0;
        struct raw_python_frame raw;
        struct frame_contents inner;
        search->generators_left -= address != 0;
        if (address && frames_read_one(reader, address, &raw) && frame_open(reader, &raw, &inner) &&
            !may_release(&inner))
            search_blocks(search, &inner);
    }
}

static void find_held(const struct reader *reader, const struct raw_python_stack *stack,
                      struct python_locks *locks)
{
    struct search search = {.locks = locks, .generators_left = MOST_GENERATORS};
    locks->held.count = 0;
    vector_for_each (raw, &stack->frames) {
        struct frame_contents frame;
        if (!frame_open(reader, raw, &frame) || may_release(&frame))
            return;
        if (is_in_threading(&frame, "wait") && !search.given_up)
            search.given_up = lock_within(reader, frame_variable(&frame, 0, NULL));
        /* Where the JIT runs the innermost frame, its instruction pointer may be out of date. */
        if (!raw->is_jitted || raw != stack->frames.items)
            search_blocks(&search, &frame);
    }
}

void python_find_held_locks(struct python_thread *thread, struct python_locks *locks)
{
    AUTO_FREE struct page_cache *cache = page_cache_create();
    struct reader reader = python_reader(thread->python, NULL);
    reader.target.cache = cache;
    find_held(&reader, &thread->python->raw, locks);
}

bool python_walk_again(struct python_thread *thread)
{
    const int most_tries = 8; /* A running thread's frames are often torn. */
    struct python_stack unused = {.tag_set = 0};
    for (int i = 0; thread->python && i < most_tries; i++) {
        struct reader reader = python_reader(thread->python, NULL);
        if (python_walk_thread(thread, &reader, false, &thread->python->raw, &unused))
            return true;
    }
    return false;
}

/*
 * An older lock points to the semaphore that is the futex. A waiter for a PyMutex sleeps on a
 * semaphore on its own stack, which follows the address of the mutex (Python/parking_lot.c).
 */
static uint64_t lock_of_futex(const struct frame_contents *leaf, uint64_t futex)
{
    const struct reader *reader = leaf->reader;
    uint64_t parked =
        target_follow(&reader->target, futex, -8) - (uint64_t)reader->layout->object_size;
    if (reader->layout->chain == CHAIN_ENTRY_FRAMES && kind_of_lock(reader, parked))
        return parked;
    for (uint64_t slot = 0, end = frame_block_depth(leaf) + OPERAND_SLOTS; slot < end; slot++) {
        uint64_t object = frame_stack_slot(leaf, slot);
        uint64_t bound = bound_object(reader, object);
        object = bound ? bound : object;
        if (object_word(reader, object, 0) == futex && kind_of_lock(reader, object))
            return object;
    }
    return 0;
}

/* Without the system's help, only a `with` statement shows which lock is wanted. */
static uint64_t lock_being_entered(const struct frame_contents *leaf, const char *opcodes)
{
    const struct reader *reader = leaf->reader;
    if (is_in_threading(leaf, "__enter__"))
        return lock_within(reader, frame_variable(leaf, 0, NULL));
    uint64_t slot;
    uint64_t end;
    if (!frame_enters_with(leaf, opcodes, &slot, &end))
        return 0;
    for (; slot < end; slot++) {
        /* In 3.12 and 3.13 the slot has the lock itself until __enter__ returns. */
        uint64_t object = frame_stack_slot(leaf, slot);
        uint64_t manager = kind_of_lock(reader, object) ? object : manager_at(leaf, slot);
        if (manager)
            return kind_of_lock(reader, manager) ? manager : 0;
    }
    return 0;
}

/* The attribute if it is an int; otherwise 0. */
static uint64_t ident_in(const struct reader *reader, uint64_t instance, const char *attribute)
{
    uint64_t object = instance_attribute(reader, instance, attribute);
    int64_t ident;
    return object_has_type(reader, object, "int") && integer_read(reader, object, &ident)
               ? (uint64_t)ident
               : 0;
}

static os_tid thread_with_ident(struct python *python, const struct reader *reader, uint64_t ident)
{
    if (reader->layout->ident_is_tid)
        return (os_tid)ident;
    map_for_each (entry, &python->threads) {
        if (ident && thread_states_ident(&python->states, (os_tid)entry->key) == ident)
            return (os_tid)entry->key;
    }
    return 0;
}

/* To 3.12 Thread.join waits in a helper; later it calls native code itself. */
static bool find_join(const struct reader *reader, const struct raw_python_stack *stack,
                      const struct frame_contents *leaf, struct frame_contents *join_ret)
{
    *join_ret = *leaf;
    if (is_in_threading(leaf, "_wait_for_tstate_lock") &&
        (stack->frames.count < 2 || !frame_open(reader, &stack->frames.items[1], join_ret)))
        return false;
    return is_in_threading(join_ret, "join");
}

struct python_wait python_find_wait(struct python_thread *thread, const struct os_wait *system,
                                    struct buffer *module)
{
    struct python *python = thread->python;
    AUTO_FREE struct page_cache *cache = page_cache_create();
    struct reader reader = python_reader(python, NULL);
    reader.target.cache = cache;
    struct python_wait wait = {.has_timeout = system->has_timeout};
    struct frame_contents leaf;
    struct frame_contents join;
    if (system->cause || (system->is_known && !system->futex) || !python->raw.frames.count ||
        !frame_open(&reader, python->raw.frames.items, &leaf))
        return wait;

    uint64_t ident = 0;
    if (find_join(&reader, &python->raw, &leaf, &join)) {
        wait.cause = CAUSE_THREAD;
        wait.has_timeout |= !object_has_type(&reader, frame_variable(&join, 1, NULL), "NoneType");
        ident = ident_in(&reader, frame_variable(&join, 0, NULL), "_ident");
    } else if (frame_is_named(&leaf, "acquire") && frame_is_in_file(&leaf, IMPORTLIB)) {
        uint64_t lock = frame_variable(&leaf, 0, NULL);
        if (string_read(&reader, instance_attribute(&reader, lock, "name"), MAX_MODULE_LENGTH,
                        module))
            wait.cause = CAUSE_IMPORT;
        ident = ident_in(&reader, lock, "owner");
    } else if (!is_in_threading(&leaf, "_shutdown")) {
        wait.lock = system->futex ? lock_of_futex(&leaf, system->futex)
                                  : lock_being_entered(&leaf, python->located.opcodes);
        /* Condition.wait sleeps on a lock of its own, which is no lock to the user. */
        wait.cause =
            is_in_threading(&leaf, "wait") ? CAUSE_UNKNOWN : kind_of_lock(&reader, wait.lock);
        ident = wait.cause == CAUSE_RLOCK ? object_word(&reader, wait.lock, 1) : 0;
    }
    wait.holder = thread_with_ident(python, &reader, ident);
    return wait;
}

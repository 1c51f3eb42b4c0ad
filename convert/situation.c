/* Each function may be a sign of something. A stack's situation is its parent's, after one more. */
#include "convert/situation.h"

#include "convert/paths.h"
#include "convert/role.h"
#include "formats/base/text.h"
#include "formats/raw/sample_state.h"

enum sign_bit {
    SIGN_PYTHON = 1,
    SIGN_OWN = 2,
    SIGN_INTERPRETER = 4,
    SIGN_KERNEL = 8,
    SIGN_STARTS_WORKER = 16,
    SIGN_IMPORTS = 32,
    SIGN_COLLECTS = 64,
    SIGN_TAKES_GIL = 128,
    SIGN_CONDITION = 256,  /* The interpreter itself waits on a condition only for the GIL. */
    SIGN_KEEPS_WAIT = 512, /* It does the waiting for its caller, which knows better what for. */
    SIGN_MARKER = 1024,
    SIGN_HUB = 2048,
};

struct sign {
    uint16_t bits;
    uint8_t wait;
};

/* Modules of the standard library and gevent. Names are separated by spaces; null means any. */
static const struct {
    const char *module;
    const char *names;
    struct sign sign;
} python_signs[] = {
    {"threading", "_bootstrap", {SIGN_STARTS_WORKER, 0}},
    {"multiprocessing/process", "_bootstrap", {SIGN_STARTS_WORKER, 0}},
    {"threading", "join _shutdown", {SIGN_KEEPS_WAIT, WAIT_THREAD}},
    {"threading", "wait", {SIGN_KEEPS_WAIT, WAIT_EVENT}},
    {"threading", "acquire", {SIGN_KEEPS_WAIT, WAIT_LOCK}},
    {"threading", "_wait_for_tstate_lock wait_for", {SIGN_KEEPS_WAIT, 0}},
    {"queue", "get", {SIGN_KEEPS_WAIT, WAIT_QUEUE}},
    {"multiprocessing/queues", "get", {0, WAIT_QUEUE}},
    {"multiprocessing/connection", "recv recv_bytes wait", {SIGN_KEEPS_WAIT, WAIT_QUEUE}},
    {"multiprocessing/connection", NULL, {SIGN_KEEPS_WAIT, 0}},
    {"multiprocessing/synchronize", NULL, {SIGN_KEEPS_WAIT, 0}},
    {"multiprocessing/resource_tracker", "main", {0, WAIT_QUEUE}},
    {"multiprocessing/pool", "wait next", {0, WAIT_RESULT}},
    {"multiprocessing/popen_fork", "wait poll", {0, WAIT_CHILD}},
    {"concurrent/futures/_base", "result exception wait as_completed", {0, WAIT_RESULT}},
    {"subprocess", "wait _wait _try_wait communicate _communicate", {0, WAIT_CHILD}},
    {"socketserver", "serve_forever", {0, WAIT_CONNECTION}},
    {"socket", "accept", {0, WAIT_CONNECTION}},
    {"socket", NULL, {0, WAIT_NETWORK}},
    {"ssl", "read recv recv_into send sendall write do_handshake", {0, WAIT_NETWORK}},
    {"asyncio/base_events", "_run_once", {0, WAIT_EVENT_LOOP}},
    {"asyncio/runners", "run", {0, WAIT_EVENT_LOOP}},
    {"gevent/hub", "run", {SIGN_HUB, WAIT_EVENT_LOOP}},
    {"asyncio/tasks", "sleep", {SIGN_KEEPS_WAIT, WAIT_SLEEP}},
    {"asyncio/tasks", "wait_for", {SIGN_MARKER, 0}},
    {"asyncio/queues", "get", {SIGN_KEEPS_WAIT, WAIT_QUEUE}},
    {"asyncio/locks", "wait wait_for", {SIGN_KEEPS_WAIT, WAIT_EVENT}},
    {"asyncio/locks", NULL, {SIGN_KEEPS_WAIT, WAIT_LOCK}},
    {"asyncio/threads", "to_thread", {0, WAIT_THREAD}},
    {"asyncio/subprocess", "wait communicate", {0, WAIT_CHILD}},
    {"asyncio/base_subprocess", "_wait", {0, WAIT_CHILD}},
    {"asyncio/streams", NULL, {0, WAIT_NETWORK}},
    {"asyncio/selector_events", "sock_accept", {0, WAIT_CONNECTION}},
    {"asyncio/selector_events",
     "sock_recv sock_recv_into sock_sendall sock_connect",
     {0, WAIT_NETWORK}},
    {"asyncio/base_events", "serve_forever", {0, WAIT_CONNECTION}},
    {"uvicorn/server", "main_loop", {0, WAIT_CONNECTION}},
    {"gevent/baseserver", "serve_forever", {0, WAIT_CONNECTION}},
    {"gevent/hub", "sleep", {0, WAIT_SLEEP}},
    {"gevent/_socketcommon", NULL, {0, WAIT_NETWORK}},
    {"asyncio/windows_events", "select _poll", {SIGN_KEEPS_WAIT, 0}},
    {"selectors", NULL, {SIGN_KEEPS_WAIT, WAIT_POLL}},
};

/* Functions of the interpreter and the C library, by how their names start. */
static const struct {
    const char *starts;
    struct sign sign;
} native_signs[] = {
    {"take_gil PyEval_RestoreThread PyEval_AcquireThread", {SIGN_TAKES_GIL, 0}},
    {"gc_collect collect_with_callback collect_generations PyGC_Collect Py_RunGC",
     {SIGN_COLLECTS, 0}},
    {"pthread_cond_timedwait", {SIGN_CONDITION, WAIT_LOCK}},
    {"time_sleep pysleep nanosleep clock_nanosleep usleep Sleep NtDelayExecution", {0, WAIT_SLEEP}},
    {"pthread_join pthread_clockjoin", {0, WAIT_THREAD}},
    {"PyThread_acquire_lock PyParkingLot_Park sem_ new_sem_wait pthread_cond_ pthread_mutex_lock "
     "pthread_rwlock lll_lock_wait futex_ flock lockf",
     {0, WAIT_LOCK}},
    {"wait4 waitpid waitid do_system", {0, WAIT_CHILD}},
    {"accept", {0, WAIT_CONNECTION}},
    {"sock_ recv send connect getaddrinfo gethostby", {0, WAIT_NETWORK}},
    {"read pread write pwrite open64 fsync fdatasync", {0, WAIT_FILE}},
    {"poll ppoll epoll_ select pselect", {0, WAIT_POLL}},
    {"sigwait sigtimedwait sigsuspend pause", {0, WAIT_SIGNAL}},
};

static bool has_word(const char *words, const char *name, bool whole)
{
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        const char *space = strchr(words, ' ');
        size = space ? (size_t)(space - words) : strlen(words);
        if (*words == *name && strncmp(name, words, size) == 0 && !(whole && name[size]))
            return true;
    }
    return false;
}

static bool is_module(const char *path, const char *module)
{
    for (; *module; path++, module++) {
        if (*path != *module && !(*path == '\\' && *module == '/'))
            return false;
    }
    return strcmp(path, ".py") == 0;
}

static struct sign python_sign(const char *path, const char *qualified_name)
{
    if (paths_is_import_machinery(path))
        return (struct sign){SIGN_IMPORTS, 0};
    size_t library = paths_library_skip(path);
    const char *dot = strrchr(qualified_name, '.');
    for (size_t i = 0; library && i < ARRAY_COUNT(python_signs); i++) {
        const char *names = python_signs[i].names;
        if (is_module(path + library, python_signs[i].module) &&
            (!names || has_word(names, dot ? dot + 1 : qualified_name, true)))
            return python_signs[i].sign;
    }
    return (struct sign){0};
}

/* glibc's debug information calls `read` `__GI___libc_read`. */
static const char *without_decoration(const char *name)
{
    for (;;) {
        name += strspn(name, "_");
        if (!has_word("GI_ libc_", name, false))
            return name;
        name = strchr(name, '_');
    }
}

static struct sign native_sign(const char *name)
{
    name = without_decoration(name);
    for (size_t i = 0; i < ARRAY_COUNT(native_signs); i++) {
        if (has_word(native_signs[i].starts, name, false))
            return native_signs[i].sign;
    }
    return (struct sign){0};
}

static struct sign sign_of(const struct index *index, const struct index_function *function,
                           enum provenance provenance)
{
    const char *name = index_text(index, function->name);
    bool is_interpreter = index->modules.items[function->module].is_interpreter;
    struct sign sign = {0};
    if (function->kind == FUNCTION_PYTHON) {
        sign = python_sign(index_text(index, function->file), name);
        sign.bits |= SIGN_PYTHON;
    } else if (function->kind == FUNCTION_KERNEL) {
        sign.bits = SIGN_KERNEL;
    } else if (function->kind == FUNCTION_MARKER) {
        sign.bits = SIGN_MARKER;
    } else if (is_interpreter || role_of(index, function) == ROLE_RUNTIME) {
        sign = native_sign(name);
    }
    sign.bits |=
        (is_interpreter ? SIGN_INTERPRETER : 0) | (provenance == PROVENANCE_OWN ? SIGN_OWN : 0);
    return sign;
}

static void enter(struct situation *situation, struct sign sign)
{
    if (sign.bits & SIGN_MARKER)
        return;
    if (sign.bits & SIGN_STARTS_WORKER)
        *situation = (struct situation){.is_worker = true};
    if (sign.bits & SIGN_OWN || (sign.bits & SIGN_PYTHON && !(sign.bits & SIGN_KEEPS_WAIT)))
        situation->wait = WAIT_UNKNOWN;
    if (situation->wait == WAIT_UNKNOWN && sign.wait) {
        situation->wait = sign.wait;
        situation->own_code_waits = situation->ends_in_own_code;
    }
    if (sign.bits & (SIGN_PYTHON | SIGN_OWN))
        situation->ends_in_own_code = sign.bits & SIGN_OWN;
    if (sign.bits & SIGN_OWN && situation->own_calls < UINT8_MAX)
        situation->own_calls++;
    situation->is_hub |= sign.bits & SIGN_HUB && !situation->has_python;
    situation->has_python |= (sign.bits & SIGN_PYTHON) != 0;
    situation->is_in_kernel |= (sign.bits & SIGN_KERNEL) != 0;
    situation->takes_gil |= sign.bits & SIGN_TAKES_GIL ||
                            (sign.bits & SIGN_CONDITION && situation->ends_in_interpreter);
    situation->ends_in_interpreter = sign.bits & (SIGN_INTERPRETER | SIGN_PYTHON);
    situation->marks |= (sign.bits & SIGN_IMPORTS ? MARK_IMPORTING : 0) |
                        (sign.bits & SIGN_COLLECTS ? MARK_COLLECTING : 0);
}

struct error *situations_find(const struct index *index, const uint8_t *provenances,
                              struct situation **situations_ret)
{
    AUTO_FREE struct sign *signs = calloc(index->functions.count, sizeof(*signs));
    AUTO_FREE struct situation *situations = calloc(index->stacks.count, sizeof(*situations));
    if (!signs || !situations)
        return error_no_memory();
    for (size_t id = 1; id < index->functions.count; id++)
        signs[id] = sign_of(index, &index->functions.items[id], provenances[id]);
    for (size_t id = 1; id < index->stacks.count; id++) {
        struct index_stack stack = index->stacks.items[id];
        const struct index_location *location = &index->locations.items[stack.location];
        situations[id] = situations[stack.parent];
        for (uint32_t depth = 0; depth < location->frame_count; depth++)
            enter(&situations[id],
                  signs[index->frames.items[location->first_frame + depth].function]);
    }
    *situations_ret = TAKE(situations);
    return NULL;
}

static bool waits_for_work(struct situation situation, bool is_first_thread)
{
    enum wait_kind wait = situation.wait;
    if (wait == WAIT_CONNECTION)
        return true;
    /* The user's own worker loop: `while True: job = jobs.get()`. */
    if (situation.own_calls)
        return situation.own_calls == 1 && situation.is_worker && situation.own_code_waits &&
               (wait == WAIT_QUEUE || wait == WAIT_EVENT);
    /* The rest is a library's thread or a server's loop, with none of the user's code under it. */
    if (wait == WAIT_FILE || wait == WAIT_NETWORK || wait == WAIT_RESULT ||
        situation.marks & MARK_IMPORTING)
        return false;
    if (!is_first_thread || wait == WAIT_CHILD)
        return true;
    return situation.has_python && wait != WAIT_SLEEP;
}

struct activity situation_activity(struct situation situation, uint32_t state, bool is_native,
                                   bool is_first_thread)
{
    struct activity activity = {
        .marks = situation.marks | (state & SAMPLE_HOLDS_GIL ? MARK_HOLDS_GIL : 0),
    };
    if (state & SAMPLE_RUNNING && state & SAMPLE_QUEUED) {
        activity.kind = state & SAMPLE_THROTTLED ? ACTIVITY_THROTTLED : ACTIVITY_CORE;
    } else if (state & SAMPLE_RUNNING) {
        activity.kind = situation.is_in_kernel ? ACTIVITY_KERNEL
                        : is_native            ? ACTIVITY_NATIVE
                                               : ACTIVITY_PYTHON;
    } else if (situation.takes_gil) {
        activity.kind = ACTIVITY_GIL;
    } else {
        activity.kind =
            waits_for_work(situation, is_first_thread) ? ACTIVITY_IDLE : ACTIVITY_BLOCKED;
        activity.wait = situation.wait;
    }
    return activity;
}

#include "formats/export/hang.h"

#include "formats/profile/label.h"
#include "formats/raw/sample_state.h"

static const struct {
    const char *words; /* The object follows. */
    bool has_holder;
} causes[CAUSE_COUNT] = {
    [CAUSE_SLEEP] = {"sleeps", false},
    [CAUSE_LOCK] = {"waits for Lock", true},
    [CAUSE_RLOCK] = {"waits for RLock", true},
    [CAUSE_MUTEX] = {"waits for native mutex", true},
    [CAUSE_IMPORT] = {"waits for the import lock of", true},
    [CAUSE_FILE_LOCK] = {"waits for a lock on", true},
    [CAUSE_GIL] = {"waits for the GIL", true},
    [CAUSE_THREAD] = {"joins", false},
    [CAUSE_CHILD] = {"waits for a child process", false},
    [CAUSE_READ] = {"reads from", false},
    [CAUSE_WRITE] = {"writes to", false},
    [CAUSE_ACCEPT] = {"waits for a connection to", false},
    [CAUSE_CONNECT] = {"connects", false},
    [CAUSE_OPEN] = {"opens", false},
    [CAUSE_POLL] = {"waits on", false},
};

/* Where only the stack tells. */
static const char *const kinds[WAIT_COUNT] = {
    [WAIT_SLEEP] = "sleeps",
    [WAIT_LOCK] = "waits for a lock, holder unknown",
    [WAIT_EVENT] = "waits for an Event or a Condition",
    [WAIT_QUEUE] = "waits for a queue",
    [WAIT_RESULT] = "waits for a result",
    [WAIT_THREAD] = "waits for other threads to end",
    [WAIT_CHILD] = "waits for a child process",
    [WAIT_FILE] = "reads or writes",
    [WAIT_NETWORK] = "waits for a socket",
    [WAIT_CONNECTION] = "waits for a connection",
    [WAIT_POLL] = "waits in poll or select",
    [WAIT_EVENT_LOOP] = "waits in the event loop",
    [WAIT_SIGNAL] = "waits for a signal",
};

static const struct thread_wait *wait_of(const struct hang *hang, uint32_t thread)
{
    return &hang->profile->sightings.items[thread].wait;
}

/* A thread's id is unique on its host. */
static uint64_t thread_key(const struct profile *profile, uint32_t process, uint32_t tid)
{
    return (uint64_t)profile_process(profile, process).host << 32 | tid;
}

/* `gil_holders` gets 0 for a process in which several threads were seen with a GIL. */
static bool index_threads(const struct profile *profile, struct map *by_tid,
                          struct map *gil_holders)
{
    for (uint32_t id = 1; id < interner_count(&profile->threads); id++) {
        struct profile_thread thread = profile_thread(profile, id);
        bool holds_gil =
            id < profile->sightings.count && profile->sightings.items[id].state & SAMPLE_HOLDS_GIL;
        if (thread.lane)
            continue;
        if (!map_put(by_tid, thread_key(profile, thread.process, thread.tid), id) ||
            (holds_gil &&
             !map_put(gil_holders, thread.process, map_find(gil_holders, thread.process) ? 0 : id)))
            return false;
    }
    return true;
}

struct error *hang_init(struct hang *hang, const struct profile *profile)
{
    *hang = (struct hang){profile, calloc(profile->sightings.count + 1, sizeof(*hang->holders))};
    CLEANUP(map_deinit) struct map by_tid = {0};
    CLEANUP(map_deinit) struct map gil_holders = {0};
    if (!hang->holders || !index_threads(profile, &by_tid, &gil_holders))
        return error_no_memory();
    for (uint32_t id = 1; id < profile->sightings.count; id++) {
        const struct thread_wait *wait = wait_of(hang, id);
        uint32_t process = profile_thread(profile, id).process;
        const uint64_t *holder = NULL;
        if (wait->cause == CAUSE_GIL)
            holder = map_find(&gil_holders, process);
        else if (wait->holder_tid)
            holder = map_find(&by_tid, thread_key(profile, process, wait->holder_tid));
        /* A thread that has just been given the GIL is still in the call that waited for it. */
        if (holder && wait->is_known && !(wait->cause == CAUSE_GIL && *holder == id))
            hang->holders[id] = (uint32_t)*holder;
    }
    return NULL;
}

void hang_deinit(struct hang *hang)
{
    free(TAKE(hang->holders));
}

static void put_thread(const struct profile *profile, uint32_t id, struct buffer *out)
{
    struct profile_thread thread = profile_thread(profile, id);
    buffer_printf(out, "thread %u (%s)", thread.tid, profile_text(profile, thread.name));
}

static void put_holder(const struct hang *hang, uint32_t thread, struct buffer *out)
{
    const struct thread_wait *wait = wait_of(hang, thread);
    uint32_t holder = hang->holders[thread];
    if (wait->cause == CAUSE_CHILD) {
        if (wait->holder_pid)
            buffer_printf(out, ", pid %u", wait->holder_pid);
    } else if (wait->cause == CAUSE_FILE_LOCK && wait->holder_pid) {
        buffer_printf(out, " held by process %u", wait->holder_pid);
    } else if (holder) {
        buffer_put_string(out, wait->cause == CAUSE_THREAD ? " " : " held by ");
        put_thread(hang->profile, holder, out);
    } else if (wait->cause == CAUSE_THREAD) {
        buffer_put_string(out, " an unknown thread");
    } else if (causes[wait->cause].has_holder) {
        buffer_put_string(out, ", holder unknown");
    }
}

void hang_put_wait(const struct hang *hang, uint32_t thread, struct buffer *out)
{
    const struct thread_wait *wait = wait_of(hang, thread);
    /* subprocess waits with a time-out by sleeping in a loop. */
    bool polls_child = wait->cause == CAUSE_SLEEP && wait->kind == WAIT_CHILD;
    bool lacks_object = wait->cause == CAUSE_POLL && !wait->object;
    bool has_cause = wait->cause && !polls_child && !lacks_object;
    const char *words = has_cause ? causes[wait->cause].words : kinds[wait->kind];
    if (!wait->is_known || !words)
        return;
    if (has_cause && wait->cause == CAUSE_POLL && wait->kind == WAIT_EVENT_LOOP)
        words = "waits in the event loop, on";
    buffer_put_string(out, words);
    if (wait->object)
        buffer_printf(out, " %s", profile_text(hang->profile, wait->object));
    if (has_cause)
        put_holder(hang, thread, out);
    if (polls_child || (wait->has_timeout && wait->cause != CAUSE_SLEEP))
        buffer_put_string(out, ", with a time-out");
}

/* The thread without which this one can never go on, or 0. */
static uint32_t blocker_of(const struct hang *hang, uint32_t thread)
{
    const struct thread_wait *wait = wait_of(hang, thread);
    uint32_t holder = hang->holders[thread];
    return wait->is_lasting && !wait->has_timeout && holder < hang->profile->sightings.count
               ? holder
               : 0;
}

/* The innermost frame of own code, else of Python, else the innermost of all. */
static uint32_t telling_frame(const struct profile *profile, uint32_t stack)
{
    const struct tree_node *nodes = profile->stacks.nodes.items;
    uint32_t leaf = nodes[stack].item;
    uint32_t python = 0;
    for (; stack != TREE_ROOT; stack = nodes[stack].parent) {
        uint32_t frame = nodes[stack].item;
        if (profile_note(profile, frame).provenance == PROVENANCE_OWN)
            return frame;
        if (!python && category_of(profile, frame) == CATEGORY_PYTHON)
            python = frame;
    }
    return python ? python : leaf;
}

static void put_cycle(const struct hang *hang, uint32_t first, struct sink *sink)
{
    const struct profile *profile = hang->profile;
    struct buffer *out = &sink->out;
    sink_style(sink, STYLE_RED);
    buffer_put_string(out, "deadlock: ");
    uint32_t thread = first;
    do {
        put_thread(profile, thread, out);
        buffer_put_string(out, " -> ");
    } while ((thread = blocker_of(hang, thread)) != first);
    put_thread(profile, first, out);
    sink_style(sink, STYLE_PLAIN);
    do {
        buffer_put_string(out, "\n  ");
        put_thread(profile, thread, out);
        buffer_put_string(out, ", in ");
        label_put_frame(out, profile,
                        telling_frame(profile, profile->sightings.items[thread].stack));
        buffer_put_string(out, ",\n    ");
        hang_put_wait(hang, thread, out);
    } while ((thread = blocker_of(hang, thread)) != first);
    buffer_put_string(out, "\n\n");
}

/* Each thread has at most one blocker, so a walk that meets its own trail has found a cycle. */
void hang_put_deadlocks(const struct hang *hang, struct sink *sink)
{
    size_t count = hang->profile->sightings.count;
    AUTO_FREE uint32_t *trails = calloc(count + 1, sizeof(*trails));
    sink->out.failed |= !trails;
    for (uint32_t start = 1; trails && start < count; start++) {
        uint32_t thread = start;
        for (; thread && !trails[thread]; thread = blocker_of(hang, thread))
            trails[thread] = start;
        if (thread && trails[thread] == start)
            put_cycle(hang, thread, sink);
    }
}

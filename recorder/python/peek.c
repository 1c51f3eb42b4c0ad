/*
 * Reading a thread that runs on. A look takes microseconds and a call may take nanoseconds, so the
 * parts of one look come from different moments.
 *
 * Waiting for two looks to agree would keep only the stacks that last. Instead the first look is
 * the sample, and later ones only vouch for its calls. The stack ends before the first call that
 * nothing vouches for:
 *
 * - Most calls from 3.11 on are proved by the look itself (calls.h). That also finds the frames
 *   which were pushed after the thread state was read.
 * - Any other call within one evaluator must be found again, at the same instruction, by every
 * later look. Otherwise the callee had most likely returned, and its caller is the leaf.
 * - A call through C, a generator, any call before 3.11, and one of another callee than the last
 *   time need both frames to stay as they were,
 *   whether or not they still run. Otherwise the rest is unknown, and a gap says so.
 */
#include "formats/base/duration.h"
#include "formats/base/hash.h"
#include "recorder/python/calls.h"
#include "recorder/python/interpreter.h"

#define MAX_ATTEMPTS 8
#define LATER_LOOKS 3
#define MAX_FOUND_CALLEES 64

/* In a look that took longer, the sampler was interrupted, and code may have been replaced. */
#define LONGEST_LOOK_NS (200 * NS_PER_US)
#define LONGEST_LOOK_NS_PER_FRAME (5 * NS_PER_US)

/* What a frame's place under its caller rests on. */
enum evidence {
    EVIDENCE_PROVED,
    EVIDENCE_MUST_RUN_ON,
    EVIDENCE_MUST_STAY,
};

struct peek {
    struct python_thread *thread;
    struct reader reader;
    struct raw_python_stack *sample; /* Leaf first. */
    VECTOR(uint8_t) evidence;        /* An enum evidence for each frame of the sample. */
    size_t dropped;                  /* Frames at the leaf end that nothing vouches for. */
    bool ends_in_gap;
    uint64_t slow_look; /* A hash of the last that took too long, or 0. */
};

static bool add_callees(struct peek *peek)
{
    struct raw_python_stack *sample = peek->sample;
    struct raw_python_frame callee;
    for (int found = 0; found < MAX_FOUND_CALLEES && sample->frames.count &&
                        calls_find_callee(&peek->reader, sample->frames.items, &callee);
         found++) {
        if (!vector_resize(&sample->frames, sample->frames.count + 1))
            return false;
        struct raw_python_frame *frames = sample->frames.items;
        memmove(frames + 1, frames, (sample->frames.count - 1) * sizeof(*frames));
        callee.anchor = frames[0].anchor;
        frames[0] = callee;
    }
    return true;
}

static uint64_t site_of(const struct raw_python_frame *caller)
{
    return hash_mix(caller->fingerprint, (uint64_t)caller->offset);
}

static struct call_site *memory_of(const struct peek *peek, uint64_t site)
{
    struct python *python = peek->thread->python;
    return &python->call_sites[site % ARRAY_COUNT(python->call_sites)];
}

/* Even the two ends of one frame can be copied a whole call apart, and so prove a false call. */
static bool is_unusual(const struct peek *peek, const struct raw_python_frame *callee)
{
    const struct call_site *last = memory_of(peek, site_of(callee + 1));
    return last->site == site_of(callee + 1) && last->callee != callee->fingerprint;
}

static void remember_calls(const struct peek *peek)
{
    const struct raw_python_frame *frames = peek->sample->frames.items;
    for (size_t i = peek->dropped; i + 1 < peek->sample->frames.count; i++) {
        uint64_t site = site_of(&frames[i + 1]);
        *memory_of(peek, site) = (struct call_site){site, frames[i].fingerprint};
    }
}

static enum evidence weigh_call(const struct peek *peek, const struct raw_python_frame *callee)
{
    const struct raw_python_frame *caller = callee + 1;
    if (!callee->code || !caller->code)
        return EVIDENCE_PROVED;
    if (caller->is_unstarted && !caller->is_shim)
        return EVIDENCE_MUST_RUN_ON;
    if (peek->reader.layout->chain < CHAIN_CFRAMES || callee->anchor != caller->anchor ||
        callee->is_generator || caller->is_shim)
        return EVIDENCE_MUST_STAY;
    bool is_leaf = callee == peek->sample->frames.items;
    if (callee->is_shim
            ? !calls_prove_construction(&peek->reader, caller, callee, is_leaf ? NULL : callee - 1)
            : !calls_prove(&peek->reader, caller, callee))
        return EVIDENCE_MUST_RUN_ON;
    return is_unusual(peek, callee) ? EVIDENCE_MUST_STAY : EVIDENCE_PROVED;
}

static bool weigh_calls(struct peek *peek)
{
    size_t count = peek->sample->frames.count;
    peek->evidence.count = 0;
    if (!vector_resize(&peek->evidence, count))
        return false;
    for (size_t i = 0; i + 1 < count; i++)
        peek->evidence.items[i] = (uint8_t)weigh_call(peek, &peek->sample->frames.items[i]);
    return true;
}

/* Before 3.11 nothing marks the root, and a chain can end at a generator that has just yielded. */
static bool has_root(const struct raw_python_stack *stack)
{
    return !stack->frames.count || !stack->frames.items[stack->frames.count - 1].is_idle;
}

/* In a sandbox every look may be slow. One that finds just what the one before did is sound too. */
static bool repeats_slow_look(struct peek *peek, const struct python_stack *stack)
{
    uint64_t last = peek->slow_look;
    peek->slow_look = 1;
    vector_for_each (frame, &stack->frames)
        peek->slow_look = hash_mix(hash_mix(peek->slow_look, frame->function), frame->offset);
    return peek->slow_look == last;
}

static bool take_sample(struct peek *peek, struct python_stack *stack)
{
    struct python *python = peek->thread->python;
    uint64_t start_ns = os_now_ns();
    memory_view_refetch(peek->reader.target.view);
    peek->dropped = 0;
    peek->ends_in_gap = false;
    return python_walk_thread(peek->thread, &peek->reader, false, peek->sample, stack) &&
           has_root(peek->sample) && add_callees(peek) &&
           code_table_resolve(&python->codes, &peek->reader, peek->sample, stack) &&
           weigh_calls(peek) &&
           (os_now_ns() - start_ns <
                LONGEST_LOOK_NS + peek->sample->frames.count * LONGEST_LOOK_NS_PER_FRAME ||
            repeats_slow_look(peek, stack));
}

static bool has_stayed(const struct peek *peek, const struct raw_python_frame *frame)
{
    struct raw_python_frame now;
    /* A generator forgets its caller when it yields. */
    return frames_read_one(&peek->reader, frame->address, &now) && now.code == frame->code &&
           (now.previous == frame->previous || !now.previous);
}

/* Frames are matched by their depth, from the root. */
static bool runs_on(const struct peek *peek, size_t index, const struct raw_python_stack *later)
{
    size_t depth = peek->sample->frames.count - index;
    if (depth > later->frames.count)
        return false;
    const struct raw_python_frame *then = &peek->sample->frames.items[index];
    const struct raw_python_frame *now = &later->frames.items[later->frames.count - depth];
    return now[0].code == then[0].code && now[1].code == then[1].code &&
           now[1].offset == then[1].offset;
}

static void drop_doubtful(struct peek *peek, const struct raw_python_stack *later)
{
    for (size_t index = peek->evidence.count; index-- > peek->dropped;) {
        const struct raw_python_frame *frame = &peek->sample->frames.items[index];
        enum evidence evidence = peek->evidence.items[index];
        if (evidence == EVIDENCE_PROVED ||
            (evidence == EVIDENCE_MUST_RUN_ON
                 ? runs_on(peek, index, later)
                 : has_stayed(peek, frame) && has_stayed(peek, frame + 1)))
            continue;
        peek->dropped = index + 1;
        peek->ends_in_gap = evidence == EVIDENCE_MUST_STAY;
        return;
    }
}

static uint64_t root_of(const struct raw_python_stack *stack)
{
    return stack->frames.count ? stack->frames.items[stack->frames.count - 1].address : 0;
}

static bool is_proved(const struct peek *peek)
{
    for (size_t i = peek->dropped; i < peek->evidence.count; i++)
        if (peek->evidence.items[i] != EVIDENCE_PROVED)
            return false;
    return peek->reader.layout->chain >= CHAIN_CFRAMES && peek->sample->frames.count;
}

static bool vouch(struct peek *peek)
{
    struct raw_python_stack *later = &peek->thread->python->later;
    bool is_rooted = peek->reader.layout->chain >= CHAIN_CFRAMES;
    for (int look = 0; look < LATER_LOOKS && !is_proved(peek); look++) {
        struct python_stack unused = {0};
        memory_view_refetch(peek->reader.target.view);
        if (!python_walk_thread(peek->thread, &peek->reader, false, later, &unused) ||
            !has_root(later))
            later->frames.count = 0;
        else if (root_of(later) != root_of(peek->sample))
            return false;
        else
            is_rooted = true;
        drop_doubtful(peek, later);
    }
    if (is_rooted)
        remember_calls(peek);
    return is_rooted;
}

static bool cut_sample(struct peek *peek, struct python_stack *stack)
{
    struct raw_python_stack *sample = peek->sample;
    if (!peek->dropped)
        return true;
    if (peek->ends_in_gap)
        sample->frames.items[--peek->dropped] = (struct raw_python_frame){0};
    sample->frames.count -= peek->dropped;
    memmove(sample->frames.items, sample->frames.items + peek->dropped,
            sample->frames.count * sizeof(*sample->frames.items));
    return code_table_resolve(&peek->thread->python->codes, &peek->reader, sample, stack);
}

bool python_peek_stack(struct python_thread *thread, struct memory_view *view,
                       struct python_stack *stack)
{
    if (!thread->python)
        return false;
    struct peek peek = {.thread = thread,
                        .reader = python_reader(thread->python, view),
                        .sample = &thread->python->raw};
    bool is_sure = false;
    for (int attempt = 0; attempt < MAX_ATTEMPTS && !is_sure; attempt++)
        is_sure = take_sample(&peek, stack) && vouch(&peek) && cut_sample(&peek, stack);
    vector_deinit(&peek.evidence);
    return is_sure;
}

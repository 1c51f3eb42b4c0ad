/*
 * Even a stopped thread may be half-way through linking a frame, with a pointer on show that is
 * left over from an earlier call. So a chain is checked against whatever else tells of it: the end
 * of the live part of the data stack, the _PyCFrames, and that it ends where an evaluator was
 * entered.
 */
#include "recorder/python/frames.h"

#include "recorder/python/layouts.h"

/* The root of a chain that is longer than this is not looked for. */
#define MAX_WALKED_FRAMES (1U << 22)

/* Beyond this depth frames are taken to have neighbours, and are read by the page. */
#define SPARSE_DEPTH 128U

#define KEPT_AT_EACH_END (MAX_PYTHON_FRAMES / 2)
#define OWNER_THREAD 0

struct walk {
    struct reader reader;
    const struct thread_state *state;
    struct raw_python_stack *out;
    size_t first;    /* The index in `out` of this chain's leaf. */
    size_t count;    /* Frames so far, with those that were left out. */
    size_t anchored; /* How many of them have their anchor. */
    size_t steps;
    uint64_t landmark;     /* Meeting this frame again means a cycle. */
    uint64_t last_stacked; /* The last frame that lay on the data stack. */
    bool has_root;
    bool next_is_jitted;
    uint64_t page_address;
    uint8_t page[TARGET_PAGE_SIZE];
    uint8_t frame[LAYOUT_MAX_SPAN];
};

struct cframe {
    uint64_t address;
    uint64_t previous;
    uint64_t frame;
};

static bool is_in_chunk(const struct thread_state *state, uint64_t address)
{
    return address >= state->chunk && address < state->chunk_limit;
}

static bool has_neighbours(const struct walk *walk, uint64_t address)
{
    return is_in_chunk(walk->state, address) || walk->last_stacked - address < TARGET_PAGE_SIZE ||
           walk->steps > SPARSE_DEPTH;
}

static bool copy_frame(struct walk *walk, uint64_t address)
{
    size_t span = layout_frame_span(walk->reader.layout);
    size_t skip = address % TARGET_PAGE_SIZE;
    bool is_dense = walk->reader.layout->chain >= CHAIN_CFRAMES || walk->steps > MAX_PYTHON_FRAMES;
    const struct memory_view *view = walk->reader.target.view;
    is_dense &= !view || !memory_view_is_sparse(view);
    if (skip + span > TARGET_PAGE_SIZE || !is_dense || !has_neighbours(walk, address))
        return target_read(&walk->reader.target, address, walk->frame, span);
    if (!walk->page_address || walk->page_address != address - skip) {
        walk->page_address = address - skip;
        if (!target_read(&walk->reader.target, walk->page_address, walk->page, TARGET_PAGE_SIZE))
            return false;
    }
    memcpy(walk->frame, walk->page + skip, span);
    return true;
}

/* Leaves the frame in walk->frame. */
static bool step_to(struct walk *walk, uint64_t address)
{
    if (address % 8 || address == walk->landmark)
        return false;
    walk->steps++;
    if (!(walk->steps & (walk->steps - 1)))
        walk->landmark = address;
    /* The view would keep a copy of it all. */
    if (walk->steps == (size_t)2 * MAX_PYTHON_FRAMES)
        walk->reader = reader_direct(&walk->reader);
    return copy_frame(walk, address);
}

/* The outer half of the frames is a ring, so that it ends up holding the outermost. */
static struct raw_python_frame *frame_at(const struct walk *walk, size_t index)
{
    if (index >= MAX_PYTHON_FRAMES)
        index = KEPT_AT_EACH_END + index % KEPT_AT_EACH_END;
    return &walk->out->frames.items[walk->first + index];
}

static uint64_t bytecode_of(const struct reader *reader, const uint8_t *copy, uint64_t code)
{
    const struct python_layout *layout = reader->layout;
    int32_t index = layout->frame_copy_index ? field_i32(copy, layout->frame_copy_index) : 0;
    if (index <= 0 || index > INT32_MAX / 16)
        return code + (uint64_t)layout->code_size;
    /* The array of the threads' copies begins with its size. */
    uint64_t copies = target_follow(&reader->target, code, layout->code_copies);
    return target_follow(&reader->target, copies, 8 + index * 8);
}

static struct raw_python_frame decode(const struct reader *reader, const uint8_t *copy,
                                      uint64_t address)
{
    const struct python_layout *layout = reader->layout;
    struct raw_python_frame frame = {
        .code = field_u64(copy, layout->frame_code) & ~(uint64_t)layout->reference_tag,
        .address = address,
        .previous = field_u64(copy, layout->frame_previous),
    };
    if (layout->instruction_unit) {
        frame.offset =
            (int64_t)field_i32(copy, layout->frame_instruction) * layout->instruction_unit;
        frame.is_idle = copy[layout->frame_state] != layout->state_running;
    } else {
        frame.offset = (int64_t)(field_u64(copy, layout->frame_instruction) -
                                 bytecode_of(reader, copy, frame.code));
        frame.is_generator = copy[layout->frame_owner] == layout->owner_generator;
    }
    return frame;
}

bool frames_read_one(const struct reader *reader, uint64_t address,
                     struct raw_python_frame *frame_ret)
{
    uint8_t copy[LAYOUT_MAX_SPAN];
    if (!target_read(&reader->target, address, copy, layout_frame_span(reader->layout)))
        return false;
    *frame_ret = decode(reader, copy, address);
    return frame_ret->code != 0;
}

/* Adds the frame that was just read. */
static bool add_frame(struct walk *walk, uint64_t address)
{
    struct raw_python_frame frame = decode(&walk->reader, walk->frame, address);
    frame.is_jitted = walk->next_is_jitted;
    walk->next_is_jitted = false;
    if (!frame.code ||
        (walk->count < MAX_PYTHON_FRAMES && !vector_append(&walk->out->frames, frame)))
        return false;
    *frame_at(walk, walk->count++) = frame;
    return true;
}

static bool is_kept(const struct walk *walk, size_t index)
{
    return index < KEPT_AT_EACH_END || index + KEPT_AT_EACH_END >= walk->count;
}

static void anchor_new_frames(struct walk *walk, uint64_t anchor)
{
    for (; walk->anchored < walk->count; walk->anchored++)
        if (is_kept(walk, walk->anchored))
            frame_at(walk, walk->anchored)->anchor = anchor;
}

/* Puts the ring in order behind a gap. */
static bool finish_deep_stack(struct walk *walk)
{
    size_t outer_count = walk->has_root ? KEPT_AT_EACH_END : 0;
    AUTO_FREE struct raw_python_frame *outer = calloc(outer_count + 1, sizeof(*outer));
    if (!outer || !vector_resize(&walk->out->frames, walk->first + MAX_PYTHON_FRAMES + 1))
        return false;
    for (size_t i = 0; i < outer_count; i++)
        outer[i + 1] = *frame_at(walk, walk->count - outer_count + i);
    memcpy(frame_at(walk, KEPT_AT_EACH_END), outer, (outer_count + 1) * sizeof(*outer));
    walk->out->frames.count = walk->first + KEPT_AT_EACH_END + 1 + outer_count;
    return true;
}

static bool read_cframe(const struct walk *walk, uint64_t address, struct cframe *cframe_ret)
{
    const struct python_layout *layout = walk->reader.layout;
    uint8_t copy[32];
    if (!target_read(&walk->reader.target, address, copy, (size_t)layout->cframe_previous + 8))
        return false;
    *cframe_ret = (struct cframe){address, field_u64(copy, layout->cframe_previous),
                                  field_u64(copy, layout->cframe_frame)};
    return true;
}

/* Frame objects, to 3.10 */

static bool walk_objects(struct walk *walk, uint64_t address)
{
    const struct python_layout *layout = walk->reader.layout;
    while (address && walk->steps < MAX_WALKED_FRAMES) {
        if (!step_to(walk, address) || !add_frame(walk, address))
            return false;
        address = field_u64(walk->frame, layout->frame_previous);
    }
    walk->has_root = !address;
    return true;
}

/* Gives the frames their CFrames in order, from `skipped` on, and counts the CFrames. */
static bool pair_cframes(struct walk *walk, size_t skipped, size_t *count_ret, uint64_t *last_ret)
{
    struct cframe cframe = {.previous = walk->state->cframe};
    for (*count_ret = 0; *count_ret < walk->count + 3; (*count_ret)++) {
        if (thread_state_holds(walk->state, cframe.previous))
            break;
        if (!read_cframe(walk, cframe.previous, &cframe))
            return false;
        size_t index = *count_ret - skipped;
        if (index < walk->count && is_kept(walk, index))
            frame_at(walk, index)->anchor = cframe.address;
        *last_ret = cframe.address;
    }
    return true;
}

static bool walk_paired(struct walk *walk, struct frames_hint *hint)
{
    uint64_t leaf = walk->state->frame;
    size_t count = 0;
    uint64_t outermost = 0;
    if (!walk_objects(walk, leaf) || !pair_cframes(walk, 0, &count, &outermost))
        return false;
    if (count == walk->count)
        hint->outermost_cframe = outermost;
    /* A CFrame too many is that of an evaluator that is starting, or else a greenlet's first. */
    if (count == walk->count + 1 && outermost == hint->outermost_cframe)
        return pair_cframes(walk, 1, &count, &outermost);
    if (count >= walk->count || !walk->has_root)
        return true;

    /* One too few: the leaf is just starting or ending, unless it runs. */
    if (count + 1 == walk->count && frame_at(walk, 0)->is_idle) {
        leaf = frame_at(walk, 0)->previous;
        walk->out->frames.count = walk->first;
        walk->count = walk->steps = walk->landmark = 0;
        return walk_objects(walk, leaf) && pair_cframes(walk, 0, &count, &outermost);
    }
    anchor_new_frames(walk, 0); /* throw() links generators that no evaluator runs. */
    return true;
}

/* Interpreter frames, from 3.11 */

/* Takes the frame that was just read, which is not an entry frame. */
static bool visit(struct walk *walk, uint64_t address, bool is_held)
{
    const struct thread_state *state = walk->state;
    if (walk->frame[walk->reader.layout->frame_owner] != OWNER_THREAD)
        return add_frame(walk, address);
    if (is_in_chunk(state, address)) {
        /* A frame may be popped just before it is unlinked. */
        if (is_held && address >= state->chunk_top)
            return !walk->count;
        if (walk->last_stacked &&
            (!is_in_chunk(state, walk->last_stacked) || walk->last_stacked <= address))
            return false;
    }
    walk->last_stacked = address;
    return add_frame(walk, address);
}

/* Each _PyCFrame runs the frames from its own current one down to that of the one before. */
static bool walk_cframes(struct walk *walk, bool is_held)
{
    const struct python_layout *layout = walk->reader.layout;
    struct cframe cframe;
    if (!read_cframe(walk, walk->state->cframe, &cframe))
        return false;
    for (size_t entered = 0; cframe.frame; entered++) {
        struct cframe outer;
        if (entered > walk->steps + 1 || !read_cframe(walk, cframe.previous, &outer))
            return false;
        for (uint64_t address = cframe.frame; address != outer.frame;) {
            if (!step_to(walk, address))
                return false;
            uint64_t previous = field_u64(walk->frame, layout->frame_previous);
            uint8_t owner = walk->frame[layout->frame_owner];
            bool is_shim = layout->owner_entry && owner >= layout->owner_entry;
            bool is_entry = layout->owner_entry ? is_shim : walk->frame[layout->frame_is_entry];
            /* In 3.11, throw() links generators that keep the mark of their last entry. */
            if (previous == outer.frame ? !is_entry : is_entry && owner != layout->owner_generator)
                return false;
            if (!is_shim && !visit(walk, address, is_held))
                return false;
            if (walk->steps >= MAX_WALKED_FRAMES)
                return true;
            address = previous;
        }
        anchor_new_frames(walk, cframe.address);
        cframe = outer;
    }
    walk->has_root = true;
    return true;
}

/* Takes the entry frame that was just read. It keeps the trace that called into the evaluator. */
static void visit_entry(struct walk *walk, uint64_t address)
{
    const struct python_layout *layout = walk->reader.layout;
    anchor_new_frames(walk, address);
    walk->next_is_jitted |=
        layout->thread_executor &&
        field_u64(walk->frame, layout->frame_locals) > (uint64_t)layout->reference_tag;
}

static bool walk_entry_frames(struct walk *walk, bool is_held)
{
    const struct python_layout *layout = walk->reader.layout;
    walk->next_is_jitted = walk->state->executor;
    for (uint64_t address = walk->state->frame; address;) {
        if (!step_to(walk, address))
            return false;
        if (walk->frame[layout->frame_owner] >= layout->owner_entry)
            visit_entry(walk, address);
        else if (!visit(walk, address, is_held))
            return false;
        if (walk->steps >= MAX_WALKED_FRAMES)
            return true;
        address = field_u64(walk->frame, layout->frame_previous);
    }
    walk->has_root = true;
    return walk->anchored == walk->count;
}

static bool walk_chain(struct walk *walk, bool is_held, struct frames_hint *hint)
{
    int chain = walk->reader.layout->chain;
    if (chain == CHAIN_ENTRY_FRAMES)
        return walk_entry_frames(walk, is_held);
    if (chain >= CHAIN_CFRAMES)
        return walk_cframes(walk, is_held);
    if (chain == CHAIN_PAIRED && is_held && walk->state->frame)
        return walk_paired(walk, hint);
    return walk_objects(walk, walk->state->frame);
}

bool frames_walk(const struct reader *reader, const struct thread_state *state, bool is_held,
                 struct frames_hint *hint, struct raw_python_stack *out)
{
    struct walk walk = {.reader = *reader, .state = state, .out = out, .first = out->frames.count};
    if (!walk_chain(&walk, is_held, hint) || (!walk.has_root && walk.count <= MAX_PYTHON_FRAMES))
        return false;
    return walk.count <= MAX_PYTHON_FRAMES || finish_deep_stack(&walk);
}

/*
 * Each stack is its parent's plus one location, so its view is its parent's taken one step on. That
 * makes the work linear in the size of the tree, whatever its depth.
 *
 * The mixed view, from the root:
 * - Until the interpreter is met everything is shown, so a program without Python is left whole.
 * - On meeting it, the C runtime's start-up frames are dropped. The first Python frame drops the
 *   interpreter's too. What remains is the host: a program or library that called into Python.
 * - From then on plumbing is hidden. Of the dispatchers and bridges only the first at the very end
 *   of a stack is shown, where the time is their own.
 *
 * In every view, what is inlined into the evaluator comes after the Python frames that it runs: the
 * bytecode asked for that work, and was not called by it. And a `.part` piece takes the place of
 * the frame that called it, since the two are one call of one function.
 *
 * Whether time is Python's or native does not depend on the view, nor on any function's name. The
 * innermost Python frame's instruction decides, unless it led straight into a library: an operator
 * on NumPy arrays is native too. Recordings that lack instructions go by the mixed view's last
 * frame.
 */
#include "convert/view.h"

#include "convert/role.h"

enum phase {
    PHASE_NATIVE,
    PHASE_INTERPRETER,
    PHASE_PYTHON,
};

struct state {
    uint32_t trunk;     /* The frames that callees will hang from. */
    uint32_t host;      /* What is left of the trunk once Python runs. */
    uint32_t evaluator; /* The location whose inlined frames are still to come, or 0. */
    uint32_t tip;       /* A frame to show only if nothing follows, or 0. */
    uint32_t head;      /* The function that ends the trunk, if it may go on in a part; or 0. */
    uint8_t phase;
    uint8_t instruction;       /* Of the last Python frame: enum index_instruction. */
    bool has_left_interpreter; /* Since the last Python frame. */
    bool runs_python;
};

struct viewer {
    struct importer *importer;
    const struct index *index;
    struct tree *stacks;
    enum frame_view view;
    uint8_t *roles;     /* By function. */
    bool *is_support;   /* By module: see role_is_support. */
    bool *is_evaluator; /* By location. */
};

static uint32_t function_at(const struct viewer *viewer, const struct index_location *location,
                            uint32_t depth)
{
    return viewer->index->frames.items[location->first_frame + depth].function;
}

static enum role role_at(const struct viewer *viewer, const struct index_location *location,
                         uint32_t depth)
{
    return viewer->roles[function_at(viewer, location, depth)];
}

static bool is_shown(const struct viewer *viewer, const struct state *state, enum role role)
{
    if (viewer->view == VIEW_ALL || role == ROLE_PYTHON || role == ROLE_MARKER)
        return true;
    if (viewer->view == VIEW_PYTHON || role == ROLE_KERNEL)
        return false;
    return role == ROLE_BRIDGE ? state->phase == PHASE_NATIVE
                               : role != ROLE_DISPATCH && role != ROLE_PLUMBING;
}

static void enter_phase(const struct viewer *viewer, struct state *state, enum role role)
{
    enum phase phase = role == ROLE_PYTHON ? PHASE_PYTHON
                       : role >= ROLE_WORK ? PHASE_INTERPRETER
                                           : PHASE_NATIVE;
    if (phase <= state->phase)
        return;
    state->phase = phase;
    if (viewer->view == VIEW_MIXED)
        state->trunk = state->host;
}

static void drop_last_frame(const struct viewer *viewer, struct state *state)
{
    const struct tree_node *nodes = viewer->stacks->nodes.items;
    if (nodes[state->host].item == nodes[state->trunk].item)
        state->host = nodes[state->host].parent;
    state->trunk = nodes[state->trunk].parent;
}

static void judge_time(const struct viewer *viewer, struct state *state,
                       const struct index_location *location, uint32_t function)
{
    enum role role = viewer->roles[function];
    if (role == ROLE_PYTHON) {
        state->instruction = location->instruction;
        state->runs_python = location->instruction != INSTRUCTION_NATIVE_CALL;
        state->has_left_interpreter = false;
    } else if (state->instruction == INSTRUCTION_UNKNOWN) {
        state->runs_python &= role >= ROLE_DISPATCH || role == ROLE_KERNEL || role == ROLE_MARKER;
    } else if (role >= ROLE_LIBRARY && role <= ROLE_BRIDGE && !state->has_left_interpreter) {
        state->runs_python &= viewer->is_support[viewer->index->functions.items[function].module];
        state->has_left_interpreter = true;
    }
}

/* Returns whether the frame is shown. */
static bool add_frame(const struct viewer *viewer, struct state *state,
                      const struct index_location *location, uint32_t depth, bool is_inlined)
{
    uint32_t function = function_at(viewer, location, depth);
    bool is_part = location->is_part && depth == 0;
    if (is_part && state->head == function)
        drop_last_frame(viewer, state);
    state->head = 0;
    enum role role = viewer->roles[function];
    enter_phase(viewer, state, role);
    judge_time(viewer, state, location, function);
    if (!is_shown(viewer, state, role)) {
        bool is_tip = state->trunk == TREE_ROOT ||
                      (!state->tip && (role == ROLE_DISPATCH || role == ROLE_BRIDGE));
        if (is_tip && viewer->view == VIEW_MIXED)
            state->tip = import_frame(viewer->importer, location, depth, false);
        return false;
    }
    uint32_t frame = import_frame(viewer->importer, location, depth, is_inlined);
    state->trunk = tree_child(viewer->stacks, state->trunk, frame);
    state->tip = 0;
    /* A part that calls itself does recurse. */
    state->head = is_part ? 0 : function;
    bool is_start_up = role == ROLE_WORK || (role == ROLE_RUNTIME && state->host == TREE_ROOT);
    if (viewer->view == VIEW_MIXED && state->phase != PHASE_PYTHON && !is_start_up)
        state->host = tree_child(viewer->stacks, state->host, frame);
    return true;
}

static void add_frames(const struct viewer *viewer, struct state *state, uint32_t location_id,
                       uint32_t first_depth)
{
    const struct index_location *location = &viewer->index->locations.items[location_id];
    bool is_inlined = false;
    for (uint32_t depth = first_depth; depth < location->frame_count; depth++)
        is_inlined |= add_frame(viewer, state, location, depth, is_inlined);
}

static void leave_evaluator(const struct viewer *viewer, struct state *state)
{
    add_frames(viewer, state, state->evaluator, 1);
    state->evaluator = 0;
}

static void add_location(const struct viewer *viewer, struct state *state, uint32_t location_id)
{
    const struct index_location *location = &viewer->index->locations.items[location_id];
    enum role role = role_at(viewer, location, 0);
    if (role != ROLE_PYTHON && role != ROLE_MARKER)
        leave_evaluator(viewer, state);
    if (viewer->is_evaluator[location_id]) {
        add_frame(viewer, state, location, 0, false);
        state->evaluator = location_id;
    } else {
        add_frames(viewer, state, location_id, 0);
    }
}

static struct viewed_stack finish(const struct viewer *viewer, struct state state)
{
    leave_evaluator(viewer, &state);
    if (state.trunk == TREE_ROOT && !state.tip)
        state.tip = profile_add_marker(viewer->importer->profile, "[no Python frames]");
    return (struct viewed_stack){
        .stack = state.tip ? tree_child(viewer->stacks, state.trunk, state.tip) : state.trunk,
        .is_native = !state.runs_python,
    };
}

static void find_evaluators(const struct viewer *viewer)
{
    const struct index *index = viewer->index;
    vector_for_each (stack, &index->stacks) {
        if (!stack->parent ||
            role_at(viewer, &index->locations.items[stack->location], 0) != ROLE_PYTHON)
            continue;
        uint32_t caller = index->stacks.items[stack->parent].location;
        viewer->is_evaluator[caller] =
            role_at(viewer, &index->locations.items[caller], 0) >= ROLE_WORK;
    }
}

struct error *view_stacks(struct importer *importer, enum frame_view view,
                          struct viewed_stack **stacks_ret)
{
    const struct index *index = importer->index;
    AUTO_FREE uint8_t *roles = calloc(index->functions.count, 1);
    AUTO_FREE bool *is_support = calloc(index->modules.count, sizeof(bool));
    AUTO_FREE bool *is_evaluator = calloc(index->locations.count, sizeof(bool));
    AUTO_FREE struct state *states = calloc(index->stacks.count, sizeof(*states));
    AUTO_FREE struct viewed_stack *stacks = calloc(index->stacks.count, sizeof(*stacks));
    if (!roles || !is_support || !is_evaluator || !states || !stacks)
        return error_no_memory();
    for (size_t id = 1; id < index->functions.count; id++)
        roles[id] = (uint8_t)role_of(index, &index->functions.items[id]);
    for (size_t id = 1; id < index->modules.count; id++)
        is_support[id] = role_is_support(index, &index->modules.items[id]);
    struct viewer viewer = {importer,   index,       &importer->profile->stacks, view, roles,
                            is_support, is_evaluator};
    find_evaluators(&viewer);
    for (size_t id = 1; id < index->stacks.count; id++) {
        states[id] = states[index->stacks.items[id].parent];
        add_location(&viewer, &states[id], index->stacks.items[id].location);
        stacks[id] = finish(&viewer, states[id]);
    }
    *stacks_ret = TAKE(stacks);
    return profile_error(importer->profile);
}

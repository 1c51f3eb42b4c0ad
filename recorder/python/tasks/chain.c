/*
 * A suspended coroutine has what it awaits on top of its value stack. A suspended greenlet keeps
 * its innermost frame, which is linked to its callers as a thread's is.
 */
#include "recorder/python/tasks/chain.h"

#include "formats/base/duration.h"

#define MAX_LINKS 4096

/* The variables of asyncio.sleep and of SQLAlchemy's greenlet_spawn that are looked through. */
#define SEARCHED_VARIABLES 8

/* Fields of a greenlet before 2.0, and later of its C++ state, counted from its top frame. */
enum {
    OLD_GREENLET_TOP_FRAME = 7,
    OLD_GREENLET_STACK_START = -7,
    GREENLET_STATE = 2,
    GREENLET_STACK_START = -6,
    GREENLET_CONTEXT = -1,
    /* The top frame follows the exception state and others, whose size varies by release. */
    FIRST_TOP_FRAME = 8,
    LAST_TOP_FRAME = 22,
};

static bool add_frame(struct reading *reading, uint64_t address, struct raw_python_frame *frame_ret)
{
    const struct python_layout *layout = reading->reader.layout;
    reading_follow(reading, address, layout->frame_code);
    reading_follow(reading, address, layout->frame_instruction);
    reading->evidence->holds = reading->evidence->holds &&
                               reading->stack.frames.count < MAX_LINKS &&
                               frames_read_one(&reading->reader, address, frame_ret) &&
                               vector_append(&reading->stack.frames, *frame_ret);
    return reading->evidence->holds;
}

/* Greenlets */

/* Whether the bounds of a stack and a context come before a greenlet's top frame. */
static bool has_known_neighbours(const struct reader *reader, uint64_t field)
{
    uint64_t start = target_follow(&reader->target, field, GREENLET_STACK_START * 8);
    uint64_t stop = target_follow(&reader->target, field, GREENLET_STACK_START * 8 + 8);
    uint64_t context = target_follow(&reader->target, field, GREENLET_CONTEXT * 8);
    return start && start < stop &&
           (!context ||
            type_has_name(reader, object_type(reader, context), "_contextvars.Context") ||
            type_has_name(reader, object_type(reader, context), "Context"));
}

/* The address of the field that holds the top frame; 0 if that is not known yet. */
static uint64_t find_top_frame(struct reading *reading, uint64_t greenlet, bool is_old)
{
    const struct reader *reader = &reading->reader;
    if (is_old)
        return greenlet + (uint64_t)object_field(reader, OLD_GREENLET_TOP_FRAME);
    uint64_t state = reading_field(reading, greenlet, GREENLET_STATE);
    int *known = &reading->libraries->greenlet_top_frame;
    for (int at = FIRST_TOP_FRAME * 8; state && !*known && at <= LAST_TOP_FRAME * 8; at += 8) {
        if (reading_kind(reading, target_follow(&reader->target, state, at)).kind != KIND_FRAME)
            continue;
        if (has_known_neighbours(reader, state + (uint64_t)at))
            *known = at;
        else
            reading->libraries->troubles |= TROUBLE_GREENLET_LAYOUT;
    }
    reading->facts.is_gone |= !state;
    return state && *known ? state + (uint64_t)*known : 0;
}

static void add_callers(struct reading *reading, uint64_t address)
{
    const struct python_layout *layout = reading->reader.layout;
    struct raw_python_stack *stack = &reading->stack;
    size_t first = stack->frames.count;
    struct raw_python_frame frame;
    while (address && add_frame(reading, address, &frame)) {
        /* 3.15 ends each chain with a frame that runs nothing. */
        uint8_t owner =
            (uint8_t)target_follow(&reading->reader.target, address, layout->frame_owner);
        stack->frames.count -= layout->owner_entry && owner >= layout->owner_entry;
        address = reading_follow(reading, address, layout->frame_previous);
    }
    for (size_t last = stack->frames.count; first + 1 < last; first++, last--) {
        frame = stack->frames.items[first];
        stack->frames.items[first] = stack->frames.items[last - 1];
        stack->frames.items[last - 1] = frame;
    }
}

enum task_status chain_read_greenlet(struct reading *reading, uint64_t greenlet)
{
    const struct reader *reader = &reading->reader;
    uint64_t size = target_follow(&reader->target, reading_kind(reading, greenlet).type,
                                  reader->layout->type_basic_size);
    bool is_old = size > (uint64_t)object_field(reader, OLD_GREENLET_TOP_FRAME);
    uint64_t field = find_top_frame(reading, greenlet, is_old);
    if (!field) {
        reading->facts.is_unwatched = true;
        return TASK_ENDED;
    }
    int start = (is_old ? OLD_GREENLET_STACK_START : GREENLET_STACK_START) * 8;
    reading->native_stack = reading_follow(reading, field, start);
    uint64_t top = reading_follow(reading, field, 0);
    if (!reading->native_stack)
        return TASK_ENDED;
    if (!top)
        return TASK_EXECUTING;
    if (!is_old && !reading->context)
        reading->context = reading_follow(reading, field, GREENLET_CONTEXT * 8);
    reading->evidence->holds &= reading_kind(reading, top).kind == KIND_FRAME;
    /* From 3.11 a frame object only points to the frame, after its f_back. */
    add_callers(reading,
                reader->layout->chain >= CHAIN_CFRAMES ? reading_field(reading, top, 1) : top);
    return TASK_WAITING;
}

/* Coroutines */

/* From 3.11 a coroutine holds its frame. These are its gi_frame_state, which each version shifts.
 */
static enum task_status state_of(int minor, int8_t state, bool *delegates_ret)
{
    int created = minor >= 15 ? 0 : minor >= 13 ? -3 : -2;
    int executing = minor >= 15 ? 4 : 0;
    *delegates_ret = state > created + (minor >= 13);
    return state == executing ? TASK_EXECUTING : state > executing ? TASK_ENDED : TASK_WAITING;
}

/* Adds the coroutine's frame. `delegates_ret` is false if it is known to await nothing. */
static enum task_status add_coroutine(struct reading *reading, uint64_t coroutine,
                                      struct raw_python_frame *frame_ret, bool *delegates_ret)
{
    const struct reader *reader = &reading->reader;
    int minor = layout_minor(reader->layout);
    if (minor < 11) {
        uint64_t address = reading_field(reading, coroutine, 0);
        if (!address || !add_frame(reading, address, frame_ret))
            return TASK_ENDED;
        reading_follow(reading, address, reader->layout->frame_state);
        *delegates_ret = frame_ret->offset >= 0;
        return frame_ret->is_idle ? TASK_WAITING : TASK_EXECUTING;
    }
    /* The state is the last of four flags, just before the frame. 3.11 has one more field. */
    int flags = minor == 11 ? 7 : 6;
    enum task_status state =
        state_of(minor, (int8_t)(reading_field(reading, coroutine, flags) >> 24), delegates_ret);
    uint64_t address = coroutine + (uint64_t)object_field(reader, flags + 1);
    size_t words = reading->evidence->words.count;
    if (state == TASK_ENDED || !add_frame(reading, address, frame_ret))
        return TASK_ENDED;
    /* Its instruction will have moved on. */
    if (state == TASK_EXECUTING)
        reading->evidence->words.count = words + 1;
    return state;
}

static uint64_t find_variable(struct reading *reading, uint64_t frame, enum kind kind)
{
    const struct reader *reader = &reading->reader;
    uint64_t start = frame_values_start(reader, frame);
    uint64_t end =
        MIN_OF(frame_values_end(reader, frame), start + SEARCHED_VARIABLES * UINT64_C(8));
    for (uint64_t at = start; at < end; at += 8) {
        uint64_t value = frame_value(reader, at);
        if (reading_kind(reading, value).kind == kind) {
            reading_follow(reading, at, 0);
            return value;
        }
    }
    return 0;
}

/* A loop that is blocked runs no timers, so only the clock tells that a sleep is over. */
static void find_due_time(struct reading *reading, uint64_t frame)
{
    const struct reader *reader = &reading->reader;
    /* On Windows the loop may go by another clock than ours. */
    uint64_t timer = reader->layout->ident_is_tid ? 0 : find_variable(reading, frame, KIND_TIMER);
    if (!timer)
        return;
    struct kind_facts facts = reading_kind(reading, timer);
    /* In uvloop's it is the last field. */
    int offset = facts.members[0];
    if (!offset)
        offset =
            (uint16_t)target_follow(&reader->target, facts.type, reader->layout->type_basic_size) -
            8;
    uint64_t when = reading_follow(reading, timer, offset);
    if (reading_kind(reading, when).kind != KIND_FLOAT)
        return;
    uint64_t bits = reading_field(reading, when, 0);
    double seconds;
    memcpy(&seconds, &bits, sizeof(seconds));
    if (seconds > 0 && seconds < UINT32_MAX)
        reading->facts.due_ns = (uint64_t)(seconds * NS_PER_S);
}

/* Takes a suspended frame that was just added, and returns what it awaits. */
static uint64_t follow_await(struct reading *reading, const struct raw_python_frame *frame)
{
    const struct reader *reader = &reading->reader;
    if (reading_code_is(reading, frame->code, "sleep"))
        find_due_time(reading, frame->address);
    /* SQLAlchemy runs plain code in a greenlet, and awaits on its behalf. */
    if (reading_code_is(reading, frame->code, "greenlet_spawn")) {
        uint64_t greenlet = find_variable(reading, frame->address, KIND_GREENLET);
        if (greenlet && chain_read_greenlet(reading, greenlet) == TASK_EXECUTING)
            reading->evidence->holds = false;
    }
    /* From 3.15 an index lies above it. */
    uint64_t depth = layout_minor(reader->layout) >= 15 ? 16 : 8;
    reading_follow(reading, frame->address, frame_stack_field(reader->layout));
    uint64_t end = frame_values_end(reader, frame->address);
    if (end < frame_values_start(reader, frame->address) + depth)
        return 0;
    reading_follow(reading, end - depth, 0);
    return frame_value(reader, end - depth);
}

/* It has a code object but no frame, so its line is not known. */
static uint64_t add_cython_coroutine(struct reading *reading, uint64_t coroutine,
                                     const struct kind_facts *facts)
{
    struct raw_python_frame frame = {.is_generator = true};
    frame.code = facts->members[1] ? reading_follow(reading, coroutine, facts->members[1]) : 0;
    if (object_is(&reading->reader, frame.code, OBJECT_CODE))
        reading->evidence->holds &= vector_append(&reading->stack.frames, frame);
    return reading_follow(reading, coroutine, facts->members[0]);
}

enum task_status chain_read(struct reading *reading, uint64_t coroutine)
{
    uint64_t link = coroutine;
    for (int count = 0; link && reading->evidence->holds; count++) {
        struct kind_facts facts = reading_follow_kind(reading, link);
        reading->evidence->holds &= count < MAX_LINKS;
        if (facts.kind == KIND_WRAPPER) {
            link = reading_field(reading, link, 0);
        } else if (facts.kind == KIND_CYTHON) {
            link = add_cython_coroutine(reading, link, &facts);
        } else if (facts.kind == KIND_COROUTINE) {
            struct raw_python_frame frame = {0};
            bool delegates = false;
            enum task_status state = add_coroutine(reading, link, &frame, &delegates);
            if (reading->facts.root_frame) {
                reading->evidence->holds &= state == TASK_WAITING;
            } else {
                reading->facts.root_frame = frame.address;
                reading->facts.root_code = frame.code;
            }
            if (state != TASK_WAITING)
                return state;
            link = delegates ? follow_await(reading, &frame) : 0;
        } else {
            break;
        }
    }
    return TASK_WAITING;
}

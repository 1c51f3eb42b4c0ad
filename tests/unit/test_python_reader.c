/* Each test runs on every row of the layout table. */
#include "tests/unit/fake_python.h"
#include "tests/unit/unit.h"

/* The last event that filled the slot. */
static struct event slot_event(const struct os_process *process, enum event_type type,
                               uint32_t slot)
{
    struct event found = {0};
    struct event event;
    for (size_t at = 0; at < process->events.size;) {
        at += event_get(process->events.data + at, process->events.size - at, &event);
        if (event.type == type &&
            (type == EVENT_FUNCTION ? event.function.slot : event.tag_set.slot) == slot)
            found = event;
    }
    assert_int_equal(found.type, type);
    return found;
}

static const char *name_at(const struct os_process *process, size_t index)
{
    assert_true(index < process->stack.frames.count);
    uint32_t slot = process->stack.frames.items[index].function;
    return slot_event(process, EVENT_FUNCTION, slot).function.name.data;
}

/* root calls middle, which calls leaf through C. */
static struct os_process *three_frames(const struct layout_row *row, uint64_t frames_ret[3])
{
    struct os_process *process = fake_create(row, 8);
    frames_ret[0] = fake_call(process, fake_code(process, "root"), true);
    frames_ret[1] = fake_call(process, fake_code(process, "middle"), false);
    frames_ret[2] = fake_call(process, fake_code(process, "leaf"), true);
    assert_true(fake_attach(process));
    return process;
}

TEST(reads_frames_names_and_tags)
{
    for (const struct layout_row *row = layout_rows; row < layout_rows + layout_row_count; row++) {
        uint64_t frames[3];
        bool is_paused;
        struct os_process *process = three_frames(row, frames);
        assert_true(python_poll(process->python, &is_paused));
        assert_false(python_poll(process->python, &is_paused));
        python_refresh_names(process->python);
        assert_string_equal(python_thread_name(process->thread), "worker");
        for (int is_peek = 1; is_peek >= 0; is_peek--) {
            assert_true(fake_read(process, is_peek));
            assert_int_equal(process->stack.frames.count, 3);
            assert_string_equal(name_at(process, 0), "leaf");
            assert_string_equal(name_at(process, 2), "root");
            assert_int_equal(process->stack.frames.items[1].offset, 8);
            assert_true(process->stack.holds_gil);
        }
        const struct python_frame *read = process->stack.frames.items;
        assert_int_equal(read[0].anchor < read[1].anchor, row->layout.chain >= CHAIN_PAIRED);
        assert_int_equal(read[1].anchor < read[2].anchor, row->layout.chain == CHAIN_PAIRED);
        struct bytes tags = slot_event(process, EVENT_TAG_SET, process->stack.tag_set).tag_set.tags;
        assert_int_equal(tags.size, sizeof("route\0/\0zone\0a"));
        assert_memory_equal(tags.data, "route\0/\0zone\0a", tags.size);
        fake_destroy(process);
    }
}

TEST(a_broken_link_is_torn)
{
    for (const struct layout_row *row = layout_rows; row < layout_rows + layout_row_count; row++) {
        for (int damage = 0; damage < 5; damage++) {
            const struct python_layout *layout = &row->layout;
            uint64_t frames[3];
            struct os_process *process = three_frames(row, frames);
            const struct {
                int field;
                uint64_t value;
            } damages[] = {
                {layout->frame_previous, frames[2]},    {layout->frame_previous, 0xdead0000},
                {layout->frame_code, process->runtime}, {layout->frame_code, 0},
                {layout->frame_instruction, 0x7fff},
            };
            fake_put(process, frames[1], damages[damage].field, damages[damage].value);
            assert_false(fake_read(process, false));
            assert_false(fake_read(process, true));
            fake_destroy(process);
        }
    }
}

TEST(a_chain_that_stops_short_of_an_entry_is_torn)
{
    for (const struct layout_row *row = layout_rows; row < layout_rows + layout_row_count; row++) {
        uint64_t frames[3];
        struct os_process *process = three_frames(row, frames);
        fake_put(process, frames[1], row->layout.frame_previous, 0);
        assert_int_equal(fake_read(process, false), row->layout.chain < CHAIN_CFRAMES);
        fake_destroy(process);
    }
}

TEST(code_in_a_reused_place_gets_its_own_name)
{
    for (const struct layout_row *row = layout_rows; row < layout_rows + layout_row_count; row++) {
        struct os_process *process = fake_create(row, 8);
        uint64_t code = fake_code(process, "red");
        fake_call(process, code, true);
        assert_true(fake_attach(process) && fake_read(process, false));
        size_t announced = process->events.size;
        assert_true(fake_read(process, false));
        assert_int_equal(process->events.size, announced);
        fake_replace_code(process, code, "tan");
        assert_true(fake_read(process, false));
        assert_string_equal(name_at(process, 0), "tan");
        fake_destroy(process);
    }
}

/* The probe's copy of a frame is read after the thread has gone on. */
TEST(code_that_has_been_freed_is_not_named)
{
    for (const struct layout_row *row = layout_rows; row < layout_rows + layout_row_count; row++) {
        if (row->layout.is_free_threaded)
            continue;
        struct os_process *process = fake_create(row, 8);
        uint64_t code = fake_code(process, "gone");
        fake_call(process, code, true);
        assert_true(fake_attach(process));
        fake_put(process, code, 0, 0);
        assert_false(fake_read(process, false));
        fake_put(process, code, 0, FAKE_BASE);
        assert_false(fake_read(process, false));
        fake_put(process, code, 0, UINT64_C(0x00050000c0000000)); /* Immortal, with flags. */
        assert_true(fake_read(process, false));
        assert_string_equal(name_at(process, 0), "gone");
        fake_destroy(process);
    }
}

TEST(slots_are_reused_but_never_within_a_snapshot)
{
    struct os_process *process = fake_create(&layout_rows[layout_row_count - 1], 8);
    uint64_t code = fake_code(process, "passing");
    fake_call(process, fake_code(process, "lasting"), true);
    fake_call(process, code, false);
    assert_true(fake_attach(process));
    for (size_t i = 0; i < EVENT_MAX_SLOTS + 100; i++) {
        fake_replace_code(process, code, i % 2 ? "odd" : "even");
        assert_true(fake_read(process, false));
        const struct python_frame *frames = process->stack.frames.items;
        assert_true(frames[0].function < EVENT_MAX_SLOTS);
        assert_int_not_equal(frames[0].function, frames[1].function);
    }
    assert_string_equal(name_at(process, 0), "odd");
    assert_string_equal(name_at(process, 1), "lasting");
    fake_destroy(process);
}

static void check_depth(const struct layout_row *row, size_t depth)
{
    struct os_process *process = fake_create(row, depth);
    uint64_t inner = fake_code(process, "inner");
    fake_call(process, fake_code(process, "root"), true);
    for (size_t i = 2; i < depth; i++)
        fake_call(process, inner, i % 100 == 0);
    fake_call(process, fake_code(process, "leaf"), false);
    assert_true(fake_attach(process) && fake_read(process, false));
    size_t count = process->stack.frames.count;
    const struct python_frame *frames = process->stack.frames.items;
    assert_int_equal(count, depth > 16384 ? 16385 : depth);
    assert_int_equal(frames[8192].function == PYTHON_FRAME_GAP, depth > 16384);
    assert_string_equal(name_at(process, 0), "leaf");
    assert_string_equal(name_at(process, count - 2), "inner");
    assert_string_equal(name_at(process, count - 1), "root");
    for (size_t i = 1; i < count && row->layout.chain >= CHAIN_PAIRED; i++)
        assert_true(i == 8192 || (frames[i].anchor && frames[i].anchor >= frames[i - 1].anchor));
    fake_destroy(process);
}

TEST(both_ends_of_a_deep_stack_are_kept)
{
    for (const struct layout_row *row = layout_rows; row < layout_rows + layout_row_count; row++) {
        check_depth(row, 16384);
        check_depth(row, 16385);
        check_depth(row, 35001);
    }
}

TEST(a_deleted_thread_state_is_not_read)
{
    for (const struct layout_row *row = layout_rows; row < layout_rows + layout_row_count; row++) {
        const struct python_layout *layout = &row->layout;
        uint64_t frames[3];
        uint64_t interpreter;
        struct os_process *process = three_frames(row, frames);
        assert_true(fake_read(process, false));
        assert_true(os_process_read(process,
                                    process->thread_state + (uint64_t)layout->thread_interpreter,
                                    &interpreter, sizeof(interpreter)));
        fake_put(process, interpreter, layout->interpreter_threads, 0);
        if (layout->thread_status)
            fake_put(process, process->thread_state, layout->thread_status, 0);
        else if (layout->runtime_current)
            fake_put(process, process->runtime, layout->runtime_current, 0);
        fake_put(process, FAKE_BASE, 8, 0);
        assert_true(fake_read(process, false));
        assert_int_equal(process->stack.frames.count, 0);
        assert_false(process->stack.holds_gil);
        fake_destroy(process);
    }
}

TEST(a_forked_child_is_read_once_it_has_its_own_id)
{
    for (const struct layout_row *row = layout_rows; row < layout_rows + layout_row_count; row++) {
        const struct python_layout *layout = &row->layout;
        uint64_t frames[3];
        struct os_process *process = three_frames(row, frames);
        if (layout->thread_tid)
            fake_put(process, process->thread_state, layout->thread_tid, FAKE_TID - 1);
        fake_put(process, process->kernel_tid, 0, FAKE_TID - 1);
        assert_true(fake_read(process, false));
        fake_put(process, process->kernel_tid, 0, FAKE_TID);
        assert_true(fake_read(process, false));
        assert_int_equal(process->stack.frames.count, 3);
        fake_destroy(process);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_frames_names_and_tags),
        cmocka_unit_test(a_broken_link_is_torn),
        cmocka_unit_test(a_chain_that_stops_short_of_an_entry_is_torn),
        cmocka_unit_test(code_in_a_reused_place_gets_its_own_name),
        cmocka_unit_test(code_that_has_been_freed_is_not_named),
        cmocka_unit_test(slots_are_reused_but_never_within_a_snapshot),
        cmocka_unit_test(both_ends_of_a_deep_stack_are_kept),
        cmocka_unit_test(a_deleted_thread_state_is_not_read),
        cmocka_unit_test(a_forked_child_is_read_once_it_has_its_own_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

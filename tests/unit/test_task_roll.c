/* Which task a running frame is taken for. A wrong one would join it to a stranger's awaiter. */
#include "recorder/python/tasks/roll.h"
#include "tests/unit/unit.h"

#define FRAMES UINT64_C(0x7f0000100000)
#define CODES UINT64_C(0x7f0000200000)
#define TASKS UINT64_C(0x7f0000300000)

static uint64_t announce(struct roll *roll, uint64_t address, struct task_facts facts)
{
    AUTO_VECTOR task_vector changed = {0};
    struct task *task = roll_get(roll, address);
    assert_true(task && vector_append(&changed, task));
    task->news = calloc(1, sizeof(*task->news));
    assert_non_null(task->news);
    task->news->facts = facts;
    task->news->facts.state = TASK_WAITING;
    task->evidence.holds = true;
    roll->look++;
    roll_announce(roll, &changed, 0);
    return task->id;
}

static void neighbours_in_memory_are_told_apart(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer events = {0};
    CLEANUP(roll_deinit) struct roll roll = {.events = &events};
    for (uint64_t at = 0; at < 4096; at += 16) {
        struct task_facts facts = {.identity = 1, .root_frame = FRAMES + at, .root_code = CODES};
        uint64_t id = announce(&roll, TASKS + at, facts);
        assert_int_equal(roll_find_root(&roll, FRAMES + at, CODES), id);
    }
    for (uint64_t frame = FRAMES; frame < FRAMES + 4096; frame += 16) {
        for (uint64_t code = CODES + 16; code < CODES + 4096; code += 16)
            assert_int_equal(roll_find_root(&roll, frame, code), 0);
    }
}

static void only_the_same_task_keeps_a_root_that_it_does_not_show(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer events = {0};
    CLEANUP(roll_deinit) struct roll roll = {.events = &events};
    struct task_facts facts = {.identity = 1, .root_frame = FRAMES, .root_code = CODES};
    uint64_t first = announce(&roll, TASKS, facts);
    announce(&roll, TASKS, (struct task_facts){.identity = 1});
    assert_int_equal(roll_find_root(&roll, FRAMES, CODES), first);
    uint64_t second = announce(&roll, TASKS, (struct task_facts){.identity = 2});
    assert_int_not_equal(roll_find_root(&roll, FRAMES, CODES), second);
}

static void other_code_in_the_same_frame_is_another_task(void **state)
{
    (void)state;
    AUTO_BUFFER struct buffer events = {0};
    CLEANUP(roll_deinit) struct roll roll = {.events = &events};
    struct task_facts facts = {.identity = 1, .root_frame = FRAMES, .root_code = CODES};
    uint64_t first = announce(&roll, TASKS, facts);
    facts.root_code += 16;
    uint64_t second = announce(&roll, TASKS, facts);
    assert_int_not_equal(first, second);
    assert_int_not_equal(roll_find_root(&roll, FRAMES, CODES), second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(neighbours_in_memory_are_told_apart),
        cmocka_unit_test(only_the_same_task_keeps_a_root_that_it_does_not_show),
        cmocka_unit_test(other_code_in_the_same_frame_is_another_task),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

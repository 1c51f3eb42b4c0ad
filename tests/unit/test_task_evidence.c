/* What a reading of a task rests on. A word that is left out can hide a change. */
#include "recorder/python/interpreter.h"
#include "recorder/python/tasks/awaiter.h"
#include "recorder/python/tasks/chain.h"
#include "tests/unit/fake_python.h"
#include "tests/unit/unit.h"

/* An object that is neither a coroutine nor a future is read, and then another takes its place. */
static void assert_rests_on_type(void (*read)(struct reading *reading, uint64_t object))
{
    for (const struct layout_row *row = layout_rows; row < layout_rows + layout_row_count; row++) {
        struct os_process *process = fake_create(row, 8);
        uint64_t object = fake_code(process, "gone");
        fake_call(process, fake_code(process, "root"), true);
        assert_true(fake_attach(process));
        struct libraries libraries = {0};
        struct evidence evidence = {.holds = true};
        struct evidence_check check = {0};
        read(&(struct reading){.reader = python_reader(process->python, NULL),
                               .libraries = &libraries,
                               .evidence = &evidence},
             object);
        assert_true(evidence.holds);

        fake_put(process, object, process->layout->object_type, process->dict_type);
        evidence_check_add(&check, &evidence);
        evidence_check_run(&check, process);
        assert_false(evidence.holds);

        evidence_check_deinit(&check);
        vector_deinit(&evidence.words);
        kinds_deinit(&libraries.kinds);
        fake_destroy(process);
    }
}

static void read_chain(struct reading *reading, uint64_t object)
{
    assert_int_equal(chain_read(reading, object), TASK_WAITING);
}

static void read_future(struct reading *reading, uint64_t object)
{
    assert_true(future_is_pending(reading, object));
}

/* Otherwise a chain is cut short, and the tasks that it awaits are joined to the wrong frame. */
TEST(the_end_of_a_chain_rests_on_its_type)
{
    assert_rests_on_type(read_chain);
}

TEST(a_wait_rests_on_the_type_of_its_future)
{
    assert_rests_on_type(read_future);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_end_of_a_chain_rests_on_its_type),
        cmocka_unit_test(a_wait_rests_on_the_type_of_its_future),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

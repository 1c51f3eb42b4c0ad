/* Which readings of a resident size are taken and saved, on a made-up clock. */
#include "formats/base/duration.h"
#include "recorder/core/resident_pace.h"
#include "tests/unit/unit.h"

#define ROUND_NS (10 * NS_PER_MS)
#define MEGABYTE UINT64_C(1000000)

struct rig {
    struct resident_pace pace;
    uint64_t now_ns;
    unsigned readings;
    unsigned saves;
};

static void run_round(struct rig *rig, uint64_t bytes, bool has_run)
{
    rig->now_ns += ROUND_NS;
    if (!resident_pace_is_due(&rig->pace, rig->now_ns, has_run))
        return;
    rig->readings++;
    rig->saves += resident_pace_count(&rig->pace, rig->now_ns, bytes);
}

static void a_steady_process_is_saved_once_and_a_sleeper_read_once(void **state)
{
    (void)state;
    struct rig steady = {0};
    struct rig sleeper = {0};
    for (uint64_t round = 0; round < 1000; round++) {
        run_round(&steady, 100 * MEGABYTE + round % 7 * 4096, true);
        run_round(&sleeper, 100 * MEGABYTE, round == 0);
    }
    assert_int_equal(steady.saves, 1);
    assert_int_equal(sleeper.readings, 1);
}

static void a_new_peak_is_saved_at_once_and_a_sawtooth_seldom(void **state)
{
    (void)state;
    struct rig rig = {0};
    for (uint64_t round = 0; round < 1000; round++)
        run_round(&rig, (round % 2 ? 100 : 200) * MEGABYTE, true);
    assert_in_range(rig.saves, 100, 200);
    for (uint64_t bytes = 202 * MEGABYTE; bytes < 250 * MEGABYTE; bytes += 2 * MEGABYTE) {
        run_round(&rig, bytes, true);
        assert_int_equal(rig.pace.saved_bytes, bytes);
    }
}

static void a_fall_just_before_a_sleep_is_saved_later(void **state)
{
    (void)state;
    struct rig rig = {0};
    run_round(&rig, 100 * MEGABYTE, true);
    run_round(&rig, 0, true); /* A reading that failed. */
    run_round(&rig, 99 * MEGABYTE, true);
    assert_int_equal(rig.pace.saved_bytes, 100 * MEGABYTE);
    for (int round = 0; round < 100; round++)
        run_round(&rig, 99 * MEGABYTE, false);
    assert_int_equal(rig.pace.saved_bytes, 99 * MEGABYTE);
    assert_int_equal(rig.saves, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_process_is_saved_once_and_a_sleeper_read_once),
        cmocka_unit_test(a_new_peak_is_saved_at_once_and_a_sawtooth_seldom),
        cmocka_unit_test(a_fall_just_before_a_sleep_is_saved_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

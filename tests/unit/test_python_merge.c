/*
 * A native stack is written root first, one letter a frame: E is the evaluator, C its cold part,
 * and anything else another function. In a result, digits are Python frames, counted from the leaf.
 */
#include "recorder/python/merge.h"
#include "tests/unit/unit.h"

#define STACK_BOTTOM 0x10000
#define FRAME_SIZE 0x100
#define GAP (-1)

struct merge_case {
    enum python_placement placement;
    const char *native; /* A leading ? stands for an unwinding that failed. */
    int hosts[6];       /* Of each Python frame: its native frame, from 1 at the leaf; or GAP. */
    const char *expected;
};

static void build_native(const char *letters, struct native_stack *native)
{
    native->is_complete = *letters != '?';
    letters += !native->is_complete;
    for (size_t i = 0; i < strlen(letters); i++) {
        char letter = letters[strlen(letters) - 1 - i];
        uint64_t start = STACK_BOTTOM + i * FRAME_SIZE;
        uint64_t size = letter == 'E' || letter == 'C' ? FRAME_SIZE : FRAME_SIZE / 2;
        uint64_t pc = letter == 'E' ? 0x1500 : 0x3000 + (uint64_t)letter;
        assert_true(
            vector_append(&native->frames, (struct native_frame){pc, start, start + size, i > 0}));
    }
}

static void check(const struct merge_case *test)
{
    struct interpreter_event interpreter = {
        .evaluator_start = 0x1000, .evaluator_end = 0x2000, .placement = test->placement};
    struct native_stack native = {0};
    struct python_frame python[6] = {0};
    size_t count = 0;
    for (; test->hosts[count]; count++) {
        if (test->hosts[count] == GAP)
            python[count].function = PYTHON_FRAME_GAP;
        else
            python[count].anchor = STACK_BOTTOM + (uint64_t)(test->hosts[count] - 1) * FRAME_SIZE;
    }
    if (test->native)
        build_native(test->native, &native);

    struct merged_stack merged = {0};
    char result[32] = "";
    assert_true(python_merge(&interpreter, test->native ? &native : NULL, python, count, &merged));
    for (size_t i = 0; i < merged.frames.count; i++) {
        struct merged_frame frame = merged.frames.items[i];
        if (frame.kind == MERGED_NATIVE && test->native)
            result[i] = test->native[strlen(test->native) - 1 - frame.index];
        else /* The markers: truncated, unwind failed, unsampled, no Python, unmatched. */
            result[i] = (frame.kind == MERGED_PYTHON ? "012345" : " ~? -!")[frame.index];
    }
    assert_string_equal(result, test->expected);
    vector_deinit(&merged.frames);
    vector_deinit(&native.frames);
}

TEST(places_frames)
{
    static const struct merge_case cases[] = {
        {PLACE_BY_ANCHOR, "mExEy", {2, 4, 4}, "mE21xE0y"},
        {PLACE_BY_ANCHOR, "mExEy", {4}, "mE0xEy"},
        {PLACE_BY_ANCHOR, "mEy", {2, GAP, 2}, "mE2~0y"},
        {PLACE_BY_ANCHOR, "?xEy", {2, 9, 9}, "21?xE0y"},
        {PLACE_BY_ANCHOR, "mEy", {2, 9}, "mEy!10"},
        {PLACE_BY_ANCHOR, "?", {2}, "0?"},
        {PLACE_BY_ANCHOR, "?xy", {0}, "?xy"},
        {PLACE_BY_ANCHOR, NULL, {1, GAP, 1}, "2~0"},
        {PLACE_BY_ANCHOR, NULL, {0}, "-"},
        {PLACE_BY_COUNT, "mExEy", {1, 1}, "mE1xE0y"},
        {PLACE_BY_COUNT, "mExE", {1}, "mE0xE"},
        {PLACE_BY_COUNT, "mxExCxEy", {1, 1, 1}, "mxE2xC1xE0y"},
        {PLACE_BY_COUNT, "mExCy", {1, 1}, "mE1xC0y"},
        {PLACE_BY_COUNT, "mExy", {1, 1}, "mExy!10"},
        {PLACE_BY_COUNT, "mExExEy", {1}, "mExExEy!0"},
        {PLACE_BY_COUNT, "?xEy", {1, 1}, "1?xE0y"},
        {PLACE_BY_COUNT, "mExExExEy", {1, GAP, 1}, "mE2xExE~xE0y"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        check(&cases[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(places_frames)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The coding of SMPL payloads. */
#include "formats/raw/sample_block.h"
#include "tests/unit/unit.h"

#define AUTO_BLOCK CLEANUP(sample_block_deinit)

/* Worked out from docs/raw-format.md. */
static const uint8_t known_payload[] = {
    0,    2,                       /* The mark. */
    5,    2,  3,    4, 4,          /* Frames 5 and 6, stacks 3 to 6, four samples. */
    29,   38,                      /* Owners and kinds: 7 and 1, 9 and 2. */
    0xac, 2,  4,                   /* Offsets: 300, 4. */
    3,    1,                       /* Branches: 3 to 5, and 6. */
    0,    3,  0,    0,             /* Their parents: none, 3. */
    0,    4,  1,    0,             /* Frames: 5, 2, 3, 6. */
    4,    1,  0,    0,             /* Threads: 2, 1, 1, 1. */
    100,  20, 0x58, 0, 0, 0, 2, 0, /* Times: 50, 60, 360, 360. */
    1,    62, 0,    1,             /* Wall times: 50, 60, 60, 0. */
    45,   0,  0,    0,             /* CPU times. */
    3,    0,  0,    0,             /* States. */
    0,    1,  0,    0,             /* Tag sets. */
    1,    0,  1,                   /* Gaps: the tip 5, two exceptions, the tip 6. */
    0,    2,  0,    0,             /* Exceptions: 5 again, 1. */
};

static const uint8_t version_1_payload[] = {
    5,    2,   3, 2, 2, /* Frames 5 and 6, stacks 3 and 4, two samples. */
    1,    2,            /* Kinds. */
    7,    9,            /* Owners. */
    0xac, 2,   4,       /* Offsets: 300, 4. */
    3,    1,            /* Parents: none, 3. */
    5,    6,            /* Frames. */
    4,    1,            /* Threads: 2, 1. */
    100,  20,           /* Times: 50, 60. */
    0,    100,          /* Wall times: 50, 60. */
    45,   0,            /* CPU times. */
    3,    0,            /* States. */
    8,    1,            /* Stacks: 4, 3. */
    0,    1,            /* Tag sets. */
};

/* Half of them are among the `count` from `first` on, where the coding has its short cuts. */
static uint32_t random_id(uint64_t *seed, uint32_t first, size_t count)
{
    return (uint32_t)(random_bits(seed) % 2 ? first + random_bits(seed) % count
                                            : random_magnitude(seed, 24));
}

static struct sample_block random_block(uint64_t *seed, size_t most_rows)
{
    struct sample_block block = {.first_frame_id = 1 + (uint32_t)random_magnitude(seed, 23),
                                 .first_stack_id = 1 + (uint32_t)random_magnitude(seed, 23)};
    assert_true(vector_resize(&block.frames, random_bits(seed) % most_rows));
    assert_true(vector_resize(&block.stacks, random_bits(seed) % most_rows));
    assert_true(vector_resize(&block.samples, random_bits(seed) % most_rows));
    vector_for_each (frame, &block.frames) {
        frame->kind = random_bits(seed) % 4;
        frame->owner = (uint32_t)random_magnitude(seed, 24);
        frame->offset = random_magnitude(seed, 64);
    }
    uint32_t id = block.first_stack_id;
    vector_for_each (stack, &block.stacks) {
        stack->parent =
            random_bits(seed) % 2 ? id - 1 : (uint32_t)(random_magnitude(seed, 24) % id);
        stack->frame = random_id(seed, block.first_frame_id, 4);
        id++;
    }
    vector_for_each (sample, &block.samples) {
        sample->thread = random_magnitude(seed, 64);
        sample->time_us = random_magnitude(seed, 53);
        sample->wall_us = random_magnitude(seed, 53);
        sample->cpu_us = random_magnitude(seed, 53);
        sample->state = random_bits(seed) % 8;
        sample->stack = random_id(seed, block.first_stack_id, block.stacks.count + 1);
        sample->tag_set = (uint32_t)random_magnitude(seed, 24);
    }
    return block;
}

static void check_same(const struct sample_block *got, const struct sample_block *expected)
{
    assert_int_equal(got->first_frame_id, expected->first_frame_id);
    assert_int_equal(got->first_stack_id, expected->first_stack_id);
    assert_int_equal(got->frames.count, expected->frames.count);
    assert_int_equal(got->stacks.count, expected->stacks.count);
    assert_int_equal(got->samples.count, expected->samples.count);
    assert_memory_equal(got->frames.items, expected->frames.items,
                        got->frames.count * sizeof(struct raw_frame));
    assert_memory_equal(got->stacks.items, expected->stacks.items,
                        got->stacks.count * sizeof(struct raw_stack));
    for (size_t i = 0; i < got->samples.count; i++)
        assert_memory_equal(&got->samples.items[i], &expected->samples.items[i],
                            offsetof(struct raw_sample, tag_set) + sizeof(uint32_t));
}

TEST(version_1_is_read)
{
    struct raw_frame frames[] = {{RAW_FRAME_RETURN, 7, 300}, {RAW_FRAME_PYTHON, 9, 4}};
    struct raw_stack stacks[] = {{0, 5}, {3, 6}};
    struct raw_sample samples[] = {{2, 50, 50, 45, 3, 4, 0}, {1, 60, 60, 0, 0, 3, 1}};
    struct sample_block expected = {5, 3, {frames, 2, 2}, {stacks, 2, 2}, {samples, 2, 2}};
    AUTO_BLOCK struct sample_block decoded = {0};
    assert_ok(sample_block_decode(&decoded, version_1_payload, sizeof(version_1_payload)));
    check_same(&decoded, &expected);
}

TEST(the_coding_is_the_documented_one)
{
    struct raw_frame frames[] = {{RAW_FRAME_RETURN, 7, 300}, {RAW_FRAME_PYTHON, 9, 4}};
    struct raw_stack stacks[] = {{0, 5}, {3, 2}, {4, 3}, {3, 6}};
    struct raw_sample samples[] = {{2, 50, 50, 45, 3, 5, 0},
                                   {1, 60, 60, 0, 0, 5, 1},
                                   {1, 360, 60, 0, 0, 1, 0},
                                   {1, 360, 0, 0, 0, 6, 0}};
    struct sample_block expected = {5, 3, {frames, 2, 2}, {stacks, 4, 4}, {samples, 4, 4}};

    AUTO_BUFFER struct buffer payload = {0};
    sample_block_encode(&expected, &payload);
    assert_int_equal(payload.size, sizeof(known_payload));
    assert_memory_equal(payload.data, known_payload, sizeof(known_payload));

    AUTO_BLOCK struct sample_block decoded = {0};
    assert_ok(sample_block_decode(&decoded, known_payload, sizeof(known_payload)));
    check_same(&decoded, &expected);
}

TEST(random_blocks_round_trip)
{
    uint64_t seed = 5;
    AUTO_BLOCK struct sample_block decoded = {0};
    for (int round = 0; round < 1000; round++) {
        AUTO_BLOCK struct sample_block block = random_block(&seed, 40);
        AUTO_BUFFER struct buffer payload = {0};
        sample_block_encode(&block, &payload);
        assert_ok(sample_block_decode(&decoded, payload.data, payload.size));
        check_same(&decoded, &block);
    }
}

TEST(a_payload_cut_at_any_byte_is_refused)
{
    uint64_t seed = 6;
    AUTO_BLOCK struct sample_block block = random_block(&seed, 40);
    AUTO_BUFFER struct buffer payload = {0};
    sample_block_encode(&block, &payload);
    for (size_t size = 0; size < payload.size; size++)
        assert_error(sample_block_decode(&block, payload.data, size), "SMPL chunk is malformed");
}

/* What the header promises of any block that was accepted. */
static void check_safe(const struct sample_block *block)
{
    vector_for_each (frame, &block->frames)
        assert_in_range(frame->kind, 0, RAW_FRAME_MARKER);
    uint32_t id = block->first_stack_id;
    vector_for_each (stack, &block->stacks)
        assert_true(stack->parent < id++);
    vector_for_each (sample, &block->samples) {
        assert_in_range(sample->time_us, 0, INT64_MAX / 1000);
        assert_in_range(sample->wall_us, 0, INT64_MAX / 1000);
        assert_in_range(sample->stack, 0, SAMPLE_BLOCK_MAX_ID);
    }
}

static void change_every_byte(const uint8_t *original, size_t size)
{
    AUTO_BLOCK struct sample_block block = {0};
    AUTO_BUFFER struct buffer payload = {0};
    buffer_put(&payload, original, size);
    assert_false(payload.failed);
    size_t accepted = 0;
    for (size_t at = 0; at < size; at++) {
        for (int value = 0; value < 256; value++) {
            payload.data[at] = (uint8_t)value;
            struct error *error = sample_block_decode(&block, payload.data, size);
            if (!error)
                check_safe(&block);
            accepted += !error;
            error_free(error);
        }
        payload.data[at] = original[at];
    }
    assert_true(accepted > size);
}

TEST(a_payload_with_any_byte_changed_is_refused_or_safe)
{
    change_every_byte(known_payload, sizeof(known_payload));
    change_every_byte(version_1_payload, sizeof(version_1_payload));
}

TEST(false_counts_are_refused_before_they_cost_memory)
{
    static const uint64_t headers[][5] = {
        {1, SAMPLE_BLOCK_MAX_ROWS, 1, 0, 0}, {1, 0, 1, SAMPLE_BLOCK_MAX_ROWS, 0},
        {1, 0, 1, 0, SAMPLE_BLOCK_MAX_ROWS}, {1, 0, 1, 0, UINT64_MAX / 7 + 1},
        {SAMPLE_BLOCK_MAX_ID, 2, 1, 0, 0},   {0, 1, 1, 0, 0},
    };
    for (size_t i = 0; i < ARRAY_COUNT(headers); i++) {
        AUTO_BUFFER struct buffer payload = {0};
        for (int field = 0; field < 5; field++)
            buffer_put_varint(&payload, headers[i][field]);
        buffer_put_u64(&payload, 0);
        AUTO_BLOCK struct sample_block block = {0};
        assert_error(sample_block_decode(&block, payload.data, payload.size), "malformed");
        assert_int_equal(block.frames.capacity + block.stacks.capacity + block.samples.capacity, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_is_read),
        cmocka_unit_test(the_coding_is_the_documented_one),
        cmocka_unit_test(random_blocks_round_trip),
        cmocka_unit_test(a_payload_cut_at_any_byte_is_refused),
        cmocka_unit_test(a_payload_with_any_byte_changed_is_refused_or_safe),
        cmocka_unit_test(false_counts_are_refused_before_they_cost_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

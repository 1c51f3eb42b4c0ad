/* The buffer that builds bytes and the cursor that reads them. */
#include "formats/base/buffer.h"
#include "formats/base/cursor.h"
#include "tests/unit/unit.h"

TEST(integers_have_the_documented_bytes)
{
    static const uint8_t expected[] = {4, 3, 2, 1, 0x7f, 0xac, 0x02, 0, 1, 2, 3};
    AUTO_BUFFER struct buffer out = {0};
    buffer_put_u32(&out, 0x01020304);
    buffer_put_varint(&out, 127);
    buffer_put_varint(&out, 300);
    buffer_put_zigzag(&out, 0);
    buffer_put_zigzag(&out, -1);
    buffer_put_zigzag(&out, 1);
    buffer_put_zigzag(&out, -2);
    assert_int_equal(out.size, sizeof(expected));
    assert_memory_equal(out.data, expected, sizeof(expected));
}

static void check_round_trip(uint64_t value)
{
    AUTO_BUFFER struct buffer out = {0};
    buffer_put_varint(&out, value);
    buffer_put_zigzag(&out, (int64_t)value);
    buffer_put_u64(&out, value);
    buffer_put_u32(&out, (uint32_t)value);
    struct cursor in = cursor_over(out.data, out.size);
    assert_int_equal(cursor_varint(&in), value);
    assert_int_equal(cursor_zigzag(&in), value);
    assert_int_equal(cursor_u64(&in), value);
    assert_int_equal(cursor_u32(&in), (uint32_t)value);
    assert_int_equal(cursor_left(&in), 0);
    assert_ok(cursor_error(&in, "it"));
}

TEST(integers_round_trip)
{
    for (int bit = 0; bit < 64; bit++) {
        check_round_trip(UINT64_C(1) << bit);
        check_round_trip((UINT64_C(1) << bit) - 1);
        check_round_trip(UINT64_MAX << bit);
    }
    uint64_t seed = 1;
    for (int i = 0; i < 10000; i++)
        check_round_trip(random_magnitude(&seed, 64));
}

TEST(sleb128_extends_the_sign)
{
    static const uint8_t bytes[] = {0x02, 0x7e, 0xff, 0x00, 0x81, 0x7f, 0x80, 0x80,
                                    0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x7f};
    struct cursor in = cursor_over(bytes, sizeof(bytes));
    assert_int_equal(cursor_sleb128(&in), 2);
    assert_int_equal(cursor_sleb128(&in), -2);
    assert_int_equal(cursor_sleb128(&in), 127);
    assert_int_equal(cursor_sleb128(&in), -127);
    assert_int_equal(cursor_sleb128(&in), INT64_MIN);
    assert_false(in.failed);
}

TEST(a_failed_read_sticks_and_keeps_its_offset)
{
    struct cursor in = cursor_over("\1\2\3\4\5", 5);
    assert_int_equal(cursor_u16(&in), 0x0201);
    assert_int_equal(cursor_u32(&in), 0);
    assert_int_equal(cursor_u8(&in), 0);
    assert_int_equal(cursor_varint(&in), 0);
    cursor_seek(&in, 0);
    assert_null(cursor_bytes(&in, 1));
    assert_error(cursor_error(&in, "the note"), "the note is malformed at offset 2");
}

TEST(values_that_do_not_end_are_refused)
{
    uint8_t bytes[11];
    memset(bytes, 0x80, sizeof(bytes));
    bytes[10] = 0;
    for (size_t size = 0; size <= sizeof(bytes); size++) {
        struct cursor in = cursor_over(bytes, size);
        assert_int_equal(cursor_varint(&in), 0);
        assert_true(in.failed);
    }
    struct cursor in = cursor_over("ab\0cd", 5);
    assert_string_equal(cursor_string(&in), "ab");
    assert_null(cursor_string(&in));
    assert_true(in.failed);
}

TEST(huge_sizes_do_not_wrap)
{
    struct cursor in = cursor_over("abc", 3);
    cursor_seek(&in, 2);
    assert_null(cursor_bytes(&in, UINT64_MAX));
    assert_true(in.failed);

    AUTO_BUFFER struct buffer out = {0};
    buffer_put_string(&out, "abc");
    assert_null(buffer_room(&out, SIZE_MAX - 1));
    buffer_put_string(&out, "def");
    assert_int_equal(out.size, 3);
    assert_error(buffer_error(&out), "out of memory");
}

TEST(printf_fits_at_every_length)
{
    for (int width = 1; width < 300; width++) {
        AUTO_BUFFER struct buffer out = {0};
        buffer_put_string(&out, "<");
        buffer_printf(&out, "%*d>", width, 7);
        assert_int_equal(out.size, width + 2);
        assert_string_equal(buffer_string(&out) + width, "7>");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_have_the_documented_bytes),
        cmocka_unit_test(integers_round_trip),
        cmocka_unit_test(sleb128_extends_the_sign),
        cmocka_unit_test(a_failed_read_sticks_and_keeps_its_offset),
        cmocka_unit_test(values_that_do_not_end_are_refused),
        cmocka_unit_test(huge_sizes_do_not_wrap),
        cmocka_unit_test(printf_fits_at_every_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

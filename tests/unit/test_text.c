/* Text that is shown to users or typed by them. */
#include <errno.h>

#include "formats/base/duration.h"
#include "formats/base/text.h"
#include "tests/unit/unit.h"

TEST(every_character_round_trips)
{
    AUTO_BUFFER struct buffer out = {0};
    for (uint32_t character = 0; character <= 0x10ffff; character++) {
        buffer_clear(&out);
        text_put_character(&out, character);
        uint32_t decoded;
        size_t length = text_decode((const char *)out.data, out.size, &decoded);
        bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
        assert_int_equal(length, is_surrogate ? 0 : out.size);
        assert_true(is_surrogate || decoded == character);
    }
}

TEST(printable_text_has_no_controls_or_invalid_bytes)
{
    static const char *const cases[][2] = {
        {"caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x90\x8d", "caf\xc3\xa9 \xe2\x82\xac \xf0\x9f\x90\x8d"},
        {"\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},                   /* The one-character form of ESC [. */
        {"\xc0\xaf", "\\xc0\\xaf"},                   /* Overlong. */
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* Past the last character. */
        {"\xe2(\xe2\x82", "\\xe2(\\xe2\\x82"},        /* Cut short. */
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        AUTO_BUFFER struct buffer out = {0};
        text_put_printable(&out, cases[i][0], strlen(cases[i][0]));
        assert_string_equal(buffer_string(&out), cases[i][1]);
    }
}

TEST(shell_words_are_quoted_when_they_need_it)
{
    static const char *const cases[][2] = {
        {"out/run.raw", "out/run.raw"}, {"", "''"}, {"my run", "'my run'"}, {"$(id)", "'$(id)'"},
        {"it's", "'it'\\''s'"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        AUTO_BUFFER struct buffer out = {0};
        text_put_shell_word(&out, cases[i][0]);
        assert_string_equal(buffer_string(&out), cases[i][1]);
    }
}

TEST(base_names_come_from_paths_of_any_system)
{
    assert_string_equal(text_base_name("/usr/lib/os.py"), "os.py");
    assert_string_equal(text_base_name("C:\\Python/Lib\\os.py"), "os.py");
    assert_string_equal(text_base_name("/srv/caf\\xe9.py"), "caf\\xe9.py");
    assert_string_equal(text_base_name("<string>"), "<string>");
}

TEST(durations_are_read_with_their_units)
{
    static const struct {
        const char *text;
        uint64_t ms;
    } cases[] = {{"30", 30000}, {"1.5s", 1500},  {"500ms", 500},    {"2m", 120000},
                 {".25", 250},  {"1h", 3600000}, {"2 min", 120000}, {"0", 0}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        uint64_t ns = 1;
        assert_ok(duration_parse(cases[i].text, &ns));
        assert_int_equal(ns, cases[i].ms * NS_PER_MS);
    }
}

TEST(what_is_no_duration_is_refused)
{
    static const char *const cases[] = {"",    "s",    ".",     "-1",  "inf",
                                        "nan", "0x10", "1.2.3", "1,5", "5 apples"};
    uint64_t ns;
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_error(duration_parse(cases[i], &ns), "is not a time");
    assert_error(duration_parse("99999999999999999999999h", &ns), "limit of ten years");
}

TEST(a_wrapped_error_keeps_its_cause)
{
    struct error *error = error_wrap(error_errno(ENOENT, "cannot open %s", "%n"), "step %d", 2);
    assert_int_equal(error->system_error, ENOENT);
    assert_error(error, "step 2: cannot open %n: No such file or directory");
    assert_error(error_wrap(error_no_memory(), "step 3"), "step 3: out of memory");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_character_round_trips),
        cmocka_unit_test(printable_text_has_no_controls_or_invalid_bytes),
        cmocka_unit_test(shell_words_are_quoted_when_they_need_it),
        cmocka_unit_test(base_names_come_from_paths_of_any_system),
        cmocka_unit_test(durations_are_read_with_their_units),
        cmocka_unit_test(what_is_no_duration_is_refused),
        cmocka_unit_test(a_wrapped_error_keeps_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

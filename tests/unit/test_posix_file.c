/* Opening untrusted paths and writing whole files. Each test runs in an empty folder. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/file.h"
#include "tests/unit/unit.h"

static int enter_folder(void **state)
{
    *state = strdup("test_posix_file-XXXXXX");
    return *state && mkdtemp(*state) ? chdir(*state) : -1;
}

/* Fails if anything else was left, such as a temporary file. */
static int leave_folder(void **state)
{
    AUTO_FREE char *folder = *state;
    unlink("file");
    unlink("link");
    return chdir("..") || rmdir(folder);
}

static void write_file(const char *path, const char *text, bool is_private, bool commit)
{
    CLEANUP(pending_file_deinit) struct pending_file file = {0};
    assert_ok(pending_file_init(&file, path, is_private));
    assert_ok(file_write_all(file.fd, path, text, strlen(text)));
    if (commit)
        assert_ok(pending_file_commit(&file));
}

static void check_content(const char *path, const char *text)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size = 0;
    char content[16] = "";
    assert_ok(file_open_regular(path, &fd, &size));
    assert_int_equal(size, strlen(text));
    assert_true(file_read_at(fd, 0, content, size));
    assert_string_equal(content, text);
    assert_false(file_read_at(fd, 1, content, size));
}

TEST(an_abandoned_write_leaves_the_old_file)
{
    write_file("file", "never", false, false);
    assert_int_equal(access("file", F_OK), -1);
    write_file("file", "old", false, true);
    write_file("file", "newer", false, false);
    check_content("file", "old");
}

TEST(writing_through_a_link_keeps_the_link)
{
    write_file("file", "old", false, true);
    assert_int_equal(symlink("file", "link"), 0);
    write_file("link", "newer", false, true);
    check_content("file", "newer");
    assert_true(file_is_same("link", "file"));
    assert_false(file_is_same("link", "."));
}

TEST(a_private_file_is_closed_to_others)
{
    struct stat status;
    umask(0);
    write_file("file", "secret", true, true);
    assert_int_equal(stat("file", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

TEST(only_regular_files_are_opened_for_untrusted_paths)
{
    int fd;
    uint64_t size;
    assert_int_equal(mkfifo("file", 0600), 0);
    assert_error(file_open_regular("file", &fd, &size), "file is not a regular file");
    assert_error(file_open_regular(".", &fd, &size), ". is not a regular file");
    assert_error(file_open_regular("/dev/null", &fd, &size), "/dev/null is not a regular file");
    assert_error(file_open_regular("link", &fd, &size), "cannot open link: No such file");
    assert_int_equal(fd, -1);
}

TEST(failed_writes_name_the_path_and_the_cause)
{
    CLEANUP(pending_file_deinit) struct pending_file file = {0};
    assert_error(pending_file_init(&file, "no/file", false), "cannot write no/file: No such file");
    pending_file_deinit(&file);
    assert_ok(pending_file_init(&file, "/dev/full", false));
    assert_error(file_write_all(file.fd, file.path, "x", 1), "cannot write /dev/full: No space");
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(an_abandoned_write_leaves_the_old_file),
        IN_FOLDER(writing_through_a_link_keeps_the_link),
        IN_FOLDER(a_private_file_is_closed_to_others),
        IN_FOLDER(only_regular_files_are_opened_for_untrusted_paths),
        IN_FOLDER(failed_writes_name_the_path_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

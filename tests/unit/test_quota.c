/* Finding CPU quotas, in folders that are laid out as the kernel lays out cgroups. */
#include <stdio.h>
#include <sys/stat.h>

#include "recorder/linux/quota.h"
#include "tests/unit/unit.h"

#define MOUNT "cgroups-for-test"

static void put(const char *group, const char *name, const char *text)
{
    char path[128];
    snprintf(path, sizeof(path), MOUNT "%s", group);
    mkdir(path, 0700);
    snprintf(path, sizeof(path), MOUNT "%s/%s", group, name);
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* -1 if no quota applies. */
static int64_t throttled(const char *lines)
{
    struct os_quota *quota = quota_find(lines, MOUNT);
    int64_t ns = quota ? (int64_t)os_quota_throttled_time(quota) : -1;
    os_quota_close(quota);
    return ns;
}

TEST(version_2_adds_up_the_ancestors_that_have_a_limit)
{
    put("", "cpu.stat", "usage_usec 1\n");
    put("/pod", "cpu.max", "50000 100000\n");
    put("/pod", "cpu.stat", "usage_usec 9\nnr_throttled 4\nthrottled_usec 300\n");
    put("/pod/free", "cpu.max", "max 100000\n");
    put("/pod/free", "cpu.stat", "usage_usec 9\nthrottled_usec 7000\n");
    put("/pod/free/app", "cpu.max", "20000 100000\n");
    put("/pod/free/app", "cpu.stat", "usage_usec 9\nthrottled_usec 20\n");
    assert_int_equal(throttled("0::/pod/free/app\n"), 320000);
    assert_int_equal(throttled("1:name=systemd:/x\n0::/pod/free\n"), 300000);
    assert_int_equal(throttled("0::/podium\n"), -1);
    assert_int_equal(throttled("0::/\n"), -1);
    assert_int_equal(throttled("3:cpuset:/pod\n"), -1);
}

TEST(version_1_is_found_where_a_container_mounts_its_own_group)
{
    put("", "cpu.stat", "usage_usec 1\n");
    put("/cpu", "cpu.cfs_quota_us", "50000\n");
    put("/cpu", "cpu.stat", "nr_periods 9\nnr_throttled 4\nthrottled_time 300\n");
    assert_int_equal(throttled("3:cpuset:/\n2:cpu,cpuacct:/docker/abc\n0::/\n"), 300);
    assert_int_equal(throttled("1:cpu:/\n"), 300);
    put("/cpu", "cpu.cfs_quota_us", "-1\n");
    assert_int_equal(throttled("1:cpu:/\n"), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_2_adds_up_the_ancestors_that_have_a_limit),
        cmocka_unit_test(version_1_is_found_where_a_container_mounts_its_own_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

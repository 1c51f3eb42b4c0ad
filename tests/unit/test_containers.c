/* The vector, the map and the interner, each held against a plain array. */
#include "formats/base/interner.h"
#include "formats/base/map.h"
#include "formats/base/vector.h"
#include "tests/unit/unit.h"

enum {
    KEYS = 500,
    STEPS = 100000,
};

static int compare_ints(const void *first, const void *second)
{
    return *(const int *)first - *(const int *)second;
}

TEST(a_vector_grows_sorts_and_zeroes)
{
    AUTO_VECTOR VECTOR(int) numbers = {0};
    vector_sort(&numbers, compare_ints);
    for (int i = KEYS; i > 0; i--)
        assert_true(vector_append(&numbers, i));
    vector_sort(&numbers, compare_ints);
    int visited = 0;
    vector_for_each (number, &numbers)
        assert_int_equal(*number, ++visited);
    assert_int_equal(visited, KEYS);

    assert_true(vector_resize(&numbers, 1));
    assert_true(vector_resize(&numbers, 3));
    assert_memory_equal(numbers.items, ((int[]){1, 0, 0}), 3 * sizeof(int));
}

TEST(a_vector_refuses_a_size_that_overflows)
{
    AUTO_VECTOR VECTOR(uint64_t) numbers = {0};
    assert_true(vector_append(&numbers, 7));
    assert_false(vector_reserve(&numbers, SIZE_MAX / 8 + 2));
    assert_memory_equal(numbers.items, &(uint64_t){7}, 8);
}

/* In the model, 0 stands for an absent key. Keys are spread like page addresses. */
static void check_map(const struct map *map, const uint64_t model[KEYS])
{
    size_t count = 0;
    for (uint64_t i = 0; i < KEYS; i++) {
        const uint64_t *value = map_find(map, i << 12);
        assert_int_equal(value != NULL, model[i] != 0);
        assert_int_equal(value ? *value : 0, model[i]);
        count += model[i] != 0;
    }
    assert_int_equal(map->count, count);
    map_for_each (entry, map) {
        assert_int_equal(entry->value, model[entry->key >> 12]);
        count--;
    }
    assert_int_equal(count, 0);
}

TEST(a_map_agrees_with_an_array)
{
    CLEANUP(map_deinit) struct map map = {0};
    uint64_t model[KEYS] = {0};
    uint64_t seed = 2;
    for (uint64_t step = 0; step < STEPS; step++) {
        if (step % 97 == 0)
            check_map(&map, model);
        uint64_t i = random_bits(&seed) % KEYS;
        model[i] = random_bits(&seed) % 3 ? step + 1 : 0;
        if (model[i])
            assert_true(map_put(&map, i << 12, model[i]));
        else
            map_remove(&map, i << 12);
    }
    map_clear(&map);
    check_map(&map, (uint64_t[KEYS]){0});
}

TEST(a_map_never_holds_the_free_mark)
{
    CLEANUP(map_deinit) struct map map = {0};
    assert_true(map_put(&map, 1, 1));
    assert_false(map_put(&map, MAP_NO_KEY, 1));
    assert_null(map_find(&map, MAP_NO_KEY));
    map_remove(&map, MAP_NO_KEY);
    assert_int_equal(map.count, 1);
}

/* The keys are runs of NULs, which differ in nothing but their length. */
TEST(an_interner_numbers_keys_by_first_appearance)
{
    static const char zeroes[KEYS + 1];
    CLEANUP(interner_deinit) struct interner interner = {0};
    uint32_t model[KEYS];
    memset(model, 0xff, sizeof(model));
    uint32_t count = 0;
    uint64_t seed = 3;
    for (int step = 0; step < STEPS / 10; step++) {
        size_t size = random_bits(&seed) % KEYS;
        assert_int_equal(interner_find(&interner, zeroes, size), model[size]);
        if (model[size] == INTERNER_NONE)
            model[size] = count++;
        assert_int_equal(interner_add(&interner, zeroes, size), model[size]);
        assert_int_equal(interner_size(&interner, model[size]), size);
        assert_int_equal(interner_count(&interner), count);
    }
}

/* Among so many keys of one length, some share their 32-bit hash. */
TEST(an_interner_tells_colliding_keys_apart)
{
    CLEANUP(interner_deinit) struct interner interner = {0};
    for (uint64_t key = 0; key < 300000; key++)
        assert_int_equal(interner_add(&interner, &key, sizeof(key)), key);
    uint32_t id = interner_add_string(&interner, "name");
    assert_string_equal(interner_get(&interner, id), "name");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vector_grows_sorts_and_zeroes),
        cmocka_unit_test(a_vector_refuses_a_size_that_overflows),
        cmocka_unit_test(a_map_agrees_with_an_array),
        cmocka_unit_test(a_map_never_holds_the_free_mark),
        cmocka_unit_test(an_interner_numbers_keys_by_first_appearance),
        cmocka_unit_test(an_interner_tells_colliding_keys_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

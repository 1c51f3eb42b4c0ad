/* Two libraries take turns at one address, while the code map reads their paths and heads. */
#include "recorder/space/code_map.h"
#include "tests/unit/unit.h"

#define BASE 0x10000U
#define READS_IN_A_REFRESH 4

struct os_process {
    char library;   /* Its path, its inode, and every byte of its head. */
    unsigned swaps; /* A bit for each read to come: whether the other library is loaded first. */
    unsigned known_lists; /* Readings after which os_process_mappings_changed would say no. */
};

static char begin_read(struct os_process *process)
{
    if (process->swaps & 1)
        process->library = process->library == 'a' ? 'b' : 'a';
    process->swaps >>= 1;
    return process->library;
}

uint64_t os_now_ns(void)
{
    return 1;
}

bool os_process_read(struct os_process *process, uint64_t address, void *into, size_t size)
{
    memset(into, begin_read(process), size);
    return address == BASE;
}

bool os_process_read_mappings(struct os_process *process, struct os_mappings *mappings)
{
    process->known_lists += !mappings->only_confirms;
    char path[] = {begin_read(process), 0};
    struct os_mapping mapping = {.kind = OS_MAPPING_FILE,
                                 .start = BASE,
                                 .end = 2 * BASE,
                                 .base = BASE,
                                 .inode = (uint64_t)path[0]};
    if (!vector_append(&mappings->list, mapping))
        return false;
    mappings->list.items[mappings->list.count - 1].path = strdup(path);
    return true;
}

struct os_witness os_mapping_witness(const struct os_mapping *mapping, const void *head,
                                     size_t size)
{
    return (struct os_witness){mapping->base, (uint32_t)size, *(const uint8_t *)head};
}

/* A refresh checks no snapshot. */
const uint8_t *memory_view_get(struct memory_view *view, uint64_t address, size_t size)
{
    (void)view, (void)address, (void)size;
    return NULL;
}

static void check_refreshes(bool has_unloaded, int most_swaps)
{
    for (unsigned swaps = 0; swaps < 1U << READS_IN_A_REFRESH; swaps++) {
        if (__builtin_popcount(swaps) > most_swaps)
            continue;
        struct os_process process = {.library = 'a', .swaps = swaps};
        CLEANUP(code_map_deinit) struct code_map map = {.has_unloaded = has_unloaded};
        AUTO_BUFFER struct buffer events = {0};
        code_map_refresh(&map, &process, 1, &events);
        /* The map takes nothing from a second list, so that must hide no new library. */
        assert_int_equal(process.known_lists, 1);
        const struct code_range *range = code_map_find(&map, BASE);
        if (range)
            assert_int_equal(range->witness.hash, range->mapping.path[0]);
        else
            assert_true(swaps && map.is_doubtful && !events.size);
    }
}

TEST(the_first_swap_gives_no_library_the_head_of_another)
{
    check_refreshes(false, 1);
}

TEST(nor_does_a_swap_and_back_in_a_program_that_is_known_to_swap)
{
    check_refreshes(true, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_swap_gives_no_library_the_head_of_another),
        cmocka_unit_test(nor_does_a_swap_and_back_in_a_program_that_is_known_to_swap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

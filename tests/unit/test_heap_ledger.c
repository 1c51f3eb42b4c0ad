/* The core's part of --memory: weights, mappings that go in parts, growth, and the pace. */
#include "formats/base/duration.h"
#include "recorder/core/heap_ledger.h"
#include "recorder/core/heap_pace.h"
#include "tests/unit/unit.h"

#define MIB (UINT64_C(1) << 20)
#define PROCESS 7

struct books {
    struct buffer events;
    size_t read;
    struct heap_ledger ledger;
    struct heap_account account;
};

static void books_deinit(struct books *books)
{
    heap_ledger_abandon(&books->ledger, &books->account);
    assert_int_equal(books->ledger.live_count, 0);
    assert_int_equal(books->ledger.live_bytes, 0);
    buffer_deinit(&books->events);
}

#define BOOKS(name) CLEANUP(books_deinit) struct books name = {.ledger.events = &(name).events}

static bool allocate(struct books *books, enum heap_allocator allocator, uint64_t address,
                     uint64_t size, uint64_t time_ns)
{
    struct heap_message message = {
        .address = address, .size = size, .allocator = allocator, .interval = MIB};
    return heap_ledger_allocate(&books->ledger, &books->account, &message,
                                &(struct snapshot_event){0}, time_ns);
}

static void release(struct books *books, enum heap_message_kind kind, uint64_t address,
                    uint64_t size)
{
    struct heap_message message = {.kind = kind, .address = address, .size = size};
    heap_ledger_release(&books->ledger, &books->account, PROCESS, &message, 0);
}

static struct event next(struct books *books, enum event_type type)
{
    struct event event = {0};
    size_t size =
        event_get(books->events.data + books->read, books->events.size - books->read, &event);
    assert_true(size);
    assert_int_equal(event.type, type);
    books->read += size;
    return event;
}

static void weight_is_size_over_chance(void **state)
{
    (void)state;
    BOOKS(books);
    static const uint64_t cases[][2] = {{2, MIB + 1}, {MIB, 1658823}, {64 * MIB, 64 * MIB}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        assert_true(allocate(&books, HEAP_MALLOC, 16 * (i + 1), cases[i][0], 0));
        assert_int_equal(next(&books, EVENT_ALLOCATION).allocation.sample.weight, cases[i][1]);
    }
}

static void a_reused_address_frees_what_was_there(void **state)
{
    (void)state;
    BOOKS(books);
    assert_true(allocate(&books, HEAP_PYTHON, 16, 8, 0) && allocate(&books, HEAP_MALLOC, 16, 8, 0));
    release(&books, HEAP_FREED, 32, 0);
    uint64_t first = next(&books, EVENT_ALLOCATION).allocation.sample.id;
    assert_int_equal(next(&books, EVENT_FREE).freed.id, first);
    assert_int_not_equal(next(&books, EVENT_ALLOCATION).allocation.sample.id, first);
    assert_int_equal(books.read, books.events.size);
}

static void the_parts_of_a_mapping_keep_its_chance(void **state)
{
    (void)state;
    BOOKS(books);
    assert_true(allocate(&books, HEAP_MMAP, MIB, MIB, 0));
    struct heap_sample whole = next(&books, EVENT_ALLOCATION).allocation.sample;
    /* The kernel rounds the length up to a page. */
    release(&books, HEAP_UNMAPPED, MIB + MIB / 4, MIB / 4 - 1);
    struct free_event freed = next(&books, EVENT_FREE).freed;
    assert_int_equal(freed.id, whole.id);
    assert_int_equal(freed.rest[0].size, MIB / 4);
    assert_int_equal(freed.rest[1].size, MIB / 2);
    assert_in_range(freed.rest[1].weight, whole.weight / 2, whole.weight / 2 + 1);
    release(&books, HEAP_UNMAPPED, 0, 4 * MIB);
    assert_int_equal(books.ledger.live_count, 0);
}

static void nothing_follows_the_end(void **state)
{
    (void)state;
    BOOKS(books);
    assert_true(allocate(&books, HEAP_MALLOC, 16, 8, 0));
    release(&books, HEAP_FINISHED, 0, 0);
    release(&books, HEAP_FREED, 16, 0);
    release(&books, HEAP_FINISHED, 0, 0);
    assert_false(allocate(&books, HEAP_MALLOC, 32, 8, 0));
    next(&books, EVENT_ALLOCATION);
    assert_int_equal(next(&books, EVENT_HEAP_END).heap_end.process, PROCESS);
    assert_int_equal(books.read, books.events.size);
}

static bool is_growth(struct books *books, uint64_t size, uint64_t time_ns)
{
    release(books, HEAP_FREED, 16, 0);
    books->read = books->events.size;
    assert_true(allocate(books, HEAP_MALLOC, 16, size, time_ns));
    return next(books, EVENT_ALLOCATION).allocation.is_growth;
}

static void only_a_new_peak_is_growth(void **state)
{
    (void)state;
    BOOKS(books);
    assert_true(is_growth(&books, 1000 * MIB, 0));
    assert_false(is_growth(&books, 1010 * MIB, 1));
    assert_true(is_growth(&books, 1030 * MIB, 2));
    assert_false(is_growth(&books, 100 * MIB, 3));
    assert_false(is_growth(&books, 500 * MIB, 4));
    /* The old peak is forgotten in time. */
    assert_false(is_growth(&books, 100 * MIB, 60 * NS_PER_S));
    assert_true(is_growth(&books, 500 * MIB, 61 * NS_PER_S));
}

/* Returns how many samples a program gets that allocates so much in each second. */
static unsigned run_pace(struct heap_pace *pace, uint64_t *now_ns, unsigned seconds, double bytes)
{
    unsigned count = 0;
    for (uint64_t end_ns = *now_ns + seconds * NS_PER_S; *now_ns < end_ns; count++) {
        *now_ns += (uint64_t)((double)heap_pace_interval(pace, *now_ns, 0) / bytes * NS_PER_S);
        heap_pace_count(pace, 4096, 10);
    }
    return count;
}

static void the_pace_settles_and_recovers(void **state)
{
    (void)state;
    static const double rates[] = {1e8, 1e9, 1e12};
    for (size_t i = 0; i < ARRAY_COUNT(rates); i++) {
        struct heap_pace pace = {0};
        uint64_t now_ns = NS_PER_S;
        uint64_t first = heap_pace_interval(&pace, now_ns, 0);
        assert_in_range(run_pace(&pace, &now_ns, 1, rates[i]), 150, 1200);
        run_pace(&pace, &now_ns, 200, rates[i]);
        assert_in_range(run_pace(&pace, &now_ns, 10, rates[i]), 450, 600);
        assert_int_equal(heap_pace_interval(&pace, now_ns + 60 * NS_PER_S, 0), first);
    }
}

static void growth_brings_the_interval_back(void **state)
{
    (void)state;
    struct heap_pace pace = {0};
    uint64_t now_ns = NS_PER_S;
    run_pace(&pace, &now_ns, 10, 4e9);
    assert_true(heap_pace_interval(&pace, now_ns, 0) > 50 * MIB);
    heap_pace_grow(&pace, 10 * MIB, 40 * MIB);
    assert_int_equal(heap_pace_interval(&pace, now_ns, 0), MIB + MIB / 4);
}

static void a_large_heap_widens_the_interval(void **state)
{
    (void)state;
    assert_int_equal(heap_pace_interval(&(struct heap_pace){0}, 0, 100 * MIB << 10), 100 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weight_is_size_over_chance),
        cmocka_unit_test(a_reused_address_frees_what_was_there),
        cmocka_unit_test(the_parts_of_a_mapping_keep_its_chance),
        cmocka_unit_test(nothing_follows_the_end),
        cmocka_unit_test(only_a_new_peak_is_growth),
        cmocka_unit_test(the_pace_settles_and_recovers),
        cmocka_unit_test(growth_brings_the_interval_back),
        cmocka_unit_test(a_large_heap_widens_the_interval),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "formats/index/sample_packer.h"

#include "formats/base/hash.h"
#include "formats/index/time_limit.h"

enum {
    MOST_SUMS = 1000000, /* They take 50 MB. Then they are written, and the adding starts anew. */
    FIRST_SLOT_COUNT = 1024,
    AHEAD = 8,
    SUM_FIELDS = 7,
    TIME_FIELDS = 3,
    ROW_SUMS = 16384,
    ROW_TIME_BYTES = 1 << 20,
};

void sample_packer_deinit(struct sample_packer *packer)
{
    vector_deinit(&packer->sums);
    free(TAKE(packer->slots));
    buffer_deinit(&packer->times);
}

static uint32_t *first_slot(const struct sample_packer *packer, struct sum_key key)
{
    uint64_t hash = hash_mix((uint64_t)key.tag_set << 40 ^ (uint64_t)key.state << 56,
                             (uint64_t)key.thread << 32 | key.stack);
    return &packer->slots[hash & (packer->slot_count - 1)];
}

static uint32_t *next_slot(const struct sample_packer *packer, uint32_t *slot)
{
    return slot + 1 == packer->slots + packer->slot_count ? packer->slots : slot + 1;
}

static bool make_room(struct sample_packer *packer, size_t total)
{
    if (!vector_reserve(&packer->sums, total))
        return false;
    if (total * 2 <= packer->slot_count)
        return true;
    free(packer->slots);
    packer->slot_count = MAX_OF(packer->slot_count * 2, FIRST_SLOT_COUNT);
    packer->slots = calloc(packer->slot_count, sizeof(*packer->slots));
    for (size_t i = 0; packer->slots && i < packer->sums.count; i++) {
        if (i + AHEAD < packer->sums.count)
            __builtin_prefetch(first_slot(packer, packer->sums.items[i + AHEAD].key));
        uint32_t *slot = first_slot(packer, packer->sums.items[i].key);
        while (*slot)
            slot = next_slot(packer, slot);
        *slot = (uint32_t)i + 1;
    }
    return packer->slots != NULL;
}

/* conv may charge CPU time apart from wall time, and must meet each first where the rows have it.
 */
static bool belongs_to(const struct packed_sample *sample, const struct sample_sum *sum)
{
    return memcmp(&sample->key, &sum->key, sizeof(sum->key)) == 0 &&
           !sample->cpu_us == !sum->cpu_us;
}

/* Returns the position of its sum. */
static uint32_t add_to_sum(struct sample_packer *packer, const struct packed_sample *sample,
                           uint32_t *slot)
{
    while (*slot && !belongs_to(sample, &packer->sums.items[*slot - 1]))
        slot = next_slot(packer, slot);
    if (!*slot) {
        packer->sums.items[packer->sums.count] = (struct sample_sum){.key = sample->key};
        *slot = (uint32_t)++packer->sums.count;
    }
    struct sample_sum *sum = &packer->sums.items[*slot - 1];
    sum->count++;
    sum->wall_us += sample->wall_us;
    sum->cpu_us += sample->cpu_us;
    packer->is_void |= MAX_OF(MAX_OF(sum->wall_us, sum->cpu_us), sample->time_us) > INDEX_MAX_US;
    return *slot - 1;
}

static uint8_t *store_difference(uint8_t *at, uint64_t value, uint64_t previous)
{
    return varint_store(at, zigzag_code((int64_t)(value - previous)));
}

static void add_batch(struct sample_packer *packer)
{
    size_t count = packer->batch_count;
    packer->batch_count = 0;
    uint8_t *at = buffer_room(&packer->times, count * TIME_FIELDS * VARINT_MAX_SIZE);
    packer->is_void = packer->is_void || !at || !make_room(packer, packer->sums.count + count);
    if (packer->is_void)
        return;
    uint32_t *slots[PACKER_BATCH];
    for (size_t i = 0; i < count; i++) {
        slots[i] = first_slot(packer, packer->batch[i].key);
        __builtin_prefetch(slots[i]);
    }
    for (size_t i = 0; i < count; i++) {
        const struct sample_sum *sum = &packer->sums.items[MAX_OF(*slots[i], 1) - 1];
        __builtin_prefetch(&sum->key);
        __builtin_prefetch(&sum->cpu_us);
    }
    for (size_t i = 0; i < count; i++) {
        const struct packed_sample *sample = &packer->batch[i];
        at = varint_store(at, packer->sums_written + add_to_sum(packer, sample, slots[i]));
        at = store_difference(at, sample->time_us, packer->last.time_us);
        at = store_difference(at, sample->wall_us, packer->last.wall_us);
        packer->last = *sample;
    }
    packer->times.size = (size_t)(at - packer->times.data);
}

static void write_times(struct sample_packer *packer, struct index_writer *writer)
{
    if (packer->times.size)
        index_writer_add(writer, INDEX_SAMPLE_TIMES,
                         index_blob(packer->times.data, packer->times.size));
    packer->times.size = 0;
}

static void write_sums(struct sample_packer *packer, struct index_writer *writer)
{
    AUTO_FREE uint8_t *row = malloc((size_t)ROW_SUMS * SUM_FIELDS * VARINT_MAX_SIZE);
    packer->is_void |= !row;
    for (size_t first = 0; !packer->is_void && first < packer->sums.count; first += ROW_SUMS) {
        uint8_t *at = row;
        uint64_t samples = 0;
        for (size_t i = first; i < MIN_OF(first + ROW_SUMS, packer->sums.count); i++) {
            const struct sample_sum *sum = &packer->sums.items[i];
            const uint64_t fields[SUM_FIELDS] = {
                sum->key.thread, sum->key.stack, sum->key.tag_set, sum->key.state,
                sum->count,      sum->wall_us,   sum->cpu_us,
            };
            for (size_t field = 0; field < SUM_FIELDS; field++)
                at = varint_store(at, fields[field]);
            samples += sum->count;
        }
        index_writer_add(writer, INDEX_SAMPLE_SUMS, index_integer(samples),
                         index_blob(row, (size_t)(at - row)));
    }
    packer->sums_written += packer->sums.count;
    packer->sums.count = packer->slot_count = 0;
}

void sample_packer_add(struct sample_packer *packer, struct index_writer *writer,
                       const struct packed_sample *sample)
{
    packer->batch[packer->batch_count++] = *sample;
    if (packer->batch_count < PACKER_BATCH)
        return;
    add_batch(packer);
    if (packer->times.size >= ROW_TIME_BYTES)
        write_times(packer, writer);
    if (packer->sums.count >= MOST_SUMS)
        write_sums(packer, writer);
}

void sample_packer_finish(struct sample_packer *packer, struct index_writer *writer)
{
    add_batch(packer);
    write_times(packer, writer);
    write_sums(packer, writer);
    if (packer->is_void)
        index_writer_execute(writer, "DELETE FROM sample_sums; DELETE FROM sample_times");
}

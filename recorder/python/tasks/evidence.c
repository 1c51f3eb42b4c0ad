#include "recorder/python/tasks/evidence.h"

#include "formats/base/hash.h"

uint64_t evidence_follow(struct evidence *evidence, const struct target *target, uint64_t base,
                         int offset)
{
    struct evidence_word word = {.address = base + (uint64_t)offset};
    if (base && target_word(target, word.address, &word.value) &&
        vector_append(&evidence->words, word))
        return word.value;
    evidence->holds = false;
    return 0;
}

uint64_t evidence_hash(const struct evidence *evidence)
{
    return hash_bytes(0, evidence->words.items,
                      evidence->words.count * sizeof(struct evidence_word));
}

void evidence_check_deinit(struct evidence_check *check)
{
    vector_deinit(&check->queue);
    vector_deinit(&check->reads);
    map_deinit(&check->pages);
    vector_deinit(&check->read_of_word);
    buffer_deinit(&check->copies);
}

void evidence_check_add(struct evidence_check *check, struct evidence *evidence)
{
    evidence->holds = evidence->holds && vector_append(&check->queue, evidence);
}

/* Widens the read of the word's page to cover it, and notes which read that is. */
static bool plan_word(struct evidence_check *check, uint64_t address)
{
    uint64_t *number = map_slot(&check->pages, address / TARGET_PAGE_SIZE);
    if (number && !*number && vector_append(&check->reads, (struct os_read){.address = address}))
        *number = check->reads.count;
    if (!number || !*number)
        return false;
    struct os_read *read = &check->reads.items[*number - 1];
    uint64_t end = MAX_OF(read->address + read->size, address + sizeof(uint64_t));
    read->address = MIN_OF(read->address, address);
    read->size = end - read->address;
    return vector_append(&check->read_of_word, (uint32_t)(*number - 1));
}

/* The kernel charges by the page, and tasks that were made together share their pages. */
static bool plan_reads(struct evidence_check *check)
{
    check->reads.count = check->read_of_word.count = 0;
    bool is_planned = true;
    vector_for_each (evidence, &check->queue) {
        vector_for_each (word, &(*evidence)->words)
            is_planned = is_planned && plan_word(check, word->address);
    }
    size_t size = 0;
    vector_for_each (read, &check->reads) {
        map_remove(&check->pages, read->address / TARGET_PAGE_SIZE);
        size += read->size;
    }
    uint8_t *room = buffer_room(&check->copies, size + 1);
    for (size_t i = 0; room && i < check->reads.count; room += check->reads.items[i++].size)
        check->reads.items[i].into = room;
    return is_planned && room;
}

void evidence_check_run(struct evidence_check *check, struct os_process *process)
{
    bool is_planned = plan_reads(check);
    if (is_planned && check->reads.count)
        os_process_read_many(process, check->reads.items, check->reads.count);
    size_t position = 0;
    vector_for_each (item, &check->queue) {
        struct evidence *evidence = *item;
        evidence->holds &= is_planned;
        for (size_t i = 0; is_planned && i < evidence->words.count; i++) {
            struct evidence_word word = evidence->words.items[i];
            const struct os_read *read = &check->reads.items[check->read_of_word.items[position++]];
            uint64_t offset = word.address - read->address;
            evidence->holds &= offset + sizeof(word.value) <= read->size &&
                               field_u64(read->into, (int)offset) == word.value;
        }
    }
    check->queue.count = 0;
}

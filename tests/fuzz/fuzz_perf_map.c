/* The input is a perf map. */
#include "recorder/writer/perf_map.h"
#include "tests/fuzz/fuzz.h"

static void use_as_perf_map(const uint8_t *data, size_t size, struct epoch *epoch)
{
    struct perf_map map = {0};
    AUTO_BUFFER struct buffer text = {0};
    buffer_put(&text, data, size);
    buffer_string(&text);
    symbol_list_parse(&map.list, (char *)text.data, size, SIZE_MAX);
    vector_for_each (symbol, &map.list.symbols)
        perf_map_note(&map, symbol->start + symbol->size / 2, 1, epoch);
    perf_map_update(&map, epoch);
    vector_for_each (hit, &map.known) {
        const struct symbol *symbol = hit->symbol ? &map.list.symbols.items[hit->symbol - 1] : NULL;
        if (symbol && hit->address - symbol->start >= symbol->size)
            abort();
    }
    perf_map_deinit(&map);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(batch_deinit) struct batch batch = {0};
    CLEANUP(epoch_deinit) struct epoch epoch;
    if (!epoch_init(&epoch, &batch, 1, 0))
        abort();
    use_as_perf_map(data, size, &epoch);
    return 0;
}

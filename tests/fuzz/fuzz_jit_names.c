/* The input is a perf map, a jitdump file, and an object of the GDB JIT interface. */
#include "formats/base/file.h"
#include "recorder/writer/jit_names.h"
#include "recorder/writer/jitdump.h"
#include "recorder/writer/perf_map.h"
#include "symbolizer/index/jitdump_lines.h"
#include "tests/fuzz/fuzz.h"

static void read_files(const uint8_t *data, size_t size, struct symbol_list *list)
{
    AUTO_CLOSE int fd = fuzz_file(data, size);
    uint64_t perf_map_offset = 0;
    uint64_t jitdump_offset = 0;
    /* In two steps, as a file that is still being written. */
    for (size_t end = size / 2; end <= size; end += size - size / 2 + !size) {
        perf_map_read(fd, end, &perf_map_offset, list);
        jitdump_read(fd, end, &jitdump_offset, list, SIZE_MAX);
    }
}

/* This process stands in for the profiled one. */
static void read_object(const uint8_t *data, size_t size, struct symbol_list *list)
{
    CLEANUP(gdb_jit_deinit) struct gdb_jit jit = {0};
    uint64_t entry[] = {0, 0, (uintptr_t)data, size};
    uint64_t descriptor[] = {1, 0, (uintptr_t)entry};
    struct binary binary = {.was_searched = true, .jit_descriptor = 1};
    struct mapping mapping = {
        .binary = &binary, .pid = (os_pid)getpid(), .base = (uintptr_t)descriptor - 1};
    struct mapping *mappings[] = {&mapping};
    struct address_space space = {.mappings = {.items = mappings, .count = 1}};
    if (!gdb_jit_refresh(&jit, mapping.pid, &space))
        abort();
    if (jit.sections.count)
        gdb_jit_copy(&jit, mapping.pid, jit.sections.items[0].start, list);
}

static void name_hits(struct jit_names *names, struct epoch *epoch)
{
    vector_for_each (symbol, &names->list.symbols)
        jit_names_note(names, symbol->start + symbol->size / 2, 1, epoch);
    jit_names_update(names, epoch);
    vector_for_each (hit, &names->known) {
        const struct symbol *symbol =
            hit->symbol ? &names->list.symbols.items[hit->symbol - 1] : NULL;
        if (symbol && hit->address - symbol->start >= symbol->size)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(batch_deinit) struct batch batch = {0};
    CLEANUP(epoch_deinit) struct epoch epoch;
    if (!epoch_init(&epoch, &batch, 1, 0))
        abort();
    struct address_space space = {0};
    CLEANUP(jit_names_deinit) struct jit_names names = {.space = &space};
    read_files(data, size, &names.list);
    read_object(data, size, &names.list);
    name_hits(&names, &epoch);

    Raw__Symbol symbol = RAW__SYMBOL__INIT;
    symbol.lines = message_bytes(data, size);
    jitdump_lines_find(&symbol, size);
    return 0;
}

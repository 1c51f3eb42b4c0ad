/*
 * The input is a loaded ELF file, a signal stack, a worker's reply, a symbol, a time, a name, and
 * the tables of sockets and locks in /proc.
 */
#include "formats/base/duration.h"
#include "formats/base/text.h"
#include "recorder/linux/file_tables.h"
#include "recorder/linux/tracker.h"
#include "symbolizer/lookup/names.h"
#include "symbolizer/lookup/resolution.h"
#include "symbolizer/resolve/cython_names.h"
#include "tests/fuzz/fuzz.h"

static void use_as_memory(const uint8_t *data, size_t size)
{
    struct os_process self = {.pid = (os_pid)getpid(), .living_tid = (os_tid)getpid()};
    uint64_t base = (uintptr_t)data;
    struct os_mapping mapping = {.start = base, .end = base + size, .base = base, .path = ""};
    struct os_witness witness = os_mapping_witness(&mapping, data, MIN_OF(size, ARCH_PAGE_SIZE));
    if (witness.size > ARCH_PAGE_SIZE)
        abort();
    struct os_symbol symbol;
    (void)!os_mapping_find_export(&self, &mapping, "c_entry", &symbol);
    os_interrupted_stack_pointer(data, size);
}

static void use_as_text(const char *text, size_t size)
{
    AUTO_BUFFER struct buffer out = {0};
    text_put_printable(&out, text, size);
    for (size_t at = 0, length; at < out.size; at += length) {
        uint32_t character;
        length = text_decode((const char *)out.data + at, out.size - at, &character);
        if (length == 0 || character < ' ')
            abort();
    }
    uint64_t ns;
    error_free(duration_parse(text, &ns));
    if (name_stem_length(text) > size)
        abort();
    name_put_readable(&out, text);
    cython_put_name(&out, text, &(struct interner){0});
}

static void use_as_tables(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = strndup((const char *)data, size);
    AUTO_BUFFER struct buffer out = {0};
    file_tables_lock_holder(text, 2, 3);
    for (const char *line = text; *line; line = file_tables_next_line(line)) {
        file_tables_socket_inode(line, size % 2);
        file_tables_put_internet_ends(&out, line);
        file_tables_put_unix_path(&out, "on", line);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    use_as_memory(data, size);
    use_as_tables(data, size);
    AUTO_BUFFER struct buffer text = {0};
    buffer_put(&text, data, MIN_OF(size, 200));
    use_as_text(buffer_string(&text), text.size);

    CLEANUP(resolution_deinit) struct resolution resolution = {0};
    struct cursor reply = cursor_over(data, size);
    if (resolution_decode(&resolution, &reply))
        vector_for_each (frame, &resolution.frames)
            buffer_put_string(&text, resolution_string(&resolution, frame->symbol));
    return 0;
}

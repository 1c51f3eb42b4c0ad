#include "symbolizer/index/jitdump_lines.h"

#include <string.h>

#include "formats/base/cursor.h"

/* perf puts the code after an ELF header, so V8 and LLVM add its size to each address. */
#define PERF_SHIFT 64U

#define SAME_FILE "\xff"

struct jit_line jitdump_lines_find(const Raw__Symbol *symbol, uint64_t address)
{
    const struct jit_line unknown = {"", 0};
    if (!symbol)
        return unknown;
    struct cursor table = cursor_over(symbol->lines.data, symbol->lines.len);
    uint64_t start = cursor_u64(&table); /* Before the code moved, if it did. */
    uint64_t count = cursor_u64(&table);
    struct cursor first = table;
    if (cursor_u64(&first) - start >= PERF_SHIFT)
        start += PERF_SHIFT;
    struct jit_line found = unknown;
    for (; count; count--) {
        uint64_t offset = cursor_u64(&table) - start;
        uint32_t line = cursor_u32(&table);
        cursor_u32(&table); /* The column. */
        const char *file = cursor_string(&table);
        /* Node.js 20 writes freed memory for the file's name, after which nothing lines up. */
        if (table.failed || offset > symbol->size || line > INT32_MAX)
            return unknown;
        if (offset <= address - symbol->start)
            found = (struct jit_line){strcmp(file, SAME_FILE) == 0 ? found.file : file, line};
    }
    return found;
}

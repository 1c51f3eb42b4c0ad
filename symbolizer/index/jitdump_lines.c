#include "symbolizer/index/jitdump_lines.h"

#include <string.h>

#include "formats/base/cursor.h"

/* perf puts the code after an ELF header, so V8 and LLVM add its size to each address. */
#define PERF_SHIFT 64U

#define SAME_FILE "\xff"

struct jit_line jitdump_lines_find(const Raw__Symbol *symbol, uint64_t address)
{
    struct jit_line found = {"", 0};
    if (!symbol)
        return found;
    struct cursor table = cursor_over(symbol->lines.data, symbol->lines.len);
    uint64_t start = cursor_u64(&table); /* Before the code moved, if it did. */
    uint64_t count = cursor_u64(&table);
    struct cursor first = table;
    if (cursor_u64(&first) - start >= PERF_SHIFT)
        start += PERF_SHIFT;
    for (; count; count--) {
        uint64_t offset = cursor_u64(&table) - start;
        uint32_t line = cursor_u32(&table);
        cursor_u32(&table); /* The column. */
        const char *file = cursor_string(&table);
        if (table.failed || offset > address - symbol->start)
            break;
        found = (struct jit_line){strcmp(file, SAME_FILE) == 0 ? found.file : file,
                                  line <= INT32_MAX ? line : 0};
    }
    return found;
}

/* The code that CPython's JIT makes for aarch64 is not read: a frame keeps the line that it holds.
 */
#include "recorder/unwind/python_trace.h"

bool python_trace_find_span(struct mapping *mapping, uint64_t pc, const struct python_frame *frame,
                            struct bytecode_span *span_ret)
{
    (void)mapping;
    (void)pc;
    (void)frame;
    (void)span_ret;
    return false;
}

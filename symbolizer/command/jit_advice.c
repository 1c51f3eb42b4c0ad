#include "symbolizer/command/jit_advice.h"

#include "formats/base/message.h"
#include "symbolizer/command/options.h"

/* Of all samples. */
#define LEAST_PERCENT 10

bool jit_advice_print(const struct coverage *coverage)
{
    uint64_t unnamed = 0;
    uint64_t numba_without_line = 0;
    vector_for_each (module, &coverage->modules) {
        unnamed += module->is_jit ? module->samples[DETAIL_NONE] : 0;
        numba_without_line += module->is_numba ? module->samples[DETAIL_NAME] : 0;
    }
    const uint64_t *all = coverage->samples;
    uint64_t least = (all[DETAIL_LINE] + all[DETAIL_NAME] + all[DETAIL_NONE]) * LEAST_PERCENT / 100;
    if (unnamed > least)
        message_print(TOOL, "[jit] is code made at run time: for its names, record again with the"
                            " JIT's perf map turned on (Node.js: --perf-basic-prof;"
                            " .NET: DOTNET_PerfMapEnabled=1)");
    else if (numba_without_line > least)
        message_print(TOOL, "for lines in numba's functions, record again with"
                            " NUMBA_ENABLE_PROFILING=1");
    return MAX_OF(unnamed, numba_without_line) > least;
}

/* Says which setting would make a JIT publish what a profile lacks. */
#pragma once

#include "symbolizer/index/coverage.h"

/* Prints one line if enough samples would gain by it, and returns whether it did. */
bool jit_advice_print(const struct coverage *coverage);

/* What an exported function's instructions give away about data that is not exported. */
#pragma once

#include "recorder/python/target.h"

#define MACHINE_CODE_MAX_REFERENCES 32

/*
 * Addresses that the start of a function may load from or take, in order. They are guesses, to be
 * checked. Returns how many.
 */
size_t machine_code_references(const struct target *target, uint64_t function,
                               uint64_t references_ret[MACHINE_CODE_MAX_REFERENCES]);

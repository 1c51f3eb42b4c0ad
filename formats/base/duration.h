/* Lengths of time, as users type them and as the code counts them. */
#pragma once

#include <stdint.h>

#include "formats/base/error.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

/* Reads "30", "1.5s", "500ms", "2m", "1h" and the like. Zero is allowed. */
MUST_USE struct error *duration_parse(const char *text, uint64_t *ns_ret);

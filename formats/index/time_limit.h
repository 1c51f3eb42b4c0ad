#pragma once

#include <stdint.h>

/* No time in an index is further than this from 0 (four years), so a few can be added safely. */
#define INDEX_MAX_NS (INT64_C(1) << 57)
#define INDEX_MAX_US (INDEX_MAX_NS / 1000)

/* Binary search. */
#pragma once

#include <stddef.h>

/*
 * How many of the first `count` items meet the condition, if all that do come before all that do
 * not. The condition names an item's position `at`.
 */
#define COUNT_LEADING(count, at, condition)           \
    ({                                                \
        size_t low_ = 0;                              \
        for (size_t high_ = (count); low_ < high_;) { \
            size_t(at) = low_ + (high_ - low_) / 2;   \
            if (condition)                            \
                low_ = (at) + 1;                      \
            else                                      \
                high_ = (at);                         \
        }                                             \
        low_;                                         \
    })

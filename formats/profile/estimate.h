/* A sampled time is an estimate. One that rests on N samples is good to about 1 in sqrt(N). */
#pragma once

#include "formats/profile/label.h"

/* The time, rounded to the greatest power of ten that is within the error. */
struct time_label estimate_time_within(uint64_t ns, uint64_t error_ns);

/* The same, for the error that goes with that many samples. */
struct time_label estimate_time(uint64_t ns, uint64_t samples);

/* Such as "42%" or "<1%". It has a decimal only if the whole rests on enough samples. */
struct time_label estimate_share(uint64_t part_ns, uint64_t whole_ns, uint64_t whole_samples);

/* The time that one sample stands for, on average, in the new recordings or in the base. */
uint64_t estimate_interval(const struct profile *profile, bool is_base);

/* Whether two runs of the same work could well differ by this much. Arrays are by is_base. */
bool estimate_is_noise(const uint64_t time_ns[2], const uint64_t interval_ns[2]);

/* Sampled allocations have unequal weights, so a sum of bytes has its variance with it. */

/* Whether two sums could well differ by this much, given the sum of their variances. */
bool estimate_is_chance(uint64_t first, uint64_t second, double variance);

/* Two standard errors, such as "+-14MB". The truth lies within them 19 times in 20. */
struct time_label estimate_margin(double variance);

/* A time as estimate_time has it, or bytes. */
struct time_label estimate_amount(enum profile_mode mode, uint64_t amount, uint64_t samples);

/* What tells how good a figure is: its samples, or for bytes its margin. And a heading for that. */
struct time_label estimate_basis(enum profile_mode mode, uint64_t samples, double variance);
const char *estimate_basis_name(enum profile_mode mode);

#include "formats/profile/estimate.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "formats/base/duration.h"

/* In standard errors. A table has hundreds of rows, so two would flag several by chance. */
#define NOISE_LIMIT 3.0

enum {
    SAMPLES_FOR_A_DECIMAL = 10000,
    MOST_DIGITS_ERROR = 1000, /* Whatever the number of samples, three or four digits will do. */
};

struct time_label estimate_time_within(uint64_t ns, uint64_t error_ns)
{
    uint64_t step_ns = NS_PER_US;
    while (step_ns <= MIN_OF(error_ns, ns) / 10)
        step_ns *= 10;
    ns = (ns + step_ns / 2) / step_ns * step_ns;
    uint64_t unit_ns = ns >= NS_PER_S ? NS_PER_S : ns >= NS_PER_MS ? NS_PER_MS : NS_PER_US;
    int decimals = 0;
    for (; step_ns < unit_ns; step_ns *= 10)
        decimals++;
    const char *unit = unit_ns == NS_PER_S ? "s" : unit_ns == NS_PER_MS ? "ms" : "us";
    struct time_label label = {"0"};
    if (ns)
        snprintf(label.text, sizeof(label.text), "%.*f%s", decimals, (double)ns / (double)unit_ns,
                 unit);
    return label;
}

struct time_label estimate_time(uint64_t ns, uint64_t samples)
{
    double divisor = fmin(sqrt((double)MAX_OF(samples, 1)), MOST_DIGITS_ERROR);
    return estimate_time_within(ns, (uint64_t)((double)ns / divisor));
}

struct time_label estimate_share(uint64_t part_ns, uint64_t whole_ns, uint64_t whole_samples)
{
    bool has_decimal = whole_samples >= SAMPLES_FOR_A_DECIMAL;
    double least = has_decimal ? 0.1 : 1;
    double percent = whole_ns ? 100 * (double)part_ns / (double)whole_ns : 0;
    bool is_tiny = part_ns && percent < least / 2;
    struct time_label label;
    snprintf(label.text, sizeof(label.text), "%s%.*f%%", is_tiny ? "<" : "", has_decimal,
             is_tiny ? least : percent);
    return label;
}

uint64_t estimate_interval(const struct profile *profile, bool is_base)
{
    /* rec takes fewer samples than its period says when they get expensive. */
    const struct cost *sum = is_base ? &profile->base_sum : &profile->sum;
    uint64_t mean_ns = sum->snapshots ? sum->cpu_ns / sum->snapshots : 0;
    return MAX_OF(mean_ns, profile->longest_period_ns[is_base]);
}

bool estimate_is_noise(const uint64_t time_ns[2], const uint64_t interval_ns[2])
{
    /* A count of samples has itself for its variance. */
    double variance =
        (double)time_ns[0] * (double)interval_ns[0] + (double)time_ns[1] * (double)interval_ns[1];
    return estimate_is_chance(time_ns[0], time_ns[1], variance);
}

bool estimate_is_chance(uint64_t first, uint64_t second, double variance)
{
    return fabs((double)first - (double)second) <= NOISE_LIMIT * sqrt(variance);
}

struct time_label estimate_margin(double variance)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double value = 2 * sqrt(variance);
    size_t unit = 0;
    for (; value >= 995 && unit + 1 < ARRAY_COUNT(units); unit++)
        value /= 1000;
    struct time_label label = {"+-0"};
    if (value >= 0.5)
        snprintf(label.text, sizeof(label.text), "+-%.*f%s", unit && value < 9.95,
                 value < 100 ? value : 10 * round(value / 10), units[unit]);
    return label;
}

struct time_label estimate_amount(enum profile_mode mode, uint64_t amount, uint64_t samples)
{
    return mode_counts_bytes(mode) ? label_bytes(amount) : estimate_time(amount, samples);
}

struct time_label estimate_basis(enum profile_mode mode, uint64_t samples, double variance)
{
    struct time_label label;
    snprintf(label.text, sizeof(label.text), "%" PRIu64, samples);
    return mode_counts_bytes(mode) ? estimate_margin(variance) : label;
}

const char *estimate_basis_name(enum profile_mode mode)
{
    return mode_counts_bytes(mode) ? "Error" : "Samples";
}

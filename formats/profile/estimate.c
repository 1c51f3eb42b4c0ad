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
    return fabs((double)time_ns[0] - (double)time_ns[1]) <= NOISE_LIMIT * sqrt(variance);
}

#include "formats/export/memory_notes.h"

#include <inttypes.h>

#include "formats/base/duration.h"
#include "formats/profile/estimate.h"

static struct resident_peak peak_of(struct buffer *out, const struct profile *profile)
{
    struct resident_peak peak = {0};
    out->failed |= !resident_find_peak(&profile->resident, &peak);
    return peak;
}

static struct time_label label_moment(int64_t ns)
{
    return label_time((uint64_t)MAX_OF(ns, 0));
}

void memory_put_total(struct buffer *out, const struct profile *profile)
{
    const struct heap *heap = &profile->heaps[false];
    struct heap_sum sum = heap->sums[mode_measure(profile->mode)];
    if (!sum.samples) {
        buffer_printf(out, "No sample of %s", label_mode(profile->mode));
        return;
    }
    buffer_printf(out, "%s %s of %s", label_bytes(sum.bytes).text,
                  estimate_margin(sum.variance).text, label_mode(profile->mode));
    if (profile->mode == MODE_PEAK)
        buffer_printf(out, " (%s)", label_moment(heap->peak_ns).text);
    buffer_printf(out, ", from %" PRIu64 " sample%s", sum.samples, sum.samples == 1 ? "" : "s");
}

/* How the heap's peak compares with the resident peak. */
struct comparison {
    enum {
        HEAP_UNRELATED, /* One is unknown, or only a part of the heap is selected. */
        HEAP_FITS,
        HEAP_HAS_MAPPINGS, /* It is too large, and they make up most of the difference. */
        HEAP_IS_LARGER,
    } verdict;
    struct time_label share;
    struct time_label resident;
    struct time_label mapped;
};

static struct comparison compare_peaks(struct buffer *out, const struct profile *profile)
{
    struct heap_sum heap = profile->heaps[false].sums[HEAP_PEAK];
    if (!heap.bytes || profile->heaps[false].is_part)
        return (struct comparison){.verdict = HEAP_UNRELATED};
    uint64_t resident = peak_of(out, profile).bytes;
    bool fits = heap.bytes <= resident || estimate_is_chance(heap.bytes, resident, heap.variance);
    return (struct comparison){
        .verdict = !resident                                         ? HEAP_UNRELATED
                   : fits                                            ? HEAP_FITS
                   : heap.mapped_bytes > (heap.bytes - resident) / 2 ? HEAP_HAS_MAPPINGS
                                                                     : HEAP_IS_LARGER,
        .share = estimate_share(MIN_OF(heap.bytes, resident), resident, 0),
        .resident = label_bytes(resident),
        .mapped = label_bytes(heap.mapped_bytes),
    };
}

void memory_put_share(struct buffer *out, const struct profile *profile)
{
    struct comparison peaks = compare_peaks(out, profile);
    if (peaks.verdict == HEAP_FITS)
        buffer_printf(out, "The heap's peak explains %s of the resident peak, which is %s",
                      peaks.share.text, peaks.resident.text);
    else if (peaks.verdict == HEAP_HAS_MAPPINGS)
        buffer_printf(out,
                      "At most %s was resident. %s is mapped, perhaps untouched: try --no-mmap",
                      peaks.resident.text, peaks.mapped.text);
    else if (peaks.verdict == HEAP_IS_LARGER)
        buffer_printf(out, "At most %s was resident: pages that are never touched take no room",
                      peaks.resident.text);
}

void memory_put_brief_share(struct buffer *out, const struct profile *profile)
{
    struct comparison peaks = compare_peaks(out, profile);
    if (peaks.verdict == HEAP_FITS)
        buffer_printf(out, ", or %s of the resident peak", peaks.share.text);
    else if (peaks.verdict == HEAP_HAS_MAPPINGS)
        buffer_printf(out, ", of which %s is mapped, perhaps untouched", peaks.mapped.text);
    else if (peaks.verdict == HEAP_IS_LARGER)
        buffer_put_string(out, ", not all of it resident");
}

void memory_put_options(struct buffer *out, const struct profile *profile)
{
    if (!mode_counts_bytes(profile->mode))
        buffer_put_string(out, " --mode peak");
    if (compare_peaks(out, profile).verdict == HEAP_HAS_MAPPINGS)
        buffer_put_string(out, " --no-mmap");
}

bool memory_put_resident(struct buffer *out, const struct profile *profile)
{
    struct resident_peak peak = peak_of(out, profile);
    if (!peak.bytes)
        return false;
    buffer_printf(out, "%6s resident at the peak", label_bytes(peak.bytes).text);
    if (peak.process_count > 1)
        buffer_printf(out, ", summed over %zu processes; the largest %s", peak.process_count,
                      label_bytes(peak.largest_bytes).text);
    else
        buffer_printf(out, " (%s)", label_moment(peak.time_ns).text);
    return true;
}

static bool put_ending(struct buffer *out, const struct resident *resident)
{
    bool ends_rising = resident_ends_high(resident, true);
    if (resident->was_killed && resident->oom_kills && resident_ends_high(resident, false))
        buffer_put_string(out, "It was killed for lack of memory");
    else if (resident->oom_kills && ends_rising)
        buffer_put_string(out, "The system killed a process for lack of memory");
    else if (resident->was_killed && ends_rising)
        buffer_put_string(out, "It was killed while its memory grew");
    else if (resident->is_cut_off && ends_rising)
        buffer_put_string(out, "The recording breaks off while memory grows");
    else
        return false;
    return true;
}

static bool put_growth(struct buffer *out, const struct profile *profile)
{
    struct resident_growth growth = resident_find_growth(&profile->resident);
    if (!growth.process)
        return false;
    if (profile->resident.tracks.count > 1)
        buffer_printf(out, "Process %u", profile_process(profile, growth.process).pid);
    else
        buffer_put_string(out, "Memory");
    buffer_printf(out, " keeps growing, %s in %s", label_bytes(growth.bytes).text,
                  label_time(growth.span_ns).text);
    return true;
}

void memory_put_warning(struct buffer *out, const struct profile *profile)
{
    bool has_ended = put_ending(out, &profile->resident);
    if (!has_ended && !put_growth(out, profile))
        return;
    if (!profile->heaps[false].blocks.count && profile->resident.could_sample)
        buffer_put_string(out, ": rec --memory shows why");
    buffer_put_u8(out, '.');
}

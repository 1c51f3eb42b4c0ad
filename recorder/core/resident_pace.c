#include "recorder/core/resident_pace.h"

#include "formats/base/cleanup.h"
#include "formats/base/duration.h"

/* A reading can be a system call. This allows one in each round at the default rate. */
#define READING_INTERVAL_NS (8 * NS_PER_MS)

/*
 * A change of one part in this many is saved: a new peak at once, since a kill may follow, and
 * others after a delay. So a steady program adds nothing to the file, and a restless one little.
 */
#define PEAK_PARTS 128
#define LARGE_PARTS 16
#define LARGE_DELAY_NS (50 * NS_PER_MS)
#define SMALL_PARTS 256
#define SMALL_DELAY_NS NS_PER_S

bool resident_pace_is_due(struct resident_pace *pace, uint64_t now_ns, bool has_run)
{
    pace->owes_reading |= has_run;
    return pace->owes_reading && now_ns >= pace->next_reading_ns;
}

bool resident_pace_count(struct resident_pace *pace, uint64_t now_ns, uint64_t bytes)
{
    uint64_t change = MAX_OF(bytes, pace->saved_bytes) - MIN_OF(bytes, pace->saved_bytes);
    bool is_peak = bytes > pace->peak_bytes + pace->peak_bytes / PEAK_PARTS;
    bool matters = bytes && change > bytes / SMALL_PARTS;
    uint64_t delay_ns = change > bytes / LARGE_PARTS ? LARGE_DELAY_NS : SMALL_DELAY_NS;
    bool saves = matters && (is_peak || now_ns >= pace->saved_ns + delay_ns);
    pace->owes_reading = matters && !saves;
    pace->next_reading_ns = now_ns + READING_INTERVAL_NS;
    if (saves) {
        pace->saved_ns = now_ns;
        pace->saved_bytes = bytes;
        pace->peak_bytes = MAX_OF(pace->peak_bytes, bytes);
    }
    return saves;
}

#include "convert/explain.h"

#include "convert/session.h"
#include "formats/base/message.h"
#include "formats/profile/label.h"

enum {
    MAX_LISTED = 12,
    NOTABLE_WAITS = 10, /* As a fraction of the time that is shown. */
};

struct listing {
    const struct loader *loader;
    struct buffer text;
    struct buffer item;
    struct interner seen;
};

static void listing_deinit(struct listing *listing)
{
    buffer_deinit(&listing->text);
    buffer_deinit(&listing->item);
    interner_deinit(&listing->seen);
}

/* Moves `item` to the list, unless it is there already or the list is full. */
static void list_item(struct listing *listing)
{
    size_t count = interner_count(&listing->seen);
    const char *item = buffer_string(&listing->item);
    if (interner_add_string(&listing->seen, item) == count && count < MAX_LISTED)
        buffer_printf(&listing->text, "%s%s", count ? ", " : "", item);
    buffer_clear(&listing->item);
}

static void list_processes(struct listing *listing)
{
    const struct profile *profile = &listing->loader->profile;
    for (uint32_t id = 1; id < interner_count(&profile->processes); id++) {
        label_put_process(&listing->item, profile, id);
        list_item(listing);
    }
}

static void list_threads(struct listing *listing)
{
    const struct profile *profile = &listing->loader->profile;
    for (uint32_t id = 1; id < interner_count(&profile->threads); id++) {
        struct profile_thread thread = profile_thread(profile, id);
        buffer_printf(&listing->item, "%u \"%s\"", thread.tid, profile_text(profile, thread.name));
        list_item(listing);
    }
}

static void list_tasks(struct listing *listing)
{
    const struct interner *names = &listing->loader->census.task_names;
    for (uint32_t id = 0; id < interner_count(names); id++) {
        buffer_printf(&listing->item, "\"%s\"", interner_get(names, id));
        list_item(listing);
    }
}

static void list_tags(struct listing *listing)
{
    const struct profile *profile = &listing->loader->profile;
    for (uint32_t id = 1; id < interner_count(&profile->tags); id++) {
        struct profile_tag tag = profile_tag(profile, id);
        buffer_printf(&listing->item, "%s=%s", profile_text(profile, tag.key),
                      profile_text(profile, tag.value));
        list_item(listing);
    }
}

static void list_span(struct listing *listing)
{
    buffer_printf(&listing->item, "0 to %s",
                  label_time((uint64_t)listing->loader->census.end_ns).text);
    list_item(listing);
}

struct ranked_frame {
    uint64_t ns;
    uint32_t frame;
};

static int compare_longest_first(const void *first, const void *second)
{
    const struct ranked_frame *a = first;
    const struct ranked_frame *b = second;
    return a->ns == b->ns ? (a->frame > b->frame) - (a->frame < b->frame) : a->ns < b->ns ? 1 : -1;
}

static void list_functions(struct listing *listing)
{
    const struct profile *profile = &listing->loader->profile;
    const struct census *census = &listing->loader->census;
    AUTO_VECTOR VECTOR(struct ranked_frame) ranks = {0};
    for (uint32_t frame = 0; frame < census->frame_ns.count; frame++) {
        struct ranked_frame rank = {census->frame_ns.items[frame], frame};
        if (rank.ns && !vector_append(&ranks, rank))
            return;
    }
    vector_sort(&ranks, compare_longest_first);
    vector_for_each (rank, &ranks) {
        uint32_t function = profile_frame(profile, rank->frame).function;
        buffer_put_string(&listing->item,
                          profile_text(profile, profile_function(profile, function).name));
        list_item(listing);
    }
}

static const struct {
    enum filter filter;
    const char *option;
    const char *things;
    void (*list)(struct listing *listing);
} filters[] = {
    {FILTER_PID, "--pid", "processes", list_processes},
    {FILTER_THREAD, "--thread", "threads", list_threads},
    {FILTER_TASK, "--task", "tasks", list_tasks},
    {FILTER_TAG, "--tag", "tags", list_tags},
    {FILTER_TIME, "--from/--until", "times", list_span},
    {FILTER_FOCUS, "--focus", "functions", list_functions},
    {FILTER_IGNORE, "--ignore", "functions", list_functions},
};

struct error *explain_selection(const struct loader *loader)
{
    const struct census *census = &loader->census;
    unsigned given = selection_filters(&loader->options->selection);
    if (census->selected_count || census->base_selected_count || !census->sample_count)
        return NULL;
    unsigned hopeless = given & ~census->passed_filters;
    CLEANUP(listing_deinit) struct listing listing = {.loader = loader};
    struct buffer *text = &listing.text;
    buffer_put_string(text, hopeless ? "no sample matches" : "no sample matches all of");
    unsigned blamed = hopeless ? hopeless : given;
    for (size_t i = 0; i < ARRAY_COUNT(filters); i++) {
        if (blamed & filters[i].filter)
            buffer_printf(text, " %s", filters[i].option);
    }
    if (blamed & FILTER_FOCUS)
        blamed &= ~(unsigned)FILTER_IGNORE;
    for (size_t i = 0; i < ARRAY_COUNT(filters); i++) {
        if (!(blamed & filters[i].filter))
            continue;
        buffer_printf(text, "; the recorded %s are ", filters[i].things);
        filters[i].list(&listing);
        size_t count = interner_count(&listing.seen);
        if (count == 0)
            buffer_put_string(text, "none");
        else if (count > MAX_LISTED)
            buffer_printf(text, " and %zu more", count - MAX_LISTED);
        interner_deinit(&listing.seen);
    }
    return error_new("%s", buffer_string(text));
}

struct error *explain_memory(const struct loader *loader)
{
    const bool *has_allocations = loader->census.has_allocations;
    if (!mode_counts_bytes(loader->profile.mode) ||
        (has_allocations[false] && (has_allocations[true] || !loader->profile.has_base)))
        return NULL;
    return error_new("the %s has no sampled allocations: make it with rec --memory -- COMMAND, "
                     "where the command allocates a megabyte or more",
                     has_allocations[false] ? "base" : "recording");
}

void explain_mode(const struct loader *loader)
{
    const struct profile *profile = &loader->profile;
    const struct census *census = &loader->census;
    uint64_t time_ns = profile_time(profile, &profile->sum);
    if (loader->charges_bytes && time_ns == 0 && !profile->has_base)
        message_print(TOOL, "warning: none of the selected allocations counts as %s",
                      label_mode(profile->mode));
    else if (census->sample_count == 0 && profile->mode == MODE_TASK)
        message_print(TOOL, "warning: the recording has no tasks or greenlets: try --mode wall");
    else if (census->sample_count == 0)
        message_print(TOOL, "warning: the recording has no samples: if the program was brief, "
                            "record it at a higher --rate");
    else if (profile->has_base && !(census->selected_count && census->base_selected_count))
        message_print(TOOL, "warning: only the %s has samples that are selected",
                      census->selected_count ? "new recording" : "base");
    else if (profile->mode == MODE_GIL && time_ns == 0 && profile->sightings.count == 0)
        message_print(TOOL, "warning: no sample holds the GIL: try --mode cpu or --mode wall");
    else if (loader->options->format->traits & (FORMAT_SIGHTINGS | FORMAT_EVERY_MODE) ||
             strcmp(loader->options->format->name, "summary") == 0 ||
             strcmp(loader->options->format->name, "stalls") == 0)
        return;
    else if (profile->mode == MODE_CPU && time_ns < profile->period_ns && census->waiting_ns)
        message_print(TOOL,
                      "warning: there is %s CPU time, but %s of waiting: see it with --mode wall",
                      time_ns ? "hardly any" : "no", label_time(census->waiting_ns).text);
    else if (loader->options->format->traits & FORMAT_TIMELINE && profile->mode != MODE_WALL &&
             profile->mode != MODE_TASK && census->waiting_ns > time_ns / NOTABLE_WAITS)
        message_print(TOOL,
                      "this timeline leaves out %s of waiting, so it is shorter than the run: "
                      "add --mode wall to see it all",
                      label_time(census->waiting_ns).text);
}

struct error *explain_ownership(const struct loader *loader)
{
    const struct interner *typed = &loader->options->own.typed;
    if (!interner_count(typed) || !loader->detail.notes || !loader->census.sample_count)
        return NULL;
    vector_for_each (note, &loader->profile.notes) {
        if (note->provenance == PROVENANCE_OWN)
            return NULL;
    }
    CLEANUP(listing_deinit) struct listing listing = {.loader = loader};
    for (int provenance = PROVENANCE_PACKAGE; provenance >= 0; provenance--) {
        vector_for_each (note, &loader->profile.notes) {
            if (note->provenance != provenance || !note->package)
                continue;
            buffer_put_string(&listing.item, profile_text(&loader->profile, note->package));
            list_item(&listing);
        }
    }
    return error_new("no sampled code is in --own %s%s; the recorded packages are %s%s",
                     interner_get(typed, 0), interner_count(typed) > 1 ? " or the others" : "",
                     buffer_string(&listing.text),
                     interner_count(&listing.seen) > MAX_LISTED ? " and more" : "");
}

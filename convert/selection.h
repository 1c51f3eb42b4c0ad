/*
 * Which samples the user asked for. Repeats of one filter are alternatives; different filters, and
 * tags with different keys, must all hold.
 */
#pragma once

#include "convert/pattern.h"
#include "formats/profile/profile.h"

enum filter {
    FILTER_PID = 1,
    FILTER_THREAD = 2,
    FILTER_TAG = 4,
    FILTER_TIME = 8,
    FILTER_FOCUS = 16,
    FILTER_IGNORE = 32,
    FILTER_TASK = 64,
    FILTER_END = 128,
};

struct selection {
    VECTOR(uint32_t) pids;
    struct interner threads; /* Ids and names. */
    struct interner tasks;   /* Names. */
    struct interner tag_keys;
    struct interner tags; /* The key, a NUL and the value. */
    int64_t from_ns;      /* INT64_MIN if not given. */
    int64_t until_ns;     /* INT64_MAX if not given. */
    struct pattern_list focus;
    struct pattern_list ignore;
};

void selection_init(struct selection *selection);
void selection_deinit(struct selection *selection);

/* These take an option's value as typed. */
MUST_USE struct error *selection_add_pids(struct selection *selection, const char *text);
MUST_USE struct error *selection_add_thread(struct selection *selection, const char *text);
MUST_USE struct error *selection_add_task(struct selection *selection, const char *text);
MUST_USE struct error *selection_add_tag(struct selection *selection, const char *text);
MUST_USE struct error *selection_parse_time(const char *option, const char *text, int64_t *ns_ret);

/* The filters that were given. */
unsigned selection_filters(const struct selection *selection);

/* The filters that a thread fails, or a set of tags. */
unsigned selection_judge_thread(const struct selection *selection, const struct profile *profile,
                                uint32_t thread);
MUST_USE struct error *selection_judge_tags(const struct selection *selection,
                                            const struct profile *profile, uint32_t tag_set,
                                            unsigned *failed_ret);

/* Whether a pattern is found in the frame's name, file, module or whole spelling. */
MUST_USE struct error *selection_search_frame(const struct pattern_list *patterns,
                                              const struct profile *profile, uint32_t frame,
                                              bool *found_ret);

/* FILTER_FOCUS and FILTER_IGNORE, for those whose patterns the frame matches. */
MUST_USE struct error *selection_match_frame(const struct selection *selection,
                                             const struct profile *profile, uint32_t frame,
                                             unsigned *matched_ret);

/* Cuts the sample, and its CPU time in proportion, to the selected time. False if it lies outside.
 */
bool selection_clip(const struct selection *selection, struct index_sample *sample);

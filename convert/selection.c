#include "convert/selection.h"

#include <stdio.h>

#include "formats/base/duration.h"
#include "formats/base/text.h"
#include "formats/profile/label.h"

void selection_init(struct selection *selection)
{
    *selection = (struct selection){.from_ns = INT64_MIN, .until_ns = INT64_MAX};
}

void selection_deinit(struct selection *selection)
{
    vector_deinit(&selection->pids);
    interner_deinit(&selection->threads);
    interner_deinit(&selection->tasks);
    interner_deinit(&selection->tag_keys);
    interner_deinit(&selection->tags);
    pattern_list_deinit(&selection->focus);
    pattern_list_deinit(&selection->ignore);
}

struct error *selection_add_pids(struct selection *selection, const char *text)
{
    for (const char *at = text;; at++) {
        char *end;
        unsigned long long pid = strtoull(at, &end, 10);
        if (*at < '0' || *at > '9' || pid > UINT32_MAX || (*end && *end != ','))
            return error_new("--pid takes process ids, not '%s'", text);
        if (!vector_append(&selection->pids, (uint32_t)pid))
            return error_no_memory();
        at = end;
        if (!*at)
            return NULL;
    }
}

static bool add_text(struct interner *set, const struct buffer *text)
{
    return !text->failed && interner_add(set, text->size ? (const void *)text->data : "",
                                         text->size) != INTERNER_NONE;
}

static struct error *add_name(struct interner *names, const char *text)
{
    AUTO_BUFFER struct buffer name = {0};
    text_put_printable(&name, text, strlen(text));
    return add_text(names, &name) ? NULL : error_no_memory();
}

struct error *selection_add_thread(struct selection *selection, const char *text)
{
    return add_name(&selection->threads, text);
}

struct error *selection_add_task(struct selection *selection, const char *text)
{
    return add_name(&selection->tasks, text);
}

struct error *selection_add_tag(struct selection *selection, const char *text)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return error_new("--tag takes KEY=VALUE, not '%s'", text);
    AUTO_BUFFER struct buffer tag = {0};
    text_put_printable(&tag, text, (size_t)(equals - text));
    if (!add_text(&selection->tag_keys, &tag))
        return error_no_memory();
    buffer_put_u8(&tag, 0);
    text_put_printable(&tag, equals + 1, strlen(equals + 1));
    return add_text(&selection->tags, &tag) ? NULL : error_no_memory();
}

struct error *selection_parse_time(const char *option, const char *text, int64_t *ns_ret)
{
    uint64_t ns;
    struct error *error = duration_parse(text, &ns);
    if (error)
        return error_wrap(error, "%s", option);
    *ns_ret = (int64_t)MIN_OF(ns, (uint64_t)INT64_MAX - 1);
    return NULL;
}

unsigned selection_filters(const struct selection *selection)
{
    bool has_time = selection->from_ns != INT64_MIN || selection->until_ns != INT64_MAX;
    return (selection->pids.count ? FILTER_PID : 0) |
           (interner_count(&selection->threads) ? FILTER_THREAD : 0) |
           (interner_count(&selection->tasks) ? FILTER_TASK : 0) |
           (interner_count(&selection->tags) ? FILTER_TAG : 0) | (has_time ? FILTER_TIME : 0) |
           (selection->focus.codes.count ? FILTER_FOCUS : 0) |
           (selection->ignore.codes.count ? FILTER_IGNORE : 0);
}

static bool contains(const struct interner *set, const char *text)
{
    return interner_find(set, text, strlen(text)) != INTERNER_NONE;
}

unsigned selection_judge_thread(const struct selection *selection, const struct profile *profile,
                                uint32_t thread_id)
{
    struct profile_thread thread = profile_thread(profile, thread_id);
    unsigned failed = selection_filters(selection) & (FILTER_PID | FILTER_THREAD);
    vector_for_each (pid, &selection->pids) {
        if (*pid == profile_process(profile, thread.process).pid)
            failed &= ~(unsigned)FILTER_PID;
    }
    char tid[12];
    snprintf(tid, sizeof(tid), "%u", thread.tid);
    if (contains(&selection->threads, tid) ||
        contains(&selection->threads, profile_text(profile, thread.name)))
        failed &= ~(unsigned)FILTER_THREAD;
    return failed;
}

struct error *selection_judge_tags(const struct selection *selection, const struct profile *profile,
                                   uint32_t tag_set, unsigned *failed_ret)
{
    AUTO_BUFFER struct buffer text = {0};
    size_t wanted = interner_count(&selection->tag_keys);
    /* A set holds each key once. */
    for (; wanted && tag_set != TREE_ROOT;
         tag_set = profile->tag_sets.nodes.items[tag_set].parent) {
        struct profile_tag tag = profile_tag(profile, profile->tag_sets.nodes.items[tag_set].item);
        buffer_clear(&text);
        buffer_put_string(&text, profile_text(profile, tag.key));
        buffer_put_u8(&text, 0);
        buffer_put_string(&text, profile_text(profile, tag.value));
        if (text.failed)
            return error_no_memory();
        wanted -= interner_find(&selection->tags, text.data, text.size) != INTERNER_NONE;
    }
    *failed_ret = wanted ? FILTER_TAG : 0;
    return NULL;
}

struct error *selection_search_frame(const struct pattern_list *patterns,
                                     const struct profile *profile, uint32_t frame_id,
                                     bool *found_ret)
{
    *found_ret = false;
    if (patterns->codes.count == 0)
        return NULL;
    struct profile_frame frame = profile_frame(profile, frame_id);
    struct profile_function function = profile_function(profile, frame.function);
    const char *name = profile_text(profile, function.name);
    const char *module = profile_text(profile, profile_module(profile, function.module).path);
    AUTO_BUFFER struct buffer label = {0};
    label_put_frame(&label, profile, frame_id);
    const char *subjects[] = {name, buffer_string(&label), profile_text(profile, frame.file),
                              text_base_name(module)};
    struct error *error = buffer_error(&label);
    for (size_t i = 0; !error && !*found_ret && i < ARRAY_COUNT(subjects); i++) {
        if (*subjects[i])
            error = pattern_list_search(patterns, subjects[i], found_ret);
    }
    return error;
}

struct error *selection_match_frame(const struct selection *selection,
                                    const struct profile *profile, uint32_t frame,
                                    unsigned *matched_ret)
{
    bool focused = false;
    bool ignored = false;
    struct error *error = selection_search_frame(&selection->focus, profile, frame, &focused);
    if (!error)
        error = selection_search_frame(&selection->ignore, profile, frame, &ignored);
    *matched_ret = (focused ? FILTER_FOCUS : 0) | (ignored ? FILTER_IGNORE : 0);
    return error;
}

bool selection_clip(const struct selection *selection, struct index_sample *sample)
{
    int64_t start_ns = MAX_OF(sample->time_ns - sample->wall_ns, selection->from_ns);
    int64_t end_ns = MIN_OF(sample->time_ns, selection->until_ns);
    if (sample->wall_ns == 0)
        return sample->time_ns >= selection->from_ns && sample->time_ns < selection->until_ns;
    if (start_ns >= end_ns)
        return false;
    if (end_ns - start_ns < sample->wall_ns) {
        double share = (double)(end_ns - start_ns) / (double)sample->wall_ns;
        sample->cpu_ns = (int64_t)((double)sample->cpu_ns * share + 0.5);
        sample->wall_ns = end_ns - start_ns;
        sample->time_ns = end_ns;
    }
    return true;
}

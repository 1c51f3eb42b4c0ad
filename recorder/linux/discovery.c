/*
 * Ids are given out in order, and /proc/loadavg ends with the newest. So one small read says that
 * nothing is new, or exactly which ids to ask about. A survey of all of /proc makes up for ids that
 * wrapped around, and for containers whose loadavg is an imitation.
 */
#include "recorder/linux/discovery.h"

#include <errno.h>
#include <stdio.h>

#include "formats/base/duration.h"
#include "recorder/linux/kernel.h"

#define MOST_IDS_ASKED_ABOUT 4096U
#define LEAST_SURVEY_INTERVAL_NS (2 * NS_PER_S)
#define SURVEY_INTERVAL_PER_COST 1000

/* Where loadavg gives no id, or a listing has failed, only a survey finds what is missing. */
#define BLIND_SURVEY_INTERVAL_PER_COST 50

/* By then a helper has attached, or is not going to. If it ends sooner, another may follow. */
#define HELPER_PATIENCE_NS NS_PER_S

static uint32_t read_newest_id(struct discovery *discovery)
{
    /* "0.20 0.18 0.12 1/80 11206" */
    struct procfs_line line;
    const char *slash = procfs_reread(discovery->loadavg_fd, &line) ? strchr(line.text, '/') : NULL;
    if (!slash)
        return discovery->last_id;
    const char *before = memrchr(line.text, ' ', (size_t)(slash - line.text));
    const char *after = strchr(slash, ' ');
    discovery->runnable = before ? (unsigned)strtoul(before, NULL, 10) : 0;
    return after ? (uint32_t)strtoul(after, NULL, 10) : discovery->last_id;
}

void discovery_init(struct discovery *discovery, bool follows_children, os_pid writer_pid,
                    size_t *spare_fds)
{
    *discovery = (struct discovery){
        .follows_children = follows_children,
        .writer_pid = writer_pid,
        .sampler_pid = kernel_own_pid(),
        .loadavg_fd = kernel_open("/proc/loadavg"),
    };
    discovery->spare_fds = spare_fds;
    discovery->last_id = read_newest_id(discovery);
}

static void free_member(struct discovery *discovery, struct member *member)
{
    procfs_close_kept(&member->stat_fd, discovery->spare_fds);
    free(member);
}

void discovery_deinit(struct discovery *discovery)
{
    map_for_each (entry, &discovery->members)
        free_member(discovery, (struct member *)(uintptr_t)entry->value);
    map_deinit(&discovery->members);
    vector_deinit(&discovery->found.threads);
    vector_deinit(&discovery->unseen);
    kernel_close(&discovery->loadavg_fd);
}

void discovery_drop(struct discovery *discovery, struct member *member)
{
    map_remove(&discovery->members, member->pid);
    free_member(discovery, member);
}

bool discovery_read_stat(struct discovery *discovery, struct member *member,
                         struct procfs_line *stat_ret)
{
    if (!procfs_read_kept(&member->stat_fd, discovery->spare_fds, member->pid, member->pid, "stat",
                          stat_ret)) {
        if (!procfs_says_gone())
            discovery_survey_soon(discovery);
        return false;
    }
    /* The open file is proof enough. The start time is for when no descriptor can be spared. */
    uint64_t start_time = procfs_stat_field(stat_ret->text, STAT_START_TIME);
    if (!member->start_time)
        member->start_time = start_time;
    errno = ESRCH;
    return start_time == member->start_time;
}

bool discovery_is_alive(struct discovery *discovery, struct member *member)
{
    struct procfs_line stat;
    return discovery_read_stat(discovery, member, &stat);
}

static void note_thread(struct discovery *discovery, os_pid pid, os_tid tid)
{
    (void)vector_append(&discovery->found.threads, (struct os_sighting){.pid = pid, .tid = tid});
}

/* The member that has this pid now, or null. */
static struct member *find_member(struct discovery *discovery, os_pid pid)
{
    struct member *member = map_find_pointer(&discovery->members, pid);
    return member && discovery_is_alive(discovery, member) ? member : NULL;
}

/* Whether the process whose stat file this is should be recorded, because of its parent. */
static bool is_wanted_child(struct discovery *discovery, os_pid pid, const char *stat)
{
    os_pid parent_pid = (os_pid)procfs_stat_field(stat, STAT_PARENT);
    struct member *parent = find_member(discovery, parent_pid);
    /* fork and spawn always ask for SIGCHLD. A helper asks for no signal, so as to stay hidden. */
    if (parent && parent->helper_pid != pid && procfs_stat_field(stat, STAT_EXIT_SIGNAL) == 0) {
        parent->helper_pid = pid;
        parent->helper_seen_ns = os_now_ns();
    }
    return discovery->follows_children &&
           (parent || (discovery->adopts_orphans && parent_pid == discovery->sampler_pid));
}

/* Every member is sighted at once, so that it is opened, and in the end dropped. */
static void admit(struct discovery *discovery, os_pid pid, bool is_root)
{
    if (pid == discovery->writer_pid || pid == discovery->sampler_pid ||
        map_find(&discovery->members, pid))
        return;
    struct member *member = malloc(sizeof(*member));
    if (!member)
        return;
    *member = (struct member){.pid = pid, .stat_fd = -1};
    struct procfs_line stat;
    bool is_read = discovery_read_stat(discovery, member, &stat);
    /* The root is not asked about again, and only this reading ties its id to it. */
    for (int tries = 1; is_root && !is_read && !procfs_says_gone() && tries < 3; tries++)
        is_read = discovery_read_stat(discovery, member, &stat);
    if (!(is_root || (is_read && is_wanted_child(discovery, pid, stat.text))) ||
        !map_put(&discovery->members, pid, (uintptr_t)member)) {
        free_member(discovery, member);
        return;
    }
    note_thread(discovery, pid, pid);
}

void discovery_add_root(struct discovery *discovery, os_pid pid, bool has_past)
{
    admit(discovery, pid, true);
    discovery->adopts_orphans = !has_past;
    if (!has_past && discovery->last_id)
        discovery->next_survey_ns = os_now_ns() + LEAST_SURVEY_INTERVAL_NS;
}

void discovery_survey_soon(struct discovery *discovery)
{
    discovery->next_survey_ns = 0;
    discovery->has_gaps = true;
}

/* False if it is worth asking again. */
static bool ask_about(struct discovery *discovery, os_tid id)
{
    AUTO_FREE char *status = procfs_read(id, "status");
    if (!status)
        return false;
    os_pid pid = (os_pid)procfs_number(status, "Tgid", 10);
    os_pid parent = (os_pid)procfs_number(status, "PPid", 10);
    /* The member that had this pid before has yet to be dropped. */
    if (id == pid && map_find(&discovery->members, pid) && !find_member(discovery, pid))
        return false;
    if (parent == discovery->sampler_pid || map_find(&discovery->members, parent))
        admit(discovery, pid, false);
    if (id != pid && map_find(&discovery->members, pid))
        note_thread(discovery, pid, id);
    /* If its parent has ended just now, it is about to be our own child. */
    return map_find(&discovery->members, pid) || !map_find(&discovery->members, parent) ||
           find_member(discovery, parent);
}

static void ask_about_new_ids(struct discovery *discovery)
{
    uint32_t newest = read_newest_id(discovery);
    uint32_t fresh = newest - discovery->last_id;
    size_t known = discovery->found.threads.count;
    if (fresh > MOST_IDS_ASKED_ABOUT)
        discovery_survey_soon(discovery);
    for (uint32_t i = 1; fresh <= MOST_IDS_ASKED_ABOUT && i <= fresh; i++) {
        if (!ask_about(discovery, discovery->last_id + i))
            (void)vector_append(&discovery->unseen, discovery->last_id + i);
    }
    for (size_t i = known; i < discovery->found.threads.count; i++)
        discovery->found.threads.items[i].born_after_ns = discovery->births_noted_ns;
    discovery->last_id = newest;
}

void discovery_note_births(struct discovery *discovery, uint64_t now_ns)
{
    ask_about_new_ids(discovery);
    struct os_sighting *found = discovery->found.threads.items;
    for (size_t i = discovery->found.threads.count; i > 0 && !found[i - 1].born_by_ns; i--)
        found[i - 1].born_by_ns = now_ns;
    discovery->births_noted_ns = now_ns;
}

struct kin {
    os_pid pid;
    os_pid parent;
};

struct survey {
    struct discovery *discovery;
    os_pid pid;
    VECTOR(struct kin) strangers;
};

static void note_stranger(void *context, uint32_t pid)
{
    struct survey *survey = context;
    if (!map_find(&survey->discovery->members, pid))
        (void)vector_append(&survey->strangers,
                            (struct kin){pid, (os_pid)procfs_stat_number(pid, STAT_PARENT)});
}

static void note_task(void *context, uint32_t tid)
{
    struct survey *survey = context;
    note_thread(survey->discovery, survey->pid, tid);
}

static void run_survey(struct discovery *discovery)
{
    uint64_t start = os_now_ns();
    struct survey survey = {.discovery = discovery};
    discovery->has_gaps = false;
    if (discovery->follows_children)
        kernel_list("/proc", note_stranger, &survey);
    /* Children mostly have higher ids than their parents, so this seldom takes three passes. */
    for (size_t before = 0; before != discovery->members.count;) {
        before = discovery->members.count;
        vector_for_each (kin, &survey.strangers) {
            if (kin->parent == discovery->sampler_pid || map_find(&discovery->members, kin->parent))
                admit(discovery, kin->pid, false);
        }
    }
    vector_deinit(&survey.strangers);

    map_for_each (entry, &discovery->members) {
        size_t before = discovery->found.threads.count;
        char folder[32];
        survey.pid = (os_pid)entry->key;
        snprintf(folder, sizeof(folder), "/proc/%u/task", survey.pid);
        kernel_list(folder, note_task, &survey);
        if (discovery->found.threads.count == before && find_member(discovery, survey.pid))
            discovery->has_gaps = true;
    }
    uint64_t cost = os_now_ns() - start;
    discovery->next_survey_ns =
        start + (discovery->last_id && !discovery->has_gaps
                     ? MAX_OF(LEAST_SURVEY_INTERVAL_NS, cost * SURVEY_INTERVAL_PER_COST)
                     : cost * BLIND_SURVEY_INTERVAL_PER_COST);
}

void discovery_look(struct discovery *discovery, bool thorough, struct os_sightings *sightings)
{
    sightings->follow_failure = discovery->has_gaps;
    vector_for_each (id, &discovery->unseen)
        ask_about(discovery, *id);
    discovery->unseen.count = 0;
    ask_about_new_ids(discovery);
    sightings->runnable = discovery->runnable;
    if (thorough || os_now_ns() >= discovery->next_survey_ns)
        run_survey(discovery);
    vector_for_each (sighting, &discovery->found.threads)
        (void)vector_append(&sightings->threads, *sighting);
    discovery->found.threads.count = 0;
}

bool discovery_catch_up(struct discovery *discovery)
{
    uint32_t asked_id = discovery->last_id;
    ask_about_new_ids(discovery);
    if (discovery->last_id != asked_id)
        return true;
    /* An id is given out before it shows in /proc, so the newest may still be in the making. */
    size_t count = discovery->unseen.count;
    if (!count || discovery->unseen.items[count - 1] != asked_id)
        return false;
    discovery->unseen.count -= ask_about(discovery, asked_id);
    return true;
}

bool discovery_expects_tracer(const struct member *member)
{
    return member->helper_pid && os_now_ns() - member->helper_seen_ns <= HELPER_PATIENCE_NS;
}

/*
 * Ids are given out in order, and /proc/loadavg ends with the newest. So one small read says that
 * nothing is new, or exactly which ids to ask about. A survey of all of /proc makes up for ids that
 * wrapped around, and for containers whose loadavg is an imitation.
 */
#include "recorder/linux/discovery.h"

#include <stdio.h>

#include "formats/base/duration.h"
#include "recorder/linux/kernel.h"
#include "recorder/linux/procfs.h"

#define MOST_IDS_ASKED_ABOUT 4096U
#define LEAST_SURVEY_INTERVAL_NS (2 * NS_PER_S)
#define SURVEY_INTERVAL_PER_COST 1000

struct kin {
    os_pid pid;
    os_pid parent;
};

struct search {
    struct discovery *discovery;
    struct os_sightings *sightings;
    os_pid pid;
    VECTOR(struct kin) strangers;
};

static uint32_t read_newest_id(struct discovery *discovery)
{
    /* "0.20 0.18 0.12 1/80 11206" */
    struct procfs_line line;
    const char *text = line.text;
    const char *slash = procfs_reread(discovery->loadavg_fd, &line) ? strchr(text, '/') : NULL;
    if (!slash)
        return discovery->last_id;
    const char *before = memrchr(text, ' ', (size_t)(slash - text));
    const char *after = strchr(slash, ' ');
    discovery->runnable = before ? (unsigned)strtoul(before, NULL, 10) : 0;
    return after ? (uint32_t)strtoul(after, NULL, 10) : discovery->last_id;
}

void discovery_init(struct discovery *discovery, bool follows_children, os_pid writer_pid)
{
    *discovery = (struct discovery){
        .follows_children = follows_children,
        .writer_pid = writer_pid,
        .sampler_pid = kernel_own_pid(),
        .loadavg_fd = kernel_open("/proc/loadavg"),
        .next_survey_ns = os_now_ns() + LEAST_SURVEY_INTERVAL_NS,
    };
    discovery->last_id = read_newest_id(discovery);
}

void discovery_deinit(struct discovery *discovery)
{
    map_deinit(&discovery->members);
    vector_deinit(&discovery->unseen);
    kernel_close(&discovery->loadavg_fd);
}

static bool admit_child(struct discovery *discovery, struct kin kin)
{
    if (!discovery->follows_children || kin.pid == discovery->writer_pid ||
        kin.pid == discovery->sampler_pid)
        return false;
    bool is_ours = map_find(&discovery->members, kin.parent) ||
                   (discovery->adopts_orphans && kin.parent == discovery->sampler_pid);
    return is_ours && map_put(&discovery->members, kin.pid, 0);
}

static bool read_kin(os_tid id, struct kin *kin_ret)
{
    AUTO_FREE char *status = procfs_read(id, "status");
    if (!status)
        return false;
    *kin_ret = (struct kin){(os_pid)procfs_number(status, "Tgid", 10),
                            (os_pid)procfs_number(status, "PPid", 10)};
    return true;
}

static void note_thread(void *context, uint32_t tid)
{
    struct search *search = context;
    (void)vector_append(&search->sightings->threads, (struct os_sighting){search->pid, tid});
}

/* False if there is no such thread. */
static bool ask_about(struct search *search, os_tid id)
{
    struct kin kin;
    if (!read_kin(id, &kin))
        return false;
    search->pid = kin.pid;
    if (map_find(&search->discovery->members, kin.pid) || admit_child(search->discovery, kin))
        note_thread(search, id);
    return true;
}

static void note_stranger(void *context, uint32_t pid)
{
    struct search *search = context;
    struct kin kin;
    if (!map_find(&search->discovery->members, pid) && read_kin(pid, &kin))
        (void)vector_append(&search->strangers, kin);
}

static void survey(struct search *search)
{
    struct discovery *discovery = search->discovery;
    uint64_t start = os_now_ns();
    if (discovery->follows_children)
        kernel_list("/proc", note_stranger, search);
    /* Children mostly have higher ids than their parents, so this seldom takes three passes. */
    for (size_t before = 0; before != discovery->members.count;) {
        before = discovery->members.count;
        vector_for_each (kin, &search->strangers)
            admit_child(discovery, *kin);
    }
    vector_deinit(&search->strangers);

    map_for_each (member, &discovery->members) {
        char folder[32];
        search->pid = (os_pid)member->key;
        snprintf(folder, sizeof(folder), "/proc/%u/task", search->pid);
        kernel_list(folder, note_thread, search);
    }
    uint64_t end = os_now_ns();
    discovery->next_survey_ns =
        end + MAX_OF(LEAST_SURVEY_INTERVAL_NS, (end - start) * SURVEY_INTERVAL_PER_COST);
}

void discovery_look(struct discovery *discovery, bool thorough, struct os_sightings *sightings)
{
    struct search search = {.discovery = discovery, .sightings = sightings};
    uint32_t newest = read_newest_id(discovery);
    vector_for_each (id, &discovery->unseen)
        ask_about(&search, *id);
    discovery->unseen.count = 0;

    uint32_t fresh = newest - discovery->last_id;
    for (uint32_t i = 1; fresh <= MOST_IDS_ASKED_ABOUT && i <= fresh; i++) {
        if (!ask_about(&search, discovery->last_id + i))
            (void)vector_append(&discovery->unseen, discovery->last_id + i);
    }
    discovery->last_id = newest;
    if (thorough || fresh > MOST_IDS_ASKED_ABOUT || os_now_ns() >= discovery->next_survey_ns)
        survey(&search);
}

#include "convert/task_table.h"

#include "formats/base/duration.h"
#include "formats/raw/sample_state.h"

/* Beyond this many, tasks whose lives do not overlap share the lanes of a timeline. */
#define MOST_OWN_LANES 200
#define LANES_TRIED 32

/* A process may be found to have ended this long before the recording does. */
#define END_SLACK_NS (100 * (int64_t)NS_PER_MS)

static struct error *note_life(void *context, const struct index_sample *sample)
{
    struct loaded_task *task = &((struct task_table *)context)->tasks[sample->task];
    int64_t start_ns = sample->time_ns - sample->wall_ns;
    task->start_ns = task->end_ns ? MIN_OF(task->start_ns, start_ns) : start_ns;
    task->end_ns = MAX_OF(task->end_ns, sample->time_ns);
    return NULL;
}

static bool assign_lanes(struct task_table *table, size_t count)
{
    size_t lane = 0;
    table->shares_lanes = count > MOST_OWN_LANES;
    for (struct loaded_task *task = table->tasks + 1; task < table->tasks + count; task++) {
        size_t lanes = table->lane_ends.count;
        size_t tries = table->shares_lanes ? MIN_OF(lanes, LANES_TRIED) : 0;
        if (!task->end_ns)
            continue;
        /* The newest lanes first: old ones are often taken for good. */
        for (lane = tries < lanes ? lanes - tries : 0; lane < lanes; lane++) {
            if (table->lane_ends.items[lane] <= task->start_ns)
                break;
        }
        if (lane == lanes && !vector_resize(&table->lane_ends, lanes + 1))
            return false;
        table->lane_ends.items[lane] = task->end_ns;
        task->lane_number = (uint32_t)lane;
    }
    vector_for_each (end_ns, &table->lane_ends)
        *end_ns = INT64_MIN;
    return true;
}

static bool has_selected_name(const struct index *index, const struct selection *selection,
                              uint32_t task)
{
    const char *name = index_text(index, index->tasks.items[task].name);
    return interner_find(&selection->tasks, name, strlen(name)) != INTERNER_NONE;
}

struct error *task_table_init(struct task_table *table, struct importer *importer,
                              struct index *index, const struct selection *selection,
                              bool needs_lanes)
{
    *table = (struct task_table){.importer = importer};
    struct error *error = index_load_tasks(index);
    if (error)
        return error;
    table->tasks = calloc(index->tasks.count, sizeof(*table->tasks));
    if (!table->tasks)
        return error_no_memory();
    for (uint32_t id = 1; id < index->tasks.count; id++)
        table->tasks[id].is_selected = has_selected_name(index, selection, id);
    /* An awaiter is nearly always known before those that it awaits. */
    for (int round = 0; round < 2; round++) {
        for (uint32_t id = 1; id < index->tasks.count; id++) {
            uint32_t awaiter = index->tasks.items[id].awaiter;
            table->tasks[id].is_below_selected =
                table->tasks[awaiter].is_selected || table->tasks[awaiter].is_below_selected;
        }
    }
    error = needs_lanes ? index_visit_task_samples(index, note_life, table) : NULL;
    return error || assign_lanes(table, index->tasks.count) ? error : error_no_memory();
}

void task_table_deinit(struct task_table *table)
{
    free(table->tasks);
    vector_deinit(&table->lane_ends);
}

uint32_t task_table_name(struct task_table *table, uint32_t task)
{
    uint32_t name = table->importer->index->tasks.items[task].name;
    return name ? import_text(table->importer, name)
                : profile_add_text(table->importer->profile, "[brief tasks]");
}

bool task_table_selects(const struct task_table *table, const struct index_sample *sample)
{
    const struct loaded_task *awaiter = &table->tasks[sample->awaiter];
    return table->tasks[sample->task].is_selected || awaiter->is_selected ||
           awaiter->is_below_selected;
}

static bool waits_for_work(struct situation situation, bool is_long, bool never_ends)
{
    enum wait_kind wait = situation.wait;
    if (wait == WAIT_CONNECTION || !situation.own_calls)
        return true;
    if (situation.own_code_waits && (wait == WAIT_QUEUE || (wait == WAIT_EVENT && is_long)))
        return true;
    /* `await asyncio.Future()` and its like, which keep a server's main task alive. */
    return is_long && never_ends &&
           (wait == WAIT_SLEEP || (wait == WAIT_UNKNOWN && situation.ends_in_own_code));
}

struct activity task_table_activity(struct task_table *table, struct situation situation,
                                    const struct index_sample *sample)
{
    struct loaded_task *task = &table->tasks[sample->task];
    /* Each epoch of a recording cuts a long wait in two. */
    bool is_long = is_long_wait(sample->wall_ns, table->importer->index->recording.duration_ns) ||
                   sample->state & SAMPLE_LONG_WAIT || task->idle_stack == sample->stack;
    bool never_ends = sample->state & SAMPLE_LAST || sample->wall_ns >= LONG_WAIT_NS;
    bool is_ready = sample->state & SAMPLE_READY;
    bool is_idle = !is_ready && waits_for_work(situation, is_long, never_ends);
    task->idle_stack = is_idle ? sample->stack : 0;
    return (struct activity){
        .kind = is_idle ? ACTIVITY_IDLE : ACTIVITY_BLOCKED,
        .wait = is_ready         ? WAIT_TURN
                : situation.wait ? situation.wait
                                 : WAIT_AWAIT,
        .marks = MARK_SUSPENDED,
    };
}

uint32_t task_table_lane(struct task_table *table, uint32_t id, uint32_t thread, int64_t *time_ns)
{
    struct profile *profile = table->importer->profile;
    struct loaded_task *task = &table->tasks[id];
    if (!task->lane) {
        struct profile_thread lane = profile_thread(profile, thread);
        lane.lane = task->lane_number + 1;
        AUTO_BUFFER struct buffer name = {0};
        buffer_printf(&name, "tasks, lane %u", lane.lane);
        lane.name = table->shares_lanes ? profile_add_text(profile, buffer_string(&name))
                                        : task_table_name(table, id);
        task->lane = profile_add_thread(profile, lane);
    }
    /* The sample of a running task is written when it arrives, which may be a moment late. */
    if (task->lane_number < table->lane_ends.count) {
        int64_t *end_ns = &table->lane_ends.items[task->lane_number];
        *time_ns = *end_ns = MAX_OF(*end_ns, *time_ns);
    }
    return task->lane;
}

static bool lasts_to_end(const struct profile *profile, const struct index_sample *last)
{
    int64_t early_ns = profile->until_ns - last->time_ns;
    if (last->state & SAMPLE_SUSPENDED)
        return early_ns <= (last->state & SAMPLE_LAST ? END_SLACK_NS : 0);
    /* A single snapshot stands for no time. */
    return last->task && (early_ns <= (int64_t)profile->period_ns || !last->wall_ns);
}

struct error *task_table_add_sightings(struct task_table *table, const struct viewed_stack *stacks)
{
    const struct index *index = table->importer->index;
    struct profile *profile = table->importer->profile;
    AUTO_FREE uint32_t *numbers = calloc(index->tasks.count, sizeof(*numbers));
    if (!numbers)
        return error_no_memory();
    uint32_t count = (uint32_t)profile->task_sightings.count;
    for (uint32_t id = 1; id < index->tasks.count; id++)
        numbers[id] = lasts_to_end(profile, &table->tasks[id].last) ? ++count : 0;
    for (uint32_t id = 1; id < index->tasks.count; id++) {
        const struct index_sample *last = &table->tasks[id].last;
        if (!numbers[id])
            continue;
        struct task_sighting sighting = {
            .process =
                profile_thread(profile, import_thread(table->importer, last->thread)).process,
            .name = task_table_name(table, id),
            .awaiter = numbers[last->awaiter],
            .stack = stacks[last->stack].stack,
            .state = last->state,
        };
        if (!vector_append(&profile->task_sightings, sighting))
            return error_no_memory();
    }
    return NULL;
}

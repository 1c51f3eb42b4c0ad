/* What conv keeps of each task of one index while it reads their samples. */
#pragma once

#include "convert/importer.h"
#include "convert/selection.h"
#include "convert/situation.h"
#include "convert/view.h"

struct loaded_task {
    bool is_selected; /* By its name. */
    bool is_below_selected;
    uint32_t lane; /* A thread of the profile; 0 until it is needed. */
    uint32_t lane_number;
    int64_t start_ns;
    int64_t end_ns;
    uint32_t idle_stack;      /* Of its last sample, if that was idle. */
    struct index_sample last; /* Of those that are selected. */
};

struct task_table {
    struct importer *importer; /* Borrowed. */
    struct loaded_task *tasks; /* By id. */
    bool shares_lanes;
    VECTOR(int64_t) lane_ends; /* By number: of the last sample in it. */
};

/* Call task_table_deinit even if this fails. `index` is the importer's. */
MUST_USE struct error *task_table_init(struct task_table *table, struct importer *importer,
                                       struct index *index, const struct selection *selection,
                                       bool needs_lanes);
void task_table_deinit(struct task_table *table);

/* Its name, as the profile's text. */
uint32_t task_table_name(struct task_table *table, uint32_t task);

bool task_table_selects(const struct task_table *table, const struct index_sample *sample);

/* What a suspended task waits for, and whether that is only more work. Takes all its samples. */
struct activity task_table_activity(struct task_table *table, struct situation situation,
                                    const struct index_sample *sample);

/*
 * The thread of the profile that stands for the task on a timeline. `thread` is its real one. Moves
 * `time_ns` on if it is before the last on that lane.
 */
uint32_t task_table_lane(struct task_table *table, uint32_t id, uint32_t thread, int64_t *time_ns);

/* Adds the tasks whose `last` sample lies at the end of the profile. `stacks` is by the index's. */
MUST_USE struct error *task_table_add_sightings(struct task_table *table,
                                                const struct viewed_stack *stacks);

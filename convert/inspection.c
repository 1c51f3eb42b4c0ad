#include "convert/inspection.h"

static void import_variables(struct importer *importer, const struct index_wait *wait,
                             uint32_t stack, struct sighting *sighting)
{
    const struct index *index = importer->index;
    struct profile *profile = importer->profile;
    size_t next = wait->first_variable;
    size_t end = next + wait->variable_count;
    sighting->first_variable = (uint32_t)profile->variables.count;
    for (uint32_t height = 0; stack && next < end; stack = index->stacks.items[stack].parent) {
        const struct index_location *location =
            &index->locations.items[index->stacks.items[stack].location];
        uint32_t function = index->frames.items[location->first_frame].function;
        if (index->functions.items[function].kind != FUNCTION_PYTHON)
            continue;
        struct profile_variable heading = {.frame = import_frame(importer, location, 0, false)};
        profile->failed |= !vector_append(&profile->variables, heading);
        for (; next < end && index->variables.items[next].height == height; next++) {
            struct profile_variable variable = {
                .name = import_text(importer, index->variables.items[next].name),
                .value = import_text(importer, index->variables.items[next].value),
            };
            profile->failed |= !vector_append(&profile->variables, variable);
        }
        height++;
    }
    sighting->variable_count = (uint32_t)profile->variables.count - sighting->first_variable;
}

void inspection_import(struct importer *importer, const struct index_sample *sample,
                       struct activity activity, struct sighting *sighting)
{
    const struct index_wait *wait = &importer->index->threads.items[sample->thread].wait;
    if (!wait->is_there)
        return;
    sighting->wait = (struct thread_wait){
        .is_known = !activity_is_running(activity),
        .cause = wait->cause,
        .kind = activity.wait,
        .object = import_text(importer, wait->object),
        .has_timeout = wait->has_timeout,
        .is_lasting = wait->is_lasting,
        .holder_pid = wait->holder_pid,
        .holder_tid = wait->holder_tid,
    };
    /* Its naps between requests for the GIL are timed, but it never gives up. */
    if (activity.kind == ACTIVITY_GIL)
        sighting->wait = (struct thread_wait){
            .is_known = true, .cause = CAUSE_GIL, .is_lasting = wait->is_lasting};
    sighting->wait.is_inspected = true;
    import_variables(importer, wait, sample->stack, sighting);
}

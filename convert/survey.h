/* What has to be known of every input before the first is loaded. Zero it to begin. */
#pragma once

#include "convert/paths.h"

struct survey {
    struct namesakes namesakes;
    bool has_own_files; /* See ownership.h. */
};

void survey_deinit(struct survey *survey);

/* The index need only be open. */
MUST_USE struct error *survey_add(struct survey *survey, struct index *index, bool is_base);

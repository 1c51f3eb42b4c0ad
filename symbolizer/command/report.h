/* What symb tells the user, on standard error. */
#pragma once

#include "formats/raw/recording.h"
#include "symbolizer/index/coverage.h"

/* Prints the recording's warnings from the given one on. */
void report_recording(const struct recording *recording, size_t first_warning);

/* Warns, once for each module, if its file is missing, replaced or damaged. */
void report_module(struct resolver_module *module, const char *path);
void report_modules(const struct coverage *coverage);

/* The closing report. Reorders the modules. */
void report_coverage(struct coverage *coverage, const char *index_path);

/* A line that shows on a terminal once the work has lasted a second. */
struct progress {
    bool is_wanted;
    bool is_shown;
    uint64_t next_ms;
};

void progress_init(struct progress *progress, bool is_wanted);

/* Removes the line. */
void progress_deinit(struct progress *progress);

/* `total` is 0 if unknown. */
void progress_reading(struct progress *progress, uint64_t bytes, uint64_t total);
void progress_resolving(struct progress *progress, size_t modules_done, size_t modules);

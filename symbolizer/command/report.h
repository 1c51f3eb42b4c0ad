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

/*
 * In place of the last two, under another program's output: one line about the module that loses
 * most, if that matters. Returns whether it printed. Reorders the modules.
 */
bool report_briefly(struct coverage *coverage, bool is_quiet);

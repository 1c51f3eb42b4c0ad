/* rec --report: has the conv beside rec print the summary and write the HTML report. */
#pragma once

#include "recorder/options.h"

struct report {
    char *conv;              /* Owned. Its path. */
    uint64_t earlier_number; /* The highest that the series had before this run. */
};

/* Call it before the recording begins. Call report_deinit even if it fails. */
MUST_USE struct error *report_init(struct report *report, const struct options *options);
void report_deinit(struct report *report);

/* With `as_invoker`, conv runs as the user who ran sudo. Prints what went wrong, if anything. */
void report_make(const struct report *report, const struct options *options, bool with_summary,
                 bool as_invoker);

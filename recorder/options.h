/* rec's command line. */
#pragma once

#include "recorder/sampler/sampler.h"
#include "recorder/writer/writer.h"

#define DEFAULT_OUTPUT "run.raw"

enum rec_action {
    ACTION_RECORD,
    ACTION_HELP,
    ACTION_VERSION,
};

/* Strings are borrowed from the arguments. */
struct options {
    enum rec_action action;
    struct sampler_options sampler;
    struct writer_options writer;
    VECTOR(struct writer_tag) tags; /* Owns the keys. */
    bool has_long_name; /* It was run as rawprof-rec, so the short names may not be on PATH. */
    bool wants_report;
    bool is_quiet;
    bool is_verbose;
    bool is_supervised;
};

extern const char options_help[];

MUST_USE struct error *options_parse(struct options *options, int count, char **arguments);
void options_deinit(struct options *options);

bool options_write_to_stdout(const struct options *options);

/* For a command that could not be run: appends what the user may have meant, if anything. */
void options_put_command_advice(const struct options *options, struct buffer *message);

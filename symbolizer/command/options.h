/* symb's command line. */
#pragma once

#include "symbolizer/lookup/search.h"

#define TOOL "symb"

enum mode {
    MODE_INDEX,
    MODE_CHUNKS,
    MODE_EXE,
    MODE_SERVE,
    MODE_FOLLOW,
    MODE_HELP,
    MODE_VERSION,
};

/* The strings are borrowed from the arguments. */
struct options {
    enum mode mode;
    const char *raw;
    const char *index;  /* Null for the default. */
    const char *target; /* The argument of --exe or --follow. */
    struct search_paths paths;
    unsigned jobs;
    bool is_quiet;
};

extern const char options_help[];

/* An error here is one of usage. */
MUST_USE struct error *options_parse(struct options *options, int argc, char **argv);
void options_deinit(struct options *options);

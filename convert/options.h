/* conv's command line. All text is borrowed from argv. */
#pragma once

#include "convert/format.h"
#include "convert/selection.h"
#include "convert/view.h"

typedef VECTOR(const char *) text_vector;

struct options {
    bool wants_help;
    bool wants_version;
    bool quiet;

    text_vector inputs;
    text_vector bases;
    const char *symbols;
    text_vector symb_arguments; /* Passed on. */

    const struct format *format;
    const char *output;
    bool opens; /* The output, in a browser. */
    enum profile_mode mode;
    bool mode_is_given;
    enum frame_view frames;
    bool frames_are_given;
    bool only_own; /* Of those frames. */
    struct own_list own;
    struct pattern_list hidden;
    enum order order;
    size_t limit;
    struct buffer again; /* This command, without the options that choose the output. */
    bool threads;
    bool tasks;
    bool processes;
    bool no_lines;
    bool full_filenames;
    bool no_source;
    bool no_mmap;
    struct selection selection;

    bool follow;
    const char *push_url;
    const char *service;
};

/* Every failure is wrong usage. Call options_deinit even then. */
MUST_USE struct error *options_init(struct options *options, int argc, char **argv);
void options_deinit(struct options *options);

extern const char options_help[];

/* Puts together the lines of a summary, which must fit the terminal. */
#pragma once

#include "formats/export/sink.h"
#include "formats/profile/hotspots.h"

enum {
    /* Of a terminal's 24, the command and the next prompt take two. */
    SUMMARY_ROWS = 22,
    LIST_HEADING_ROWS = 2, /* With the empty line above it. */
    NEXT_ROWS = 2,
    FIGURES_WIDTH = 16,
    LEAST_LISTED_SHARE = 50, /* A line needs this fraction of the whole. */
};

struct pen {
    const struct profile *profile; /* Borrowed, like the sink. */
    struct sink *sink;
    struct buffer line;
};

/* Leaves a lack of memory in the sink. */
void pen_deinit(struct pen *pen);

/* Prints the line, and empties it. */
void pen_flush(struct pen *pen, enum style style);

/* Appends the text if all of it fits on the line. */
bool pen_add_if_it_fits(struct pen *pen, const char *text);

/* `file:line`, then the source or why there is none. */
void pen_add_place(struct pen *pen, const struct hotspot *hotspot);

/* ` in NAME`, unless that adds nothing to the line. */
void pen_add_function(struct pen *pen, const struct hotspot *hotspot);

/* What the line had others do, such as `; 60% in read_csv (pandas)`. */
void pen_add_work(struct pen *pen, const struct hotspot *hotspot);

/* Where it waits, such as `, in get (requests)`. */
void pen_add_waiting_call(struct pen *pen, const struct hotspot *hotspot);

/* An empty line, and the command to try next with those options. `others` are formats. */
void pen_put_next(struct pen *pen, const char *options, const char *others);

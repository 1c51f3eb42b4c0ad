/* The output formats, and what each needs to know. */
#pragma once

#include "formats/export/sink.h"
#include "formats/profile/profile.h"

enum format_trait {
    FORMAT_TIMELINE = 1 << 0,  /* Needs the timeline, of the time that the mode counts. */
    FORMAT_SIGHTINGS = 1 << 1, /* Needs the sightings, whatever the mode. */
    FORMAT_FOR_TOOLS = 1 << 2, /* Holds addresses, whole paths, labels, and every kind of time. */
    FORMAT_FUNCTIONS = 1 << 3, /* Shows no lines. */
    FORMAT_COMPARES = 1 << 4,  /* Takes a base. */
    FORMAT_COMPARES_WITH_LINES = 1 << 5, /* Keeps its lines even then. */
    FORMAT_ACTIVITIES = 1 << 6,          /* Needs an activity in each origin, and notes. */
    FORMAT_TAGS = 1 << 7,                /* Needs the tags in each origin. */
    FORMAT_HISTORY = 1 << 8,             /* Needs every sample in the timeline, with its origin. */
    FORMAT_FOLDS_IMPORTS = 1 << 9,
    FORMAT_SOURCE = 1 << 10,
    FORMAT_TABLE = 1 << 11,      /* Takes --sort and --limit. */
    FORMAT_EVERY_MODE = 1 << 12, /* Lets its reader choose the mode, so it needs all samples. */
    FORMAT_AWAITS = 1 << 13,     /* Shows tasks beside threads, and needs their timeline. */
    FORMAT_SNAPSHOT =
        1 << 14, /* Also needs the sightings, if the recording is a single snapshot. */
    FORMAT_WALL_HISTORY = 1 << 15, /* Needs neither weights nor CPU time in its history. */
    FORMAT_RESIDENT = 1 << 16,     /* Shows resident sizes, whatever the mode. */
    FORMAT_HEAP = 1 << 17,         /* Likewise allocations. */
};

struct format {
    const char *name;
    unsigned traits;
    struct error *(*write)(const struct profile *profile, struct sink *sink);
    /* Null for the formats that people read in a terminal. */
    const char *suffix;
    const char *opener;     /* How to open the file. */
    bool opener_is_command; /* Which the file's name completes. */
};

/* Fails with what to type instead. */
MUST_USE struct error *format_find(const char *name, const struct format **format_ret);

/* The format that a file's name suggests, or null. */
const struct format *format_of_path(const char *path);

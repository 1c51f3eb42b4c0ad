/* The output formats, and what each needs to know. */
#pragma once

#include "formats/export/sink.h"
#include "formats/profile/profile.h"

enum format_trait {
    FORMAT_TIMELINE = 1,  /* Needs the profile's timeline. */
    FORMAT_SIGHTINGS = 2, /* Needs its sightings, whatever the mode. */
    FORMAT_FOR_TOOLS = 4, /* Holds addresses, whole paths, labels, and every kind of time. */
    FORMAT_FUNCTIONS = 8, /* Shows no lines. */
    FORMAT_COMPARES = 16, /* Takes a base. */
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

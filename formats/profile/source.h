/*
 * The source text of a profile's lines. A file is the id of its name, as in profile_frame.file, and
 * lines count from 1. Text is printable UTF-8 without a line ending, and its tabs are expanded.
 */
#pragma once

#include "formats/profile/profile.h"

/* If recordings disagree about a line, the file is withheld. */
void source_add_line(struct profile *profile, uint32_t file, uint32_t line, const char *text);

/* Hides all of the file's text. `reason` completes "The source is not shown: ". The first stays. */
void source_withhold(struct profile *profile, uint32_t file, const char *reason);

/* Null if the line is unknown or withheld. Borrowed until text is next added to the profile. */
const char *source_line(const struct profile *profile, uint32_t file, uint32_t line);

/* Null unless the file is withheld. Borrowed likewise. */
const char *source_reason(const struct profile *profile, uint32_t file);

struct source_place {
    uint32_t file;
    uint32_t line;
};

typedef VECTOR(struct source_place) source_place_vector;

/* Fills an empty vector with the lines that have text, by file and line. False if out of memory. */
MUST_USE bool source_list_lines(const struct profile *profile, source_place_vector *places_ret);

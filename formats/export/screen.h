/* What the formats that people read in a terminal share. */
#pragma once

#include "formats/export/sink.h"
#include "formats/profile/profile.h"

/* How many cells the text takes in a terminal, at most. */
size_t screen_width(const char *text);

/* Appends the text, cut with ".." if it takes more than `room` cells. */
void screen_put_cut(struct buffer *out, const char *text, size_t room);

/* Cuts the text to what is left of a terminal's line, of which `used` cells are taken. */
void screen_put_fitted(struct sink *sink, const char *text, size_t used);

void screen_end_line(struct sink *sink);

/* A whole line in one style, cut to fit. */
PRINTF_LIKE(3, 4) void screen_print(struct sink *sink, enum style style, const char *format, ...);

/* The command that was recorded, then the mode's time with its samples, then an empty line. */
void screen_put_heading(struct sink *sink, const struct profile *profile);

/* The style of a frame's name: own code stands out. */
enum style screen_frame_style(const struct profile *profile, uint32_t frame);

/* "s" unless the count is 1. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#include "formats/export/screen.h"

#include <inttypes.h>
#include <stdarg.h>

#include "formats/base/text.h"
#include "formats/export/memory_notes.h"
#include "formats/profile/estimate.h"

enum {
    LEAST_NAME_WIDTH = 8
};

/* Errs on the wide side: whatever lies beyond the European scripts may take two cells. */
static size_t next_width(const char *text, size_t size, size_t *at)
{
    uint32_t character = 0;
    size_t length = text_decode(text + *at, size - *at, &character);
    *at += MAX_OF(length, 1);
    return character < 0x1100 ? 1 : 2;
}

size_t screen_width(const char *text)
{
    size_t size = strlen(text);
    size_t width = 0;
    for (size_t at = 0; at < size;)
        width += next_width(text, size, &at);
    return width;
}

void screen_put_cut(struct buffer *out, const char *text, size_t room)
{
    size_t size = strlen(text);
    size_t width = 0;
    size_t kept = 0; /* The bytes that leave room for an ellipsis. */
    for (size_t at = 0; at < size && width <= room;) {
        width += next_width(text, size, &at);
        kept = width + strlen("..") <= room ? at : kept;
    }
    buffer_put(out, text, width <= room ? size : kept);
    buffer_put_string(out, width <= room || room < strlen("..") ? "" : "..");
}

void screen_put_fitted(struct sink *sink, const char *text, size_t used)
{
    size_t room = sink->columns ? MAX_OF(sink->columns, used + LEAST_NAME_WIDTH) - used : SIZE_MAX;
    screen_put_cut(&sink->out, text, room);
}

void screen_end_line(struct sink *sink)
{
    sink_style(sink, STYLE_PLAIN);
    buffer_put_u8(&sink->out, '\n');
}

void screen_print(struct sink *sink, enum style style, const char *format, ...)
{
    AUTO_BUFFER struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&line, format, arguments);
    va_end(arguments);
    sink_style(sink, style);
    screen_put_fitted(sink, buffer_string(&line), 0);
    screen_end_line(sink);
    sink->out.failed |= line.failed;
}

static void put_memory_heading(struct sink *sink, const struct profile *profile)
{
    AUTO_BUFFER struct buffer line = {0};
    memory_put_total(&line, profile);
    screen_print(sink, STYLE_PLAIN, "%s", buffer_string(&line));
    line.size = 0;
    memory_put_share(&line, profile);
    if (line.size)
        screen_print(sink, STYLE_FAINT, "%s", buffer_string(&line));
    buffer_put_u8(&sink->out, '\n');
    sink->out.failed |= line.failed;
}

void screen_put_heading(struct sink *sink, const struct profile *profile)
{
    AUTO_BUFFER struct buffer title = {0};
    label_put_title(&title, profile);
    screen_print(sink, STYLE_BOLD, "%s", buffer_string(&title));
    if (mode_counts_bytes(profile->mode)) {
        put_memory_heading(sink, profile);
        return;
    }
    struct profile_sums sums = profile_sum_up(profile);
    bool has_idle =
        (profile->mode == MODE_WALL || profile->mode == MODE_TASK) && sums.span_ns[ACTIVITY_IDLE];
    screen_print(sink, STYLE_PLAIN, "%s of %s in %s, from %" PRIu64 " sample%s%s",
                 estimate_time(sums.time_ns, sums.samples).text, label_mode(profile->mode),
                 label_time((uint64_t)(profile->until_ns - profile->from_ns)).text, sums.samples,
                 plural(sums.samples), has_idle ? "; idle time is left out" : "");
    buffer_put_u8(&sink->out, '\n');
}

enum style screen_frame_style(const struct profile *profile, uint32_t frame)
{
    if (profile_note(profile, frame).provenance == PROVENANCE_OWN)
        return STYLE_BOLD;
    return category_of(profile, frame) == CATEGORY_PYTHON ? STYLE_PLAIN : STYLE_CYAN;
}

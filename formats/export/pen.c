#include "formats/export/pen.h"

#include "formats/export/screen.h"
#include "formats/profile/estimate.h"
#include "formats/profile/source.h"

enum {
    LEAST_HELPER_SHARE = 5, /* As a fraction of one line's. */
};

void pen_deinit(struct pen *pen)
{
    pen->sink->out.failed |= pen->line.failed;
    buffer_deinit(&pen->line);
}

void pen_flush(struct pen *pen, enum style style)
{
    screen_print(pen->sink, style, "%s", buffer_string(&pen->line));
    pen->line.size = 0;
}

bool pen_add_if_it_fits(struct pen *pen, const char *text)
{
    bool fits = screen_width(buffer_string(&pen->line)) + screen_width(text) <= pen->sink->columns;
    if (fits)
        buffer_put_string(&pen->line, text);
    return fits;
}

void pen_add_place(struct pen *pen, const struct hotspot *hotspot)
{
    const struct profile *profile = pen->profile;
    struct buffer *line = &pen->line;
    struct profile_frame frame = profile_frame(profile, hotspot->frame);
    if (!hotspot->frame) {
        buffer_printf(line, "outside your code%s%s", hotspot->package ? ", in " : "",
                      profile_text(profile, hotspot->package));
        return;
    }
    if (!frame.line) {
        label_put_frame(line, profile, hotspot->frame);
        return;
    }
    buffer_printf(line, "%s:%u", profile_text(profile, frame.file), frame.line);
    const char *text = source_line(profile, frame.file, frame.line);
    const char *reason = source_reason(profile, frame.file);
    if (text)
        buffer_printf(line, "  %s", text + strspn(text, " "));
    else if (reason)
        buffer_printf(line, "  (no source: %s)", reason);
}

static const char *name_of(const struct profile *profile, uint32_t frame)
{
    return profile_text(profile,
                        profile_function(profile, profile_frame(profile, frame).function).name);
}

/* Such as `; 60% in read_csv (pandas)`. */
static void add_helper(struct pen *pen, const struct hotspot *hotspot, struct helper helper)
{
    const struct profile *profile = pen->profile;
    if (!helper.frame || helper.time_ns < hotspot->time_ns / LEAST_HELPER_SHARE)
        return;
    struct function_note note = profile_note(profile, helper.frame);
    bool is_unnamed =
        profile_function(profile, profile_frame(profile, helper.frame).function).kind ==
        FUNCTION_UNNAMED;
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "; %s in %s", estimate_share(helper.time_ns, hotspot->time_ns, 0).text,
                  is_unnamed ? profile_text(profile, note.package)
                             : name_of(profile, helper.frame));
    size_t bare_size = text.size;
    if (!note.is_import && !is_unnamed)
        buffer_printf(&text, " (%s)", profile_text(profile, note.package));
    if (pen_add_if_it_fits(pen, buffer_string(&text)))
        return;
    /* The first is the point of the line, so it is cut rather than left out. */
    text.size = text.failed ? 0 : bare_size;
    if (!pen_add_if_it_fits(pen, buffer_string(&text)) && helper.frame == hotspot->called[0].frame)
        buffer_put_string(&pen->line, buffer_string(&text));
}

void pen_add_work(struct pen *pen, const struct hotspot *hotspot)
{
    const struct profile *profile = pen->profile;
    struct buffer *line = &pen->line;
    size_t size = line->size;
    if (hotspot->collecting_ns >= hotspot->time_ns / 2) {
        buffer_printf(line, "; %s collecting garbage",
                      estimate_share(hotspot->collecting_ns, hotspot->time_ns, 0).text);
        return;
    }
    add_helper(pen, hotspot, hotspot->called[0]);
    if (profile_note(profile, hotspot->called[0].frame).is_import)
        return;
    if (strcmp(name_of(profile, hotspot->routine.frame),
               name_of(profile, hotspot->called[0].frame)) != 0 &&
        hotspot->routine.time_ns >= hotspot->time_ns / 3)
        add_helper(pen, hotspot, hotspot->routine);
    else
        add_helper(pen, hotspot, hotspot->called[1]);
    if (line->size == size && hotspot->native_ns >= hotspot->time_ns / 2)
        buffer_printf(line, "; %s native code",
                      estimate_share(hotspot->native_ns, hotspot->time_ns, 0).text);
}

void pen_add_waiting_call(struct pen *pen, const struct hotspot *hotspot)
{
    const struct profile *profile = pen->profile;
    struct helper called = hotspot->called[0];
    struct function_note note = profile_note(profile, called.frame);
    /* The name of a built-in's C function would only repeat the kind of wait. */
    bool is_built_in = category_of(profile, called.frame) != CATEGORY_PYTHON &&
                       note.provenance == PROVENANCE_RUNTIME && !note.is_import;
    if (!called.frame || called.time_ns < hotspot->time_ns / 2 || is_built_in)
        return;
    buffer_printf(&pen->line, ", in %s", name_of(profile, called.frame));
    AUTO_BUFFER struct buffer package = {0};
    buffer_printf(&package, " (%s)", profile_text(profile, note.package));
    if (!note.is_import)
        pen_add_if_it_fits(pen, buffer_string(&package));
}

void pen_add_function(struct pen *pen, const struct hotspot *hotspot)
{
    const char *name = name_of(pen->profile, hotspot->frame);
    /* <module> and <lambda> add nothing to the line. */
    if (profile_frame(pen->profile, hotspot->frame).line && *name && name[strlen(name) - 1] != '>')
        buffer_printf(&pen->line, " in %s", name);
}

void pen_put_next(struct pen *pen, const char *options, const char *others)
{
    const char *command = pen->sink->command;
    buffer_put_u8(&pen->sink->out, '\n');
    for (size_t tries = 0; tries < 2; tries++, command = "conv ...") {
        pen->line.size = 0;
        buffer_printf(&pen->line, "Next: %s --to lines%s", command, options);
        if (pen_add_if_it_fits(pen, ""))
            break;
    }
    AUTO_BUFFER struct buffer aside = {0};
    buffer_printf(&aside, "   (or --to %s)", others);
    pen_add_if_it_fits(pen, buffer_string(&aside));
    pen_flush(pen, STYLE_PLAIN);
}

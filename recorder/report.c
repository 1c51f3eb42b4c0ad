#include "recorder/report.h"

#include "formats/base/folder.h"
#include "formats/base/interner.h"
#include "formats/base/message.h"
#include "formats/base/process.h"
#include "formats/base/text.h"
#include "formats/raw/series.h"
#include "recorder/writer/disk.h"

struct error *report_init(struct report *report, const struct options *options)
{
    const char *path = options->writer.path;
    *report = (struct report){0};
    if (disk_is_stream(path))
        return error_new("--report needs a file to write, not -o %s", path);
    AUTO_VECTOR series_files files = {0};
    struct error *error = options->writer.rotate_ns ? series_list(path, &files) : NULL;
    report->earlier_number = files.count ? files.items[files.count - 1].number : 0;
    return error ? error : process_sibling_path("conv", &report->conv);
}

void report_deinit(struct report *report)
{
    free(TAKE(report->conv));
}

/* Of a series, those files of this run that --keep has left. */
static struct error *list_recordings(const struct report *report,
                                     const struct writer_options *options, struct interner *paths)
{
    if (!options->rotate_ns)
        return interner_add_string(paths, options->path) == INTERNER_NONE ? error_no_memory()
                                                                          : NULL;
    AUTO_VECTOR series_files files = {0};
    AUTO_BUFFER struct buffer path = {0};
    struct error *error = series_list(options->path, &files);
    for (size_t i = 0; !error && i < files.count; i++) {
        if (files.items[i].number > report->earlier_number &&
            interner_add_string(paths, series_path(&path, options->path, files.items[i])) ==
                INTERNER_NONE)
            error = error_no_memory();
    }
    return error;
}

/* `flags` ends with null. */
static struct error *run_conv(const char *conv, const char *const *flags,
                              const struct interner *recordings, bool as_invoker)
{
    AUTO_VECTOR VECTOR(const char *) argv = {0};
    bool ok = vector_append(&argv, conv);
    for (; *flags; flags++)
        ok = ok && vector_append(&argv, *flags);
    ok = ok && vector_append(&argv, "--");
    for (uint32_t id = 0; id < interner_count(recordings); id++)
        ok = ok && vector_append(&argv, interner_get(recordings, id));
    if (!ok || !vector_append(&argv, NULL))
        return error_no_memory();
    struct child child;
    struct error *error =
        (as_invoker ? child_start_for_user : child_start_aside)(&child, argv.items);
    int status = child_wait(&child);
    return error || !status ? error : error_new("conv ended with status %d", status);
}

static char *html_path(const char *raw)
{
    const char *dot = strrchr(text_base_name(raw), '.');
    size_t stem = dot && strcmp(dot, ".raw") == 0 ? (size_t)(dot - raw) : strlen(raw);
    return text_format("%.*s.html", (int)stem, raw);
}

void report_make(const struct report *report, const struct options *options, bool with_summary,
                 bool as_invoker)
{
    AUTO_FREE char *html = html_path(options->writer.path);
    CLEANUP(interner_deinit) struct interner recordings = {0};
    struct error *error =
        html ? list_recordings(report, &options->writer, &recordings) : error_no_memory();
    if (!error && !path_exists(report->conv))
        error =
            error_new("there is no %s; where rawprof is installed whole, `conv --to html` makes "
                      "it from the recording",
                      report->conv);
    const char *summary_flags[] = {options->is_quiet ? "--quiet" : NULL, NULL};
    const char *html_flags[] = {"--quiet", "--to", "html", "--output", html, NULL};
    if (!error && with_summary)
        error = run_conv(report->conv, summary_flags, &recordings, as_invoker);
    if (!error)
        error = run_conv(report->conv, html_flags, &recordings, as_invoker);
    if (error)
        message_report("rec", error_wrap(error, "warning: no report was made"));
    else if (!options->is_quiet)
        message_print("rec", "wrote %s; open it in a browser", html);
}

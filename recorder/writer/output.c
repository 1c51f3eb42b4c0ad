#include "recorder/writer/output.h"

#include <stdio.h>

#include "formats/base/file.h"
#include "formats/base/folder.h"
#include "formats/base/terminal.h"
#include "formats/base/text.h"
#include "formats/raw/overwrite.h"
#include "formats/raw/series.h"
#include "recorder/writer/disk.h"
#include "recorder/writer/warning.h"

static bool has_content(const char *path)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size = 0;
    error_free(file_open_regular(path, &fd, &size));
    return fd < 0 ? path_exists(path) : size > 0;
}

static struct error *check_standard_output(void)
{
    if (!disk_has_standard_output())
        return error_new("standard output is closed: pipe -o - into conv, or name a file");
    if (terminal_is_attached(fileno(stdout)))
        return error_new("a recording is not for a terminal: pipe -o - into conv, or name a file");
    return NULL;
}

static struct error *check_file(const char *path)
{
    AUTO_FREE char *resolved = NULL;
    struct error *error = disk_check_recording(path, &resolved);
    if (!error)
        error = overwrite_check(path, CONTENT_RECORDING);
    if (error || disk_is_stream(path) || !has_content(path))
        return error;
    AUTO_FREE char *old = text_format("%s" DISK_OLD_SUFFIX, resolved);
    error = old ? overwrite_check(old, CONTENT_RECORDING) : error_no_memory();
    return error ? error_wrap(error, "cannot keep the earlier %s", path) : NULL;
}

static struct error *finish_file(const char *pattern, uint64_t number)
{
    AUTO_BUFFER struct buffer from = {0};
    AUTO_BUFFER struct buffer to = {0};
    return disk_rename(series_path(&from, pattern, (struct series_file){number, true}),
                       series_path(&to, pattern, (struct series_file){number, false}));
}

/* Finds the highest number, and with `adopt` finishes what a killed recorder left. */
static struct error *resume_series(struct output *output, bool adopt)
{
    const char *pattern = output->options->path;
    AUTO_VECTOR series_files files = {0};
    AUTO_BUFFER struct buffer path = {0};
    struct error *error = series_list(pattern, &files);
    for (size_t i = 0; i < files.count && !error; i++) {
        struct series_file file = files.items[i];
        output->number = file.number;
        if (!file.is_unfinished)
            continue;
        if (file_is_held(series_path(&path, pattern, file)))
            return overwrite_refuse_live(buffer_string(&path));
        if (adopt && !has_content(buffer_string(&path)))
            error = disk_remove(buffer_string(&path));
        else if (adopt && !path_exists(series_path(&path, pattern,
                                                   (struct series_file){file.number, false})))
            error = finish_file(pattern, file.number);
    }
    return error;
}

static struct error *remove_oldest(const char *pattern, size_t keep)
{
    AUTO_VECTOR series_files files = {0};
    AUTO_BUFFER struct buffer path = {0};
    struct error *error = series_list(pattern, &files);
    for (size_t i = files.count, finished = 0; i-- > 0 && !error;) {
        if (!files.items[i].is_unfinished && ++finished > keep)
            error = disk_remove(series_path(&path, pattern, files.items[i]));
    }
    return error;
}

struct error *output_init(struct output *output, const struct writer_options *options)
{
    *output = (struct output){.options = options, .fd = -1};
    if (!options->rotate_ns) {
        bool is_stdout = strcmp(options->path, "-") == 0;
        buffer_put_string(&output->path, is_stdout ? "standard output" : options->path);
        buffer_string(&output->path);
        if (output->path.failed)
            return error_no_memory();
        return is_stdout ? check_standard_output() : check_file(options->path);
    }
    if (disk_is_stream(options->path))
        return error_new("cannot rotate %s: it is not the name of a file", options->path);
    struct error *error = resume_series(output, false);
    if (error)
        return error;
    return check_file(
        series_path(&output->path, options->path, (struct series_file){output->number + 1, true}));
}

void output_deinit(struct output *output)
{
    if (output->options && output->fd >= 0)
        error_free(output_close(output));
    buffer_deinit(&output->path);
}

struct error *output_open(struct output *output)
{
    const char *path = output->options->path;
    if (strcmp(path, "-") == 0) {
        output->fd = fileno(stdout);
        return NULL;
    }
    output->is_begun = false;
    if (output->options->rotate_ns) {
        struct error *error = output->bytes ? NULL : resume_series(output, true);
        if (error)
            return error;
        path = series_path(&output->path, path, (struct series_file){++output->number, true});
    }
    return disk_create_recording(path, &output->fd);
}

struct error *output_write(struct output *output, const void *data, size_t size)
{
    struct error *error = file_write_all(output->fd, output_path(output), data, size);
    output->bytes += error ? 0 : size;
    output->is_begun |= !error;
    return error;
}

struct error *output_close(struct output *output)
{
    const struct writer_options *options = output->options;
    struct error *error = disk_close(&output->fd, output_path(output));
    if (error || !options->rotate_ns)
        return error;
    if (!output->is_begun)
        return disk_remove(output_path(output));
    error = finish_file(options->path, output->number);
    if (error)
        return error;
    series_path(&output->path, options->path, (struct series_file){output->number, false});

    error = options->keep_files ? remove_oldest(options->path, options->keep_files) : NULL;
    writer_warn(options, error);
    return NULL;
}

const char *output_path(const struct output *output)
{
    return output->path.failed ? "" : (const char *)output->path.data;
}

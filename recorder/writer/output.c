#include "recorder/writer/output.h"

#include <inttypes.h>

#include "formats/base/file.h"
#include "formats/base/vector.h"
#include "recorder/writer/disk.h"
#include "recorder/writer/warning.h"

#define UNFINISHED ".part"
#define MOST_DIGITS 18U

struct series_file {
    uint64_t number;
    bool is_unfinished;
};

struct listing {
    const char *pattern;
    VECTOR(struct series_file) files; /* Oldest first. */
    bool failed;
};

static void listing_deinit(struct listing *listing)
{
    vector_deinit(&listing->files);
}

/* Where the number goes: before the suffix of the file's name, or at the end if it has none. */
static size_t stem_length(const char *pattern)
{
    const char *name = pattern + disk_folder_length(pattern);
    const char *dot = strrchr(name, '.');
    return dot && dot != name ? (size_t)(dot - pattern) : strlen(pattern);
}

static const char *spell(struct buffer *out, const char *pattern, struct series_file file)
{
    size_t stem = stem_length(pattern);
    buffer_clear(out);
    buffer_printf(out, "%.*s.%06" PRIu64 "%s%s", (int)stem, pattern, file.number, pattern + stem,
                  file.is_unfinished ? UNFINISHED : "");
    return buffer_string(out);
}

/* A file is of the series only if we would spell its name just so. */
static void note_file(void *context, const char *name)
{
    struct listing *listing = context;
    const char *pattern = listing->pattern + disk_folder_length(listing->pattern);
    size_t stem = stem_length(pattern);
    if (strlen(name) <= stem || strspn(name + stem + 1, "0123456789") > MOST_DIGITS)
        return;
    AUTO_BUFFER struct buffer spelled = {0};
    for (int is_unfinished = 0; is_unfinished <= 1; is_unfinished++) {
        struct series_file file = {strtoull(name + stem + 1, NULL, 10), is_unfinished};
        if (strcmp(name, spell(&spelled, pattern, file)) == 0)
            listing->failed |= !vector_append(&listing->files, file);
    }
}

static int compare_files(const void *first, const void *second)
{
    const struct series_file *a = first;
    const struct series_file *b = second;
    return (a->number > b->number) - (a->number < b->number);
}

static struct error *list_series(const char *pattern, struct listing *listing)
{
    AUTO_BUFFER struct buffer folder = {0};
    buffer_put(&folder, pattern, disk_folder_length(pattern));
    listing->pattern = pattern;
    struct error *error = disk_list(folder.size ? buffer_string(&folder) : ".", note_file, listing);
    vector_sort(&listing->files, compare_files);
    return !error && listing->failed ? error_no_memory() : error;
}

static struct error *finish_file(const char *pattern, uint64_t number)
{
    AUTO_BUFFER struct buffer from = {0};
    AUTO_BUFFER struct buffer to = {0};
    return disk_rename(spell(&from, pattern, (struct series_file){number, true}),
                       spell(&to, pattern, (struct series_file){number, false}));
}

/* Finds the highest number, and with `adopt` finishes what a killed recorder left. */
static struct error *resume_series(struct output *output, bool adopt)
{
    const char *pattern = output->options->path;
    CLEANUP(listing_deinit) struct listing listing = {0};
    AUTO_BUFFER struct buffer path = {0};
    struct error *error = list_series(pattern, &listing);
    for (size_t i = 0; i < listing.files.count && !error; i++) {
        struct series_file file = listing.files.items[i];
        output->number = file.number;
        if (!file.is_unfinished)
            continue;
        if (disk_is_being_recorded(spell(&path, pattern, file)))
            return error_new("another recorder is writing %s", buffer_string(&path));
        if (adopt && !disk_exists(spell(&path, pattern, (struct series_file){file.number, false})))
            error = finish_file(pattern, file.number);
    }
    return error;
}

static struct error *remove_oldest(const char *pattern, size_t keep)
{
    CLEANUP(listing_deinit) struct listing listing = {0};
    AUTO_BUFFER struct buffer path = {0};
    struct error *error = list_series(pattern, &listing);
    for (size_t i = listing.files.count, finished = 0; i-- > 0 && !error;) {
        if (!listing.files.items[i].is_unfinished && ++finished > keep)
            error = disk_remove(spell(&path, pattern, listing.files.items[i]));
    }
    return error;
}

struct error *output_init(struct output *output, const struct writer_options *options)
{
    *output = (struct output){.options = options, .fd = -1};
    if (!options->rotate_ns) {
        buffer_put_string(&output->path,
                          strcmp(options->path, "-") == 0 ? "standard output" : options->path);
        buffer_string(&output->path);
        return output->path.failed ? error_no_memory() : disk_check_recording(options->path);
    }
    if (disk_is_stream(options->path))
        return error_new("cannot rotate %s: it is not the name of a file", options->path);
    struct error *error = resume_series(output, false);
    if (error)
        return error;
    return disk_check_recording(
        spell(&output->path, options->path, (struct series_file){output->number + 1, true}));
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
    if (output->options->rotate_ns) {
        struct error *error = output->bytes ? NULL : resume_series(output, true);
        if (error)
            return error;
        path = spell(&output->path, path, (struct series_file){++output->number, true});
    }
    return disk_create_recording(path, &output->fd);
}

struct error *output_write(struct output *output, const void *data, size_t size)
{
    struct error *error = file_write_all(output->fd, output_path(output), data, size);
    output->bytes += error ? 0 : size;
    return error;
}

struct error *output_close(struct output *output)
{
    const struct writer_options *options = output->options;
    struct error *error = disk_close(&output->fd, output_path(output));
    if (error || !options->rotate_ns)
        return error;
    error = finish_file(options->path, output->number);
    if (error)
        return error;
    spell(&output->path, options->path, (struct series_file){output->number, false});

    error = options->keep_files ? remove_oldest(options->path, options->keep_files) : NULL;
    writer_warn(options, error);
    return NULL;
}

const char *output_path(const struct output *output)
{
    return output->path.failed ? "" : (const char *)output->path.data;
}

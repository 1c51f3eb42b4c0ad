#include "formats/raw/series.h"

#include <inttypes.h>

#include "formats/base/folder.h"
#include "formats/base/text.h"

#define UNFINISHED ".part"
#define MOST_DIGITS 18U

/* Where the number goes: before the suffix of the file's name, or at the end if it has none. */
static size_t stem_length(const char *pattern)
{
    const char *name = pattern + path_folder_length(pattern);
    const char *dot = strrchr(name, '.');
    return dot && dot != name ? (size_t)(dot - pattern) : strlen(pattern);
}

const char *series_path(struct buffer *out, const char *pattern, struct series_file file)
{
    size_t stem = stem_length(pattern);
    buffer_clear(out);
    buffer_printf(out, "%.*s.%06" PRIu64 "%s%s", (int)stem, pattern, file.number, pattern + stem,
                  file.is_unfinished ? UNFINISHED : "");
    return buffer_string(out);
}

/* A file is of the series only if we would spell its name just so. */
static bool parse_name(const char *pattern, const char *name, struct series_file *file_ret)
{
    size_t stem = stem_length(pattern);
    if (strlen(name) <= stem || strspn(name + stem + 1, "0123456789") > MOST_DIGITS)
        return false;
    AUTO_BUFFER struct buffer spelled = {0};
    for (int is_unfinished = 0; is_unfinished <= 1; is_unfinished++) {
        *file_ret = (struct series_file){strtoull(name + stem + 1, NULL, 10), is_unfinished};
        if (strcmp(name, series_path(&spelled, pattern, *file_ret)) == 0)
            return true;
    }
    return false;
}

static int compare_files(const void *first, const void *second)
{
    const struct series_file *a = first;
    const struct series_file *b = second;
    return (a->number > b->number) - (a->number < b->number);
}

bool series_is_unfinished(const char *path)
{
    const char *ending = strrchr(path, '.');
    return ending && strcmp(ending, UNFINISHED) == 0;
}

struct error *series_list(const char *pattern, series_files *files_ret)
{
    size_t folder_length = path_folder_length(pattern);
    AUTO_FREE char *folder = text_format("%.*s", (int)folder_length, pattern);
    CLEANUP(interner_deinit) struct interner names = {0};
    struct error *error = folder ? folder_list(folder, &names) : error_no_memory();
    for (uint32_t id = 0; !error && id < interner_count(&names); id++) {
        struct series_file file;
        if (parse_name(pattern + folder_length, interner_get(&names, id), &file) &&
            !vector_append(files_ret, file))
            error = error_no_memory();
    }
    vector_sort(files_ret, compare_files);
    return error;
}

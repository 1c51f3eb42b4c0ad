/* The input is an index, and its hash picks the format that it is converted to. */
#include <fcntl.h>
#include <getopt.h>

#include "convert/loader.h"
#include "formats/base/file.h"
#include "formats/base/hash.h"
#include "tests/fuzz/fuzz.h"

static void write_profile(const struct options *options, const struct profile *profile)
{
    /* A timeline is as long as its samples claim. */
    if (!mode_counts_bytes(profile->mode) && profile->sum.wall_ns / profile->period_ns > 1000000)
        return;
    AUTO_CLOSE int fd = open("/dev/null", O_WRONLY);
    struct sink sink = {.fd = fd, .name = "nowhere", .columns = 80, .rows = 24};
    error_free(options->format->write(profile, &sink));
    error_free(sink_finish(&sink));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static char *const formats[] = {"top",     "stacks", "flamegraph", "speedscope", "gecko",
                                    "pprof",   "folded", "summary",    "lines",      "tree",
                                    "callers", "stalls", "html"};
    uint64_t hash = hash_bytes(0, data, size);
    char *format = formats[hash % ARRAY_COUNT(formats)];
    static char *const modes[] = {"--tasks", "--mode=wall", "--mode=peak", "--mode=leaks"};
    char *mode = modes[hash >> 62];
    char *arguments[] = {"conv", "--to", format, mode, "--threads", "--ignore=z$", NULL};
    CLEANUP(options_deinit) struct options options;
    struct progress progress = {0};
    CLEANUP(survey_deinit) struct survey survey = {0};
    AUTO_LOADER struct loader loader = {0};
    optind = 0;
    if (options_init(&options, ARRAY_COUNT(arguments) - 1, arguments) ||
        loader_init(&loader, &options, &survey, &progress))
        abort();

    /* SQLite would follow the link to a file in memory, and find nothing there. */
    char path[] = "/dev/shm/rawprof-fuzz-XXXXXX";
    AUTO_CLOSE int fd = mkstemp(path);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    AUTO_INDEX struct index index;
    struct error *error = index_init(&index, path, "input");
    unlink(path);
    error = error ? error : survey_add(&survey, &index, false);
    error = error ? error : index_load(&index);
    error = error ? error : loader_add(&loader, &index, index.recording.start_unix_ns, false);
    error = error ? error : loader_finish(&loader);
    if (!error)
        write_profile(&options, &loader.profile);
    error_free(error);
    return 0;
}

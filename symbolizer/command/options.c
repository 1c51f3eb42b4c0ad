#include "symbolizer/command/options.h"

#include <getopt.h>

#include "formats/base/job.h"
#include "formats/base/spelling.h"
#include "symbolizer/system.h"

const char options_help[] =
    "Usage: symb [RAW] [options]\n"
    "Resolve the addresses of a recording to functions and lines, and write an SQLite index.\n"
    "\n"
    "  RAW              the recording; - is standard input (default: run.raw)\n"
    "  --symbols FILE   the index to write (default: RAW with the suffix .symraw)\n"
    "  --search DIR     also look in DIR for binaries, debug files and source; repeatable\n"
    "  --sysroot DIR    a copy of the recorded system's root folder; repeatable\n"
    "  --no-source      put no source text in the index\n"
    "  -j, --jobs N     modules or requests to work on at once (default: one per core)\n"
    "  -q, --quiet      print only warnings and errors\n"
    "  -h, --help       print this help\n"
    "  --version        print the version\n"
    "\n"
    "Instead of writing one index:\n"
    "  --chunks         list the chunks of RAW\n"
    "  --exe FILE       resolve hexadecimal addresses of FILE from standard input\n"
    "  --follow DIR     read RAW as it grows, and write its new samples to small indexes in DIR\n"
    "  --serve          write an index for each `RAW NUL INDEX NUL` on standard input\n"
    "\n"
    "Debug files are also fetched from the servers in DEBUGINFOD_URLS.\n";

enum {
    MOST_JOBS = 1024,
    FLAG_SYMBOLS = 256,
    FLAG_SEARCH,
    FLAG_SYSROOT,
    FLAG_NO_SOURCE,
    FLAG_MODE, /* Plus an enum mode. */
};

static const struct option flags[] = {
    {"symbols", required_argument, NULL, FLAG_SYMBOLS},
    {"search", required_argument, NULL, FLAG_SEARCH},
    {"sysroot", required_argument, NULL, FLAG_SYSROOT},
    {"no-source", no_argument, NULL, FLAG_NO_SOURCE},
    {"jobs", required_argument, NULL, 'j'},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, FLAG_MODE + MODE_VERSION},
    {"chunks", no_argument, NULL, FLAG_MODE + MODE_CHUNKS},
    {"exe", required_argument, NULL, FLAG_MODE + MODE_EXE},
    {"serve", no_argument, NULL, FLAG_MODE + MODE_SERVE},
    {"follow", required_argument, NULL, FLAG_MODE + MODE_FOLLOW},
    {0},
};

void options_deinit(struct options *options)
{
    vector_deinit(&options->paths.folders);
    vector_deinit(&options->paths.sysroots);
}

static struct error *parse_jobs(struct options *options, const char *text)
{
    char *end;
    long jobs = strtol(text, &end, 10);
    if (*end || jobs < 1 || jobs > MOST_JOBS)
        return error_new("--jobs takes a number from 1 to %d, not '%s'", MOST_JOBS, text);
    options->jobs = (unsigned)jobs;
    return NULL;
}

static struct error *add_folder(path_list *list, const char *flag, const char *path)
{
    if (!system_is_directory(path))
        return error_new("%s takes a folder, which '%s' is not", flag, path);
    return vector_append(list, path) ? NULL : error_no_memory();
}

static struct error *set_mode(struct options *options, enum mode mode)
{
    if (options->mode != MODE_INDEX && mode < MODE_HELP)
        return error_new("give only one of --chunks, --exe, --follow and --serve");
    options->mode = mode;
    options->target = optarg;
    return NULL;
}

static struct error *refuse_flag(const char *word)
{
    if (strcmp(word, "-o") == 0 || strcmp(word, "--output") == 0)
        return error_new("there is no option %s: use --symbols FILE", word);
    if (strcmp(word, "--to") == 0 || strcmp(word, "--format") == 0)
        return error_new("there is no option %s: `conv --to FORMAT` makes profiles", word);
    return guess_option(word, flags, "");
}

static struct error *take_flag(struct options *options, int flag, const char *word)
{
    switch (flag) {
    case FLAG_SYMBOLS:
        options->index = optarg;
        return optarg[0] ? NULL : error_new("--symbols needs a file name");
    case FLAG_SEARCH:
        return add_folder(&options->paths.folders, "--search", optarg);
    case FLAG_SYSROOT:
        return add_folder(&options->paths.sysroots, "--sysroot", optarg);
    case FLAG_NO_SOURCE:
        options->paths.omits_source = true;
        return NULL;
    case 'j':
        return parse_jobs(options, optarg);
    case 'q':
        options->is_quiet = true;
        return NULL;
    case 'h':
        return set_mode(options, MODE_HELP);
    case ':':
        return error_new("%s needs a value", word);
    case '?':
        if (optopt > 0 && optopt < FLAG_SYMBOLS && strncmp(word, "--", 2) != 0)
            return refuse_flag((char[]){'-', (char)optopt, 0});
        return refuse_flag(word);
    default:
        return set_mode(options, (enum mode)(flag - FLAG_MODE));
    }
}

struct error *options_parse(struct options *options, int argc, char **argv)
{
    *options = (struct options){.raw = "run.raw", .jobs = job_core_count()};
    for (int flag; (flag = getopt_long(argc, argv, ":j:qh", flags, NULL)) != -1;) {
        struct error *error = take_flag(options, flag, argv[optind - 1]);
        if (error || options->mode >= MODE_HELP)
            return error;
    }
    if (optind < argc && options->mode != MODE_EXE && options->mode != MODE_SERVE)
        options->raw = argv[optind++];
    if (optind < argc)
        return error_new(
            "unexpected argument '%s': give one recording, and --symbols FILE for its index",
            argv[optind]);
    if (options->index && options->mode != MODE_INDEX)
        return error_new("--symbols does not go with --chunks, --exe, --follow or --serve");
    return NULL;
}

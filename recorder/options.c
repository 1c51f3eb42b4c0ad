#include "recorder/options.h"

#include <getopt.h>
#include <stdio.h>

#include "formats/base/duration.h"
#include "formats/base/folder.h"
#include "formats/base/spelling.h"
#include "formats/base/text.h"
#include "recorder/os_heap.h"

#define DEFAULT_RATE 100
#define HIGHEST_RATE 20000
#define SHORTEST_ROTATION_NS (100 * NS_PER_MS)

const char options_help[] =
    "Usage: rec [OPTIONS] -- COMMAND [ARGUMENT...]\n"
    "       rec [OPTIONS] -p PID\n"
    "\n"
    "Records the Python and native stacks of a program, its threads and its children.\n"
    "Afterwards, `conv` shows where the time went.\n"
    "\n"
    "  -o, --output FILE        write to FILE, or - for standard output (default: run.raw);\n"
    "                           an earlier recording is kept as FILE.old\n"
    "      --report             afterwards print the summary, and write an HTML report (run.html)\n"
    "  -p, --pid PID            attach to a running process, and leave it running\n"
    "  -r, --rate HZ            samples a second (default: 100; at most 20000)\n"
    "  -d, --duration TIME      end the recording after TIME, such as 30, 500ms or 2m\n"
    "      --once               take one snapshot of every thread of PID, and of what each\n"
    "                           waits for; with --report, the one command for a hang\n"
    "      --locals             with --once, also record variables, which may hold secrets\n"
    "      --memory             also sample allocations, for `conv --mode peak`, leaks and\n"
    "                           allocated; it loads a small library into COMMAND (Linux)\n"
    "      --capture HOW        stop: stop a thread for the moment of its sample;\n"
    "                           bpf: sample in the kernel, which takes root;\n"
    "                           peek: never stop, and record only Python frames;\n"
    "                           auto (default): bpf where it is allowed, else stop\n"
    "                           (on Arm, else peek)\n"
    "      --no-native          record only Python frames\n"
    "      --no-subprocesses    leave out child processes\n"
    "      --no-idle            leave out threads that wait\n"
    "      --no-tasks           leave out asyncio's tasks and greenlets\n"
    "      --wait-all           go on until the command's daemons end too\n"
    "      --tag KEY=VALUE      label every sample; repeatable\n"
    "      --save-binaries DIR  copy the sampled binaries to DIR, for `symb --search DIR`\n"
    "      --rotate TIME        start a new file every TIME: run.000001.raw and so on\n"
    "      --keep N             with --rotate, keep only the newest N files\n"
    "      --supervised         with -p, for a program that runs rec: print `recording` once it\n"
    "                           has begun, and end when standard input does\n"
    "  -q, --quiet              print only warnings and errors\n"
    "  -v, --verbose            also print the counters: samples missed, and time stopped\n"
    "  -h, --help               show this help\n"
    "      --version            show the version\n"
    "\n"
    "With a command, rec exits as the command does. Its own failures exit with 125, or with\n"
    "126 if the command cannot be run and 127 if it is not found.\n";

enum {
    OPTION_ONCE = 256,
    OPTION_LOCALS,
    OPTION_MEMORY,
    OPTION_REPORT,
    OPTION_CAPTURE,
    OPTION_NO_NATIVE,
    OPTION_NO_SUBPROCESSES,
    OPTION_NO_IDLE,
    OPTION_NO_TASKS,
    OPTION_WAIT_ALL,
    OPTION_TAG,
    OPTION_SAVE_BINARIES,
    OPTION_ROTATE,
    OPTION_KEEP,
    OPTION_SUPERVISED,
    OPTION_VERSION,
};

static const struct option long_options[] = {
    {"output", required_argument, NULL, 'o'},
    {"report", no_argument, NULL, OPTION_REPORT},
    {"pid", required_argument, NULL, 'p'},
    {"rate", required_argument, NULL, 'r'},
    {"duration", required_argument, NULL, 'd'},
    {"once", no_argument, NULL, OPTION_ONCE},
    {"locals", no_argument, NULL, OPTION_LOCALS},
    {"memory", no_argument, NULL, OPTION_MEMORY},
    {"capture", required_argument, NULL, OPTION_CAPTURE},
    {"no-native", no_argument, NULL, OPTION_NO_NATIVE},
    {"no-subprocesses", no_argument, NULL, OPTION_NO_SUBPROCESSES},
    {"no-idle", no_argument, NULL, OPTION_NO_IDLE},
    {"no-tasks", no_argument, NULL, OPTION_NO_TASKS},
    {"wait-all", no_argument, NULL, OPTION_WAIT_ALL},
    {"tag", required_argument, NULL, OPTION_TAG},
    {"save-binaries", required_argument, NULL, OPTION_SAVE_BINARIES},
    {"rotate", required_argument, NULL, OPTION_ROTATE},
    {"keep", required_argument, NULL, OPTION_KEEP},
    {"supervised", no_argument, NULL, OPTION_SUPERVISED},
    {"quiet", no_argument, NULL, 'q'},
    {"verbose", no_argument, NULL, 'v'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {0},
};

/* What people type out of habit from other profilers. */
static const struct {
    const char *long_name;
    const char *short_name;
    const char *advice;
} habits[] = {
    {"--native", "-n", "native frames are recorded by default, so leave it out"},
    {"--idle", "-i",
     "waiting threads are recorded by default, so leave it out; `conv --mode wall` shows them"},
    {"--subprocesses", "-s", "child processes are recorded by default, so leave it out"},
    {"--gil", "-g", "leave it out, and afterwards use `conv --mode gil`"},
    {"--nonblocking", "", "use --capture peek"},
    {"--threads", "-t", "leave it out, and afterwards use `conv --threads`"},
    {"--format", "-f", "leave it out, and afterwards use `conv --to FORMAT`"},
    {"--function", "-F", "leave it out, and afterwards use `conv --no-lines`"},
    {"--nolineno", "", "leave it out, and afterwards use `conv --no-lines`"},
    {"--full-filenames", "", "leave it out, and afterwards use `conv --full-filenames`"},
};

/* Options of the interpreter, as in `rec -m app`. */
static bool is_pythons_option(const char *name)
{
    return name[1] && strchr("mcuOXW", name[1]);
}

/* `words` are the arguments from the unknown option on. */
static struct error *refuse_option(char *const *words)
{
    const char *argument = words[0];
    char name[64];
    size_t length = argument[1] == '-' ? strcspn(argument, "=") : 2;
    snprintf(name, sizeof(name), "%.*s", (int)MIN_OF(length, sizeof(name)), argument);
    if (argument[1] != '-' && optopt > ' ' && optopt <= '~')
        name[1] = (char)optopt;
    for (size_t i = 0; i < ARRAY_COUNT(habits); i++) {
        if (strcmp(name, habits[i].long_name) == 0 || strcmp(name, habits[i].short_name) == 0)
            return error_new("there is no option %s: %s", name, habits[i].advice);
    }
    if (is_pythons_option(argument)) {
        AUTO_BUFFER struct buffer command = {0};
        for (; *words; words++) {
            buffer_put_u8(&command, ' ');
            text_put_shell_word(&command, *words);
        }
        return error_new("%s is an option of Python's: type `rec -- python%s`", name,
                         buffer_string(&command));
    }
    return guess_option(argument[1] == '-' ? argument : name, long_options, "; see rec --help");
}

/* py-spy's subcommands. After `--`, these words are programs like any other. */
static struct error *refuse_subcommand(const char *word)
{
    if (strcmp(word, "record") == 0)
        return error_new("rec has no subcommands: leave out `record`");
    if (strcmp(word, "dump") == 0)
        return error_new("rec has no subcommands: type `rec -p PID --once --report`");
    if (strcmp(word, "top") == 0)
        return error_new("rec has no subcommands: type `rec -p PID`, and beside it "
                         "`conv --to top --follow`; or `rec -- top` to record that program");
    return NULL;
}

static struct error *parse_count(const char *option, const char *text, unsigned long most,
                                 unsigned long *count_ret)
{
    char *rest;
    *count_ret = strtoul(text, &rest, 10);
    if (*rest || text[0] < '0' || text[0] > '9' || *count_ret < 1 || *count_ret > most)
        return error_new("%s takes a whole number from 1 to %lu, not '%s'", option, most, text);
    return NULL;
}

static struct error *parse_time(const char *option, const char *text, uint64_t least_ns,
                                uint64_t *ns_ret)
{
    struct error *error = duration_parse(text, ns_ret);
    if (error)
        return error_wrap(error, "%s", option);
    return *ns_ret < least_ns ? error_new("%s must be at least %gms, not '%s'", option,
                                          (double)least_ns / NS_PER_MS, text)
                              : NULL;
}

static struct error *parse_capture(const char *text, enum capture *capture_ret)
{
    static const char *const names[] = {[CAPTURE_AUTO] = "auto",
                                        [CAPTURE_STOP] = "stop",
                                        [CAPTURE_BPF] = "bpf",
                                        [CAPTURE_PEEK] = "peek"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        *capture_ret = (enum capture)i;
        if (strcmp(text, names[i]) == 0)
            return NULL;
    }
    return error_new("--capture takes auto, stop, bpf or peek, not '%s'", text);
}

/* A later value for a key replaces the earlier. */
static struct error *add_tag(struct options *options, const char *text)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return error_new("--tag takes KEY=VALUE, not '%s'", text);
    AUTO_FREE char *key = strdup(text);
    if (!key || !vector_reserve(&options->tags, options->tags.count + 1))
        return error_no_memory();
    key[equals - text] = 0;
    vector_for_each (tag, &options->tags) {
        if (strcmp(tag->key, key) == 0) {
            tag->value = equals + 1;
            return NULL;
        }
    }
    options->tags.items[options->tags.count++] = (struct writer_tag){TAKE(key), equals + 1};
    return NULL;
}

static struct error *take_value(struct options *options, int option, const char *value)
{
    struct error *error = NULL;
    unsigned long count;
    switch (option) {
    case 'o':
        /* Under any of its names, the command must not write there too. */
        options->writer.path =
            strcmp(value, "/dev/stdout") == 0 || strcmp(value, "/dev/fd/1") == 0 ? "-" : value;
        return *value ? NULL : error_new("--output takes a file name, not an empty word");
    case 'p':
        error = parse_count("--pid", value, INT32_MAX, &count);
        options->sampler.pid = (os_pid)count;
        return error;
    case 'r':
        error = parse_count("--rate", value, HIGHEST_RATE, &count);
        options->sampler.period_ns = error ? 0 : NS_PER_S / count;
        return error;
    case 'd':
        return parse_time("--duration", value, NS_PER_MS, &options->sampler.duration_ns);
    case OPTION_CAPTURE:
        return parse_capture(value, &options->sampler.capture);
    case OPTION_TAG:
        return add_tag(options, value);
    case OPTION_SAVE_BINARIES:
        options->writer.binaries_folder = value;
        return *value ? NULL : error_new("--save-binaries takes a folder, not an empty word");
    case OPTION_ROTATE:
        return parse_time("--rotate", value, SHORTEST_ROTATION_NS, &options->writer.rotate_ns);
    default:
        error = parse_count("--keep", value, INT32_MAX, &count);
        options->writer.keep_files = (unsigned)count;
        return error;
    }
}

/* False if the option takes a value. */
static bool take_switch(struct options *options, int option)
{
    switch (option) {
    case OPTION_ONCE:
        options->sampler.is_once = true;
        break;
    case OPTION_LOCALS:
        options->sampler.records_locals = true;
        break;
    case OPTION_MEMORY:
        options->sampler.samples_memory = true;
        options->writer.heap_library = os_heap_library();
        break;
    case OPTION_NO_NATIVE:
        options->sampler.records_native = false;
        break;
    case OPTION_NO_SUBPROCESSES:
        options->sampler.follows_children = false;
        break;
    case OPTION_NO_IDLE:
        options->sampler.records_idle = false;
        options->sampler.records_tasks = false;
        break;
    case OPTION_NO_TASKS:
        options->sampler.records_tasks = false;
        break;
    case OPTION_WAIT_ALL:
        options->sampler.waits_for_all = true;
        break;
    case OPTION_REPORT:
        options->wants_report = true;
        break;
    case OPTION_SUPERVISED:
        options->is_supervised = true;
        break;
    case 'q':
    case 'v':
        options->is_quiet = option == 'q';
        options->is_verbose = option == 'v';
        break;
    case 'h':
        options->action = ACTION_HELP;
        break;
    case OPTION_VERSION:
        options->action = ACTION_VERSION;
        break;
    default:
        return false;
    }
    return true;
}

static struct error *check_output(const struct options *options)
{
    bool to_stdout = options_write_to_stdout(options);
    const char *suffix = strrchr(options->writer.path, '.');
    if (suffix && (strcmp(suffix, ".svg") == 0 || strcmp(suffix, ".json") == 0))
        return error_new("rec writes only raw files: leave out -o, and afterwards use "
                         "`conv --to %s -o %s`",
                         suffix[1] == 's' ? "flamegraph" : "speedscope", options->writer.path);
    if (options->writer.keep_files && !options->writer.rotate_ns)
        return error_new("--keep counts rotated files: add --rotate TIME");
    if (to_stdout && (options->writer.rotate_ns || options->is_supervised))
        return error_new("%s needs a file to write, not -o -",
                         options->is_supervised ? "--supervised" : "--rotate");
    return NULL;
}

static struct error *check_combination(const struct options *options)
{
    const struct sampler_options *sampler = &options->sampler;
    if (!sampler->command && !sampler->pid)
        return error_new(
            "nothing to record: type `rec -- python app.py` or `rec -p PID`; see rec --help");
    if (sampler->command && sampler->pid)
        return error_new("give either -p PID or a command, but '%s' follows -p",
                         sampler->command[0]);
    if (sampler->command && (sampler->is_once || options->is_supervised))
        return error_new("%s is for a running process: give -p PID",
                         sampler->is_once ? "--once" : "--supervised");
    if (sampler->is_once && (sampler->duration_ns || options->writer.rotate_ns))
        return error_new("--once takes no time, so it cannot go with --duration or --rotate");
    if (sampler->samples_memory && !sampler->command)
        return error_new("--memory has to start the program: type `rec --memory -- COMMAND`; "
                         "without it, `rec -p PID` still records the resident size over time");
    if (sampler->records_locals && !sampler->is_once)
        return error_new("--locals is for a single snapshot: add --once");
    return check_output(options);
}

struct error *options_parse(struct options *options, int count, char **arguments)
{
    *options = (struct options){
        .sampler = {.period_ns = NS_PER_S / DEFAULT_RATE,
                    .records_native = true,
                    .records_idle = true,
                    .records_tasks = true,
                    .follows_children = true},
        .writer = {.path = DEFAULT_OUTPUT},
        .has_long_name = count > 0 && strstr(arguments[0], "rawprof-rec"),
    };
    /* The + makes the first word that is no option start the command, so `--` may be left out. */
    opterr = 0;
    for (int at = optind, option;
         (option = getopt_long(count, arguments, "+:o:p:r:d:qvh", long_options, NULL)) != -1;
         at = optind) {
        if (option == ':')
            return error_new("%s needs a value; see rec --help", arguments[at]);
        if (option == '?')
            return refuse_option(arguments + at);
        struct error *error =
            take_switch(options, option) ? NULL : take_value(options, option, optarg);
        if (error || options->action != ACTION_RECORD)
            return error;
    }
    if (optind < count && strcmp(arguments[optind - 1], "--") != 0) {
        struct error *error = refuse_subcommand(arguments[optind]);
        if (error)
            return error;
    }
    options->sampler.command = optind < count ? arguments + optind : NULL;
    options->sampler.records_native &= options->sampler.capture != CAPTURE_PEEK;
    options->writer.command = options->sampler.command;
    options->writer.period_ns = options->sampler.period_ns;
    options->writer.records_tasks = options->sampler.records_tasks;
    options->writer.tags = options->tags.items;
    options->writer.tag_count = options->tags.count;
    return check_combination(options);
}

void options_deinit(struct options *options)
{
    vector_for_each (tag, &options->tags)
        free((char *)tag->key);
    vector_deinit(&options->tags);
}

bool options_write_to_stdout(const struct options *options)
{
    return strcmp(options->writer.path, "-") == 0;
}

void options_put_command_advice(const struct options *options, struct buffer *message)
{
    const char *program = options->sampler.command[0];
    const char *suffix = strrchr(program, '.');
    bool is_alone = !options->sampler.command[1];
    if (*program && !program[strspn(program, "0123456789")])
        buffer_printf(message, "; to attach to that process, type `rec -p %s`", program);
    else if (is_alone && strchr(program, ' ') && !path_exists(program))
        buffer_printf(message, "; if that is a whole command, leave out the quotes: `rec -- %s`",
                      program);
    else if (suffix && strcmp(suffix, ".py") == 0)
        buffer_put_string(message, "; for a script, put `python` before it");
}

#include "convert/options.h"

#include <getopt.h>

#include "formats/base/spelling.h"
#include "formats/base/text.h"

enum {
    OPTION_TO = 256,
    OPTION_VERSION,
    OPTION_SYMBOLS,
    OPTION_SEARCH,
    OPTION_SYSROOT,
    OPTION_MODE,
    OPTION_FRAMES,
    OPTION_OWN,
    OPTION_HIDE,
    OPTION_SORT,
    OPTION_LIMIT,
    OPTION_NO_SOURCE,
    OPTION_NO_MMAP,
    OPTION_OPEN,
    OPTION_THREADS,
    OPTION_PROCESSES,
    OPTION_NO_LINES,
    OPTION_FULL_FILENAMES,
    OPTION_THREAD,
    OPTION_TASK,
    OPTION_TASKS,
    OPTION_TAG,
    OPTION_FROM,
    OPTION_UNTIL,
    OPTION_FOCUS,
    OPTION_IGNORE,
    OPTION_BASE,
    OPTION_FOLLOW,
    OPTION_PUSH,
    OPTION_SERVICE,
};

static const struct option long_options[] = {
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {"quiet", no_argument, NULL, 'q'},
    {"to", required_argument, NULL, OPTION_TO},
    {"output", required_argument, NULL, 'o'},
    {"open", no_argument, NULL, OPTION_OPEN},
    {"symbols", required_argument, NULL, OPTION_SYMBOLS},
    {"search", required_argument, NULL, OPTION_SEARCH},
    {"sysroot", required_argument, NULL, OPTION_SYSROOT},
    {"mode", required_argument, NULL, OPTION_MODE},
    {"frames", required_argument, NULL, OPTION_FRAMES},
    {"own", required_argument, NULL, OPTION_OWN},
    {"hide", required_argument, NULL, OPTION_HIDE},
    {"sort", required_argument, NULL, OPTION_SORT},
    {"limit", required_argument, NULL, OPTION_LIMIT},
    {"no-source", no_argument, NULL, OPTION_NO_SOURCE},
    {"no-mmap", no_argument, NULL, OPTION_NO_MMAP},
    {"threads", no_argument, NULL, OPTION_THREADS},
    {"processes", no_argument, NULL, OPTION_PROCESSES},
    {"no-lines", no_argument, NULL, OPTION_NO_LINES},
    {"full-filenames", no_argument, NULL, OPTION_FULL_FILENAMES},
    {"pid", required_argument, NULL, 'p'},
    {"thread", required_argument, NULL, OPTION_THREAD},
    {"task", required_argument, NULL, OPTION_TASK},
    {"tasks", no_argument, NULL, OPTION_TASKS},
    {"tag", required_argument, NULL, OPTION_TAG},
    {"from", required_argument, NULL, OPTION_FROM},
    {"until", required_argument, NULL, OPTION_UNTIL},
    {"focus", required_argument, NULL, OPTION_FOCUS},
    {"ignore", required_argument, NULL, OPTION_IGNORE},
    {"base", required_argument, NULL, OPTION_BASE},
    {"follow", no_argument, NULL, OPTION_FOLLOW},
    {"push", required_argument, NULL, OPTION_PUSH},
    {"service", required_argument, NULL, OPTION_SERVICE},
    {0},
};

/* What users of py-spy, pprof and memray type. */
static const struct {
    char letter;
    const char *name;
    const char *advice;
} habits[] = {
    {'f', "format", "use --to FORMAT"},
    {'g', "gil", "use --mode gil"},
    {'i', "idle", "use --mode wall"},
    {'n', "native", "native frames are shown unless you give --frames python"},
    {'t', "", "use --threads"},
    {'s', "subprocesses", "subprocesses are always included, and --processes tells them apart"},
    {'F', "function", "use --no-lines"},
    {0, "nolineno", "use --no-lines"},
    {'r', "rate", "give it to rec"},
    {'d', "duration", "give it to rec, or select a time with --from and --until"},
    {0, "diff_base", "use --base"},
    {0, "tagfocus", "use --tag KEY=VALUE"},
    {0, "since", "use --from"},
    {0, "lines", "use --to lines"},
    {0, "tree", "use --to tree"},
    {0, "top", "use --to top"},
    {0, "cum", "use --sort total"},
    {0, "nodecount", "use --limit N"},
    {0, "memory", "give it to rec, then use --mode peak, leaks or allocated"},
    {0, "leaks", "use --mode leaks"},
    {0, "inuse_space", "use --mode peak or --mode leaks"},
    {0, "alloc_space", "use --mode allocated"},
};

static struct error *unknown_option(const char *argument, int letter)
{
    if (letter) {
        for (size_t i = 0; i < ARRAY_COUNT(habits); i++) {
            if (habits[i].letter == letter)
                return error_new("there is no option -%c: %s", letter, habits[i].advice);
        }
        return error_new("there is no option -%c", letter);
    }
    const char *name = argument + strspn(argument, "-");
    size_t size = strcspn(name, "=");
    for (size_t i = 0; size && i < ARRAY_COUNT(habits); i++) {
        if (strncmp(name, habits[i].name, size) == 0 && !habits[i].name[size])
            return error_new("there is no option --%s: %s", habits[i].name, habits[i].advice);
    }
    return guess_option(argument, long_options, "");
}

/* `names` ends with null. */
static struct error *choose(const char *option, const char *value, const char *const *names,
                            int *choice_ret)
{
    AUTO_BUFFER struct buffer list = {0};
    for (*choice_ret = 0; names[*choice_ret]; ++*choice_ret) {
        const char *const *name = &names[*choice_ret];
        if (strcmp(value, *name) == 0)
            return NULL;
        buffer_printf(&list, "%s%s", name == names ? "" : name[1] ? ", " : " or ", *name);
    }
    *choice_ret = 0;
    return error_new("%s takes %s, not '%s'", option, buffer_string(&list), value);
}

static struct error *parse_limit(const char *text, size_t *limit_ret)
{
    char *end;
    unsigned long long limit = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || limit == 0)
        return error_new("--limit takes a number of rows from 1 up, not '%s'", text);
    *limit_ret = (size_t)MIN_OF(limit, SIZE_MAX);
    return NULL;
}

static struct error *append(text_vector *list, const char *text)
{
    return vector_append(list, text) ? NULL : error_no_memory();
}

static struct error *pass_to_symb(struct options *options, const char *option, const char *value)
{
    struct error *error = append(&options->symb_arguments, option);
    return error ? error : append(&options->symb_arguments, value);
}

static struct error *take_value(struct options *options, int option, const char *value)
{
    static const char *const modes[] = {[MODE_CPU] = "cpu", "wall", "gil", "task", "peak", "leaks",
                                        "allocated",        NULL};
    static const char *const views[] = {[VIEW_PYTHON] = "python", "mixed", "all", "own", NULL};
    static const char *const orders[] = {"self", "total", NULL};
    struct selection *selection = &options->selection;
    struct error *error = NULL;
    int choice;
    switch (option) {
    case OPTION_TO:
        return format_find(value, &options->format);
    case OPTION_MODE:
        error = choose("--mode", value, modes, &choice);
        options->mode = (enum profile_mode)choice;
        options->mode_is_given = true;
        return error;
    case OPTION_FRAMES:
        error = choose("--frames", value, views, &choice);
        options->frames_are_given = true;
        options->only_own = choice > VIEW_ALL;
        options->frames = options->only_own ? VIEW_MIXED : (enum frame_view)choice;
        return error;
    case OPTION_OWN:
        return own_list_add(&options->own, value);
    case OPTION_HIDE:
        return pattern_list_add(&options->hidden, "--hide", value);
    case OPTION_SORT:
        error = choose("--sort", value, orders, &choice);
        options->order = (enum order)(ORDER_SELF + choice);
        return error;
    case OPTION_LIMIT:
        return parse_limit(value, &options->limit);
    case OPTION_SEARCH:
        return pass_to_symb(options, "--search", value);
    case OPTION_SYSROOT:
        return pass_to_symb(options, "--sysroot", value);
    case OPTION_BASE:
        return append(&options->bases, value);
    case 'p':
        return selection_add_pids(selection, value);
    case OPTION_THREAD:
        return selection_add_thread(selection, value);
    case OPTION_TASK:
        return selection_add_task(selection, value);
    case OPTION_TAG:
        return selection_add_tag(selection, value);
    case OPTION_FROM:
        return selection_parse_time("--from", value, &selection->from_ns);
    case OPTION_UNTIL:
        return selection_parse_time("--until", value, &selection->until_ns);
    case OPTION_FOCUS:
        return pattern_list_add(&selection->focus, "--focus", value);
    case OPTION_IGNORE:
        return pattern_list_add(&selection->ignore, "--ignore", value);
    default:
        return append(&options->inputs, value);
    }
}

/* The field that an option merely sets, if there is one. */
static bool *switch_of(struct options *options, int option)
{
    switch (option) {
    case 'h':
        return &options->wants_help;
    case OPTION_VERSION:
        return &options->wants_version;
    case 'q':
        return &options->quiet;
    case OPTION_THREADS:
        return &options->threads;
    case OPTION_TASKS:
        return &options->tasks;
    case OPTION_PROCESSES:
        return &options->processes;
    case OPTION_NO_LINES:
        return &options->no_lines;
    case OPTION_OPEN:
        return &options->opens;
    case OPTION_NO_SOURCE:
        return &options->no_source;
    case OPTION_NO_MMAP:
        return &options->no_mmap;
    case OPTION_FULL_FILENAMES:
        return &options->full_filenames;
    case OPTION_FOLLOW:
        return &options->follow;
    default:
        return NULL;
    }
}

static const char **text_of(struct options *options, int option)
{
    switch (option) {
    case 'o':
        return &options->output;
    case OPTION_SYMBOLS:
        return &options->symbols;
    case OPTION_PUSH:
        return &options->push_url;
    case OPTION_SERVICE:
        return &options->service;
    default:
        return NULL;
    }
}

static struct error *take_option(struct options *options, int option, const char *argument)
{
    bool *flag = switch_of(options, option);
    const char **text = text_of(options, option);
    if (option == ':' || (text && !*optarg))
        return error_new("%s needs a value", *argument ? argument : "the option");
    if (option == '?' && optopt && switch_of(options, optopt))
        return error_new("%.*s takes no value", (int)strcspn(argument, "="), argument);
    if (option == '?')
        return unknown_option(argument, optopt);
    if (flag)
        *flag = true;
    else if (text)
        *text = optarg;
    return flag || text ? NULL : take_value(options, option, optarg);
}

static struct error *check_push(struct options *options)
{
    if (!options->push_url)
        return options->service ? error_new("--service needs --push URL") : NULL;
    if (!options->service)
        return error_new("--push needs --service NAME");
    if (options->service[strspn(options->service, "abcdefghijklmnopqrstuvwxyz"
                                                  "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./-")])
        return error_new("--service takes only letters, digits and _ . / -, not '%s'",
                         options->service);
    if (options->output || options->bases.count)
        return error_new("--push does not go with %s", options->output ? "--output" : "--base");
    if (options->format && strcmp(options->format->name, "pprof") != 0)
        return error_new("--push sends pprof, not %s", options->format->name);
    return format_find("pprof", &options->format);
}

static bool format_is(const struct options *options, const char *name)
{
    return strcmp(options->format->name, name) == 0;
}

static struct error *choose_format(struct options *options)
{
    if (!options->format && options->output)
        options->format = format_of_path(options->output);
    const char *usual = options->follow ? "top" : options->opens ? "html" : "summary";
    struct error *error = options->format ? NULL : format_find(usual, &options->format);
    if (error)
        return error;
    /* These two are about the user's own code, unless other frames are asked for. */
    if (format_is(options, "lines") || (format_is(options, "summary") && options->bases.count))
        options->only_own |= !options->frames_are_given;
    if (format_is(options, "lines") && options->no_lines)
        return error_new("--to lines does not go with --no-lines");
    if ((options->order || options->limit) && !(options->format->traits & FORMAT_TABLE))
        return error_new("%s works with tables such as top, lines and tree, not with %s",
                         options->order ? "--sort" : "--limit", options->format->name);
    if (options->bases.count && !(options->format->traits & FORMAT_COMPARES))
        return error_new(
            "--base works with summary, top, html, flamegraph, folded and pprof, not with %s",
            options->format->name);
    return NULL;
}

static struct error *check_tasks(struct options *options)
{
    bool names_tasks = options->tasks || interner_count(&options->selection.tasks);
    if (names_tasks && options->mode_is_given && options->mode != MODE_TASK)
        return error_new("%s works with --mode task", options->tasks ? "--tasks" : "--task");
    options->mode = names_tasks ? MODE_TASK : options->mode;
    if (options->mode == MODE_TASK && options->push_url)
        return error_new("--push sends the time of threads, not of tasks");
    return NULL;
}

static struct error *check_together(struct options *options)
{
    struct error *error = check_push(options);
    if (!error)
        error = check_tasks(options);
    if (!error)
        error = choose_format(options);
    if (error)
        return error;
    if (options->opens && !format_is(options, "html") && !format_is(options, "flamegraph"))
        return error_new("--open works with html and flamegraph, not with %s",
                         options->format->name);
    if (options->opens && options->output && strcmp(options->output, "-") == 0)
        return error_new("--open needs a file, not standard output");
    if (mode_counts_bytes(options->mode) && (options->follow || options->push_url))
        return error_new(
            "%s works with time, not with memory: run conv on the file as it is so far",
            options->push_url ? "--push" : "--follow");
    if (options->follow && !options->push_url && !format_is(options, "top"))
        return error_new("--follow works with --to top and with --push");
    if (options->follow && (options->inputs.count > 1 || options->bases.count || options->symbols))
        return error_new("--follow takes one raw file, and neither --base nor --symbols");
    if (options->symbols && options->inputs.count > 1)
        return error_new("--symbols takes one input; name the indexes as inputs instead");
    if (options->selection.from_ns >= options->selection.until_ns)
        return error_new("--until must be later than --from");
    return NULL;
}

/* Whether the option belongs in the command that the summary suggests, which asks for lines. */
static bool carries_over(int option)
{
    return option != OPTION_TO && option != 'o' && option != 'q' && option != OPTION_LIMIT &&
           option != OPTION_NO_LINES;
}

static void add_to_again(struct options *options, char *const *words, int count)
{
    for (int i = 0; i < count; i++) {
        buffer_put_u8(&options->again, ' ');
        text_put_shell_word(&options->again, words[i]);
    }
}

struct error *options_init(struct options *options, int argc, char **argv)
{
    *options = (struct options){.frames = VIEW_MIXED};
    selection_init(&options->selection);
    buffer_put_string(&options->again, "conv");
    struct error *error = NULL;
    for (int option, first = 1;
         !error && (option = getopt_long(argc, argv, "-:hqo:p:", long_options, NULL)) != -1;
         first = optind) {
        error = take_option(options, option, argv[optind - 1]);
        if (carries_over(option))
            add_to_again(options, argv + first, optind - first);
    }
    add_to_again(options, argv + optind, argc - optind);
    for (int i = optind; !error && i < argc; i++)
        error = append(&options->inputs, argv[i]);
    if (!error && !*buffer_string(&options->again))
        error = error_no_memory();
    return error || options->wants_help || options->wants_version ? error : check_together(options);
}

void options_deinit(struct options *options)
{
    vector_deinit(&options->inputs);
    vector_deinit(&options->bases);
    vector_deinit(&options->symb_arguments);
    own_list_deinit(&options->own);
    pattern_list_deinit(&options->hidden);
    buffer_deinit(&options->again);
    selection_deinit(&options->selection);
}

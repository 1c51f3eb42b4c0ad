/* conv: inputs -> selection -> one profile -> one writer for each format. */
#include <errno.h>
#include <stdio.h>

#include "convert/browser.h"
#include "convert/destination.h"
#include "convert/explain.h"
#include "convert/inputs.h"
#include "convert/live.h"
#include "convert/push/push.h"
#include "formats/base/message.h"
#include "formats/base/terminal.h"
#include "formats/base/text.h"

enum {
    EXIT_USAGE = 2
};

/* Null when out of memory. */
static char *output_path(const struct options *options, const struct input *first, bool *chose_ret)
{
    *chose_ret =
        !options->output && options->format->suffix && (options->opens || terminal_is_attached(1));
    if (!*chose_ret)
        return strdup(options->output ? options->output : "-");
    const char *name = strcmp(first->path, "-") == 0 ? "run" : text_base_name(first->path);
    return input_path_with_suffix(name, options->format->suffix);
}

static void say_how_to_open(const struct format *format, const char *path)
{
    AUTO_BUFFER struct buffer word = {0};
    if (format->opener_is_command)
        text_put_shell_word(&word, path);
    message_print(TOOL, "wrote %s; open it %s%s", path, format->opener, buffer_string(&word));
}

static struct error *open_output(const struct options *options, const char *path)
{
    struct error *error = browser_open(path);
    if (error)
        return error_wrap(error, "wrote %s, but found no browser for it", path);
    if (!options->quiet)
        message_print(TOOL, "wrote %s; opening it in your browser", path);
    return NULL;
}

static struct error *load(struct session *session, input_vector *inputs, struct loader *loader)
{
    struct error *error =
        loader_init(loader, session->options, &session->survey, &session->progress);
    if (!error)
        error = inputs_resolve(inputs, session);
    if (!error)
        error = inputs_load(inputs, loader);
    if (!error)
        error = explain_memory(loader);
    if (!error)
        error = explain_ownership(loader);
    return error ? error : explain_selection(loader);
}

static struct error *convert(struct session *session, input_vector *inputs)
{
    const struct options *options = session->options;
    bool chose_path;
    AUTO_FREE char *path = output_path(options, inputs->items, &chose_path);
    if (!path)
        return error_no_memory();
    AUTO_DESTINATION struct destination destination = {0};
    AUTO_LOADER struct loader loader = {0};
    /* An output that cannot be written is worth knowing of before the work. */
    struct error *error = destination_init(&destination, session, path);
    if (!error)
        error = load(session, inputs, &loader);
    /* Values can be secrets. */
    if (!error && loader.profile.variables.count)
        error = destination_make_private(&destination);
    if (!error)
        error = options->format->write(&loader.profile, &destination.sink);
    if (!error)
        error = destination_commit(&destination);
    if (error)
        return error;
    explain_mode(&loader);
    if (options->opens)
        return open_output(options, path);
    if (chose_path)
        say_how_to_open(options->format, path);
    return NULL;
}

static struct error *run(const struct options *options)
{
    CLEANUP(session_deinit) struct session session;
    CLEANUP(inputs_deinit) input_vector inputs = {0};
    struct error *error = session_init(&session, options);
    if (!error)
        error = inputs_find(options, &inputs);
    if (error)
        return error;
    if (options->push_url)
        return options->follow ? push_series(&session, inputs.items->path)
                               : push_inputs(&session, &inputs);
    return options->follow ? live_top(&session, &inputs) : convert(&session, &inputs);
}

int main(int argc, char **argv)
{
    CLEANUP(options_deinit) struct options options;
    struct error *error = options_init(&options, argc, argv);
    if (error) {
        message_print(TOOL, "%s (see conv --help)", error->message);
        error_free(error);
        return EXIT_USAGE;
    }
    if (options.wants_help || options.wants_version) {
        fputs(options.wants_help ? options_help : TOOL " (rawprof) " RAWPROF_VERSION "\n", stdout);
        return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    index_readers_set_up();
    error = run(&options);
    /* As under `head`: the reader has had what it wanted. */
    bool succeeded = !error || error->system_error == EPIPE;
    if (succeeded)
        error_free(error);
    else
        message_report(TOOL, error);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

#include <errno.h>

#include "formats/base/message.h"
#include "formats/index/index_writer.h"
#include "symbolizer/command/modes.h"
#include "symbolizer/command/streams.h"
#include "symbolizer/system.h"

enum {
    EXIT_USAGE = 2,
};

static struct error *print(const char *text)
{
    AUTO_BUFFER struct buffer out = {0};
    buffer_put_string(&out, text);
    return output_flush(&out);
}

static struct error *run(const struct options *options)
{
    CLEANUP(resolver_deinit)
    struct resolver resolver = {.paths = &options->paths, .jobs = options->jobs};
    switch (options->mode) {
    case MODE_CHUNKS:
        return run_chunks(options);
    case MODE_EXE:
        return run_exe(options, &resolver);
    case MODE_SERVE:
        return run_serve(options, &resolver);
    case MODE_FOLLOW:
        return run_follow(options, &resolver);
    case MODE_HELP:
        return print(options_help);
    case MODE_VERSION:
        return print(TOOL " (rawprof) " RAWPROF_VERSION "\n");
    default:
        return run_index(options, &resolver);
    }
}

int main(int argc, char **argv)
{
    system_init();
    index_writers_set_up();
    CLEANUP(options_deinit) struct options options;
    struct error *error = options_parse(&options, argc, argv);
    if (error) {
        message_print(TOOL, "%s (see symb --help)", error->message);
        error_free(error);
        return EXIT_USAGE;
    }
    error = run(&options);
    if (!error)
        return EXIT_SUCCESS;
    /* A reader such as `head` leaves when it has enough, and that needs no message. */
    if (error->system_error == EPIPE)
        error_free(error);
    else
        message_report(TOOL, error);
    return EXIT_FAILURE;
}

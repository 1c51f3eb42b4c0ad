/* rec: records the stacks of a program as addresses, in a raw file. */
#include <stdio.h>

#include "formats/base/message.h"
#include "recorder/session.h"

int main(int count, char **arguments)
{
    os_prepare();
    CLEANUP(options_deinit) struct options options = {0};
    struct error *error = options_parse(&options, count, arguments);
    if (error) {
        message_report("rec", error);
        return EXIT_OWN_FAILURE;
    }
    if (options.action == ACTION_RECORD)
        return session_run(&options);
    fputs(options.action == ACTION_HELP ? options_help : "rec (rawprof) " RAWPROF_VERSION "\n",
          stdout);
    return fflush(stdout) == 0 ? 0 : EXIT_OWN_FAILURE;
}

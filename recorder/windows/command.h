/* Starting the user's command. */
#pragma once

#include "formats/base/windows/win32.h"

/*
 * Starts it suspended. `command` is the end of rec's own arguments. With `output_is_data` it gets
 * standard error for its output.
 */
MUST_USE struct error *command_start(char *const *command, bool output_is_data,
                                     PROCESS_INFORMATION *started_ret);

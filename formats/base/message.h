/* Messages on standard error. Only a command layer uses this. */
#pragma once

#include "formats/base/error.h"

/* Prints "TOOL: MESSAGE" as one line, with any control characters spelled out. */
PRINTF_LIKE(2, 3) void message_print(const char *tool, const char *format, ...);

/* Prints the error's message and frees it. */
void message_report(const char *tool, struct error *error);

/* Which package of this system supplies a binary's debug information. */
#pragma once

#include "formats/base/buffer.h"

/* Appends the command that installs it. False if none is known. */
bool packages_put_command(struct buffer *out, const char *path);

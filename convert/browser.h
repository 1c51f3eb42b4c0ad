/* Shows a file in the user's web browser. Each system implements this in its own folder. */
#pragma once

#include "formats/base/error.h"

/* Does not wait for the browser to end. Under sudo, it is the invoking user's. */
MUST_USE struct error *browser_open(const char *path);

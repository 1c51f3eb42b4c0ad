/*
 * libcurl is loaded only to push: with its thirty libraries, it would cost every other run more
 * than converting a small recording does. Each system implements this in its own folder.
 */
#pragma once

#include "formats/base/error.h"

typedef void any_function(void);

/* The library stays loaded. */
MUST_USE struct error *curl_library_find(const char *name, any_function **function_ret);

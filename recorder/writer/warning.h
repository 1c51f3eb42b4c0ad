/* Trouble that does not end the recording. */
#pragma once

#include "recorder/writer/writer.h"

/* Tells the user of the error, if there is one, and frees it. */
static inline void writer_warn(const struct writer_options *options, struct error *error)
{
    if (error && options->warn)
        options->warn(options->context, error->message);
    error_free(error);
}

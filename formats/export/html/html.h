#pragma once

#include "formats/export/sink.h"
#include "formats/profile/profile.h"

/* The interactive report. Needs a timeline of every sample, with activities and tags. */
MUST_USE struct error *html_write(const struct profile *profile, struct sink *sink);

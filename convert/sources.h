/* Gives a profile the source text that an index holds, and the lines around it. */
#pragma once

#include "convert/importer.h"
#include "convert/options.h"

/* Whether the output can show source text. */
bool sources_are_wanted(const struct options *options);

MUST_USE struct error *sources_import(struct importer *importer);

/* Gives a profile the source text that an index holds, and the lines around it. */
#pragma once

#include "convert/importer.h"

MUST_USE struct error *sources_import(struct importer *importer);

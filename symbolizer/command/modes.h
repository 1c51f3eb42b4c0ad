/* The things that symb can be asked to do. docs/symbols.md describes each. */
#pragma once

#include "symbolizer/command/options.h"
#include "symbolizer/resolve/resolver.h"

MUST_USE struct error *run_index(const struct options *options, struct resolver *resolver);
MUST_USE struct error *run_serve(const struct options *options, struct resolver *resolver);
MUST_USE struct error *run_follow(const struct options *options, struct resolver *resolver);
MUST_USE struct error *run_exe(const struct options *options, struct resolver *resolver);
MUST_USE struct error *run_chunks(const struct options *options);

/* How messages name an input. */
static inline const char *input_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

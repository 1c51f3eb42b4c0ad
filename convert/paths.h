/* Shortens the paths of source files, by what the index says and without looking at the disk. */
#pragma once

#include "formats/index/reader.h"

/*
 * The endings, such as views.py, that several Python files have. Only files of one host and one
 * side of a comparison count as several: elsewhere one file may just be in another place. Zero it
 * to begin.
 */
struct namesakes {
    struct interner paths;   /* Each after its side and host. */
    struct interner endings; /* Likewise. */
    struct interner shared;
};

void namesakes_deinit(struct namesakes *namesakes);

/*
 * After index_load_python_files. Add every index before the first is shortened, and a file has the
 * same name in all of them.
 */
MUST_USE struct error *namesakes_add(struct namesakes *namesakes, const struct index *index,
                                     bool is_base);

/*
 * Sets skips[id], for the id of each path in the loaded index, to the number of bytes to leave off
 * its front. With `keep_apart`, Python files whose short paths would be the same keep more.
 * False when out of memory.
 */
MUST_USE bool paths_shorten(const struct index *index, const struct namesakes *namesakes,
                            bool keep_apart, uint32_t *skips);

/* The length of the folders up to the last that packages are installed in, or 0. */
size_t paths_library_skip(const char *path);

/* For such a path, the length of its installation's folder: `/usr/` of `/usr/lib/python3/...`. */
size_t paths_installation_size(const char *path);

/* Whether the Python file is one of those that carry out `import`. */
bool paths_is_import_machinery(const char *path);

/* Appends the dotted name of the module that is at `path`, counted from where Python looks. */
void paths_put_module_name(struct buffer *out, const char *path);

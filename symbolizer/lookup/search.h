/*
 * Finds the files of a module. A path only suggests a file: none is used unless its identity is
 * right. docs/symbols.md lists the places in order. The caller owns the objects that are returned.
 */
#pragma once

#include "symbolizer/object/object.h"

typedef VECTOR(const char *) path_list;

/* The strings are borrowed. */
struct search_paths {
    path_list folders;
    path_list sysroots;
    bool omits_source;
};

/* The file that was mapped, or null. Notes whether another file has taken its path. */
struct object *search_binary(const struct search_paths *paths, const Raw__Mapping *mapping,
                             bool *is_replaced_ret);

/* The mapping's detached debug file, or null. `binary` may be null. */
struct object *search_debug_file(const struct search_paths *paths, const Raw__Mapping *mapping,
                                 struct object *binary);

/* The binary from a debuginfod server, or null. */
struct object *search_remote_binary(const Raw__Mapping *mapping);

/* The file that dwz made for `debug` to share with others, or null. */
struct object *search_shared_debug_file(const struct search_paths *paths, struct object *debug);

/* Tries to use a file, and says whether that ends the search. */
typedef bool search_visitor(void *context, const char *path);

/* Offers the places of a .dwo file that `owner` calls `name`, relative to `folder`. */
bool search_split_file(const struct search_paths *paths, const struct object *owner,
                       const char *folder, const char *name, search_visitor *visit, void *context);

/* Offers the places of the .dwp file of the binary that was recorded at `path`. */
bool search_package(const struct search_paths *paths, const struct object *owner, const char *path,
                    search_visitor *visit, void *context);

/* Offers the places of a source file. A checkout in a folder has some ending of the path. */
bool search_source_file(const struct search_paths *paths, const char *path, search_visitor *visit,
                        void *context);

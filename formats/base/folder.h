/* Folders and temporary files. Each system implements this in its own folder. */
#pragma once

#include "formats/base/interner.h"

bool path_exists(const char *path);

/* Whether the path leads to a pipe or a device, which can be read only once. */
bool path_is_stream(const char *path);

/* The absolute path without links, which the caller frees, or null. */
char *path_absolute(const char *path);

/* The length of the path's folder, with its last separator. */
size_t path_folder_length(const char *path);

/* Whether a file could be made in the folder that holds `path`. */
bool folder_of_is_writable(const char *path);

/* Adds the names of the folder's entries, without "." and "..". "" is the current folder. */
MUST_USE struct error *folder_list(const char *path, struct interner *names_ret);

/* Makes a private folder among the system's temporary files. The caller frees the path. */
MUST_USE struct error *temporary_folder_create(char **path_ret);

/* Removes the folder and the files in it, as far as it can. */
void temporary_folder_remove(const char *path);

/* Removes a file, if it can. */
void file_remove(const char *path);

/* Opens, for reading and writing, a temporary file that vanishes when it is closed. */
MUST_USE struct error *nameless_file_open(int *fd_ret);

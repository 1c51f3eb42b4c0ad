/* Opening and moving files, for the code for Windows. On failure GetLastError has the cause. */
#pragma once

#include "formats/base/windows/win32.h"

/* Lets others do anything to the file meanwhile, as they could on other systems. */
#define SHARE_ALL (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE)

/* Takes over the handle, which may be invalid. -1 on failure. */
MUST_USE int descriptor_from_handle(HANDLE file);

/* A binary descriptor that is not inherited, or -1. The arguments are CreateFile's. */
MUST_USE int open_descriptor(const char *path, DWORD access, DWORD sharing, DWORD disposition);

/* Creates a file that must not exist. A private one is its creator's alone. */
MUST_USE int open_new(const char *path, DWORD sharing, bool is_private);

/*
 * Virus scanners and indexers hold a new file for a moment, so these keep trying for two seconds.
 * move_file replaces what is at `to`.
 */
bool move_file(const char *from, const char *to);
bool delete_file(const char *path);

/* Only trying tells what an access list allows. The folder is empty, or ends with a separator. */
bool folder_accepts_file(const char *folder, size_t length);

bool path_is_folder(const char *path);

/* Whether the path names a device or a pipe, such as NUL or \\.\pipe\NAME. Opens nothing. */
bool path_is_device(const char *path);

/* Where the path leads after following links, or a copy if it leads nowhere. Owned. */
char *path_resolve(const char *path);

/* One source file on its way into an index: finding it, choosing its lines, and writing them. */
#pragma once

#include "formats/index/index_writer.h"
#include "formats/index/source_problem.h"
#include "formats/source/source_text.h"
#include "symbolizer/lookup/search.h"

/* What all the files of an index share. */
struct source_output {
    struct index_writer *writer;
    const struct search_paths *paths;
    uint64_t bytes_read;
    uint32_t file_count;
    bool failed; /* Out of memory. */
};

/* Zero all but the first three fields to begin. */
struct source_file {
    struct source_output *output;
    const char *name; /* As the frames have it. Borrowed. */
    bool is_python;
    struct buffer path;  /* Absolute, as the process saw it. */
    struct buffer found; /* Where the text was read. */
    struct source_text text;
    VECTOR(uint32_t) range_ends; /* By line: the last line of what is saved from there on. */
};

void source_file_deinit(struct source_file *file);

/* Whether the text that was just read is the one that is wanted. */
typedef bool source_judge(const void *context, const struct source_text *text);

/* Reads and splits the text at file->path itself. */
enum source_problem source_file_read(struct source_file *file);

/*
 * Tries the places where file->path may be, until the judge agrees, and splits that text.
 * `pid` is a process that may still see the file, or 0.
 */
enum source_problem source_file_find(struct source_file *file, uint32_t pid, source_judge *judge,
                                     const void *context);

/* After the file was found. Lines that it does not have are left out. */
void source_file_keep(struct source_file *file, uint32_t first, uint32_t last);

/* Writes its row, and the lines that were kept unless there is a problem. */
void source_file_write(struct source_file *file, enum source_problem problem);

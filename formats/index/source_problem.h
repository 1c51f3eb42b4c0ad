/* The values of the column source_files.problem: why an index has no text of a file. */
#pragma once

enum source_problem {
    SOURCE_PROBLEM_NONE,
    SOURCE_PROBLEM_OMITTED,
    SOURCE_PROBLEM_UNSEEN,
    SOURCE_PROBLEM_MISSING,
    SOURCE_PROBLEM_MOVED,
    SOURCE_PROBLEM_CHANGED,
    SOURCE_PROBLEM_NEWER,
    SOURCE_PROBLEM_MISFIT,
    SOURCE_PROBLEM_UNPROVEN,
    SOURCE_PROBLEM_ENCODING,
    SOURCE_PROBLEM_LIMIT,
    SOURCE_PROBLEM_COUNT,
};

struct source_problem_words {
    const char *name;
    const char *reason; /* Completes "The source is not shown: ". */
};

static inline struct source_problem_words source_problem_words(enum source_problem problem)
{
    static const struct source_problem_words words[] = {
        [SOURCE_PROBLEM_NONE] = {"", ""},
        [SOURCE_PROBLEM_OMITTED] = {"omitted", "the index was made with --no-source"},
        [SOURCE_PROBLEM_UNSEEN] = {"unseen", "rec did not identify the file"},
        [SOURCE_PROBLEM_MISSING] = {"missing", "the file was not found (try --search)"},
        [SOURCE_PROBLEM_MOVED] = {"moved", "the file is not where it was compiled"},
        [SOURCE_PROBLEM_CHANGED] = {"changed", "the file has changed since the process started"},
        [SOURCE_PROBLEM_NEWER] = {"newer", "the file has changed since it was compiled"},
        [SOURCE_PROBLEM_MISFIT] = {"misfit", "the file does not fit the code that ran"},
        [SOURCE_PROBLEM_UNPROVEN] = {"unproven", "nothing proves that the code came from the file"},
        [SOURCE_PROBLEM_ENCODING] = {"encoding", "the file's encoding cannot be read"},
        [SOURCE_PROBLEM_LIMIT] = {"limit", "the recording names too much source"},
    };
    return words[problem];
}

/* Finds, or has symb make, the index behind each input. */
#pragma once

#include "convert/loader.h"
#include "convert/session.h"

/* What is left to do before an input has its index. */
enum input_need {
    NEEDS_NOTHING,
    NEEDS_INDEX_BESIDE, /* At index_path. */
    NEEDS_SCRATCH_INDEX,
};

struct input {
    const char *name; /* As the user knows it. Borrowed. */
    char *path;       /* Of the file, or of a copy if it came through a pipe. */
    bool is_repeat;
    bool is_skipped; /* It is bad, and the user has been warned. */
    bool is_base;
    char *recording_id; /* Of a raw file; null for an index. */
    uint64_t raw_bytes;
    char *index_path;
    enum input_need need;
    uint64_t id_hash; /* Of the recording's id, whatever the kind of file. */
    int64_t start_unix_ns;
    size_t position; /* Among the arguments. */
};

/* The inputs in order of time, and then the bases. */
typedef VECTOR(struct input) input_vector;

/* The inputs that were named, or the default one. Fails if there is neither, or one is the output.
 */
MUST_USE struct error *inputs_find(const struct options *options, input_vector *inputs_ret);
void inputs_deinit(input_vector *inputs);

/* Gives each an index_path. A bad file is dropped with a warning, as long as another remains. */
MUST_USE struct error *inputs_resolve(input_vector *inputs, struct session *session);

MUST_USE struct error *inputs_load(input_vector *inputs, struct loader *loader);

/* Adds one index, and prints its warnings. Times count from *start_unix_ns, or from its own start.
 */
MUST_USE struct error *input_load_index(const char *path, const char *name,
                                        const int64_t *start_unix_ns, bool is_base,
                                        struct loader *loader);

/* The path without the suffix of a raw file or an index, and with this one. Null without memory. */
char *input_path_with_suffix(const char *path, const char *suffix);

/* What every part of one run of conv shares. */
#pragma once

#include "convert/janitor.h"
#include "convert/options.h"
#include "convert/survey.h"
#include "formats/base/progress.h"

#define TOOL "conv"

struct session {
    const struct options *options;
    struct janitor *janitor;
    struct progress progress;
    struct survey survey;
    char *scratch_folder; /* Made when first needed. */
    unsigned scratch_count;
    struct child symb;
    struct buffer symb_output; /* Read, and not yet taken as lines. */
};

/* Call session_deinit even if this fails. It removes the scratch folder and ends symb. */
MUST_USE struct error *session_init(struct session *session, const struct options *options);
void session_deinit(struct session *session);

MUST_USE struct error *session_scratch_folder(struct session *session, const char **path_ret);

/* A new path in the scratch folder. The caller frees it. */
MUST_USE struct error *session_scratch_path(struct session *session, char **path_ret);

/* Starts the symb beside conv with these arguments, which end with null, and the user's. */
MUST_USE struct error *session_start_symb(struct session *session, const char *const *arguments,
                                          bool pipe_input);

/* The next line that symb prints, or null once it has closed its output. The caller frees it. */
MUST_USE struct error *session_read_symb(struct session *session, char **line_ret);

/* Whether session_read_symb has a line without waiting for symb. */
bool session_has_line(const struct session *session);

/* Returns symb's exit status. */
int session_wait_for_symb(struct session *session);

struct index_request {
    const char *raw; /* This and the next are borrowed. */
    const char *index;
    struct error *error; /* The outcome, which the caller frees. */
    bool ended_symb;     /* Then it is not worth asking again. */
};

/*
 * Has symb write the indexes of raw files, on all cores. One symb serves all calls, so it reads a
 * binary once. A file that it cannot index, or that crashes it, fails only its own request.
 */
MUST_USE struct error *session_make_indexes(struct session *session, struct index_request *requests,
                                            size_t count);

/* The same for one file. */
MUST_USE struct error *session_make_index(struct session *session, const char *raw,
                                          const char *index);

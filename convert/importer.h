/* Gives the rows of one index their ids in the profile, with no more detail than the output shows.
 */
#pragma once

#include "convert/ownership.h"
#include "convert/survey.h"

/* What is left out cannot keep frames apart, so they merge. */
struct detail {
    bool lines;
    bool first_lines;
    bool whole_paths;
    bool binaries;      /* Addresses, build ids and mangled names. */
    bool notes;         /* Which of the functions are own code, and their modules. */
    bool is_comparison; /* Paths have to be the same in both runs, rather than distinct. */
    const struct survey *survey;
    const struct own_list *own;
};

struct importer {
    const struct index *index;
    struct profile *profile;
    struct detail detail;
    uint32_t *path_skips;  /* By the index's string. */
    uint8_t *provenances;  /* By function. */
    uint32_t *functions;   /* 0 until needed, like `frames`. */
    uint32_t (*frames)[2]; /* By is_inlined. */
};

/* Of a loaded index. Call importer_deinit even if this fails. */
MUST_USE struct error *importer_init(struct importer *importer, const struct index *index,
                                     struct profile *profile, struct detail detail);
void importer_deinit(struct importer *importer);

uint32_t import_text(struct importer *importer, uint32_t text);
uint32_t import_path(struct importer *importer, uint32_t path);
uint32_t import_module(struct importer *importer, uint32_t id);
uint32_t import_thread(struct importer *importer, uint32_t id);
uint32_t import_tag_set(struct importer *importer, uint32_t position);
uint32_t import_frame(struct importer *importer, const struct index_location *location,
                      uint32_t depth, bool is_inlined);

/* The place that an output goes to. A file appears only when it is complete. */
#pragma once

#include "convert/pager.h"
#include "convert/session.h"
#include "formats/base/file.h"

struct destination {
    struct janitor *janitor;
    struct pending_file file;
    struct sink sink;
    struct pager pager;
};

/*
 * "-" is standard output. Call destination_deinit even if this fails. For an HTML report under
 * sudo, conv acts as the invoking user from here on.
 */
MUST_USE struct error *destination_init(struct destination *destination, struct session *session,
                                        const char *path);
void destination_deinit(struct destination *destination);
#define AUTO_DESTINATION CLEANUP(destination_deinit)

/* Before anything is written: the file will be readable by its owner alone. */
MUST_USE struct error *destination_make_private(struct destination *destination);

/* Takes the size of the terminal anew. */
void destination_measure(struct destination *destination);

MUST_USE struct error *destination_commit(struct destination *destination);

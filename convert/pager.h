/* Text for a terminal waits in a temporary file, and goes through the pager if it is long. */
#pragma once

#include "convert/janitor.h"
#include "formats/export/sink.h"

/* A zeroed pager holds nothing. */
struct pager {
    bool holds_text;
    int fd;
    unsigned rows;
    struct pager_command command;
};

/* Diverts a sink that leads to standard output, if that is a terminal and there is a pager. */
void pager_hold_back(struct pager *pager, struct sink *sink);
void pager_deinit(struct pager *pager);

/* After sink_finish, with the sink's size. Returns when the user has quit the pager. */
MUST_USE struct error *pager_show(struct pager *pager, struct janitor *janitor, uint64_t size);

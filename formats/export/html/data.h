/*
 * The data of a report, which page/report.js reads. It is one gzip file of:
 * - the tables, as a JSON object whose members that file describes, and a NUL;
 * - the columns of stack_table.h, then each cell's stack, each cell's origin, and the columns of
 *   rows.h. A cell's stack is the zigzag code of its distance from that of the cell before.
 * A page is only ever read by its own script, so this format can change freely.
 */
#pragma once

#include "formats/profile/profile.h"

MUST_USE struct error *html_put_data(struct buffer *out, const struct profile *profile);

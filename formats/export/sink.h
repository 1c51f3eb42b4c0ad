/* Where a writer's bytes go. Writers append to `out`, and drain it now and then. */
#pragma once

#include "formats/base/buffer.h"

/* What a table is sorted by. */
enum order {
    ORDER_USUAL, /* Whatever suits the format. */
    ORDER_SELF,
    ORDER_TOTAL,
};

struct sink {
    struct buffer out;
    int fd;           /* Borrowed. With -1, everything stays in `out`. */
    const char *name; /* Borrowed. For messages. */
    struct error *error;
    uint64_t size; /* Written so far. */

    /* For the formats that people read. The sizes are 0 unless the sink is a terminal. */
    unsigned columns;
    unsigned rows;
    bool has_colour;
    enum order order;
    size_t limit;        /* Of a table's rows; 0 for the format's own. */
    const char *command; /* Borrowed. How to ask for the same samples again: "conv run.raw". */
};

/* Writes `out` if much has gathered. False once writing has failed: the writer may then stop. */
bool sink_drain(struct sink *sink);

/* Writes the rest now, frees the storage, and returns the first failure. */
MUST_USE struct error *sink_finish(struct sink *sink);

/* In decimal; several times quicker than buffer_printf. */
void put_number(struct buffer *out, uint64_t number);

/* Of printable UTF-8: a JSON string with its quotes, and XML character data. */
void put_json_string(struct buffer *out, const char *text);
void put_xml_text(struct buffer *out, const char *text, size_t size);

/* Terminal styles, as the numbers of ECMA-48's SGR. */
enum style {
    STYLE_PLAIN = 0,
    STYLE_BOLD = 1,
    STYLE_FAINT = 2,
    STYLE_REVERSE = 7,
    STYLE_RED = 31,
    STYLE_BLUE = 34,
    STYLE_CYAN = 36,
};

/* Does nothing unless the sink has colour. */
void sink_style(struct sink *sink, enum style style);

/* The line tables of Python code objects, in the three formats that CPython has had. */
#pragma once

#include <stdint.h>

#include "formats/base/vector.h"
#include "schema/raw.pb-c.h"

/* Instructions that come from one piece of the source. They start where the last span ended. */
struct python_span {
    uint64_t end; /* A byte offset. */
    int64_t line; /* 0 if they have none. */
    int64_t end_line;
    int64_t column; /* This and the next count bytes of UTF-8 from 0, and are -1 if unknown. */
    int64_t end_column;
};

typedef bool python_span_visitor(void *context, const struct python_span *span);

/* Visits the spans in order. Stops and yields false as soon as the visitor does. */
MUST_USE bool python_lines_visit(const Raw__Function *function, python_span_visitor *visit,
                                 void *context);

struct python_line_run {
    uint64_t end; /* The byte offset after its instructions. It starts where the last one ended. */
    uint32_t line;
};

/* A zeroed table is empty. */
struct python_lines {
    VECTOR(struct python_line_run) runs;
};

void python_lines_deinit(struct python_lines *lines);

/* Fills an empty table with as much as is well formed. False when out of memory. */
MUST_USE bool python_lines_decode(struct python_lines *lines, const Raw__Function *function);

/* The line of a raw frame's offset. 0 if it has none, or is a span of several lines. */
uint32_t python_lines_find(const struct python_lines *lines, uint64_t offset);

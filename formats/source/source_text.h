/* A source file as numbered lines of UTF-8, split as Python and C compilers split it. */
#pragma once

#include "formats/base/vector.h"
#include "formats/object/source_proof.h"

/* What is read for one index, since a recording can name one large file in endless ways. */
#define SOURCE_MAX_TOTAL_BYTES (512U << 20)

/* A longer line is shown with its end cut off. */
#define SOURCE_MAX_COLUMNS 500

/* A zeroed text is empty. */
struct source_text {
    struct buffer bytes;
    struct source_key key;
    VECTOR(uint32_t) starts; /* Of the lines, once it is split. */
};

void source_text_deinit(struct source_text *text);

/* Reads the bytes of a regular file and takes their key. The path need not be trusted. */
MUST_USE bool source_text_read(struct source_text *text, const char *path);

/* Call it once after reading. Python obeys a coding line: false if that cannot be done. */
MUST_USE bool source_text_split(struct source_text *text, bool is_python);

/* Counted from 1, borrowed, and without its ending. Null if there is no such line. */
const char *source_text_line(const struct source_text *text, int64_t number);

/* Appends a line as it is shown: with spaces for tabs, and without form feeds or blanks at its end.
 */
void source_line_put_shown(struct buffer *out, const char *line);

/* Whether the byte can be part of an identifier. */
bool source_is_word_byte(char byte);

/* Whether the line has the `size` bytes of `word` as a whole identifier. */
bool source_line_has_word(const char *line, const char *word, size_t size);

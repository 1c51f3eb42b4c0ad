/* Standard input and output, unbuffered, since other programs converse with symb through them. */
#pragma once

#include "formats/base/buffer.h"

/* Writes the text to standard output, and empties it. */
MUST_USE struct error *output_flush(struct buffer *text);

/* Standard input as records that each end in one byte. Set that in a zeroed reader. */
struct record_reader {
    char terminator;
    struct buffer bytes;
    size_t consumed;
    bool is_at_end;
};

void record_reader_deinit(struct record_reader *reader);

/* The next record that has arrived whole, as a string borrowed until the next read, or null. */
const char *record_reader_take(struct record_reader *reader);

/* Waits for more bytes, or the end. Fails on a record of over 64 KiB. */
MUST_USE struct error *record_reader_read(struct record_reader *reader);

/* What is left at the end without a terminator. Borrowed. */
const char *record_reader_rest(struct record_reader *reader);

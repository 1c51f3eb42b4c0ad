/* Text from the profiled system: any bytes, which must stay text wherever they are shown. */
#pragma once

#include "formats/base/buffer.h"

#define TEXT_REPLACEMENT 0xfffd

/* Prints into a new string, which the caller frees. Null when out of memory. */
PRINTF_LIKE(1, 2) char *text_format(const char *format, ...);

/* Decodes one character from size > 0 bytes. Returns its length, or 0 if it is not valid UTF-8. */
size_t text_decode(const char *text, size_t size, uint32_t *character_ret);

/* Appends one character as UTF-8. */
void text_put_character(struct buffer *out, uint32_t character);

/* Appends the text with control characters and invalid bytes spelled \xNN: safe for a terminal. */
void text_put_printable(struct buffer *out, const char *text, size_t size);

/* Appends the bytes in lower-case hexadecimal. */
void text_put_hex(struct buffer *out, const void *data, size_t size);

/* Appends the text as one shell word, in quotes if it needs them, for commands that we suggest. */
void text_put_shell_word(struct buffer *out, const char *text);

/* A backslash separates folders too, except in a path that starts with a slash. */
bool text_is_separator(const char *path, size_t at);

/* Whether a path from any system starts at a root or a drive. */
bool text_is_absolute(const char *path);

/* What follows the last / or \ of a path from any system. Borrowed from `path`. */
const char *text_base_name(const char *path);

/* Text in other encodings than UTF-8. Each system implements this in its own folder. */
#pragma once

#include "formats/base/buffer.h"

/* Appends the text as UTF-8. `encoding` is spelled as iconv does, in lower case. */
MUST_USE bool recode_to_utf8(const char *encoding, const struct buffer *text, struct buffer *out);

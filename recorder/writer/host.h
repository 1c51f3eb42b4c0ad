/* What a recording's header says of this machine. Each system implements this in its own folder. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "formats/base/buffer.h"

/* As Header.os of schema/raw.proto spells it. */
const char *host_system(void);

void host_put_name(struct buffer *out);

/* The date of a recent moment on the clock of os_now_ns. */
int64_t host_unix_ns(uint64_t time_ns);

MUST_USE struct error *host_random(void *data, size_t size);

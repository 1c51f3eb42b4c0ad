/* Reads /tmp/perf-PID.map, a text with the line START SIZE NAME for each piece of JIT code. */
#pragma once

#include "recorder/writer/symbol_list.h"

/* Adds the whole lines between *offset and `size`, and moves *offset past them. */
void perf_map_read(int fd, uint64_t size, uint64_t *offset, struct symbol_list *list);

/*
 * Reads jit-PID.dump, perf's binary format for JIT code (jitdump-specification.txt in Linux's
 * tools/perf). A process announces the file by mapping it as code.
 */
#pragma once

#include "recorder/writer/symbol_list.h"

bool jitdump_is_named(const char *path);

/*
 * Adds what the whole records between *offset and `size` load or move, and moves *offset past them.
 * It stops early once the list takes more than `most_bytes`.
 */
void jitdump_read(int fd, uint64_t size, uint64_t *offset, struct symbol_list *list,
                  size_t most_bytes);

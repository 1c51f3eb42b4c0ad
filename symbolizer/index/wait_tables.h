/* The tables `waits` and `variables`. */
#pragma once

#include "formats/index/index_writer.h"
#include "schema/raw.pb-c.h"

/* `thread` is the id in the index. */
void wait_tables_add(struct index_writer *writer, uint64_t thread, const Raw__Wait *wait);

#include "symbolizer/index/wait_tables.h"

void wait_tables_add(struct index_writer *writer, uint64_t thread, const Raw__Wait *wait)
{
    index_writer_add(writer, INDEX_WAITS, index_integer(thread),
                     index_optional_text(wait->cause, strlen(wait->cause)),
                     index_optional_text(wait->object.data, wait->object.len),
                     index_integer(wait->has_timeout != 0), index_integer(wait->is_lasting != 0),
                     index_optional(wait->holder_pid), index_optional(wait->holder_tid));
    for (size_t i = 0; i < wait->n_variables; i++) {
        const Raw__Variable *variable = wait->variables[i];
        index_writer_add(writer, INDEX_VARIABLES, index_integer(thread),
                         index_integer(variable->height),
                         index_text(variable->name.data, variable->name.len),
                         index_text(variable->value.data, variable->value.len));
    }
}

#include "recorder/writer/wait_chunk.h"

#include "formats/base/cursor.h"
#include "formats/raw/chunk.h"
#include "schema/raw.pb-c.h"

static ProtobufCBinaryData take_text(struct cursor *cursor)
{
    const char *text = cursor_string(cursor);
    return message_bytes(text, text ? strlen(text) : 0);
}

void wait_chunk_put(struct batch *batch, uint64_t thread_id, const struct inspection_event *event)
{
    AUTO_VECTOR VECTOR(Raw__Variable) variables = {0};
    AUTO_VECTOR VECTOR(Raw__Variable *) pointers = {0};
    struct cursor cursor = cursor_over(event->variables.data, event->variables.size);
    while (cursor_left(&cursor)) {
        Raw__Variable variable = RAW__VARIABLE__INIT;
        variable.height = cursor_u32(&cursor);
        variable.name = take_text(&cursor);
        variable.value = take_text(&cursor);
        batch_check(batch, vector_append(&variables, variable));
    }
    vector_for_each (variable, &variables)
        batch_check(batch, vector_append(&pointers, variable));

    Raw__Wait wait = RAW__WAIT__INIT;
    wait.thread_id = thread_id;
    wait.cause = (char *)wait_cause_name(event->cause);
    wait.object = message_bytes(event->object.data, event->object.size);
    wait.has_timeout = event->has_timeout;
    wait.is_lasting = event->is_lasting;
    wait.holder_pid = event->holder_pid;
    wait.holder_tid = event->holder_tid;
    wait.n_variables = pointers.count;
    wait.variables = pointers.items;
    batch_put_message(batch, CHUNK_WAIT, &wait.base);
}

#include "symbolizer/index/thread_tables.h"

#include "symbolizer/index/wait_tables.h"

#define ENDED_THREADS "[ended threads]"

void thread_tables_deinit(struct thread_tables *tables)
{
    vector_deinit(&tables->threads);
    map_deinit(&tables->ids);
    map_deinit(&tables->ended_ids);
    interner_deinit(&tables->processes);
}

static uint32_t list_thread(struct thread_tables *tables, uint64_t *id, struct listed_thread thread)
{
    if (id && !*id && vector_append(&tables->threads, thread))
        *id = tables->threads.count;
    return id ? (uint32_t)*id : 0;
}

uint32_t thread_tables_add(struct thread_tables *tables, uint64_t raw_id)
{
    return list_thread(tables, map_slot(&tables->ids, raw_id),
                       (struct listed_thread){.raw_id = raw_id});
}

uint32_t thread_tables_add_ended(struct thread_tables *tables, uint64_t raw_process)
{
    return list_thread(tables, map_slot(&tables->ended_ids, raw_process),
                       (struct listed_thread){.raw_process = raw_process});
}

static Raw__Thread describe(const struct listed_thread *listed, const struct recording *recording)
{
    if (listed->raw_id)
        return *recording_thread(recording, listed->raw_id);
    Raw__Thread ended = RAW__THREAD__INIT;
    ended.process_id = listed->raw_process;
    ended.name = (ProtobufCBinaryData){strlen(ENDED_THREADS), (uint8_t *)ENDED_THREADS};
    return ended;
}

uint32_t thread_tables_pid(const struct thread_tables *tables, const struct recording *recording,
                           uint32_t id)
{
    Raw__Thread thread = describe(&tables->threads.items[id - 1], recording);
    const Raw__Process *process = recording_process(recording, thread.process_id);
    return process ? process->pid : 0;
}

static void write_process(struct index_writer *writer, uint64_t id, const Raw__Process *process)
{
    /* A thread can be declared again, after its samples, as one of a process that is lost. */
    static const Raw__Process lost = RAW__PROCESS__INIT;
    process = process ? process : &lost;
    index_writer_add(writer, INDEX_PROCESSES, index_integer(id), index_integer(process->pid),
                     index_integer(process->parent_pid),
                     index_text(process->command.data, process->command.len),
                     index_optional_text(process->python_version, strlen(process->python_version)));
}

bool thread_tables_write(struct thread_tables *tables, const struct recording *recording,
                         struct index_writer *writer)
{
    uint64_t id = 0;
    vector_for_each (listed, &tables->threads) {
        Raw__Thread thread = describe(listed, recording);
        size_t known = interner_count(&tables->processes);
        uint32_t process =
            interner_add(&tables->processes, &thread.process_id, sizeof(thread.process_id));
        if (process == INTERNER_NONE)
            return false;
        if (process == known)
            write_process(writer, process + 1, recording_process(recording, thread.process_id));
        index_writer_add(writer, INDEX_THREADS, index_integer(++id), index_integer(process + 1),
                         index_integer(thread.tid), index_text(thread.name.data, thread.name.len));
        const Raw__Wait *wait = recording_wait(recording, listed->raw_id);
        if (wait)
            wait_tables_add(writer, id, wait);
    }
    return true;
}

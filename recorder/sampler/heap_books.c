#include "recorder/sampler/heap_books.h"

/*
 * A sender in another pid namespace may have the pid of one of our processes. If the true sender
 * has exited and cannot be read, its account is closed anyway.
 */
static bool is_sender(const struct process *process, const struct heap_message *message)
{
    uint64_t word;
    return os_process_read(process->program.os, message->address, &word, sizeof(word)) &&
           word == message->proof;
}

void heap_books_take_release(void *context, const struct heap_message *message)
{
    struct sampler *sampler = context;
    struct process *process = map_find_pointer(&sampler->process_by_pid, message->pid);
    if (process && process->program.id &&
        (message->kind != HEAP_FINISHED || is_sender(process, message)))
        heap_ledger_release(&sampler->heap.ledger, &process->heap.account, process->program.id,
                            message, os_now_ns());
}

void heap_books_close(struct sampler *sampler, struct process *process)
{
    if (!sampler->heap.link)
        return;
    /* Its last frees may still be on their way, and would be taken for leaks. */
    os_heap_link_receive(sampler->heap.link, false, heap_books_take_release, sampler);
    bool outlives_recording = sampler->channel->end_ns && process->threads.count;
    if (outlives_recording)
        heap_ledger_abandon(&sampler->heap.ledger, &process->heap.account);
    heap_ledger_end(&sampler->heap.ledger, &process->heap.account, process->program.id,
                    os_now_ns());
    process->heap = (struct process_heap){0};
}

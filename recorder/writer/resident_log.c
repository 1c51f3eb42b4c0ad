#include "recorder/writer/resident_log.h"

#include "formats/base/duration.h"

/*
 * A kill for lack of memory can take rec with it, so growth by this fraction is written at once.
 * That makes about a dozen more flushes each time that the peak doubles.
 */
#define URGENT_PARTS 16
#define LEAST_URGENT_BYTES (UINT64_C(16) << 20)

static void declare_size(const struct process *process, struct epoch *epoch)
{
    Raw__ResidentSize message = RAW__RESIDENT_SIZE__INIT;
    message.process_id = process->id;
    message.time_us = epoch_file_time(epoch, process->resident_since_ns) / NS_PER_US;
    message.kibibytes = process->resident_bytes / 1024;
    batch_declare(epoch->batch, DECLARE_RESIDENT_SIZE, &message.base);
}

void resident_log_change(struct resident_log *log, struct process *process, uint64_t bytes,
                         uint64_t time_ns, struct epoch *epoch)
{
    if (bytes == process->resident_bytes)
        return;
    log->bytes += bytes - process->resident_bytes;
    process->resident_bytes = bytes;
    /* A process's end is an estimate, which can lie before its last reading. */
    process->resident_since_ns = MAX_OF(time_ns, process->resident_since_ns + NS_PER_US);
    declare_size(process, epoch);
    uint64_t step = MAX_OF(log->urgent_bytes / URGENT_PARTS, LEAST_URGENT_BYTES);
    if (log->bytes >= log->urgent_bytes + step) {
        log->urgent_bytes = log->bytes;
        epoch->batch->is_urgent = true;
    }
}

void resident_log_carry(const struct process *process, struct epoch *epoch)
{
    if (process->resident_bytes)
        declare_size(process, epoch);
}

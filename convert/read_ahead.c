#include "convert/read_ahead.h"

#include "formats/base/job.h"

enum {
    MOST_READERS = 8, /* More would only wait for the one thread that takes what they have read. */
};

struct reading {
    struct job job;
    const struct index_consumer *consumer;
    size_t item;
    struct index index;
    struct error *error;
};

static void read_item(void *context)
{
    struct reading *reading = context;
    const struct index_consumer *consumer = reading->consumer;
    reading->error = consumer->read(consumer->context, reading->item, &reading->index);
}

struct error *read_ahead(size_t count, struct index_consumer consumer)
{
    struct reading readings[MOST_READERS + 1];
    size_t room = MIN_OF(job_core_count(), MOST_READERS) + 1;
    struct error *error = NULL;
    for (size_t taken = 0, started = 0; taken < (error ? started : count); taken++) {
        for (; !error && started < MIN_OF(count, taken + room); started++) {
            struct reading *next = &readings[started % room];
            *next = (struct reading){.consumer = &consumer, .item = started};
            job_start(&next->job, read_item, next);
        }
        struct reading *reading = &readings[taken % room];
        job_wait(&reading->job);
        if (error)
            error_free(reading->error);
        else
            error = consumer.take(consumer.context, taken, &reading->index, reading->error);
        index_deinit(&reading->index);
    }
    return error;
}

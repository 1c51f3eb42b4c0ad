/*
 * multiply_recording RAW --samples COUNT > FILE
 * multiply_recording RAW --files COUNT
 *
 * Makes much of a real recording with one epoch, for benchmarks. The first form repeats its samples
 * until there are so many. The second writes copies into the present folder, as ten hosts would
 * make one each minute.
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "formats/base/file.h"
#include "formats/base/message.h"
#include "formats/raw/chunk_reader.h"
#include "formats/raw/chunk_writer.h"
#include "formats/raw/sample_block.h"
#include "schema/raw.pb-c.h"
#include "tests/bench/version_1.h"

#define TEXT(string) ((ProtobufCBinaryData){strlen(string), (uint8_t *)(string)})

enum {
    HOSTS = 10,
    MINUTE_S = 60,
};

struct original {
    Raw__Header *header;
    struct chunk_writer body;   /* The chunks between the header and the footer. */
    struct sample_block repeat; /* All the samples, and no declarations. */
    uint64_t end_us;
};

static _Noreturn void fail(struct error *error)
{
    message_report("multiply_recording", error);
    exit(1);
}

static void check(struct error *error)
{
    if (error)
        fail(error);
}

static void original_deinit(struct original *original)
{
    raw__header__free_unpacked(original->header, NULL);
    chunk_writer_deinit(&original->body);
    sample_block_deinit(&original->repeat);
}

static void keep_samples(struct original *original, const struct chunk *chunk)
{
    CLEANUP(sample_block_deinit) struct sample_block block = {0};
    check(sample_block_decode(&block, chunk->payload, chunk->payload_size));
    check(version_1_put_samples(&original->body, &block));
    vector_for_each (sample, &block.samples) {
        check(vector_append(&original->repeat.samples, *sample) ? NULL : error_no_memory());
        original->end_us = MAX_OF(original->end_us, sample->time_us);
    }
}

static void original_init(struct original *original, const char *path)
{
    *original = (struct original){.repeat = {.first_frame_id = 1, .first_stack_id = 1}};
    AUTO_CLOSE int fd = -1;
    check(file_open_input(path, &fd));
    CLEANUP(chunk_reader_deinit) struct chunk_reader reader;
    chunk_reader_init(&reader, fd, path);
    struct chunk chunk;
    for (check(chunk_reader_next(&reader, &chunk)); chunk.kind == CHUNK_SOUND;
         check(chunk_reader_next(&reader, &chunk))) {
        if (!original->header && strcmp(chunk.tag, CHUNK_HEADER) == 0) {
            original->header = raw__header__unpack(NULL, chunk.payload_size, chunk.payload);
            original->body.epoch = chunk.epoch;
        } else if (chunk.epoch != original->body.epoch) {
            fail(error_new("%s has several epochs", path));
        } else if (strcmp(chunk.tag, CHUNK_SAMPLES) == 0) {
            keep_samples(original, &chunk);
        } else if (strcmp(chunk.tag, CHUNK_FOOTER) != 0) {
            check(chunk_writer_put(&original->body, chunk.tag, chunk.payload, chunk.payload_size));
        }
    }
    if (!original->header || !original->repeat.samples.count)
        fail(error_new("%s has no samples", path));
}

static void write_copy(struct original *original, Raw__Header header, uint64_t samples, int fd)
{
    CLEANUP(chunk_writer_deinit) struct chunk_writer writer = {.epoch = original->body.epoch};
    version_1_put_file_header(&writer);
    check(chunk_writer_put_message(&writer, CHUNK_HEADER, &header.base));
    buffer_put(&writer.out, original->body.out.data, original->body.out.size);
    size_t count = original->repeat.samples.count;
    for (uint64_t done = count; done < samples; done += count) {
        vector_for_each (sample, &original->repeat.samples)
            sample->time_us += original->end_us;
        check(version_1_put_samples(&writer, &original->repeat));
    }
    Raw__Footer footer = RAW__FOOTER__INIT;
    check(chunk_writer_put_message(&writer, CHUNK_FOOTER, &footer.base));
    check(file_write_all(fd, "the copy", writer.out.data, writer.out.size));
}

static void write_file(struct original *original, uint64_t number)
{
    char host[16];
    char id[17];
    char path[48];
    uint64_t minute = number / HOSTS;
    (void)snprintf(host, sizeof(host), "host%u", (unsigned)(number % HOSTS));
    (void)snprintf(id, sizeof(id), "%016" PRIx64, number);
    (void)snprintf(path, sizeof(path), "%s-%04" PRIu64 ".raw", host, minute);
    Raw__Header header = *original->header;
    header.host = TEXT(host);
    header.recording_id = TEXT(id);
    header.start_unix_ns += (int64_t)(minute * MINUTE_S * NS_PER_S);
    CLEANUP(pending_file_deinit) struct pending_file file = {0};
    check(pending_file_init(&file, path, false));
    write_copy(original, header, 0, file.fd);
    check(pending_file_commit(&file));
}

int main(int argc, char **argv)
{
    uint64_t count = argc == 4 ? strtoull(argv[3], NULL, 10) : 0;
    bool makes_files = count && strcmp(argv[2], "--files") == 0;
    if (!count || (!makes_files && strcmp(argv[2], "--samples") != 0))
        fail(error_new("usage: multiply_recording RAW --samples COUNT | --files COUNT"));
    CLEANUP(original_deinit) struct original original;
    original_init(&original, argv[1]);
    if (!makes_files)
        write_copy(&original, *original.header, count, STDOUT_FILENO);
    for (uint64_t number = 0; makes_files && number < count; number++)
        write_file(&original, number);
    return 0;
}

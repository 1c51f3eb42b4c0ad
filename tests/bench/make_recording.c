/*
 * make_recording SAMPLES [STACKS] > FILE
 *
 * Writes a recording of any length for benchmarks, always the same: 8 threads in Python code, whose
 * samples are spread over a tree of STACKS stacks (default 100,000). Each epoch declares it again.
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "formats/base/file.h"
#include "formats/base/hash.h"
#include "formats/base/message.h"
#include "formats/raw/chunk_writer.h"
#include "formats/raw/sample_block.h"
#include "schema/raw.pb-c.h"
#include "tests/bench/version_1.h"

#define TEXT(string) ((ProtobufCBinaryData){strlen(string), (uint8_t *)(string)})

enum {
    THREADS = 8,
    FUNCTIONS = 2000,
    LINES = 4,
    FRAMES = FUNCTIONS * LINES,
    PERIOD_US = 1000,
    CHUNK_SAMPLE_COUNT = 8000,
    EPOCH_SAMPLE_COUNT = 2000000,
};

static void check(struct error *error)
{
    if (error) {
        message_report("make_recording", error);
        exit(1);
    }
}

static void declare_tasks(struct chunk_writer *writer)
{
    Raw__Header header = RAW__HEADER__INIT;
    header.recording_id = TEXT("0123456789abcdef");
    header.start_unix_ns = INT64_C(1700000000000000000);
    header.period_ns = PERIOD_US * UINT64_C(1000);
    check(chunk_writer_put_message(writer, CHUNK_HEADER, &header.base));

    Raw__Process process = RAW__PROCESS__INIT;
    process.id = 1;
    process.pid = 100;
    process.command = TEXT("python app.py");
    process.python_version = "3.12.0";
    Raw__Processes processes = RAW__PROCESSES__INIT;
    processes.n_processes = 1;
    processes.processes = (Raw__Process *[]){&process};
    check(chunk_writer_put_message(writer, CHUNK_PROCESSES, &processes.base));

    Raw__Thread thread = RAW__THREAD__INIT;
    thread.process_id = 1;
    thread.name = TEXT("worker");
    Raw__Threads threads = RAW__THREADS__INIT;
    threads.n_threads = 1;
    threads.threads = (Raw__Thread *[]){&thread};
    for (thread.id = 1; thread.id <= THREADS; thread.id++) {
        thread.tid = 99 + (uint32_t)thread.id;
        check(chunk_writer_put_message(writer, CHUNK_THREADS, &threads.base));
    }
}

static void declare_functions(struct chunk_writer *writer)
{
    Raw__Function function = RAW__FUNCTION__INIT;
    function.file = TEXT("/srv/app.py");
    function.line_table = TEXT("\2\1\2\1\2\1");
    Raw__Functions functions = RAW__FUNCTIONS__INIT;
    functions.n_functions = 1;
    functions.functions = (Raw__Function *[]){&function};
    for (function.id = 1; function.id <= FUNCTIONS; function.id++) {
        char name[32];
        (void)snprintf(name, sizeof(name), "function_%" PRIu64, function.id);
        function.name = TEXT(name);
        function.first_line = (int32_t)function.id * LINES;
        check(chunk_writer_put_message(writer, CHUNK_FUNCTIONS, &functions.base));
    }
}

static void declare_stacks(struct sample_block *block, uint32_t count)
{
    if (!vector_resize(&block->frames, FRAMES) || !vector_resize(&block->stacks, count))
        check(error_no_memory());
    for (uint32_t i = 0; i < FRAMES; i++)
        block->frames.items[i] =
            (struct raw_frame){RAW_FRAME_PYTHON, 1 + i / LINES, UINT64_C(2) * (i % LINES)};
    for (uint32_t i = 0; i < count; i++)
        block->stacks.items[i] = (struct raw_stack){i - i / 3, 1 + hash_mix(1, i) % FRAMES};
}

static void put_samples(struct chunk_writer *writer, struct sample_block *block, uint64_t first,
                        uint64_t count, uint32_t stacks)
{
    if (!vector_resize(&block->samples, count))
        check(error_no_memory());
    for (uint64_t i = first; i < first + count; i++)
        block->samples.items[i - first] = (struct raw_sample){
            .thread = 1 + i % THREADS,
            .time_us = (1 + i / THREADS) * PERIOD_US,
            .wall_us = PERIOD_US,
            .cpu_us = PERIOD_US - hash_mix(2, i) % 50,
            .state = SAMPLE_RUNNING,
            .stack = 1 + hash_mix(3, i) % stacks,
        };
    check(version_1_put_samples(writer, block));
    block->frames.count = block->stacks.count = 0;
}

static void flush(struct chunk_writer *writer)
{
    check(file_write_all(STDOUT_FILENO, "standard output", writer->out.data, writer->out.size));
    buffer_clear(&writer->out);
}

int main(int argc, char **argv)
{
    uint64_t samples = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    uint64_t stacks = argc > 2 ? strtoull(argv[2], NULL, 10) : 100000;
    if (!samples || !stacks || stacks > SAMPLE_BLOCK_MAX_ROWS)
        check(error_new("usage: make_recording SAMPLES [STACKS] > FILE"));
    CLEANUP(chunk_writer_deinit) struct chunk_writer writer = {0};
    CLEANUP(sample_block_deinit)
    struct sample_block block = {.first_frame_id = 1, .first_stack_id = 1};
    version_1_put_file_header(&writer);
    for (uint64_t done = 0; done < samples; done += CHUNK_SAMPLE_COUNT) {
        if (done % EPOCH_SAMPLE_COUNT == 0) {
            writer.epoch++;
            declare_tasks(&writer);
            declare_functions(&writer);
            declare_stacks(&block, (uint32_t)stacks);
        }
        put_samples(&writer, &block, done, MIN_OF(samples - done, CHUNK_SAMPLE_COUNT),
                    (uint32_t)stacks);
        flush(&writer);
    }
    Raw__Footer footer = RAW__FOOTER__INIT;
    check(chunk_writer_put_message(&writer, CHUNK_FOOTER, &footer.base));
    flush(&writer);
    return 0;
}

/*
 * Checksums would stop nearly every mutation, so besides being read as a raw file, the input is
 * read as a list of payloads, each after a tag and a size, which are then framed soundly.
 */
#include "formats/base/cursor.h"
#include "formats/base/file.h"
#include "formats/raw/chunk_writer.h"
#include "symbolizer/index/living_tasks.h"
#include "symbolizer/source/python_lines.h"
#include "tests/fuzz/fuzz.h"

static void use_sample(const struct recording *recording, const struct raw_sample *sample)
{
    if (!recording_process(recording, recording_thread(recording, sample->thread)->process_id))
        abort();
    const struct raw_stack *stack = epoch_stack(&recording->epoch, sample->stack);
    const struct raw_frame *leaf = &epoch_frame(&recording->epoch, stack->frame)->raw;
    if (leaf->kind != RAW_FRAME_PYTHON)
        return;
    CLEANUP(python_lines_deinit) struct python_lines lines = {0};
    if (python_lines_decode(&lines, epoch_function(&recording->epoch, leaf->owner)))
        python_lines_find(&lines, leaf->offset);
}

static void read_recording(const void *data, size_t size)
{
    AUTO_CLOSE int fd = fuzz_file(data, size);
    CLEANUP(recording_deinit) struct recording recording;
    recording_init(&recording, fd, "input");
    CLEANUP(living_tasks_deinit) struct living_tasks living = {0};
    struct indexer *indexer = NULL;
    struct error *error = NULL;
    for (enum recording_step step = RECORDING_DECLARED; !error && step != RECORDING_AT_END;) {
        error = recording_step(&recording, &step);
        if (error || step == RECORDING_DECLARED || step == RECORDING_AT_END)
            continue;
        for (size_t i = 0;
             step == RECORDING_SAMPLES && i < MIN_OF(recording.block.samples.count, 8); i++)
            use_sample(&recording, &recording.block.samples.items[i]);
        error = indexer ? NULL : indexer_create(&recording, "/dev/null", &indexer);
        if (!error && step == RECORDING_TASKS)
            error = living_tasks_note(&living, &recording);
        if (!error)
            error = indexer_add_step(indexer, step);
    }
    if (!error && indexer)
        error = living_tasks_resume(&living, &recording, indexer);
    if (!error && indexer)
        error = indexer_end_samples(indexer, 0);
    error_free(error ? error : recording_conclude(&recording));
    indexer_destroy(indexer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_recording(data, size);

    CLEANUP(chunk_writer_deinit) struct chunk_writer writer = {0};
    chunk_writer_put_file_header(&writer);
    for (struct cursor input = cursor_over(data, size); cursor_left(&input);) {
        const char *tag = (const char *)cursor_bytes(&input, CHUNK_TAG_SIZE);
        size_t length = cursor_u16(&input);
        length = MIN_OF(length, cursor_left(&input));
        const uint8_t *payload = cursor_bytes(&input, length);
        if (input.failed)
            break;
        writer.epoch += memcmp(tag, CHUNK_HEADER, CHUNK_TAG_SIZE) == 0;
        error_free(chunk_writer_put(&writer, tag, payload, length));
    }
    read_recording(writer.out.data, writer.out.size);
    return 0;
}

/* Feeds the writer events on a made-up clock, and reads back what it wrote. */
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/base/duration.h"
#include "formats/base/file.h"
#include "formats/raw/chunk.h"
#include "formats/raw/chunk_reader.h"
#include "formats/raw/sample_block.h"
#include "recorder/writer/writer.h"
#include "schema/raw.pb-c.h"
#include "tests/unit/unit.h"

#define START_NS (5 * NS_PER_S + 123)
#define FUNCTIONS 3

/* Sums by the first line of the leaf's function; at 0, those of markers. */
struct content {
    uint64_t wall_us[FUNCTIONS + 1];
    uint64_t cpu_us[FUNCTIONS + 1];
    size_t rows;
    size_t snapshot_rows;
    size_t epochs;
    size_t deepest;
    bool has_truncated;
    bool is_finished;
};

struct tables {
    VECTOR(int32_t) lines;
    VECTOR(struct raw_frame) frames;
    VECTOR(struct raw_stack) stacks;
};

struct run {
    struct writer *writer;
    uint64_t now_ns;
};

static void read_functions(struct tables *tables, const struct chunk *chunk)
{
    Raw__Functions *list = raw__functions__unpack(NULL, chunk->payload_size, chunk->payload);
    for (size_t i = 0; i < list->n_functions; i++) {
        assert_true(vector_append(&tables->lines, list->functions[i]->first_line));
        assert_int_equal(list->functions[i]->id, tables->lines.count);
    }
    raw__functions__free_unpacked(list, NULL);
}

static struct raw_frame frame_of(const struct tables *tables, uint32_t stack)
{
    if (!tables->stacks.items || !tables->frames.items)
        abort();
    assert_in_range(stack, 1, tables->stacks.count);
    assert_in_range(tables->stacks.items[stack - 1].frame, 1, tables->frames.count);
    return tables->frames.items[tables->stacks.items[stack - 1].frame - 1];
}

static void add_row(const struct tables *tables, const struct raw_sample *row, struct content *sums)
{
    struct raw_frame leaf = frame_of(tables, row->stack);
    int32_t line = 0;
    if (leaf.kind == RAW_FRAME_PYTHON) {
        assert_in_range(leaf.owner, 1, tables->lines.count);
        line = tables->lines.items[leaf.owner - 1];
    }
    assert_true(row->state & SAMPLE_RUNNING || !row->cpu_us);
    sums->wall_us[line] += row->wall_us;
    sums->cpu_us[line] += row->cpu_us;
    sums->rows++;
    sums->snapshot_rows += !(row->state & SAMPLE_NO_SNAPSHOT);
    size_t depth = 0;
    for (uint32_t stack = row->stack; stack; stack = tables->stacks.items[stack - 1].parent) {
        struct raw_frame frame = frame_of(tables, stack);
        sums->has_truncated |=
            frame.kind == RAW_FRAME_MARKER && frame.owner == RAW_MARKER_TRUNCATED;
        depth++;
    }
    sums->deepest = MAX_OF(sums->deepest, depth);
}

static void read_samples(struct tables *tables, const struct chunk *chunk, struct content *sums)
{
    struct sample_block block = {0};
    assert_ok(sample_block_decode(&block, chunk->payload, chunk->payload_size));
    assert_int_equal(block.first_frame_id, tables->frames.count + 1);
    assert_int_equal(block.first_stack_id, tables->stacks.count + 1);
    vector_for_each (frame, &block.frames)
        assert_true(vector_append(&tables->frames, *frame));
    vector_for_each (stack, &block.stacks)
        assert_true(vector_append(&tables->stacks, *stack));
    vector_for_each (row, &block.samples)
        add_row(tables, row, sums);
    sample_block_deinit(&block);
}

static void read_into(const char *path, struct content *sums)
{
    AUTO_CLOSE int fd = -1;
    struct chunk_reader reader;
    struct chunk chunk;
    struct tables tables = {0};
    assert_ok(file_open_input(path, &fd));
    chunk_reader_init(&reader, fd, path);
    for (assert_ok(chunk_reader_next(&reader, &chunk)); chunk.kind == CHUNK_SOUND;
         assert_ok(chunk_reader_next(&reader, &chunk))) {
        sums->is_finished = strcmp(chunk.tag, CHUNK_FOOTER) == 0;
        if (strcmp(chunk.tag, CHUNK_HEADER) == 0) {
            tables.lines.count = tables.frames.count = tables.stacks.count = 0;
            sums->epochs++;
        } else if (strcmp(chunk.tag, CHUNK_FUNCTIONS) == 0) {
            read_functions(&tables, &chunk);
        } else if (strcmp(chunk.tag, CHUNK_SAMPLES) == 0) {
            read_samples(&tables, &chunk, sums);
        }
    }
    assert_int_equal(chunk.kind, CHUNK_END);
    chunk_reader_deinit(&reader);
    vector_deinit(&tables.lines);
    vector_deinit(&tables.frames);
    vector_deinit(&tables.stacks);
}

static struct content read_content(const char *path)
{
    struct content sums = {0};
    read_into(path, &sums);
    return sums;
}

static void send_event(struct run *run, uint64_t after_ns, struct event event)
{
    event.time_ns = run->now_ns += after_ns;
    assert_ok(writer_handle(run->writer, &event));
    assert_ok(writer_tick(run->writer, run->now_ns));
}

static void define(struct run *run, uint32_t slot, int32_t line)
{
    send_event(run, 0,
               (struct event){.type = EVENT_FUNCTION,
                              .function = {.process = 1, .slot = slot, .first_line = line}});
}

static struct run begin(struct writer_options options)
{
    struct run run = {.now_ns = START_NS};
    assert_ok(writer_create(&options, &run.writer));
    assert_ok(writer_begin(run.writer, "peek", START_NS));
    send_event(&run, 0, (struct event){.type = EVENT_PROCESS, .process.id = 1});
    send_event(&run, 0, (struct event){.type = EVENT_THREAD, .thread = {.id = 1, .process = 1}});
    for (int32_t line = 1; line <= FUNCTIONS; line++)
        define(&run, (uint32_t)line, line);
    return run;
}

/* A claim of 0 makes it a sleeper. */
static void snapshot(struct run *run, uint32_t slot, uint64_t wall_ns, uint64_t cpu_ns,
                     uint64_t claim_ns)
{
    struct python_frame frame = {.function = slot};
    struct event event = {.type = EVENT_SNAPSHOT};
    event.snapshot = (struct snapshot_event){.thread = 1,
                                             .wall_ns = wall_ns,
                                             .cpu_ns = cpu_ns,
                                             .cpu_claim_ns = claim_ns,
                                             .state = claim_ns ? SAMPLE_RUNNING : 0,
                                             .python_frames = {&frame, sizeof(frame)}};
    send_event(run, wall_ns, event);
}

static void still(struct run *run, uint64_t wall_ns, uint64_t cpu_ns)
{
    send_event(run, wall_ns,
               (struct event){.type = EVENT_STILL,
                              .still = {.thread = 1, .wall_ns = wall_ns, .cpu_ns = cpu_ns}});
}

static void finish(struct run *run, uint64_t unclaimed_ns)
{
    send_event(run, 0, (struct event){.type = EVENT_THREAD_END, .thread_end.id = 1});
    send_event(run, 0, (struct event){.type = EVENT_PROCESS_END, .process_end = {1, unclaimed_ns}});
    assert_ok(writer_finish(run->writer, run->now_ns, NULL, 0));
    writer_destroy(run->writer);
}

TEST(cpu_time_follows_the_claims_and_not_the_ticks)
{
    struct run run = begin((struct writer_options){.path = "cpu.raw"});
    for (int i = 0; i < 100; i++) {
        snapshot(&run, 1, NS_PER_MS + 333, 0, 3000);
        snapshot(&run, 2, NS_PER_MS + 333, 0, 1000);
        snapshot(&run, 3, NS_PER_MS + 334, 2 * NS_PER_MS, 0);
    }
    finish(&run, 0);
    struct content sums = read_content("cpu.raw");
    assert_in_range(sums.cpu_us[1], 149990, 150010);
    assert_int_equal(sums.cpu_us[1] + sums.cpu_us[2], 200000);
    assert_int_equal(sums.wall_us[1] + sums.wall_us[2] + sums.wall_us[3], 300100);
}

TEST(a_stack_that_lacks_its_inner_end_is_counted_apart)
{
    struct run run = begin((struct writer_options){.path = "gaps.raw"});
    struct python_frame frames[] = {
        {.function = 1}, {.function = PYTHON_FRAME_GAP}, {.function = 2}};
    for (size_t leaf = 0; leaf < 3; leaf++) {
        struct bytes stack = {frames + leaf, (3 - leaf) * sizeof(*frames)};
        send_event(&run, NS_PER_MS,
                   (struct event){.type = EVENT_SNAPSHOT,
                                  .snapshot = {.thread = 1, .python_frames = stack}});
    }
    struct writer_totals totals;
    writer_get_totals(run.writer, &totals);
    finish(&run, 0);
    assert_int_equal(totals.truncated, 2);
    assert_int_equal(totals.unfinished, 1);
}

TEST(cpu_time_without_a_snapshot_goes_to_the_last_running_stack)
{
    struct run run = begin((struct writer_options){.path = "owed.raw"});
    snapshot(&run, 3, NS_PER_S, 1000, 0);
    snapshot(&run, 1, NS_PER_S, 2000, 1);
    snapshot(&run, 3, 100 * NS_PER_S, 0, 0);
    still(&run, NS_PER_S, 4000);
    finish(&run, 8000);
    struct content sums = read_content("owed.raw");
    assert_int_equal(sums.cpu_us[1], 7);
    assert_int_equal(sums.cpu_us[0], 8);
    assert_int_equal(sums.snapshot_rows, 3);
}

TEST(a_thread_never_seen_running_is_unsampled)
{
    struct run run = begin((struct writer_options){.path = "unseen.raw"});
    snapshot(&run, 3, NS_PER_S, 5000, 0);
    finish(&run, 0);
    assert_int_equal(read_content("unseen.raw").cpu_us[0], 5);
}

TEST(a_sleeper_is_one_row_a_flush_and_outlives_epochs_and_its_code)
{
    struct run run = begin((struct writer_options){.path = "sleep.raw"});
    snapshot(&run, 1, NS_PER_MS, 0, 0);
    snapshot(&run, 1, NS_PER_MS, 0, 0);
    define(&run, 1, 2);
    for (int i = 0; i < 20000; i++)
        still(&run, 10 * NS_PER_MS, 0);
    finish(&run, 0);
    struct content sums = read_content("sleep.raw");
    assert_int_equal(sums.wall_us[1], 200002000);
    assert_in_range(sums.epochs, 3, 5);
    assert_in_range(sums.rows, 200, 300);
    assert_int_equal(sums.snapshot_rows, 1);
}

/* Returns whether the file grew within a millisecond. */
static bool is_written_at_once(struct run *run, uint64_t megabytes)
{
    struct writer_totals before;
    struct writer_totals after;
    writer_get_totals(run->writer, &before);
    send_event(run, NS_PER_MS,
               (struct event){.type = EVENT_RESIDENT, .resident = {1, megabytes << 20}});
    writer_get_totals(run->writer, &after);
    return after.bytes > before.bytes;
}

TEST(only_a_large_new_peak_of_the_resident_size_is_written_at_once)
{
    struct run run = begin((struct writer_options){.path = "resident.raw"});
    assert_false(is_written_at_once(&run, 10));
    assert_true(is_written_at_once(&run, 1000));
    assert_false(is_written_at_once(&run, 100));
    assert_false(is_written_at_once(&run, 1050));
    assert_true(is_written_at_once(&run, 1100));
    finish(&run, 0);
}

TEST(a_stack_past_the_limit_keeps_both_ends)
{
    static struct python_frame frames[40000];
    for (size_t i = 0; i < ARRAY_COUNT(frames); i++)
        frames[i].function = i ? 2 : 1;
    struct run run = begin((struct writer_options){.path = "deep.raw"});
    struct event event = {.type = EVENT_SNAPSHOT};
    event.snapshot = (struct snapshot_event){
        .thread = 1, .wall_ns = 1000, .python_frames = {frames, sizeof(frames)}};
    send_event(&run, 1000, event);
    finish(&run, 0);
    struct content sums = read_content("deep.raw");
    assert_int_equal(sums.deepest, 32768);
    assert_true(sums.has_truncated);
    assert_int_equal(sums.wall_us[1], 1);
}

static void touch(const char *path)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(RAW_MAGIC, file) >= 0 && fclose(file) == 0);
}

#define assert_exists(path) assert_int_equal(access(path, F_OK), 0)
#define assert_absent(path) assert_int_equal(access(path, F_OK), -1)

TEST(rotated_files_stand_alone_and_add_up)
{
    struct run run = begin((struct writer_options){.path = "turn.raw", .rotate_ns = NS_PER_S});
    for (int i = 0; i < 1500; i++)
        snapshot(&run, 1, NS_PER_MS, NS_PER_MS / 2, 1);
    snapshot(&run, 2, NS_PER_MS, 0, 0);
    for (int i = 0; i < 999; i++)
        still(&run, NS_PER_MS, 0);
    assert_exists("turn.000003.raw.part");
    finish(&run, 0);

    struct content sums = {0};
    read_into("turn.000001.raw", &sums);
    assert_true(sums.is_finished);
    read_into("turn.000002.raw", &sums);
    read_into("turn.000003.raw", &sums);
    assert_in_range(sums.wall_us[1], 1499999, 1500001);
    assert_in_range(sums.wall_us[2], 999999, 1000001);
    assert_int_equal(sums.cpu_us[1], 750000);
    assert_int_equal(sums.snapshot_rows, 1501);
}

TEST(a_restart_continues_the_series_and_keep_spares_other_files)
{
    static const char *const others[] = {"keep.raw", "keep.7.raw", "keep.000001.symraw",
                                         "keep.000001.raw.bak", "keeper.000001.raw"};
    for (size_t i = 0; i < ARRAY_COUNT(others); i++)
        touch(others[i]);
    touch("keep.000008.raw");
    touch("keep.000009.raw.part");
    struct writer_options options = {.path = "keep.raw", .rotate_ns = NS_PER_S, .keep_files = 2};
    struct run run = begin(options);
    struct writer *second;
    assert_error(writer_create(&options, &second), "another recorder is writing");
    finish(&run, 0);
    assert_absent("keep.000008.raw");
    assert_exists("keep.000009.raw");
    assert_exists("keep.000010.raw");
    for (size_t i = 0; i < ARRAY_COUNT(others); i++)
        assert_exists(others[i]);
}

TEST(an_earlier_file_is_moved_only_when_recording_begins)
{
    struct writer_options options = {.path = "again.raw"};
    struct writer *writer;
    struct stat status;
    touch("again.raw");
    assert_ok(writer_create(&options, &writer));
    writer_destroy(writer);
    assert_absent("again.raw.old");

    struct run run = begin(options);
    finish(&run, 0);
    assert_int_equal(stat("again.raw.old", &status), 0);
    assert_int_equal(status.st_size, strlen(RAW_MAGIC));
    assert_int_equal(stat("again.raw", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
}

TEST(outputs_that_cannot_be_written_are_named)
{
    struct writer *writer;
    assert_error(writer_create(&(struct writer_options){.path = "no/such.raw"}, &writer),
                 "no/such.raw: No such file");
    assert_error(writer_create(&(struct writer_options){.path = "."}, &writer), "Is a directory");
    assert_error(writer_create(&(struct writer_options){.path = "-", .rotate_ns = 1}, &writer),
                 "cannot rotate");
    assert_ok(writer_create(&(struct writer_options){.path = "/dev/full"}, &writer));
    assert_error(writer_begin(writer, "peek", 0), "/dev/full: No space left");
    writer_destroy(writer);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cpu_time_follows_the_claims_and_not_the_ticks),
        cmocka_unit_test(a_stack_that_lacks_its_inner_end_is_counted_apart),
        cmocka_unit_test(cpu_time_without_a_snapshot_goes_to_the_last_running_stack),
        cmocka_unit_test(a_thread_never_seen_running_is_unsampled),
        cmocka_unit_test(a_sleeper_is_one_row_a_flush_and_outlives_epochs_and_its_code),
        cmocka_unit_test(only_a_large_new_peak_of_the_resident_size_is_written_at_once),
        cmocka_unit_test(a_stack_past_the_limit_keeps_both_ends),
        cmocka_unit_test(rotated_files_stand_alone_and_add_up),
        cmocka_unit_test(a_restart_continues_the_series_and_keep_spares_other_files),
        cmocka_unit_test(an_earlier_file_is_moved_only_when_recording_begins),
        cmocka_unit_test(outputs_that_cannot_be_written_are_named),
    };
    char folder[] = "/tmp/rawprof-writer-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) < 0)
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return nftw(folder, remove_entry, 4, FTW_DEPTH) < 0 || failures;
}

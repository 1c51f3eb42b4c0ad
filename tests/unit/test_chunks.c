/* The framing of raw files: whole, cut, damaged, forged and still growing. */
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "formats/base/file.h"
#include "formats/raw/chunk_reader.h"
#include "formats/raw/chunk_writer.h"
#include "tests/unit/unit.h"

enum {
    CHUNKS = 5,
    ALL_CHUNKS = (1 << CHUNKS) - 1,
    PAYLOAD_SIZE_AT = 16,
    STORED_SIZE_AT = 12,
};

/* A raw file whose chunk i has the epoch i and lies from starts[i] to starts[i + 1]. */
struct example {
    struct chunk_writer writer;
    struct buffer payloads[CHUNKS];
    size_t starts[CHUNKS + 1];
};

struct outcome {
    unsigned sound; /* Bit i is set if chunk i was read. */
    unsigned damaged_count;
    uint64_t first_damage;
    struct chunk last; /* CHUNK_CUT or CHUNK_END. */
};

static void example_deinit(struct example *example)
{
    chunk_writer_deinit(&example->writer);
    for (int i = 0; i < CHUNKS; i++)
        buffer_deinit(&example->payloads[i]);
}

#define AUTO_EXAMPLE CLEANUP(example_deinit)

/* The payloads have 0, 1, 2... times `step` random bytes. */
static struct example make_example(size_t step)
{
    struct example example = {0};
    uint64_t seed = 4;
    chunk_writer_put_file_header(&example.writer);
    for (uint32_t i = 0; i < CHUNKS; i++) {
        struct buffer *payload = &example.payloads[i];
        while (payload->size < i * step)
            buffer_put_u8(payload, (uint8_t)random_bits(&seed));
        example.starts[i] = example.writer.out.size;
        example.writer.epoch = i;
        assert_ok(chunk_writer_put(&example.writer, "NEW?", payload->data, payload->size));
    }
    example.starts[CHUNKS] = example.writer.out.size;
    return example;
}

static void note_sound(const struct example *example, const struct chunk *chunk,
                       struct outcome *outcome)
{
    assert_in_range(chunk->epoch, 0, CHUNKS - 1);
    const struct buffer *payload = &example->payloads[chunk->epoch];
    assert_string_equal(chunk->tag, "NEW?");
    assert_int_equal(chunk->payload_size, payload->size);
    assert_memory_equal(chunk->payload, payload->data, payload->size);
    assert_true(outcome->sound < 1U << chunk->epoch);
    outcome->sound |= 1U << chunk->epoch;
}

/* Reads what is there, checking that every byte is accounted for once. */
static struct error *drain(struct chunk_reader *reader, const struct example *example,
                           struct outcome *outcome)
{
    struct chunk *chunk = &outcome->last;
    for (uint64_t position = reader->offset;; position += chunk->size) {
        struct error *error = chunk_reader_next(reader, chunk);
        if (error)
            return error;
        if (position == 0 && chunk->offset > 0)
            position = RAW_HEADER_SIZE;
        assert_int_equal(chunk->offset, position);
        if (chunk->kind == CHUNK_SOUND)
            note_sound(example, chunk, outcome);
        else if (chunk->kind != CHUNK_DAMAGED)
            return NULL;
        else if (outcome->damaged_count++ == 0)
            outcome->first_damage = chunk->offset;
    }
}

/* Reads a file that holds the first `size` bytes of the example. */
static struct error *read_example(const struct example *example, size_t size,
                                  struct outcome *outcome_ret)
{
    FILE *file = tmpfile();
    assert_non_null(file);
    assert_ok(file_write_all(fileno(file), "run.raw", example->writer.out.data, size));
    assert_int_equal(lseek(fileno(file), 0, SEEK_SET), 0);
    CLEANUP(chunk_reader_deinit) struct chunk_reader reader;
    chunk_reader_init(&reader, fileno(file), "run.raw");
    *outcome_ret = (struct outcome){0};
    struct error *error = drain(&reader, example, outcome_ret);
    fclose(file);
    return error;
}

static struct outcome read_whole(const struct example *example)
{
    struct outcome outcome;
    assert_ok(read_example(example, example->writer.out.size, &outcome));
    assert_int_equal(outcome.last.kind, CHUNK_END);
    assert_int_equal(outcome.last.offset, example->writer.out.size);
    return outcome;
}

static int chunks_within(const struct example *example, size_t size)
{
    int count = 0;
    while (count < CHUNKS && example->starts[count + 1] <= size)
        count++;
    return count;
}

/* Sets a field of a file or chunk header, and makes the checksum at its end right again. */
static void forge(uint8_t *header, size_t header_size, size_t offset, uint32_t value)
{
    memcpy(header + offset, &value, 4);
    uint32_t checksum = (uint32_t)crc32_z(0, header, header_size - 4);
    memcpy(header + header_size - 4, &checksum, 4);
}

TEST(chunks_round_trip_at_sizes_around_the_read_buffer)
{
    static const size_t steps[] = {1, 1000, 16384, 65536 - 37, 300000};
    for (size_t i = 0; i < ARRAY_COUNT(steps); i++) {
        AUTO_EXAMPLE struct example example = make_example(steps[i]);
        struct outcome outcome = read_whole(&example);
        assert_int_equal(outcome.sound, ALL_CHUNKS);
        assert_int_equal(outcome.damaged_count, 0);
    }
}

TEST(a_file_cut_at_any_byte_yields_the_chunks_before_the_cut)
{
    AUTO_EXAMPLE struct example example = make_example(20);
    for (size_t size = 0; size <= example.writer.out.size; size++) {
        struct outcome outcome;
        assert_ok(read_example(&example, size, &outcome));
        int whole = chunks_within(&example, size);
        size_t boundary = size < RAW_HEADER_SIZE ? 0 : example.starts[whole];
        assert_int_equal(outcome.sound, (1U << whole) - 1);
        assert_int_equal(outcome.damaged_count, 0);
        assert_int_equal(outcome.last.kind, size == boundary ? CHUNK_END : CHUNK_CUT);
        assert_int_equal(outcome.last.offset, boundary);
    }
}

TEST(any_changed_bit_is_reported_and_costs_only_its_chunk)
{
    AUTO_EXAMPLE struct example example = make_example(20);
    for (size_t at = 0; at < example.writer.out.size; at++) {
        bool in_chunk = at >= RAW_HEADER_SIZE;
        int victim = chunks_within(&example, at);
        for (int bit = 0; bit < 8; bit++) {
            example.writer.out.data[at] ^= 1 << bit;
            struct outcome outcome = read_whole(&example);
            example.writer.out.data[at] ^= 1 << bit;
            assert_int_equal(outcome.sound, ALL_CHUNKS & ~(in_chunk << victim));
            assert_int_equal(outcome.damaged_count, 1);
            assert_int_equal(outcome.first_damage, in_chunk ? example.starts[victim] : 0);
        }
    }
}

TEST(a_file_that_grows_byte_by_byte_is_followed)
{
    AUTO_EXAMPLE struct example example = make_example(20);
    FILE *file = tmpfile();
    assert_non_null(file);
    int fd = fileno(file);
    CLEANUP(chunk_reader_deinit) struct chunk_reader reader;
    chunk_reader_init(&reader, fd, "run.raw");
    struct outcome outcome = {0};
    for (size_t size = 1; size <= example.writer.out.size; size++) {
        off_t position = lseek(fd, 0, SEEK_CUR);
        lseek(fd, 0, SEEK_END);
        assert_int_equal(write(fd, &example.writer.out.data[size - 1], 1), 1);
        lseek(fd, position, SEEK_SET);
        assert_ok(drain(&reader, &example, &outcome));
        assert_int_equal(outcome.sound, (1U << chunks_within(&example, size)) - 1);
    }
    assert_int_equal(outcome.damaged_count, 0);
    fclose(file);
}

TEST(false_sizes_cost_only_their_chunk)
{
    static const uint32_t forgeries[][2] = {
        {PAYLOAD_SIZE_AT, 0},          {PAYLOAD_SIZE_AT, 39},
        {PAYLOAD_SIZE_AT, 41},         {PAYLOAD_SIZE_AT, CHUNK_MAX_PAYLOAD + 1},
        {PAYLOAD_SIZE_AT, UINT32_MAX}, {STORED_SIZE_AT, CHUNK_MAX_STORED + 1},
        {STORED_SIZE_AT, UINT32_MAX},
    };
    for (size_t i = 0; i < ARRAY_COUNT(forgeries); i++) {
        AUTO_EXAMPLE struct example example = make_example(20);
        forge(example.writer.out.data + example.starts[2], CHUNK_HEADER_SIZE, forgeries[i][0],
              forgeries[i][1]);
        struct outcome outcome = read_whole(&example);
        assert_int_equal(outcome.sound, ALL_CHUNKS & ~(1U << 2));
        assert_int_equal(outcome.first_damage, example.starts[2]);
    }
}

/* A zstd frame of 16,384 run-length blocks: 64 KiB that unpack to 2 GiB. */
static void put_bomb(struct buffer *out)
{
    buffer_put(out, "\x28\xb5\x2f\xfd\x00\x38", 6);
    for (int left = 16384; left > 0; left--)
        buffer_put_u32(out, (128U << 10) << 3 | 2 | (left == 1));
}

TEST(a_zstd_bomb_is_damage_whatever_size_it_declares)
{
    static const uint32_t sizes[] = {100, CHUNK_MAX_PAYLOAD, 1U << 31};
    AUTO_BUFFER struct buffer bomb = {0};
    put_bomb(&bomb);
    for (size_t i = 0; i < ARRAY_COUNT(sizes); i++) {
        AUTO_EXAMPLE struct example example = make_example(1);
        uint8_t header[CHUNK_HEADER_SIZE] = CHUNK_MARK CHUNK_SAMPLES;
        forge(header, sizeof(header), STORED_SIZE_AT, (uint32_t)bomb.size);
        forge(header, sizeof(header), PAYLOAD_SIZE_AT, sizes[i]);
        forge(header, sizeof(header), 20, (uint32_t)crc32_z(0, bomb.data, bomb.size));
        buffer_put(&example.writer.out, header, sizeof(header));
        buffer_put(&example.writer.out, bomb.data, bomb.size);
        struct outcome outcome = read_whole(&example);
        assert_int_equal(outcome.sound, ALL_CHUNKS);
        assert_int_equal(outcome.first_damage, example.starts[CHUNKS]);
    }
}

TEST(the_writer_refuses_what_no_reader_would_take)
{
    CLEANUP(chunk_writer_deinit) struct chunk_writer writer = {0};
    AUTO_FREE void *zeroes = calloc(CHUNK_MAX_PAYLOAD + 1, 1);
    assert_error(chunk_writer_put(&writer, "SMPL", zeroes, CHUNK_MAX_PAYLOAD + 1), "32 MiB");
    assert_int_equal(writer.out.size, 0);
    assert_ok(chunk_writer_put(&writer, "SMPL", zeroes, CHUNK_MAX_PAYLOAD));
}

TEST(a_payload_in_parts_comes_back_whole_even_if_it_does_not_compress)
{
    static const size_t ends[] = {0, 1, 400, 400, 800, 1200, 1600, 200000, 200400};
    AUTO_EXAMPLE struct example example = make_example(0);
    struct chunk_writer *writer = &example.writer;
    struct buffer *payload = &example.payloads[CHUNKS - 1];
    uint64_t seed = 5;
    while (payload->size < ends[ARRAY_COUNT(ends) - 1])
        buffer_put_u8(payload, (uint8_t)random_bits(&seed));
    writer->out.size = example.starts[CHUNKS - 1];
    assert_ok(chunk_writer_put_parts(writer, "NEW?", payload->data, payload->size, ends,
                                     ARRAY_COUNT(ends)));
    example.starts[CHUNKS] = writer->out.size;
    struct outcome outcome;
    assert_ok(read_example(&example, writer->out.size, &outcome));
    assert_int_equal(outcome.sound, (1U << CHUNKS) - 1);
}

TEST(a_newer_version_is_refused_by_name)
{
    AUTO_EXAMPLE struct example example = make_example(1);
    forge(example.writer.out.data, RAW_HEADER_SIZE, RAW_MAGIC_SIZE, 3);
    struct outcome outcome;
    assert_error(read_example(&example, example.writer.out.size, &outcome),
                 "run.raw has format version 3, and this rawprof reads up to 2");
}

TEST(a_file_of_another_kind_is_refused_at_any_length)
{
    AUTO_EXAMPLE struct example example = {0};
    buffer_printf(&example.writer.out, "SQLite format 3%60s", "");
    for (size_t size = 1; size <= example.writer.out.size; size++) {
        struct outcome outcome;
        assert_error(read_example(&example, size, &outcome), "run.raw is not a rawprof recording");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chunks_round_trip_at_sizes_around_the_read_buffer),
        cmocka_unit_test(a_file_cut_at_any_byte_yields_the_chunks_before_the_cut),
        cmocka_unit_test(any_changed_bit_is_reported_and_costs_only_its_chunk),
        cmocka_unit_test(a_file_that_grows_byte_by_byte_is_followed),
        cmocka_unit_test(false_sizes_cost_only_their_chunk),
        cmocka_unit_test(a_zstd_bomb_is_damage_whatever_size_it_declares),
        cmocka_unit_test(the_writer_refuses_what_no_reader_would_take),
        cmocka_unit_test(a_payload_in_parts_comes_back_whole_even_if_it_does_not_compress),
        cmocka_unit_test(a_newer_version_is_refused_by_name),
        cmocka_unit_test(a_file_of_another_kind_is_refused_at_any_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

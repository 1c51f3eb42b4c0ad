#include "formats/object/source_proof.h"

#include <string.h>

#include "formats/base/file.h"

bool source_read(int fd, uint64_t size, struct buffer *content)
{
    buffer_clear(content);
    uint8_t *room = size && size <= SOURCE_MAX_BYTES ? buffer_room(content, size) : NULL;
    if (!room || !file_read_at(fd, 0, room, size))
        return false;
    content->size = size;
    return true;
}

/* Each use of the hash has a label, so that no other digest can pass for it. */
static struct sha256 start_with(const char *label)
{
    struct sha256 hash = sha256_start();
    sha256_add(&hash, label, strlen(label) + 1);
    return hash;
}

struct source_key source_key_of(const struct buffer *content)
{
    struct source_key key;
    struct sha256 hash = start_with("rawprof source");
    sha256_add(&hash, content->data, content->size);
    sha256_finish(&hash, key.bytes);
    return key;
}

static struct source_proof conclude(struct sha256 *hash, const struct source_key *key)
{
    uint8_t digest[SHA256_SIZE];
    struct source_proof proof;
    sha256_add(hash, key->bytes, sizeof(key->bytes));
    sha256_finish(hash, digest);
    memcpy(proof.bytes, digest, sizeof(proof.bytes));
    return proof;
}

struct source_proof source_prove_function(const struct source_key *key,
                                          const Raw__Function *function)
{
    uint32_t numbers[] = {(uint32_t)function->first_line, function->line_format,
                          (uint32_t)function->name.len};
    struct sha256 hash = start_with("function");
    sha256_add(&hash, numbers, sizeof(numbers));
    sha256_add(&hash, function->name.data, function->name.len);
    sha256_add(&hash, function->line_table.data, function->line_table.len);
    return conclude(&hash, key);
}

struct source_proof source_prove_lines(const struct source_key *key, const uint32_t *lines,
                                       size_t count)
{
    struct sha256 hash = start_with("lines");
    sha256_add(&hash, lines, count * sizeof(*lines));
    return conclude(&hash, key);
}

struct source_proof source_stamp_binary(const struct file_facts *facts)
{
    struct sha256 hash = start_with("binary");
    sha256_add(&hash, facts, sizeof(*facts));
    return conclude(&hash, &(struct source_key){0});
}

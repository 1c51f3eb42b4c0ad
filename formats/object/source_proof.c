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
static SHA2_CTX start_with(const char *label)
{
    SHA2_CTX hash;
    SHA256Init(&hash);
    SHA256Update(&hash, (const uint8_t *)label, strlen(label) + 1);
    return hash;
}

struct source_key source_key_of(const struct buffer *content)
{
    struct source_key key;
    SHA2_CTX hash = start_with("rawprof source");
    SHA256Update(&hash, content->data, content->size);
    SHA256Final(key.bytes, &hash);
    return key;
}

static struct source_proof conclude(SHA2_CTX *hash, const struct source_key *key)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    struct source_proof proof;
    SHA256Update(hash, key->bytes, sizeof(key->bytes));
    SHA256Final(digest, hash);
    memcpy(proof.bytes, digest, sizeof(proof.bytes));
    return proof;
}

struct source_proof source_prove_function(const struct source_key *key,
                                          const Raw__Function *function)
{
    uint32_t numbers[] = {(uint32_t)function->first_line, function->line_format,
                          (uint32_t)function->name.len};
    SHA2_CTX hash = start_with("function");
    SHA256Update(&hash, (const uint8_t *)numbers, sizeof(numbers));
    SHA256Update(&hash, function->name.data, function->name.len);
    SHA256Update(&hash, function->line_table.data, function->line_table.len);
    return conclude(&hash, key);
}

struct source_proof source_prove_lines(const struct source_key *key, const uint32_t *lines,
                                       size_t count)
{
    SHA2_CTX hash = start_with("lines");
    SHA256Update(&hash, (const uint8_t *)lines, count * sizeof(*lines));
    return conclude(&hash, key);
}

struct source_proof source_stamp_binary(const struct file_facts *facts)
{
    SHA2_CTX hash = start_with("binary");
    SHA256Update(&hash, (const uint8_t *)facts, sizeof(*facts));
    return conclude(&hash, &(struct source_key){0});
}

#include "recorder/writer/source_witness.h"

#include <string.h>

#include "formats/base/file.h"
#include "formats/base/text.h"

#define NAMING_DIGEST_SIZE 8

void source_witness_deinit(struct source_witness *witness)
{
    buffer_deinit(&witness->path);
}

/* Such a name says which text was compiled, whenever the file was written. */
static bool is_named_by_content(const char *path, const struct buffer *content)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA2_CTX hash;
    SHA256Init(&hash);
    SHA256Update(&hash, content->data, content->size);
    SHA256Final(digest, &hash);
    AUTO_BUFFER struct buffer digits = {0};
    text_put_hex(&digits, digest, NAMING_DIGEST_SIZE);
    const char *wanted = buffer_string(&digits);
    return !digits.failed && strstr(text_base_name(path), wanted);
}

static const struct witnessed_file *examine(struct source_witness *witness,
                                            const struct opened_source *source)
{
    uint64_t version = source->version << 2 | 2 | source->is_newer;
    struct witnessed_file *file = &witness->recent[source->version % ARRAY_COUNT(witness->recent)];
    if (file->version == version)
        return file;
    AUTO_BUFFER struct buffer content = {0};
    file->version = version;
    file->is_trusted =
        source_read(source->fd, source->size, &content) &&
        (!source->is_newer || is_named_by_content(buffer_string(&witness->path), &content));
    if (file->is_trusted)
        file->key = source_key_of(&content);
    return file;
}

void source_witness_attest(struct source_witness *witness, struct source_access *access,
                           Raw__Function *function)
{
    AUTO_BUFFER struct buffer name = {0};
    struct opened_source source;
    buffer_put(&name, function->file.data, function->file.len);
    buffer_clear(&witness->path);
    if (!access || !name.size || name.data[0] == '<' ||
        !source_access_open(access, buffer_string(&name), &witness->path, &source))
        return;
    const struct witnessed_file *file = examine(witness, &source);
    file_close(&source.fd);

    if (strcmp(buffer_string(&witness->path), buffer_string(&name)) != 0)
        function->source_path = (ProtobufCBinaryData){witness->path.size, witness->path.data};
    function->source_changed = source.size && source.is_newer && !file->is_trusted;
    if (file->is_trusted) {
        witness->proof = source_prove_function(&file->key, function);
        function->source_proof = (ProtobufCBinaryData){SOURCE_PROOF_SIZE, witness->proof.bytes};
    }
}

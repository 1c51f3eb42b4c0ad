/*
 * Proof that whoever wrote a recording or an index had a source file's bytes before them. It can be
 * neither made without the bytes nor moved to another claim about them, so a forged file cannot
 * ask for text that its author has not seen. docs/raw-format.md defines it.
 */
#pragma once

#include <sha2.h>

#include "formats/base/buffer.h"
#include "formats/object/file_facts.h"
#include "schema/raw.pb-c.h"

#define SOURCE_MAX_BYTES (16U << 20)
#define SOURCE_PROOF_SIZE 16

/* Stands for a file's bytes. Never store it: any proof can be made from it. */
struct source_key {
    uint8_t bytes[SHA256_DIGEST_LENGTH];
};

struct source_proof {
    uint8_t bytes[SOURCE_PROOF_SIZE];
};

/* Replaces `content` with the file's. False if it is empty, too large or unreadable. */
MUST_USE bool source_read(int fd, uint64_t size, struct buffer *content);

struct source_key source_key_of(const struct buffer *content);

/* For the function's name, first line and line table. */
struct source_proof source_prove_function(const struct source_key *key,
                                          const Raw__Function *function);

/* For the numbers of the lines that an index holds. */
struct source_proof source_prove_lines(const struct source_key *key, const uint32_t *lines,
                                       size_t count);

/* For a binary: proof of having been on its machine, since its inode and times cannot be guessed.
 */
struct source_proof source_stamp_binary(const struct file_facts *facts);

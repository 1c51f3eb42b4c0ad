/* SHA-256, as in FIPS 180-4. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SHA256_SIZE 32

struct sha256 {
    uint32_t state[8];
    uint8_t block[64];
    uint64_t size; /* Of all that was added. */
};

struct sha256 sha256_start(void);
void sha256_add(struct sha256 *hash, const void *data, size_t size);
void sha256_finish(struct sha256 *hash, uint8_t digest_ret[SHA256_SIZE]);

#include "formats/object/sha256.h"

#include <string.h>

#include "formats/base/cleanup.h"

static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

struct sha256 sha256_start(void)
{
    return (struct sha256){.state = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f,
                                     0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
}

static uint32_t rotate(uint32_t word, int bits)
{
    return word >> bits | word << (32 - bits);
}

/* The variables have the letters of the standard. */
static void compress(struct sha256 *hash)
{
    uint32_t w[64];
    memcpy(w, hash->block, sizeof(hash->block));
    for (int t = 0; t < 16; t++)
        w[t] = __builtin_bswap32(w[t]);
    for (int t = 16; t < 64; t++)
        w[t] = w[t - 16] + (rotate(w[t - 15], 7) ^ rotate(w[t - 15], 18) ^ w[t - 15] >> 3) +
               w[t - 7] + (rotate(w[t - 2], 17) ^ rotate(w[t - 2], 19) ^ w[t - 2] >> 10);
    struct {
        uint32_t a, b, c, d, e, f, g, h;
    } v;
    memcpy(&v, hash->state, sizeof(v));
    for (int t = 0; t < 64; t++) {
        uint32_t t1 = v.h + (rotate(v.e, 6) ^ rotate(v.e, 11) ^ rotate(v.e, 25)) +
                      ((v.e & v.f) ^ (~v.e & v.g)) + round_constants[t] + w[t];
        uint32_t t2 = (rotate(v.a, 2) ^ rotate(v.a, 13) ^ rotate(v.a, 22)) +
                      ((v.a & v.b) ^ (v.a & v.c) ^ (v.b & v.c));
        v = (__typeof__(v)){t1 + t2, v.a, v.b, v.c, v.d + t1, v.e, v.f, v.g};
    }
    memcpy(w, &v, sizeof(v));
    for (size_t i = 0; i < ARRAY_COUNT(hash->state); i++)
        hash->state[i] += w[i];
}

void sha256_add(struct sha256 *hash, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        size_t used = hash->size % sizeof(hash->block);
        size_t part = MIN_OF(size - done, sizeof(hash->block) - used);
        memcpy(hash->block + used, (const uint8_t *)data + done, part);
        hash->size += part;
        done += part;
        if (used + part == sizeof(hash->block))
            compress(hash);
    }
}

void sha256_finish(struct sha256 *hash, uint8_t digest_ret[SHA256_SIZE])
{
    static const uint8_t padding[sizeof(hash->block)] = {0x80};
    uint64_t bits = __builtin_bswap64(hash->size * 8);
    sha256_add(hash, padding, sizeof(padding) - (hash->size + sizeof(bits)) % sizeof(padding));
    sha256_add(hash, &bits, sizeof(bits));
    for (int i = 0; i < SHA256_SIZE; i++)
        digest_ret[i] = (uint8_t)(hash->state[i / 4] >> (24 - i % 4 * 8));
}

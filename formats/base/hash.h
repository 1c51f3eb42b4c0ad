/* Quick hashes for tables and fingerprints. They are not stored in files, and may change. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93U;
    return hash ^ (hash >> 32);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const uint8_t *bytes = data;
    hash = hash_mix(hash, size);
    /* Each mix waits for the one before, so long input goes four ways at once. */
    if (size >= 256) {
        uint64_t a = hash, b = hash, c = hash, d = hash;
        for (uint64_t words[4]; size >= sizeof(words);
             bytes += sizeof(words), size -= sizeof(words)) {
            memcpy(words, bytes, sizeof(words));
            a = hash_mix(a, words[0]);
            b = hash_mix(b, words[1]);
            c = hash_mix(c, words[2]);
            d = hash_mix(d, words[3]);
        }
        hash = hash_mix(hash_mix(hash_mix(hash_mix(0, a), b), c), d);
    }
    for (; size >= 8; bytes += 8, size -= 8) {
        uint64_t word;
        memcpy(&word, bytes, 8);
        hash = hash_mix(hash, word);
    }
    uint64_t tail = 0;
    for (size_t i = 0; i < size; i++)
        tail = tail << 8 | bytes[i];
    return hash_mix(hash, tail);
}

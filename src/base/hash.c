#include "base/base.h"

#include <string.h>

/* The SplitMix64 generator. */
uint64_t random_next(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15ULL;

    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9ULL;
    value = (value ^ value >> 27) * 0x94d049bb133111ebULL;
    return value ^ value >> 31;
}

double random_unit(uint64_t *state)
{
    return ((double)(random_next(state) >> 12) + 0.5) * 0x1p-52;
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    const unsigned char *from = bytes;
    uint64_t hash = random_next(&seed) ^ size;

    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;

        memcpy(&word, from + at, size - at < sizeof(word) ? size - at : sizeof(word));
        word ^= hash;
        hash = random_next(&word);
    }
    return hash;
}

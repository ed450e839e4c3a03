/* Reads numbers from bytes that are not to be trusted. A read past the end fails and gives 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const unsigned char *at;
    const unsigned char *end;
    bool failed;
};

static inline void cursor_skip(struct cursor *cursor, uint64_t size)
{
    cursor->failed |= size > (uint64_t)(cursor->end - cursor->at);
    cursor->at = cursor->failed ? cursor->end : cursor->at + size;
}

/* Little-endian, of at most 8 bytes. */
static inline uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
    const unsigned char *start = cursor->at;
    uint64_t value = 0;

    cursor_skip(cursor, size);
    if (!cursor->failed)
        memcpy(&value, start, size);
    return value;
}

static inline uint64_t cursor_leb128(struct cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        unsigned char byte = *cursor->at++;

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    cursor->at = cursor->end;
    return 0;
}

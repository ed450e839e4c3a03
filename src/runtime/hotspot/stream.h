/* The numbers of HotSpot's compressed streams, which hold lines and scopes. */
#pragma once

#include "base/cursor.h"

#define STREAM_FIRST_HIGH_BYTE 192
#define STREAM_BITS_PER_BYTE 6
#define STREAM_LONGEST_NUMBER 5

/* A number ends with its first low byte. 21 adds one to each byte, so that none is 0. */
static inline uint32_t stream_number(struct cursor *cursor, unsigned version)
{
    uint32_t sum = 0, excluded = version >= 21;

    for (unsigned i = 0; i < STREAM_LONGEST_NUMBER; i++) {
        uint32_t byte = (uint32_t)cursor_fixed(cursor, 1);

        sum += (byte - excluded) << (STREAM_BITS_PER_BYTE * i);
        if (byte < STREAM_FIRST_HIGH_BYTE)
            break;
    }
    return sum;
}

/* In two's complement. The stream has the sign in the lowest bit. */
static inline uint32_t stream_difference(struct cursor *cursor, unsigned version)
{
    uint32_t number = stream_number(cursor, version);

    return number >> 1 ^ -(number & 1);
}

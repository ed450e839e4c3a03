#include "scan/pointers.h"

#include <stdlib.h>
#include <string.h>

typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

/* The sixth byte is the highest that an address uses. */
#define TOP_BYTE 5

static void find_aligned(const struct block_list *list, const uint64_t *words, size_t size,
                         struct pointers *out)
{
    size_t count = 0;

    /* Without a branch, which would be mispredicted all the time. */
    for (uint32_t i = 0; i < size / sizeof(*words); i++) {
        out->offsets[count] = i;
        count += block_list_may_hold(list, words[i] & ADDRESS_MASK);
    }
    for (size_t i = 0; i < count; i++)
        out->addresses[i] = words[out->offsets[i]] & ADDRESS_MASK;
    block_list_find_all(list, out->addresses, out->blocks, count);
    for (size_t i = 0; i < count; i++) {
        out->items[out->count] = (struct pointer){out->offsets[i] * sizeof(*words), out->blocks[i]};
        out->count += (out->blocks[i] != NO_BLOCK) |
                      (out->keeps_strays & (words[out->offsets[i]] <= ADDRESS_MASK));
    }
}

static byte_vector vector_at(const uint8_t *bytes)
{
    byte_vector vector;

    memcpy(&vector, bytes, sizeof(vector));
    return vector;
}

/* `lanes` has a byte for each of 8 offsets from `first`, which is not zero if an address may start
 * there. */
static void try_offsets(const struct block_list *list, const uint8_t *bytes, uint32_t first,
                        uint64_t lanes, struct pointers *out)
{
    for (lanes &= 0x0101010101010100ULL; lanes; lanes &= lanes - 1) {
        uint32_t offset = first + (uint32_t)__builtin_ctzll(lanes) / 8;
        uint64_t address;

        memcpy(&address, bytes + offset, sizeof(address));

        uint32_t block = block_list_find(list, address);
        if (block != NO_BLOCK && block_start(list, block) == address)
            out->items[out->count++] = (struct pointer){offset, block};
    }
}

/* Packed structures and machine code hold pointers at any offset. */
static void find_unaligned(const struct block_list *list, const uint8_t *bytes, size_t size,
                           struct pointers *out)
{
    uint32_t first_high = block_list_from(list, 1ULL << 8 * TOP_BYTE);
    bool has_low = !(list->lowest >> 8 * TOP_BYTE), has_high = first_high < block_count(list);
    uint8_t least = has_high ? (uint8_t)(block_start(list, first_high) >> 8 * TOP_BYTE) : 1;
    uint8_t span = has_high ? (uint8_t)((list->highest >> 8 * TOP_BYTE) - least) : 0;

    for (uint32_t at = 0; at < size; at += sizeof(byte_vector)) {
        const uint8_t *from = bytes + at;
        byte_vector top = vector_at(from + TOP_BYTE);
        byte_vector fits = (byte_vector)((byte_vector)(top - least) <= span);

        if (has_low)
            fits |= (byte_vector)((top == 0) & ((vector_at(from) & 7) == 0) &
                                  ((vector_at(from + 2) | vector_at(from + 3) |
                                    vector_at(from + 4)) != 0));
        fits &= (byte_vector)((vector_at(from + 6) | vector_at(from + 7)) == 0);

        word_vector lanes = (word_vector)fits;
        if (!((lanes[0] | lanes[1]) >> 8))
            continue;
        try_offsets(list, bytes, at, lanes[0], out);
        if (at + 8 < size)
            try_offsets(list, bytes, at + 8, lanes[1], out);
    }
}

static int by_offset(const void *left, const void *right)
{
    const struct pointer *one = left, *other = right;

    return (one->offset > other->offset) - (one->offset < other->offset);
}

void pointers_find(const struct block_list *list, const uint64_t *words, size_t size,
                   struct pointers *out)
{
    out->count = 0;
    find_aligned(list, words, size, out);

    size_t aligned = out->count;
    find_unaligned(list, (const uint8_t *)words, size, out);
    if (aligned && out->count > aligned)
        qsort(out->items, out->count, sizeof(*out->items), by_offset);
}

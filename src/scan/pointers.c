#include "scan/pointers.h"

#include "shared/arch/arch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint64_t word_vector __attribute__((vector_size(16)));

/* The sixth byte is the highest that an address uses. */
#define TOP_BYTE 5

/* Memory is first searched for the top bytes of the blocks' addresses, in groups of this size. */
#define GROUP_BYTES 64
#define MOST_TOP_BYTES 3

struct top_bytes {
    bool is_any; /* there are too many, or zero is one, so every group must be searched */
    uint8_t values[MOST_TOP_BYTES];
    bool has_low;  /* zero is one */
    uint8_t least; /* of the others */
    uint8_t span;
};

static struct top_bytes top_bytes_of(const struct block_list *list)
{
    struct top_bytes tops = {.has_low = !(list->lowest >> 8 * TOP_BYTE), .least = 1};
    size_t count = 0;

    for (uint64_t top = 1; top <= UINT8_MAX; top++) {
        uint32_t block = block_list_from(list, top << 8 * TOP_BYTE);

        if (block == block_count(list))
            break;
        top = MAX(top, block_start(list, block) >> 8 * TOP_BYTE);
        tops.least = count ? tops.least : (uint8_t)top;
        tops.span = (uint8_t)(top - tops.least);
        for (size_t i = count++; i < MOST_TOP_BYTES; i++)
            tops.values[i] = (uint8_t)top;
    }
    tops.is_any = tops.has_low || count > MOST_TOP_BYTES;
    return tops;
}

/* `out->offsets` has the places of `count` words that may be pointers. */
static void find_aligned(const struct block_list *list, const uint64_t *words, size_t count,
                         struct pointers *out)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        out->offsets[kept] = out->offsets[i];
        out->addresses[kept] = words[out->offsets[i]] & ADDRESS_MASK;
        kept += out->keeps_strays | block_list_may_have_page(list, out->addresses[kept]);
    }
    block_list_find_all(list, out->addresses, out->blocks, kept);
    for (size_t i = 0; i < kept; i++) {
        bool is_stray = out->keeps_strays & (UNTAGGED(words[out->offsets[i]]) <= ADDRESS_MASK);

        out->items[out->count] = (struct pointer){out->offsets[i] * sizeof(*words), out->blocks[i]};
        out->count += (out->blocks[i] != NO_BLOCK) | is_stray;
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
        address = UNTAGGED(address);
        if (!block_list_may_have_page(list, address))
            continue;

        uint32_t block = block_list_find(list, address);
        if (block != NO_BLOCK && block_start(list, block) == address)
            out->items[out->count++] = (struct pointer){offset, block};
    }
}

/* Packed structures and machine code hold pointers at any offset. */
static void find_unaligned(const struct block_list *list, const struct top_bytes *tops,
                           const uint8_t *bytes, uint32_t group, struct pointers *out)
{
    for (uint32_t at = group; at < group + GROUP_BYTES; at += sizeof(byte_vector)) {
        const uint8_t *from = bytes + at;
        byte_vector top = vector_at(from + TOP_BYTE);
        byte_vector fits = (byte_vector)((byte_vector)(top - tops->least) <= tops->span);

        if (tops->has_low)
            fits |= (byte_vector)((top == 0) & ((vector_at(from) & 7) == 0) &
                                  ((vector_at(from + 2) | vector_at(from + 3) |
                                    vector_at(from + 4)) != 0));
        fits &= (byte_vector)((vector_at(from + 6) |
                               (vector_at(from + 7) & (uint8_t)(UNTAGGED(UINT64_MAX) >> 56))) == 0);

        word_vector lanes = (word_vector)fits;
        if (!((lanes[0] | lanes[1]) >> 8))
            continue;
        try_offsets(list, bytes, at, lanes[0], out);
        try_offsets(list, bytes, at + 8, lanes[1], out);
    }
}

static bool has_top_byte(const uint8_t *group, byte_vector first, byte_vector second,
                         byte_vector third)
{
    word_vector found = {0};

#pragma GCC unroll 4
    for (size_t at = 0; at < GROUP_BYTES; at += sizeof(byte_vector)) {
        byte_vector top = vector_at(group + at + TOP_BYTE);

        found |= (word_vector)((top == first) | (top == second) | (top == third));
    }
    return found[0] | found[1];
}

static int by_offset(const void *left, const void *right)
{
    const struct pointer *one = left, *other = right;

    return (one->offset > other->offset) - (one->offset < other->offset);
}

void pointers_find(const struct block_list *list, const uint64_t *words, size_t size,
                   struct pointers *out)
{
    const uint8_t *bytes = (const uint8_t *)words;
    const struct top_bytes tops = top_bytes_of(list);
    const byte_vector none = {0};
    size_t count = 0;

    out->count = 0;
    for (uint32_t group = 0; group < size; group += GROUP_BYTES) {
        if (!tops.is_any && !has_top_byte(bytes + group, none + tops.values[0],
                                          none + tops.values[1], none + tops.values[2]))
            continue;
        /* Without a branch, which would be mispredicted all the time. */
        for (uint32_t i = group / sizeof(*words); i < (group + GROUP_BYTES) / sizeof(*words); i++) {
            out->offsets[count] = i;
            count += block_list_may_hold(list, words[i] & ADDRESS_MASK);
        }
        find_unaligned(list, &tops, bytes, group, out);
    }

    size_t unaligned = out->count;
    find_aligned(list, words, count, out);
    if (unaligned && out->count > unaligned)
        qsort(out->items, out->count, sizeof(*out->items), by_offset);
}

/* The blobs of a scan's sums and witnesses. */
#include "store/codec.h"
#include "tests/support/scratch.h"

#define SUMS 200

/* Of any magnitude, zero included. */
static uint64_t any_number(uint64_t *seed)
{
    uint64_t bits = random_next(seed) % 65;

    return bits ? random_next(seed) >> (64 - bits) : 0;
}

static struct named_sum any_sum(uint64_t *seed, uint32_t stack)
{
    uint64_t flags = random_next(seed), blocks = any_number(seed);
    uint64_t bytes = flags & 8 ? blocks * 48 : any_number(seed);

    return (struct named_sum){.stack = stack,
                              .holder = (uint32_t)any_number(seed),
                              .origin = (uint32_t)any_number(seed),
                              .is_inferred = flags & 1,
                              .is_lost = flags & 2,
                              .is_certain = flags & 4,
                              .total = {blocks, bytes},
                              .resident = flags & 16 ? bytes : any_number(seed)};
}

static void any_sums_come_back_in_the_order_of_their_stacks(void **state)
{
    struct scan scan = {0}, again = {0};
    struct blob blob = {0};
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 50; round++) {
        scan.named.count = 0;
        for (uint32_t i = 0; i < SUMS; i++)
            *array_add(&scan.named) = any_sum(&seed, UINT32_MAX - i * (1U << round % 25));
        sums_encode(&scan, &blob);
        assert_int_equal(sums_decode(blob.bytes.items, blob.bytes.count, &again), 0);
        assert_int_equal(again.named.count, SUMS);
        for (size_t i = 0; i < SUMS; i++) {
            const struct named_sum *one = &scan.named.items[SUMS - 1 - i];
            const struct named_sum *other = &again.named.items[i];

            assert_true(one->stack == other->stack && one->holder == other->holder &&
                        one->origin == other->origin && one->is_inferred == other->is_inferred &&
                        one->is_lost == other->is_lost && one->is_certain == other->is_certain &&
                        one->total.blocks == other->total.blocks &&
                        one->total.bytes == other->total.bytes && one->resident == other->resident);
        }
        assert_true(sums_decode(blob.bytes.items, blob.bytes.count - 1, &again) < 0);
    }
    array_free(&blob.bytes);
    scan_clear(&scan);
    scan_clear(&again);
}

/* The bytes are worked out from the description in docs/reference/recording.md. */
static void the_blob_is_as_described(void **state)
{
    static const unsigned char expected[] = {8 | 32, 2,  4, 100, 48, 1 | 2 | 16 | 64,
                                             4,      14, 2, 5,   0};
    struct named_sum sums[] = {
        {FIRST_SCAN_STACK + 1, FIRST_SCAN_STACK + 2, .total = {100, 4800}, .resident = 4800},
        {FIRST_SCAN_STACK + 3, .origin = 7, .is_lost = true, .is_certain = true, .total = {2, 5}}};
    struct blob blob = {0};

    (void)state;
    sums_encode(&(struct scan){.named = {sums, 2, 2}}, &blob);
    assert_int_equal(blob.bytes.count, sizeof(expected));
    assert_memory_equal(blob.bytes.items, expected, sizeof(expected));
    array_free(&blob.bytes);
}

static struct scan_witness any_witness(uint64_t *seed)
{
    uint64_t flags = random_next(seed);
    enum memory_part part = flags & 8 ? PART_IN_USE : (flags >> 8) % MEMORY_PART_COUNT;

    return (struct scan_witness){.kind = flags % WITNESS_KIND_COUNT,
                                 .part = part,
                                 .origin = (uint32_t)any_number(seed) | 1,
                                 .label = part == PART_IN_USE ? (uint32_t)any_number(seed) | 1 : 0,
                                 .holder = (uint32_t)any_number(seed),
                                 .is_lost = flags & 4,
                                 .count = any_number(seed),
                                 .bytes = any_number(seed)};
}

static void any_witnesses_come_back(void **state)
{
    struct scan scan = {0}, again = {0};
    struct blob blob = {0};
    uint64_t seed = 1;

    (void)state;
    for (int i = 0; i < 2000; i++)
        *array_add(&scan.named_witnesses) = any_witness(&seed);
    witnesses_encode(&scan, &blob);
    assert_int_equal(witnesses_decode(blob.bytes.items, blob.bytes.count, &again), 0);
    assert_int_equal(again.named_witnesses.count, 2000);
    for (size_t i = 0; i < 2000; i++) {
        const struct scan_witness *one = &scan.named_witnesses.items[i];
        const struct scan_witness *other = &again.named_witnesses.items[i];

        assert_true(one->kind == other->kind && one->part == other->part &&
                    one->origin == other->origin && one->label == other->label &&
                    one->holder == other->holder && one->is_lost == other->is_lost &&
                    one->count == other->count && one->bytes == other->bytes);
    }
    assert_true(witnesses_decode(blob.bytes.items, blob.bytes.count - 1, &again) < 0);

    /* By docs/reference/recording.md: stack 7 mapped 3 stacks with 100 bytes. There is no part 7.
     */
    assert_int_equal(witnesses_decode((char[]){4 * 3 + 16 * 4, 14, 3, 100}, 4, &again), 0);

    const struct scan_witness *read = again.named_witnesses.items;
    assert_true(read->kind == WITNESS_MAPPING && read->part == PART_STACKS && read->origin == 7 &&
                read->count == 3 && read->bytes == 100);
    /* The first number that is no part takes two bytes. */
    assert_true(witnesses_decode((uint8_t[]){16 * MEMORY_PART_COUNT, 1, 14, 3, 100}, 5, &again) <
                0);
    array_free(&blob.bytes);
    scan_clear(&scan);
    scan_clear(&again);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_sums_come_back_in_the_order_of_their_stacks),
        cmocka_unit_test(the_blob_is_as_described),
        cmocka_unit_test(any_witnesses_come_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

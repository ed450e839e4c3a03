/* A scan's lists, searches and sums, against models that look at everything. */
#include "scan/origins.h"
#include "scan/pointers.h"
#include "scan/sums.h"
#include "scan/zones.h"
#include "shared/arch/arch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define BLOCKS 600

struct extent {
    uint64_t start;
    uint64_t size;
};

/* Where a program without PIE, mimalloc, brk and mmap have their heaps. One crosses a GiB. */
static const uint64_t heaps[] = {0x1c3f000, 0x20000000000, 0x55d13fff0000, 0x7f3a12340000};

/* Adds the heaps in a random order, as several walkers would. */
static void make_blocks(struct block_list *list, struct extent *model, uint64_t *seed)
{
    size_t each = BLOCKS / COUNT_OF(heaps), first = random_next(seed) % COUNT_OF(heaps);

    for (size_t i = 0; i < COUNT_OF(heaps); i++) {
        size_t heap = (first + 3 * i) % COUNT_OF(heaps);
        uint64_t at = heaps[heap];

        for (size_t j = 0; j < each; j++) {
            uint64_t size = 8 + 8 * (random_next(seed) % (j % 20 ? 40 : 20000));

            at += 8 * (random_next(seed) % 3);
            model[heap * each + j] = (struct extent){at, size};
            assert_true(block_list_add(list, at, size));
            at += size;
        }
    }
    block_list_index(list);
}

static uint32_t model_find(const struct extent *model, uint64_t address)
{
    for (uint32_t i = 0; i < BLOCKS; i++)
        if (address - model[i].start < model[i].size)
            return i;
    return NO_BLOCK;
}

static uint64_t near_a_block(const struct extent *model, uint64_t *seed)
{
    struct extent block = model[random_next(seed) % BLOCKS];
    uint64_t places[] = {0, 0, block.size - 1, block.size, -1ULL, random_next(seed) % block.size};

    return block.start + places[random_next(seed) % COUNT_OF(places)];
}

static void an_address_finds_its_block_whatever_its_tag(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 8; round++) {
        struct block_list list = {0};
        struct extent model[BLOCKS];
        uint64_t seed = round;

        make_blocks(&list, model, &seed);
        for (uint32_t i = 0; i < BLOCKS; i++) {
            assert_int_equal(block_start(&list, i), model[i].start);
            assert_int_equal(block_size(&list, i), model[i].size);
        }
        for (int i = 0; i < 4000; i++) {
            uint64_t address = near_a_block(model, &seed);

            assert_int_equal(block_list_find(&list, address | random_next(&seed) << ADDRESS_BITS),
                             model_find(model, address));
        }
        block_list_free(&list);
    }
}

static void of_two_blocks_that_overlap_the_lower_stays(void **state)
{
    struct block_list list = {0};

    (void)state;
    block_list_add(&list, 0x200000, 1 << 20);
    block_list_add(&list, 0x400000, 16);
    block_list_add(&list, 0x1ffff0, 32);
    assert_false(block_list_add(&list, ADDRESS_MASK - 7, 16));
    block_list_index(&list);
    assert_int_equal(block_count(&list), 2);
    assert_int_equal(block_list_find(&list, 0x200008), 0);
    assert_int_equal(block_list_find(&list, 0x200010), NO_BLOCK);
    block_list_free(&list);
}

static void pointers_are_found_at_every_offset(void **state)
{
    static struct pointers found;

    (void)state;
    for (uint64_t round = 0; round < 8; round++) {
        uint64_t words[(4096 + POINTER_SLACK) / 8] = {0}, seed = round, value;
        struct block_list list = {0};
        struct extent model[BLOCKS];
        size_t next = 0;

        make_blocks(&list, model, &seed);
        for (size_t at = round; at < 4096; at += 8 + random_next(&seed) % 3) {
            value = at % 5 ? near_a_block(model, &seed) : random_next(&seed);
            value |= at % 7 ? 0 : random_next(&seed) << 56;
            memcpy((char *)words + at, &value, sizeof(value));
        }
        pointers_find(&list, words, 4096, &found);
        for (uint32_t at = 0; at < 4096; at++) {
            memcpy(&value, (char *)words + at, sizeof(value));
            value = at % 8 ? UNTAGGED(value) : value & ADDRESS_MASK;

            uint32_t block = model_find(model, value);
            if (block == NO_BLOCK || (at % 8 && value != model[block].start))
                continue;
            assert_in_range(next, 0, found.count - 1);
            assert_int_equal(found.items[next].offset, at);
            assert_int_equal(found.items[next++].block, block);
        }
        assert_int_equal(found.count, next);
        assert_true(next > 50);
        block_list_free(&list);
    }
}

#define SPACE 200

static void a_layer_changes_only_what_lies_under_it(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 200; round++) {
        struct zones base = {0}, layer = {0};
        int expected[SPACE + 40] = {0}, got[SPACE + 40] = {0};
        uint64_t seed = round, end = 0;

        for (uint64_t at = 0; at < SPACE; at = end + random_next(&seed) % 2 * 5) {
            end = at + 1 + random_next(&seed) % 30;
            zones_add(&base, (struct zone){at, end, .kind = ZONE_GLOBALS});
            while (at < end)
                expected[at++] = ZONE_GLOBALS;
        }
        for (int i = 0; i < 8; i++) {
            uint64_t at = random_next(&seed) % SPACE;

            end = at + random_next(&seed) % 30;
            zones_add(&layer, (struct zone){at, end, .kind = ZONE_HEAP});
            for (; at < end; at++)
                expected[at] = expected[at] ? ZONE_HEAP : 0;
        }
        zones_overlay(&base, &layer);
        end = 0;
        array_each (zone, &base.list) {
            assert_true(end <= zone->start);
            for (end = zone->start; end < zone->end; end++)
                got[end] = (int)zone->kind;
        }
        assert_memory_equal(got, expected, sizeof(got));
        array_free(&base.list);
        array_free(&layer.list);
    }
}

static void merged_sums_keep_every_byte_and_their_root(void **state)
{
    struct graph graph;
    struct holders holders;
    struct scan_sums sums = {0};
    struct scan scan = {0};
    uint64_t expected[3] = {0}, got[3] = {0}, seed = 1;

    (void)state;
    graph_init(&graph);
    holders_init(&holders, &graph);

    uint16_t roots[] = {holders_root(&holders, 0, label_list_add(&graph.labels, "a"), RANK_GLOBAL),
                        holders_root(&holders, 0, label_list_add(&graph.labels, "b"), RANK_GLOBAL)};
    for (uint64_t size = 8; size < 40000; size += 8) {
        uint16_t label = label_list_of_size(&graph.labels, size);
        size_t kind = random_next(&seed) % 3;

        expected[kind] += size;
        scan_sums_add(&sums,
                      &(struct scan_sum){
                          .label = label,
                          .holder = kind < 2 ? holders_root(&holders, roots[kind], label, 0) : 0,
                          .is_lost = kind == 2,
                          .total = {1, size}});
    }
    scan_sums_finish(&sums, &graph.labels, &holders, &scan);
    assert_true(scan.sums.count < sums.list.count / 3);
    array_each (sum, &scan.sums) {
        const struct holder_step *step = sum->holder ? &scan.steps.items[sum->holder - 1] : NULL;

        while (step && step->parent)
            step = &scan.steps.items[step->parent - 1];
        assert_int_equal(sum->is_lost, !step);
        got[step ? !strcmp(scan.labels.items[step->label], "b") : 2] += sum->total.bytes;
    }
    assert_memory_equal(got, expected, sizeof(got));
    scan_clear(&scan);
    scan_sums_free(&sums);
    holders_free(&holders);
    graph_free(&graph);
}

/* Ten blocks of each kind, of which the first few are traced. */
static void a_stack_is_inferred_only_where_it_fits_clearly(void **state)
{
    static const struct {
        uint16_t shape;
        uint16_t step;
        uint32_t stacks[5];
        uint32_t inferred;
    } kinds[] = {{1, 5, {7, 7, 7}, 7}, {1, 6, {0}, 0},          {2, 5, {0}, 0},
                 {3, 5, {8, 8}, 0},    {4, 5, {8, 8, 8, 9}, 0}, {5, 5, {9, 9, 9, 9}, 9}};
    struct traced_blocks traced = {0};
    struct origins origins;
    struct graph graph;

    (void)state;
    graph_init(&graph);
    for (uint64_t i = 0; i < 10 * COUNT_OF(kinds); i++)
        block_list_add(&graph.blocks, 0x10000 + 64 * i, 64);
    graph_prepare(&graph);
    for (uint32_t i = 0; i < 10 * COUNT_OF(kinds); i++) {
        uint32_t stack = i % 10 < 5 ? kinds[i / 10].stacks[i % 10] : 0;

        graph.nodes[i] = (struct graph_node){
            .shape = kinds[i / 10].shape, .step = kinds[i / 10].step, .flags = BLOCK_HELD};
        /* A block of another size has been freed since it was traced. */
        *array_add(&traced.list) = (struct traced_block){
            .address = block_start(&graph.blocks, i), .size = stack ? 64 : 32, .stack = stack ?: 1};
    }
    origins_init(&origins, &graph, &traced);
    for (uint32_t i = 0; i < 10 * COUNT_OF(kinds); i++) {
        uint32_t own = i % 10 < 5 ? kinds[i / 10].stacks[i % 10] : 0;
        struct origin origin = origins_next(&origins, i);

        assert_int_equal(origin.stack, own ?: kinds[i / 10].inferred);
        assert_int_equal(origin.is_inferred, !own && kinds[i / 10].inferred);
    }
    origins_free(&origins);
    array_free(&traced.list);
    graph_free(&graph);
}

/* One kind of block has 20,000 stacks, whose odd ones have three times the bytes of the even ones.
 * Another kind has one stack with few bytes. */
static void too_many_witnesses_keep_their_total_and_their_shares(void **state)
{
    struct witness_list witnesses = {0};
    struct scan scan = {0};
    uint64_t bytes[3] = {0};

    (void)state;
    for (uint32_t i = 0; i < 40000; i++)
        witness_list_add(&witnesses, &(struct scan_witness){.origin = 1 + i % 20000,
                                                            .count = 1,
                                                            .bytes = i % 2 ? 100 : 300});
    witness_list_add(&witnesses, &(struct scan_witness){.origin = 1, .label = 1, .bytes = 8});
    witness_list_finish(&witnesses, &scan);
    assert_in_range(scan.witnesses.count, MOST_WITNESSES / 2, MOST_WITNESSES + 2);
    array_each (witness, &scan.witnesses)
        bytes[witness->label ? 2 : witness->origin % 2] += witness->bytes;
    assert_int_equal(bytes[0] + bytes[1], 8000000);
    assert_in_range(bytes[1], 5800000, 6200000);
    assert_int_equal(bytes[2], 8);
    scan_clear(&scan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_finds_its_block_whatever_its_tag),
        cmocka_unit_test(of_two_blocks_that_overlap_the_lower_stays),
        cmocka_unit_test(pointers_are_found_at_every_offset),
        cmocka_unit_test(a_layer_changes_only_what_lies_under_it),
        cmocka_unit_test(merged_sums_keep_every_byte_and_their_root),
        cmocka_unit_test(a_stack_is_inferred_only_where_it_fits_clearly),
        cmocka_unit_test(too_many_witnesses_keep_their_total_and_their_shares),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

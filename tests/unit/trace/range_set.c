/* A set of mappings through partial unmapping, against a model that keeps every page. */
#include "trace/estimate/range_set.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define PAGES 48
#define PAGE 4096
#define STEPS 80
#define SEEDS 300

struct mapping {
    struct address_range range;
    uint32_t stack;
};

struct totals {
    int64_t bytes[STEPS + 1]; /* by stack; each step has one of its own */
    int64_t pieces;
};

static void note_removed(const void *item, int change, void *context)
{
    const struct mapping *part = item;
    struct totals *totals = context;

    totals->bytes[part->stack] -= (int64_t)(part->range.end - part->range.start);
    totals->pieces += change;
}

static void assert_totals(const struct totals *totals, const uint32_t owners[PAGES])
{
    struct totals expected = {0};

    for (size_t page = 0; page < PAGES; page++) {
        if (!owners[page])
            continue;
        expected.bytes[owners[page]] += PAGE;
        expected.pieces += !page || owners[page - 1] != owners[page];
    }
    assert_memory_equal(totals, &expected, sizeof(expected));
}

static void every_page_belongs_to_its_latest_mapping(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct range_set mappings = RANGE_SET_OF(struct mapping);
        struct totals totals = {0};
        uint32_t owners[PAGES] = {0};
        uint64_t random = seed;

        for (uint32_t step = 1; step <= STEPS; step++) {
            uint64_t first = random_next(&random) % PAGES;
            uint64_t end = first + random_next(&random) % (PAGES - first + 1);
            uint32_t owner = first < end && random_next(&random) % 2 ? step : 0;
            struct address_range range = {first * PAGE, end * PAGE};
            bool was_mapped = false;

            for (uint64_t page = first; page < end; page++) {
                was_mapped |= owners[page] != 0;
                owners[page] = owner;
            }
            assert_int_equal(range_set_remove(&mappings, range, note_removed, &totals), was_mapped);
            if (owner) {
                range_set_add(&mappings, &(struct mapping){range, owner});
                totals.bytes[owner] = (int64_t)((end - first) * PAGE);
                totals.pieces++;
            }
            assert_totals(&totals, owners);
            assert_int_equal(mappings.count, totals.pieces);
        }
        range_set_free(&mappings);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_page_belongs_to_its_latest_mapping),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* jemalloc's sizes and layouts with each of the pages that it can be built for. */
#include "allocator/jemalloc/layout.h"
#include "bpf/allocator/jemalloc.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

static unsigned build_of(const struct jemalloc_layout *layout)
{
    return (layout->quantum == 8 ? JEMALLOC_QUANTUM_8 : 0) |
           (layout->is_5_2 ? JEMALLOC_BEFORE_5_3 : 0) |
           (layout->page_shift == 14 ? JEMALLOC_PAGE_16K : 0) |
           (layout->page_shift == 16 ? JEMALLOC_PAGE_64K : 0);
}

/* The first class that is large enough, and whose blocks all have the alignment. A slab starts at a
 * page, and a large block can be placed anywhere. */
static uint64_t searched_size(const struct jemalloc_layout *layout, uint64_t size, uint64_t align)
{
    bool may_be_small = align <= layout_page(layout) / (layout->is_5_2 ? 2 : 1);

    for (unsigned size_class = 0;; size_class++) {
        uint64_t own = layout_class_size(layout, size_class);

        if (own >= size &&
            (size_class >= layout_small_classes(layout) || (may_be_small && own % align == 0)))
            return own;
    }
}

static void a_size_is_the_first_class_that_has_the_room_and_the_alignment(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (const struct jemalloc_layout *layout = jemalloc_layouts; layout->version; layout++) {
        assert_int_equal(jemalloc_page_of(build_of(layout)), layout_page(layout));
        assert_int_equal(layout_class_size(layout, layout_small_classes(layout)),
                         4 * layout_page(layout));
        for (int i = 0; i < 500; i++) {
            uint64_t size = random_next(&seed) % (8ULL << random_next(&seed) % 18);
            uint64_t align = i % 3 ? 8ULL << random_next(&seed) % 16 : 0;

            assert_int_equal(size_jemalloc(build_of(layout), size, align),
                             searched_size(layout, size, align ?: 1));
        }
    }
}

/* The offsets are the compiler's, from jemalloc's headers with statistics and the profiler. */
static void layouts_are_those_of_jemallocs_headers(void **state)
{
    static const struct {
        const char *version;
        uint16_t quantum, page_shift, ring_link, leaf_cache, cache, large_bins, stacks;
    } builds[] = {
        {"5.2", 16, 12, 1392, 48, 496, 1000, 0},      {"5.2", 8, 14, 1664, 48, 504, 1280, 0},
        {"5.2", 16, 16, 1792, 48, 512, 1400, 0},      {"5.3.0", 8, 12, 200, 448, 872, 944, 176},
        {"5.3.0", 16, 14, 208, 464, 888, 1064, 184},  {"5.3.0", 8, 16, 216, 512, 936, 1328, 224},
        {"5.3.1", 16, 12, 264, 544, 968, 872, 224},   {"5.3.1", 8, 14, 272, 592, 1016, 1136, 264},
        {"5.3.1", 16, 16, 280, 624, 1048, 1256, 288},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        const struct jemalloc_layout *layout = jemalloc_layouts;

        while (layout->version && (strcmp(layout->version, builds[i].version) != 0 ||
                                   layout->quantum != builds[i].quantum ||
                                   layout->page_shift != builds[i].page_shift ||
                                   layout->ring_link != builds[i].ring_link))
            layout++;
        assert_non_null(layout->version);
        assert_int_equal(layout->leaf_cache, builds[i].leaf_cache);
        assert_int_equal(layout->cache, builds[i].cache);
        assert_int_equal(layout->large_bins, builds[i].large_bins);
        assert_int_equal(layout->stacks, builds[i].stacks);
    }
}

static void every_rule_fits_in_a_cookie(void **state)
{
    (void)state;
    for (unsigned rule = 0; rule <= LAST_SIZE_RULE; rule++)
        assert_int_equal(((struct probe_cookie){.size_rule = rule}).size_rule, rule);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_size_is_the_first_class_that_has_the_room_and_the_alignment),
        cmocka_unit_test(every_rule_fits_in_a_cookie),
        cmocka_unit_test(layouts_are_those_of_jemallocs_headers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

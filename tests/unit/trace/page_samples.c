/* Samples of touches and mappings keep each stack's bytes, however many there are. */
#include "trace/estimate/page_samples.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define PAGE 4096ULL
#define STACKS 3

static struct address_range pages(uint64_t first, uint64_t count)
{
    return (struct address_range){first * PAGE, (first + count) * PAGE};
}

static void touch(struct page_samples *samples, uint64_t page, uint32_t stack, uint32_t period)
{
    page_samples_note_fault(samples, pages(page, 1), period);
    page_samples_add_touch(
        samples,
        &(struct traced_touch){{pages(page, 1), 1, stack, (float)period}, .address = page * PAGE});
}

/* In pages. Stacks beyond the last count with it. */
struct totals {
    double touched[STACKS];
    double mapped[STACKS];
    size_t count;
};

static void add(double sums[STACKS], const struct page_sample *sample, uint64_t *end)
{
    assert_true(sample->range.start >= *end);
    *end = sample->range.end;
    sums[sample->stack < STACKS ? sample->stack : STACKS - 1] +=
        (double)(sample->range.end - sample->range.start) / PAGE * sample->weight;
}

static struct totals finish(struct page_samples *samples)
{
    struct traced_pages copy = {0};
    struct totals totals = {0};
    uint64_t touched_end = 0, mapped_end = 0;

    page_samples_copy(samples, UINT64_MAX, &copy);
    array_each (each, &copy.touches)
        add(totals.touched, &each->sample, &touched_end);
    array_each (each, &copy.mappings)
        add(totals.mapped, &each->sample, &mapped_end);
    totals.count = copy.touches.count + copy.mappings.count;
    array_free(&copy.touches);
    array_free(&copy.mappings);
    page_samples_free(samples);
    return totals;
}

static void assert_near(double value, double expected, double share)
{
    assert_true(fabs(value - expected) <= share * expected);
}

static void a_rare_stack_keeps_all_and_a_busy_one_its_sum(void **state)
{
    struct page_samples *samples = page_samples_new(1);

    (void)state;
    for (uint64_t page = 0; page < 50000; page++)
        touch(samples, page, page % 1000 != 0, 1);

    struct totals totals = finish(samples);
    assert_true(totals.count <= MOST_PAGE_SAMPLES);
    assert_near(totals.touched[0], 50, 0);
    assert_near(totals.touched[1], 49950, 0.05);
}

static void ever_new_stacks_and_sizes_stay_bounded_and_keep_their_sum(void **state)
{
    struct page_samples *samples = page_samples_new(2);
    uint64_t random = 2, end = 0;

    (void)state;
    for (uint32_t i = 0; i < 20000; i++) {
        uint64_t count = 1 + random_next(&random) % 64;

        page_samples_add_mapping(
            samples, &(struct traced_mapping){.sample = {pages(end, count), 1, STACKS + i, 1}});
        end += count;
    }

    struct totals totals = finish(samples);
    assert_true(totals.count <= MOST_PAGE_SAMPLES);
    assert_near(totals.mapped[STACKS - 1], (double)end, 0.05);
}

/* The first stack's pages go back to the kernel unseen, and the second touches half of them. */
static void sampled_faults_take_a_fair_share_from_the_earlier_toucher(void **state)
{
    struct page_samples *samples = page_samples_new(3);
    uint64_t random = 3;

    (void)state;
    for (uint64_t page = 0; page < 6000; page++)
        touch(samples, page, 0, 1);
    for (uint64_t page = 0; page < 3000; page++) {
        if (random_next(&random) % 7 == 0)
            touch(samples, page, 1, 7);
    }

    struct totals totals = finish(samples);
    assert_near(totals.touched[0], 3000, 0.15);
    assert_near(totals.touched[1], 3000, 0.15);
}

static void a_reused_stack_has_the_weight_of_its_latest_thread(void **state)
{
    struct page_samples *samples = page_samples_new(4);

    (void)state;
    page_samples_add_mapping(samples, &(struct traced_mapping){.sample = {pages(0, 10), 1, 2, 2}});
    page_samples_note_thread(samples, &(struct page_sample){pages(9, 2), 2, 2, 5});
    page_samples_note_thread(samples, &(struct page_sample){pages(9, 2), 3, 0, 0});
    page_samples_note_thread(samples, &(struct page_sample){pages(9, 2), 4, 1, 3});
    /* This thread runs on a piece of the mapping. */
    page_samples_note_thread(samples, &(struct page_sample){pages(4, 2), 5, 2, 1});

    struct totals totals = finish(samples);
    assert_near(totals.mapped[1], 10 * 2 * 3, 1e-6);
    assert_near(totals.mapped[2], 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rare_stack_keeps_all_and_a_busy_one_its_sum),
        cmocka_unit_test(ever_new_stacks_and_sizes_stay_bounded_and_keep_their_sum),
        cmocka_unit_test(sampled_faults_take_a_fair_share_from_the_earlier_toucher),
        cmocka_unit_test(a_reused_stack_has_the_weight_of_its_latest_thread),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

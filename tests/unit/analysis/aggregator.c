/* Encoded epochs through the aggregator, against a model that remembers every block. */
#include "analysis/aggregator/add_epoch.h"
#include "analysis/profile/profile.h"
#include "store/codec.h"
#include "tests/support/scratch.h"

#include <errno.h>

#define STACKS 5
#define EPOCHS 60
#define MOST_CALLS 12

struct model_block {
    uint32_t stack, born, died; /* `died` is 0 while it lives */
    struct quantity amount;
};

struct model {
    uint64_t random;
    bool coarse; /* old frees come in cohorts */
    ARRAY(struct model_block) blocks;
    int64_t live[STACKS + 1]; /* actual bytes; index 0 is the sum */
    int64_t highest[STACKS + 1];
};

static uint32_t below(struct model *model, size_t limit)
{
    return (uint32_t)(random_next(&model->random) % limit);
}

static void fill_catalog(struct catalog *catalog)
{
    catalog_init(catalog);
    catalog_put_process(catalog, &(struct process_definition){.id = 1, .pid = 7});
    for (uint32_t id = 1; id <= STACKS; id++)
        assert_int_equal(catalog_add_stack(catalog, id, (struct stack){.process = 1, .scope = id}),
                         0);
}

static struct count count_for(const struct model *model, enum metric kind,
                              const struct model_block *block, uint32_t now)
{
    uint32_t spread = model->coarse && now - block->born >= 8 ? 3 : 0;

    return (struct count){.metric = kind,
                          .stack = block->stack,
                          .born_first = block->born & ~spread,
                          .born_last = block->born | spread,
                          .amount = block->amount};
}

static void make_call(struct model *model, uint32_t now, struct process_epoch *part)
{
    struct model_block *block = NULL;
    int64_t sign = 1;

    if (model->blocks.count && below(model, 3))
        block = &model->blocks.items[below(model, model->blocks.count)];
    if (block && !block->died) {
        block->died = now;
        sign = -1;
    } else {
        int64_t size = below(model, 1000);

        block = array_add(&model->blocks);
        *block = (struct model_block){
            1 + below(model, STACKS), now, 0, {.blocks = 1, .requested = size, .actual = size + 8}};
    }
    *array_add(&part->counts) = count_for(model, sign > 0 ? METRIC_ALLOC : METRIC_FREE, block, now);
    model->live[0] += sign * block->amount.actual;
    model->live[block->stack] += sign * block->amount.actual;
}

static void make_epoch(struct model *model, uint32_t now, bool selected, struct process_epoch *part)
{
    int64_t start[STACKS + 1], top[STACKS + 1];

    memcpy(start, model->live, sizeof(start));
    memcpy(top, model->live, sizeof(top));
    for (uint32_t calls = below(model, MOST_CALLS); calls; calls--) {
        make_call(model, now, part);
        if (model->live[0] > top[0])
            memcpy(top, model->live, sizeof(top));
    }
    part->peak_actual = (uint64_t)top[0];
    for (uint32_t stack = 1; stack <= STACKS; stack++)
        if (top[stack] != start[stack])
            *array_add(&part->counts) =
                (struct count){.metric = METRIC_AT_PEAK,
                               .stack = stack,
                               .born_first = now,
                               .born_last = now,
                               .amount = {.actual = top[stack] - start[stack]}};
    if (selected && top[0] > model->highest[0])
        memcpy(model->highest, top, sizeof(top));

    /* A loss: the frees and allocations go missing, and the live heap is given afresh. */
    part->rebased = !selected && !below(model, 10);
    if (!part->rebased)
        return;
    part->counts.count = 0;
    array_each (block, &model->blocks)
        if (!block->died)
            *array_add(&part->counts) = count_for(model, METRIC_BASE, block, now);
}

static void add_encoded(struct aggregator *aggregator, uint32_t now, struct process_epoch *part)
{
    struct epoch epoch = {.number = now, .ends_interval = true, .processes = {part, 1, 1}};
    struct blob blob = {0};

    counts_encode(part, now, &blob);
    part->counts.count = 0;
    assert_int_equal(counts_decode(blob.bytes.items, blob.bytes.count, now, ~0U, part), 0);
    assert_int_equal(aggregator_add(aggregator, &epoch), 0);
    array_free(&blob.bytes);
    array_free(&part->counts);
}

/* Returns whether the profile was an estimate. */
static bool compare(const struct aggregator *aggregator, enum view view, const int64_t *expected,
                    const int64_t *most)
{
    struct profile_entry found[STACKS + 1] = {0};
    struct profile profile;

    profile_build(aggregator, &(struct profile_request){.view = view}, &profile);
    array_each (entry, &profile.entries)
        found[entry->stack->scope] = *entry;
    for (int stack = 1; stack <= STACKS; stack++) {
        if (found[stack].estimate || (profile.estimate && !found[stack].stack))
            assert_in_range(found[stack].value, 0, most[stack]);
        else
            assert_int_equal(found[stack].value, expected[stack]);
    }
    profile_free(&profile);
    return profile.estimate;
}

static bool check_seed(const struct catalog *catalog, uint64_t seed, bool coarse)
{
    struct model model = {.random = seed, .coarse = coarse, .highest = {-1}};
    uint32_t last = 1 + below(&model, EPOCHS), first = 1 + below(&model, last);
    struct epoch_filter filter = {
        {first, last}, {first, below(&model, 2) ? last : below(&model, last)}, 0};
    int64_t live[STACKS + 1] = {0}, allocated[STACKS + 1] = {0};
    struct aggregator aggregator;

    aggregator_init(&aggregator, catalog, filter);
    for (uint32_t now = 1; now <= last; now++) {
        struct process_epoch part = {.process = 1, .mode = HEAP_EXACT};

        make_epoch(&model, now, now >= first, &part);
        add_encoded(&aggregator, now, &part);
    }
    array_each (block, &model.blocks) {
        if (block->born >= first)
            allocated[block->stack] += block->amount.actual;
        if (block->born >= first && block->born <= filter.births.last && !block->died)
            live[block->stack] += block->amount.actual;
    }
    assert_int_equal(aggregator.all.live.actual, model.live[0]);
    assert_int_equal(aggregator.all.over[PERIOD_SELECTED].peak_actual, model.highest[0]);
    assert_false(compare(&aggregator, VIEW_ALLOC, allocated, allocated));
    assert_false(compare(&aggregator, VIEW_PEAK, model.highest, model.highest));

    bool estimate = compare(&aggregator, VIEW_LIVE, live, model.live);
    aggregator_free(&aggregator);
    array_free(&model.blocks);
    return estimate;
}

static void every_view_equals_the_model_or_is_marked(void **state)
{
    struct catalog catalog;
    unsigned estimates = 0;

    (void)state;
    fill_catalog(&catalog);
    for (uint64_t seed = 0; seed < 500; seed++) {
        assert_false(check_seed(&catalog, seed, false));
        estimates += check_seed(&catalog, seed, true);
    }
    assert_in_range(estimates, 1, 499);
    catalog_free(&catalog);
}

static void unknown_kinds_and_fields_are_skipped(void **state)
{
    /* Kind 99 of two bytes; then allocations with blocks and field 13: stack 3, 5 blocks. */
    static const unsigned char bytes[] = {99,   1,    2, 0xff, 0xff, METRIC_ALLOC,
                                          0x84, 0x40, 3, 3,    10,   77};
    struct process_epoch part = {0};

    (void)state;
    assert_int_equal(counts_decode(bytes, sizeof(bytes), 1, ~0U, &part), 0);
    assert_int_equal(part.counts.count, 1);
    assert_int_equal(part.counts.items[0].stack, 3);
    assert_int_equal(part.counts.items[0].amount.blocks, 5);
    assert_int_equal(counts_decode(bytes, sizeof(bytes) - 1, 1, ~0U, &part), -EINVAL);
    array_free(&part.counts);
}

static void random_bytes_give_no_birth_in_the_future(void **state)
{
    uint64_t random = 1;
    size_t decoded = 0;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        unsigned char bytes[16] = {METRIC_FREE, 0, sizeof(bytes) - 3};
        struct process_epoch part = {0};

        for (size_t i = 1; i < sizeof(bytes); i++)
            if (i != 2 || round % 2)
                bytes[i] = (unsigned char)(random_next(&random) % 140);
        counts_decode(bytes, sizeof(bytes), 100, ~0U, &part);
        array_each (count, &part.counts)
            assert_true(count->born_first <= count->born_last && count->born_last <= 100);
        decoded += part.counts.count;
        array_free(&part.counts);
    }
    assert_true(decoded > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_view_equals_the_model_or_is_marked),
        cmocka_unit_test(unknown_kinds_and_fields_are_skipped),
        cmocka_unit_test(random_bytes_give_no_birth_in_the_future),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

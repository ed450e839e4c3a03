/* The stacks that naming makes of a scan's sums, in the cases that no format shows well. */
#include "app/session/scan_stacks.h"
#include "tests/support/scratch.h"

struct fixture {
    struct catalog catalog;
    struct scan_stacks stacks;
    struct scan scan;
    struct calls calls;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = memory_new(1, sizeof(*fixture));

    catalog_init(&fixture->catalog);
    catalog_put_process(&fixture->catalog, &(struct process_definition){.id = 1, .pid = 42});
    scan_stacks_init(&fixture->stacks, &fixture->catalog);
    fixture->scan.summary.depth = SCAN_WHOLE;
    *array_add(&fixture->scan.labels) = text_copy("main");
    *array_add(&fixture->scan.labels) = text_copy("Node");
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;

    array_free(&fixture->calls.list);
    scan_clear(&fixture->scan);
    scan_stacks_free(&fixture->stacks);
    catalog_free(&fixture->catalog);
    free(fixture);
    return 0;
}

/* It gets id 1. The functions are leaf first. */
static void add_traced_stack(struct catalog *catalog, const char *const *functions, uint32_t depth)
{
    struct stack stack = {
        .process = 1, .depth = depth, .locations = memory_new(depth, sizeof(uint32_t))};

    for (uint32_t i = 0; i < depth; i++) {
        stack.locations[i] = catalog_add_location(catalog, (struct frame){.address = i}, true);
        catalog_add_line(catalog,
                         (struct source_line){.function = catalog_add_name(catalog, functions[i])});
    }
    assert_int_equal(catalog_add_stack(catalog, 1, stack), 0);
}

static struct named_sum name(struct fixture *fixture, struct scan_sum sum)
{
    fixture->scan.sums.count = 0;
    *array_add(&fixture->scan.sums) = sum;
    scan_stacks_name(&fixture->stacks, &(struct epoch){.number = 1}, 1, &fixture->scan);
    assert_int_equal(fixture->scan.named.count, 1);
    return fixture->scan.named.items[0];
}

/* `place` counts from the leaf. */
static const char *frame_of(struct fixture *fixture, uint32_t stack, size_t place)
{
    catalog_calls(&fixture->catalog, catalog_stack(&fixture->catalog, stack), &fixture->calls);
    return place < fixture->calls.list.count
               ? catalog_name(&fixture->catalog, fixture->calls.list.items[place].source.function)
               : "";
}

static void operator_new_is_left_out_above_a_label(void **state)
{
    struct fixture *fixture = *state;

    add_traced_stack(&fixture->catalog, (const char *[]){"operator new(unsigned long)", "f"}, 2);

    struct named_sum sum = name(fixture, (struct scan_sum){.label = 1, .stack = 1});
    assert_int_equal(sum.origin, 1);
    assert_string_equal(frame_of(fixture, sum.stack, 0), "Node");
    assert_string_equal(frame_of(fixture, sum.stack, 1), "f");
}

static void a_holder_is_not_merged_with_a_function_of_its_name(void **state)
{
    struct fixture *fixture = *state;

    add_traced_stack(&fixture->catalog, (const char *[]){"main"}, 1);
    *array_add(&fixture->scan.steps) = (struct holder_step){0, 0};

    struct named_sum sum = name(fixture, (struct scan_sum){.holder = 1});
    assert_string_equal(frame_of(fixture, sum.holder, 0), "main");
    assert_int_not_equal(catalog_stack(&fixture->catalog, sum.holder)->alike,
                         catalog_stack(&fixture->catalog, 1)->alike);
}

static void a_very_long_path_keeps_both_its_ends(void **state)
{
    struct fixture *fixture = *state;

    for (uint32_t step = 0; step < 5000; step++)
        *array_add(&fixture->scan.steps) = (struct holder_step){step, step > 0};

    uint32_t holder = name(fixture, (struct scan_sum){.holder = 5000}).holder;
    assert_string_equal(frame_of(fixture, holder, 0), "Node");
    assert_string_equal(frame_of(fixture, holder, 1), OTHER_LABEL);
    assert_string_equal(frame_of(fixture, holder, 255), "main");
    assert_string_equal(frame_of(fixture, holder, 256), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(operator_new_is_left_out_above_a_label, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_holder_is_not_merged_with_a_function_of_its_name, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_very_long_path_keeps_both_its_ends, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The calls that stacks have in common: those that a scope's reports strip, and where churn is cut.
 */
#include "model/common_calls.h"
#include "analysis/aggregator/add_epoch.h"
#include "analysis/profile/profile.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define STACKS(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct catalog catalog;
static struct table locations; /* hash of a frame's text to its number */

/* A frame is calls joined by '+', the innermost inlined one first. A call is a letter, and then its
 * line if it has one. Anything else only sets the address apart. */
static uint32_t location_of(const char *frame, size_t length)
{
    uint32_t *number = table_put(&locations, hash_bytes(frame, length, 0));

    if (*number)
        return *number;
    *number = catalog_add_location(&catalog, (struct frame){locations.count, 0, FRAME_JIT}, true);
    for (size_t i = 0; i < length; i++) {
        if (i && frame[i - 1] != '+')
            continue;
        catalog_add_line(
            &catalog,
            (struct source_line){.function = catalog_add_name(&catalog, (char[]){frame[i], 0}),
                                 .line = (uint32_t)strtoul(frame + i + 1, NULL, 10)});
    }
    return *number;
}

/* Frames are joined by '<', leaf first. Gives the stack's id. */
static uint32_t add_stack(const char *text)
{
    struct stack stack = {.process = 1,
                          .locations = memory_new(strlen(text) + 1, sizeof(uint32_t))};
    uint32_t id = (uint32_t)catalog.stacks.count + 1;

    while (*text) {
        size_t length = strcspn(text, "<");

        stack.locations[stack.depth++] = location_of(text, length);
        text += length + (text[length] == '<');
    }
    assert_int_equal(catalog_add_stack(&catalog, id, stack), 0);
    return id;
}

static void assert_calls(struct calls *calls, const char *expected)
{
    char text[256] = "";

    array_each (call, &calls->list) {
        size_t used = strlen(text);

        snprintf(text + used, sizeof(text) - used, "%s%s%.0u", used ? "<" : "",
                 catalog_name(&catalog, call->source.function), call->source.line);
    }
    array_free(&calls->list);
    assert_string_equal(text, expected);
}

/* The stacks go into two profiles in turn. */
static void assert_shared(const char *const *stacks, const char *expected)
{
    struct profile profiles[2] = {{.catalog = &catalog}, {.catalog = &catalog}};
    size_t first = catalog.stacks.count;
    struct calls shared = {0};

    for (; *stacks; stacks++)
        add_stack(*stacks);
    for (size_t i = first; i < catalog.stacks.count; i++)
        array_add(&profiles[i % 2].entries)->stack = &catalog.stacks.items[i];
    profiles_shared_calls(profiles, 2, &shared);
    profile_free(&profiles[0]);
    profile_free(&profiles[1]);
    assert_calls(&shared, expected);
}

static void no_stacks_share_nothing(void **state)
{
    (void)state;
    assert_shared((const char *const[]){NULL}, "");
    assert_shared(STACKS(""), "");
}

static void one_stack_shares_all_but_its_leaf(void **state)
{
    (void)state;
    assert_shared(STACKS("c3<b2<a1"), "b2<a1");
    assert_shared(STACKS("a1"), "");
    assert_shared(STACKS("", "c3+b2<a1"), "b2<a1");
}

static void stacks_with_other_roots_share_nothing(void **state)
{
    (void)state;
    assert_shared(STACKS("c3<b2<a1", "c3<b2<z1"), "");
    assert_shared(STACKS("c3<b2<a1", "d3<b2<a1", "c3<b2<a9"), "");
}

static void a_prefix_of_another_keeps_its_leaf(void **state)
{
    (void)state;
    assert_shared(STACKS("c3<b2<a1", "e5<d4<c3<b2<a1"), "b2<a1");
    assert_shared(STACKS("e5<d4<c3<b2<a1", "c3<b2<a1"), "b2<a1");
}

static void recursion_is_shared_as_deep_as_the_shallowest(void **state)
{
    (void)state;
    assert_shared(STACKS("m1<r5<r7<r7<r7<a1", "m1<r5<r7<a1", "m1<r5<r7<r7<a1"), "r7<a1");
    assert_shared(STACKS("r7<r7<r7", "r7<r7"), "r7");
}

static void churn_is_cut_where_the_stacks_part(void **state)
{
    static const char *const cases[][3] = {
        /* allocated at, freed at, common part */
        {"m1<f10<a1", "r1<f11<a1", "f10<a1"},
        {"f10<a1", "f11<a1", "f10<a1"},
        {"f10<a1", "r1<g2<f10@<a1", "f10<a1"},
        {"f10<a1", "f10<a1", "f10<a1"},
        {"m1<f10<a1", "r1<f10<a2", "a1"}, /* two calls of f are two frames */
        {"m<f@<a", "r<f#<a", "f<a"},
        {"m<f<a@", "r<f<a#", "a"},
        {"m1+g2+f10<a1", "r1+h2+f11<a1", "f10<a1"},
        {"m1+g2+f10<a1", "r1<g3+f10<a1", "g2<f10<a1"},
        {"m1<r5<r7<r7<a1", "r6<r7<a1", "r7<r7<a1"},
        {"m1<a1", "m1<t1", ""},
        {"m1<a1", "", ""},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint32_t origin = add_stack(cases[i][0]), freeing = add_stack(cases[i][1]);
        struct stack part = catalog_common_part(&catalog, catalog_stack(&catalog, freeing),
                                                catalog_stack(&catalog, origin));
        struct calls calls = {0};

        catalog_calls(&catalog, &part, &calls);
        assert_calls(&calls, cases[i][2]);
    }
}

static void churn_that_parts_at_one_place_adds_up(void **state)
{
    static const char *const pairs[][2] = {
        {"m1<f10<a1", "r1<f11<a1"}, {"n1<g1<f10<a1", "f12<a1"}, {"m1<f10<a1", "r1<a2"}};
    struct process_epoch part = {.process = 1, .mode = HEAP_EXACT};
    struct calls calls = {0};
    struct profile profile;
    struct aggregator aggregator;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        *array_add(&part.counts) =
            (struct count){.metric = METRIC_FREED_BY,
                           .stack = add_stack(pairs[i][1]),
                           .origin = add_stack(pairs[i][0]),
                           .born_first = 1,
                           .born_last = 1,
                           .amount = {.blocks = 4 >> i, .requested = 0, .actual = 8 << 2 * i}};
    aggregator_init(&aggregator, &catalog, WHOLE_RUN);
    assert_int_equal(
        aggregator_add(&aggregator, &(struct epoch){.number = 1, .processes = {&part, 1, 1}}), 0);
    profile_build(&aggregator,
                  &(struct profile_request){.view = VIEW_CHURN, .weight = WEIGHT_BLOCKS}, &profile);
    assert_int_equal(profile.entries.count, 2);
    assert_int_equal(profile.entries.items[0].value, 4 + 2);
    assert_int_equal(profile.entries.items[0].amount.actual, 8 + 32);
    catalog_calls(&catalog, profile.entries.items[0].stack, &calls);
    assert_calls(&calls, "f10<a1");
    catalog_calls(&catalog, profile.entries.items[1].stack, &calls);
    assert_calls(&calls, "a1");
    profile_free(&profile);
    aggregator_free(&aggregator);
    array_free(&part.counts);
}

static int open_catalog(void **state)
{
    (void)state;
    catalog_init(&catalog);
    catalog_put_process(&catalog, &(struct process_definition){.id = 1, .pid = 42});
    locations = TABLE_OF(uint32_t);
    return 0;
}

static int close_catalog(void **state)
{
    (void)state;
    catalog_free(&catalog);
    table_free(&locations);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_stacks_share_nothing),
        cmocka_unit_test(one_stack_shares_all_but_its_leaf),
        cmocka_unit_test(stacks_with_other_roots_share_nothing),
        cmocka_unit_test(a_prefix_of_another_keeps_its_leaf),
        cmocka_unit_test(recursion_is_shared_as_deep_as_the_shallowest),
        cmocka_unit_test(churn_is_cut_where_the_stacks_part),
        cmocka_unit_test(churn_that_parts_at_one_place_adds_up),
    };

    return cmocka_run_group_tests(tests, open_catalog, close_catalog);
}

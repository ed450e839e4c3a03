/* Flame graphs of synthetic profiles, read back with xmllint. */
#include "report/flame/svg.h"
#include "report/flame/flame_tree.h"
#include "tests/support/scratch.h"

#include <sys/stat.h>

#define FRAME(name) "//*[@data-at][starts-with(*[1], '" name "\n')]"

struct scene {
    struct catalog catalog;
    struct aggregator aggregator;
    struct profile profile;
    struct selection selection;
    ARRAY(int64_t) values; /* by stack */
};

static void begin(struct scene *scene, const char *process)
{
    *scene = (struct scene){0};
    catalog_init(&scene->catalog);
    catalog_put_process(&scene->catalog, &(struct process_definition){.id = 1,
                                                                      .pid = 42,
                                                                      .name = (char *)process,
                                                                      .command_line = "",
                                                                      .cgroup = "",
                                                                      .allocator = ""});
    catalog_put_module(&scene->catalog, 1, "/bin/demo", "");
    catalog_put_module(&scene->catalog, 2, KERNEL_MODULE_PATH, "");
    aggregator_init(&scene->aggregator, &scene->catalog, WHOLE_RUN);
    scene->aggregator.all.process = 1;
    scene->profile.catalog = &scene->catalog;
    scene->profile.metric = METRIC_ALLOC;
}

/* `inlined` is a call inside the function, or NULL. */
static uint32_t code(struct scene *scene, uint32_t module, const char *name, const char *inlined)
{
    struct catalog *catalog = &scene->catalog;
    struct frame frame = {catalog->locations.count, module,
                          module == 2 ? FRAME_KERNEL : FRAME_NATIVE};
    uint32_t location = catalog_add_location(catalog, frame, true);

    if (inlined)
        catalog_add_line(catalog, (struct source_line){catalog_add_name(catalog, inlined), 0, 0});
    catalog_add_line(catalog, (struct source_line){catalog_add_name(catalog, name), 0, 0});
    return location;
}

static void add(struct scene *scene, int64_t value, enum stack_ending ending,
                const uint32_t *from_leaf, uint32_t depth)
{
    struct stack stack = {.process = 1,
                          .ending = ending,
                          .depth = depth,
                          .locations = memory_copy(from_leaf, depth * sizeof(*from_leaf))};

    *array_add(&scene->values) = value;
    assert_int_equal(catalog_add_stack(&scene->catalog, (uint32_t)scene->values.count, stack), 0);
}

static struct report_input answer_of(struct scene *scene)
{
    for (size_t i = scene->profile.entries.count; i < scene->values.count; i++)
        *array_add(&scene->profile.entries) =
            (struct profile_entry){.stack = &scene->catalog.stacks.items[i],
                                   .value = scene->values.items[i],
                                   .estimate = scene->profile.estimate};
    return (struct report_input){.aggregator = &scene->aggregator,
                                 .profile = &scene->profile,
                                 .selection = &scene->selection,
                                 .facts.finished = true};
}

static void end(struct scene *scene)
{
    array_free(&scene->values);
    profile_free(&scene->profile);
    aggregator_free(&scene->aggregator);
    catalog_free(&scene->catalog);
}

/* Ends the scene, and gives the picture's size. */
static long draw(struct scene *scene)
{
    struct report_input input = answer_of(scene);
    char *path = scratch_path("picture.svg");
    FILE *file = fopen(path, "w");

    assert_non_null(file);
    svg_write(file, &input);

    long size = ftell(file);
    assert_int_equal(fclose(file), 0);
    shell("xmllint --noout $T/picture.svg");
    free(path);
    end(scene);
    return size;
}

static void assert_says(const char *xpath, const char *expected)
{
    char text[1024] = "";

    assert_int_equal(setenv("XPATH", xpath, 1), 0);
    FILE *output =
        shell_output("printf %s \"$(xmllint --xpath \"string($XPATH)\" $T/picture.svg)\"");
    assert_true(fread(text, 1, sizeof(text) - 1, output) > 0);
    pclose(output);
    assert_string_equal(text, expected);
}

static void frames_have_the_place_width_and_kind_of_their_stacks(void **state)
{
    struct scene scene;

    (void)state;
    begin(&scene, "demo");
    uint32_t root = code(&scene, 1, "main", NULL), write = code(&scene, 1, "write", "flush");
    uint32_t parse = code(&scene, 1, "parse", NULL), call = code(&scene, 2, "sys_write", NULL);
    add(&scene, 500, STACK_WHOLE, (uint32_t[]){call, write, root}, 3);
    add(&scene, 250, STACK_WHOLE, (uint32_t[]){parse, root}, 2);
    add(&scene, 150, STACK_WHOLE, &root, 1);
    add(&scene, 100, STACK_UNREADABLE, (uint32_t[]){code(&scene, 1, "orphan", NULL)}, 1);
    draw(&scene);

    /* Depth, start and value. "[truncated]" sorts before "main". */
    assert_says(FRAME("all") "/@data-at", "0 0 1000");
    assert_says(FRAME("orphan") "/@data-at", "2 0 100");
    assert_says(FRAME("main") "/@data-at", "1 100 900");
    assert_says(FRAME("parse") "/@data-at", "2 100 250");
    assert_says(FRAME("sys_write") "/@data-at", "4 350 500");
    assert_says(FRAME("all") "/*/@width div " FRAME("parse") "/*/@width", "4");
    assert_says(FRAME("parse") "/*[1]", "parse\n250 B, 25.0%");
    assert_says(FRAME("write") "/@class", "function");
    assert_says(FRAME("flush") "/@class", "inlined");
    assert_says(FRAME("sys_write") "/@class", "kernel");
    assert_says(FRAME("[truncated]") "/@class", "truncated");
}

static void any_name_stays_text(void **state)
{
    static const char name[] = "</title><script>f()</script>]]>&amp;'\"\n\xff\xef\xbf\xbe é";
    struct scene scene;

    (void)state;
    begin(&scene, name);
    scene.selection.focus = name;
    add(&scene, 1, STACK_WHOLE, (uint32_t[]){code(&scene, 1, name, NULL)}, 1);
    draw(&scene);
    assert_says("count(//*[local-name() = 'script'])", "1");
    assert_says("count(//@*[local-name() = 'href' or local-name() = 'src'])", "0");
    assert_says("//*[@data-at = '1 0 1']/*[3]",
                "</title><script>f()</script>]]>&amp;'\"\\x0a\\xff\\xef\\xbf\\xbe é");
}

static void names_are_cut_between_characters_at_any_width(void **state)
{
    static const char *const pieces[] = {"<", "&", "a", "é", "€", "𝛑", "\xe2\x82"};
    uint64_t seed = 1;
    struct scene scene;

    (void)state;
    begin(&scene, "demo");
    for (int i = 0; i < 60; i++) {
        char name[1024], *next = name;

        while (next < name + 1000)
            next = stpcpy(next, pieces[random_next(&seed) % COUNT_OF(pieces)]);
        add(&scene, (int64_t)i * i, STACK_WHOLE, (uint32_t[]){code(&scene, 1, name, NULL)}, 1);
    }
    draw(&scene);
    assert_says("count(//*[@data-at]/*[1][contains(., '…')])", "59");
}

static void estimates_and_losses_are_stated(void **state)
{
    struct scene scene;

    (void)state;
    begin(&scene, "demo");
    scene.profile.estimate = true;
    scene.aggregator.losses[LOSS_BLOCKS] = 7;
    scene.aggregator.all.over[PERIOD_SELECTED].modes = 1U << HEAP_SAMPLED;
    add(&scene, 123, STACK_WHOLE, (uint32_t[]){code(&scene, 1, "main", NULL)}, 1);
    draw(&scene);
    assert_says(FRAME("main") "/*[1]", "main\nabout 120 B, 100%");
    assert_says("contains(//*[@id = 'heading'], 'heap mode sampled')", "true");
    assert_says("contains(//*[@id = 'heading'], 'Estimates')", "true");
    assert_says("contains(//*[@id = 'heading'], 'live heap (7)')", "true");
}

static void an_empty_profile_is_a_picture_that_says_so(void **state)
{
    struct scene scene;

    (void)state;
    begin(&scene, "demo");
    draw(&scene);
    assert_says("contains(/, 'No stack')", "true");
}

/* No stack ends early, so the callees of each frame must fill it exactly. */
static void assert_callees_fill_callers(const struct flame_tree *tree, uint32_t leaf_depth)
{
    const struct flame *flames = tree->flames.items;

    for (size_t i = 0; i < tree->flames.count; i++) {
        uint64_t next = flames[i].start;

        if (flames[i].depth == leaf_depth || flames[i].kind == FLAME_REST)
            continue;
        for (size_t j = i + 1; j < tree->flames.count && flames[j].depth > flames[i].depth; j++) {
            if (flames[j].depth == flames[i].depth + 1) {
                assert_int_equal(flames[j].start, next);
                next += flames[j].value;
            }
        }
        assert_int_equal(next, flames[i].start + flames[i].value);
    }
}

static void a_hundred_thousand_stacks_give_a_bounded_file_and_lose_no_weight(void **state)
{
    uint32_t functions[10], stack[12];
    uint64_t seed = 2, total = 0;
    struct flame_tree tree;
    struct scene scene;

    (void)state;
    begin(&scene, "demo");
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        char *name = text_format("%zu%0600d", i, 0);

        functions[i] = code(&scene, 1, name, NULL);
        free(name);
    }
    for (int i = 0; i < 100000; i++) {
        uint64_t value = 1 + random_next(&seed) % 1000;

        for (size_t depth = 0; depth < COUNT_OF(stack); depth++)
            stack[depth] = functions[random_next(&seed) % COUNT_OF(functions)];
        add(&scene, (int64_t)value, STACK_WHOLE, stack, COUNT_OF(stack));
        total += value;
    }

    struct report_input input = answer_of(&scene);
    flame_tree_build(&input, &tree);
    assert_int_equal(tree.flames.items->value, total);
    assert_in_range(tree.flames.count, MOST_FLAMES, 2 * MOST_FLAMES + 2);
    assert_callees_fill_callers(&tree, COUNT_OF(stack));
    flame_tree_free(&tree);
    assert_in_range(draw(&scene), 1, 10 << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_have_the_place_width_and_kind_of_their_stacks),
        cmocka_unit_test(any_name_stays_text),
        cmocka_unit_test(names_are_cut_between_characters_at_any_width),
        cmocka_unit_test(estimates_and_losses_are_stated),
        cmocka_unit_test(an_empty_profile_is_a_picture_that_says_so),
        cmocka_unit_test(a_hundred_thousand_stacks_give_a_bounded_file_and_lose_no_weight),
    };

    return cmocka_run_group_tests(tests, scratch_open, scratch_close);
}

/* The reports of a trace without -T: their length, and what they keep. */
#include "analysis/aggregator/add_epoch.h"
#include "report/text/report.h"
#include "report/text/wrap.h"
#include "tests/support/scratch.h"

#define EPOCHS 16
#define COLUMNS 80
#define VECTOR \
    "void std::vector<Row, std::allocator<Row> >::_M_realloc_insert<Row const&>(Row const&)"

/* Each stack leaks steadily, and the first of them most. */
struct run {
    uint32_t processes;
    uint32_t stacks;
    int name_length; /* of the functions, beyond the least */
    unsigned losses; /* so many kinds */
    uint32_t snapshots;
};

static struct catalog catalog;
static struct aggregator aggregator;
static char *text;

static uint32_t add_function(const char *name)
{
    struct frame frame = {catalog.locations.count, 0, FRAME_NATIVE};
    uint32_t number = catalog_add_location(&catalog, frame, true);

    catalog_add_line(&catalog, (struct source_line){catalog_add_name(&catalog, name),
                                                    catalog_add_name(&catalog, "src/app.cc"), 34});
    return number;
}

static void define(struct run run)
{
    for (uint32_t id = 1; id <= run.processes; id++)
        catalog_put_process(&catalog, &(struct process_definition){.id = id,
                                                                   .pid = 100 + (int32_t)id,
                                                                   .name = (char *)"app",
                                                                   .from_start = true});
    for (uint32_t id = 1; id <= run.stacks; id++) {
        char *name = text_format("App::keep_%0*u(int, char const*)", 1 + run.name_length, id);
        uint32_t calls[] = {add_function(VECTOR), add_function(name), add_function("main"),
                            add_function("__libc_start_main"), add_function("_start")};
        struct stack stack = {.process = 1 + (id - 1) % run.processes,
                              .depth = COUNT_OF(calls),
                              .locations = memory_copy(calls, sizeof(calls))};

        assert_int_equal(catalog_add_stack(&catalog, id, stack), 0);
        free(name);
    }
}

static void add_epoch(struct run run, uint32_t number)
{
    struct epoch epoch = {.sampling = {.cpu = CPU_CLOCK, .frequency = 99},
                          .number = number,
                          .start_ns = (number - 1) * NS_PER_S,
                          .end_ns = number * NS_PER_S,
                          .ends_interval = number == EPOCHS};
    uint64_t rss = (8ULL + number) << 22;

    for (uint32_t id = 1; id <= run.processes; id++)
        *array_add(&epoch.processes) =
            (struct process_epoch){.process = id, .mode = HEAP_EXACT, .memory = {rss, rss, 0, rss}};
    for (uint32_t id = 1; id <= run.stacks; id++) {
        struct process_epoch *part = &epoch.processes.items[(id - 1) % run.processes];
        int64_t blocks = id == 1 ? 1000 : 500, bytes = 1024 * blocks;

        *array_add(&part->counts) =
            (struct count){METRIC_ALLOC, id, .born_first = number, .born_last = number,
                           .amount = {.blocks = blocks, .requested = bytes, .actual = bytes}};
        *array_add(&part->counts) =
            (struct count){METRIC_CPU, id, .amount = {.count = 1, .value = NS_PER_MS}};
    }
    for (unsigned loss = 0; number == EPOCHS && loss < run.losses; loss++)
        epoch.losses[loss] = 1;
    if (number <= run.snapshots)
        *array_add(&epoch.marks) = (struct mark){.kind = MARK_ASKED,
                                                 .snapshot = number,
                                                 .time_ns = epoch.end_ns,
                                                 .label = text_copy("")};
    assert_int_equal(aggregator_add(&aggregator, &epoch), 0);
    epoch_clear(&epoch);
}

static FILE *open_text(void)
{
    static size_t size;

    free(text);
    return open_memstream(&text, &size);
}

static void print_interval(struct run run, unsigned top, bool is_short)
{
    FILE *out = open_text();

    catalog_init(&catalog);
    aggregator_init(&aggregator, &catalog, WHOLE_RUN);
    define(run);
    for (uint32_t number = 1; number <= EPOCHS; number++)
        add_epoch(run, number);
    report_interval(out, &(struct interval_row){&aggregator, &aggregator.all, .top = top,
                                                .is_short = is_short});
    fclose(out);
    aggregator_free(&aggregator);
    catalog_free(&catalog);
}

static void assert_says(const char *words, bool expected)
{
    if (!!strstr(text, words) != expected)
        fail_msg("%s '%s' in:\n%s", expected ? "no" : "unwanted", words, text);
}

static size_t count_of(const char *words)
{
    size_t count = 0;

    for (const char *at = text; (at = strstr(at, words)); at++)
        count++;
    return count;
}

/* As a terminal shows ASCII. */
static size_t rows_of_text(size_t columns)
{
    size_t rows = 0;

    for (const char *line = text; *line; line = strchr(line, '\n') + 1)
        rows += *line == '\n' ? 1 : (strcspn(line, "\n") + columns - 1) / columns;
    return rows;
}

static void assert_ends_with_diagnosis(void)
{
    const char *start = strstr(text, " grows by "), *next = "\n    sudo memtrace scan -p 10";

    assert_says(" grows by ", true);
    assert_says(next, true);
    assert_ptr_equal(strchr(start, '\n'), strstr(text, next));
    assert_string_equal(strchr(strstr(text, next) + 1, '\n'), "\n");
}

static void an_interval_fits_a_screen_and_counts_the_warnings_that_it_leaves_out(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 60; round++) {
        struct run run = {1 + random_next(&seed) % 8, 8 + random_next(&seed) % 40,
                          (int)(random_next(&seed) % (round % 2 ? 10 : 400)),
                          round % 3 ? 0 : random_next(&seed) % LOSS_COUNT,
                          random_next(&seed) % EPOCHS};

        print_interval(run, 10, true);
        if (rows_of_text(COLUMNS) > 25)
            fail_msg("%zu rows:\n%s", rows_of_text(COLUMNS), text);

        assert_ends_with_diagnosis();

        const char *rest = strstr(text, "Left out: ");
        assert_int_equal(count_of("MISSED") + (rest ? strtoul(strchr(rest, ':') + 1, NULL, 10) : 0),
                         run.losses);
    }
}

static void stacks_start_at_the_programs_own_call_unless_all_is_asked_for(void **state)
{
    struct run run = {.processes = 1, .stacks = 1};

    (void)state;
    print_interval(run, 10, true);
    assert_says("1000 KiB/s", true);
    assert_says(" App::keep_1 (app.cc:34) < main\n", true);
    assert_says("_start", false);
    print_interval(run, 10, false);
    assert_says("app.cc:34  (calls std::vector<Row>::_M_realloc_insert<Row const&>)\n", true);
    assert_says("\n        App::keep_1  ", true);
    assert_says("_start", false);
    print_interval(run, 0, false);
    assert_says("\n        " VECTOR, true);
    assert_says("App::keep_1(int, char const*)", true);
    assert_says("< _start", true);
}

static void wrapping_keeps_to_the_width_and_drops_only_spaces(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 2000; round++) {
        size_t width = 30 + random_next(&seed) % 90, length = random_next(&seed) % 400;
        char input[402] = "";
        FILE *out = open_text();

        for (size_t i = 0; i < length; i++) {
            uint64_t pick = random_next(&seed) % (round % 2 ? 200 : 30);

            input[i] = (char)(pick < 6 ? ' ' : pick == 6 ? '\n' : 'a' + pick % 26);
        }
        input[length] = '\n';
        wrap_print_at(out, input, width);
        fclose(out);
        assert_int_equal(rows_of_text(width), count_of("\n"));
        assert_int_equal(wrap_rows(input, width), count_of("\n"));

        const char *one = input, *other = text;
        for (; *(one += strspn(one, " \n")); one++, other++)
            assert_int_equal(*one, *(other += strspn(other, " \n")));
        assert_int_equal(other[strspn(other, " \n")], '\0');
    }
    assert_int_equal(wrap_columns("\033[1mn\xc3\xa9\033[0m \xe8\xaa\x9e"), 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_interval_fits_a_screen_and_counts_the_warnings_that_it_leaves_out),
        cmocka_unit_test(stacks_start_at_the_programs_own_call_unless_all_is_asked_for),
        cmocka_unit_test(wrapping_keeps_to_the_width_and_drops_only_spaces),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

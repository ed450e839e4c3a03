/* What the leak check and the metrics say of a run that was seen poorly. */
#include "analysis/aggregator/add_epoch.h"
#include "analysis/suppress/suppressions.h"
#include "app/serve/pprof_builder.h"
#include "app/serve/prometheus.h"
#include "model/words.h"
#include "report/flame/folded.h"
#include "report/pprof/pprof.h"
#include "report/text/leak_check.h"
#include "tests/support/scratch.h"

#include <math.h>

#define MIB (1 << 20)
#define SAMPLE_BYTES 65536

/* One process, in epochs of a second. In each it allocates 1 MiB and frees it. */
struct run {
    enum heap_mode mode;
    uint32_t epochs;
    double doubt; /* the truth may be so many times more or less */
    int64_t samples;
    uint64_t rss_rate;
    bool awaits_window;

    struct catalog catalog;
    struct aggregator aggregator;
};

static void add_epoch(struct run *run, uint32_t number)
{
    uint64_t rss = 8ULL * MIB + run->rss_rate * number;
    struct count counts[] = {count_in_cohort(METRIC_ALLOC, 1, cohort_of(number, number)),
                             count_in_cohort(METRIC_FREE, 1, cohort_of(number, number))};
    struct process_epoch part = {.process = 1,
                                 .mode = run->mode,
                                 .windows = run->mode == HEAP_WINDOWED ? 4 : 0,
                                 .sample_bytes = run->mode == HEAP_SAMPLED ? SAMPLE_BYTES : 0,
                                 .memory = {rss, rss, 0, rss},
                                 .counts = {counts, 2, 2}};
    struct epoch epoch = {.number = number,
                          .start_ns = (number - 1) * NS_PER_S,
                          .end_ns = number * NS_PER_S,
                          .processes = {&part, 1, 1}};

    if (run->awaits_window)
        part.windows = part.counts.count = 0;
    array_each (count, &part.counts) {
        count->amount = (struct quantity){.blocks = 1024, .requested = MIB, .actual = MIB};
        if (run->samples) {
            count->amount.samples = run->samples;
            count->amount.below = MIB - MIB / run->doubt;
            count->amount.above = MIB * run->doubt - MIB;
        }
    }
    assert_int_equal(aggregator_add(&run->aggregator, &epoch), 0);
}

static void run_play(struct run *run)
{
    catalog_init(&run->catalog);
    catalog_put_process(&run->catalog, &(struct process_definition){.id = 1, .pid = 7});
    catalog_add_stack(&run->catalog, 1, (struct stack){.process = 1});
    aggregator_init(&run->aggregator, &run->catalog, WHOLE_RUN);
    for (uint32_t number = 1; number <= run->epochs; number++)
        add_epoch(run, number);
}

static void run_free(struct run *run)
{
    aggregator_free(&run->aggregator);
    catalog_free(&run->catalog);
}

/* NAN if it has no series. */
static double metric(struct run run, const char *name)
{
    char *text, *start = text_format("\nmemtrace_%s", name);
    size_t size;
    FILE *out = open_memstream(&text, &size);

    assert_non_null(out);
    run_play(&run);
    prometheus_write_run(out, &run.aggregator, &(struct live){0});
    run_free(&run);
    fclose(out);

    const char *line = strstr(text, start);
    double value = line ? strtod(line + strcspn(line, " "), NULL) : NAN;
    assert_null(strstr(text, " nan\n"));
    free(start);
    free(text);
    return value;
}

static enum leak_outcome outcome(struct run run, uint64_t limit)
{
    run_play(&run);

    enum leak_outcome result =
        report_leak_check(&run.aggregator, &(struct profile_request){0}, limit, NULL);
    run_free(&run);
    return result;
}

static void a_limit_below_what_estimates_can_see_is_not_passed(void **state)
{
    struct run sampled = {.mode = HEAP_SAMPLED, .epochs = 20, .doubt = 1, .samples = 16};
    struct run windowed = {.mode = HEAP_WINDOWED, .epochs = 20, .doubt = 2, .samples = 500};

    (void)state;
    assert_int_equal(outcome(sampled, SAMPLE_BYTES), LEAKS_INCONCLUSIVE);
    assert_int_equal(outcome(sampled, 20ULL * MIB), LEAKS_PASSED);
    assert_int_equal(outcome(windowed, 0), LEAKS_INCONCLUSIVE);
    assert_int_equal(outcome(windowed, 20ULL * MIB), LEAKS_PASSED);
    windowed.samples = 0;
    assert_int_equal(outcome(windowed, 20ULL * MIB), LEAKS_INCONCLUSIVE);
}

static void vague_figures_have_only_a_range_in_the_metrics(void **state)
{
    struct run run = {.mode = HEAP_WINDOWED, .epochs = 20, .doubt = 32, .samples = 500};

    (void)state;
    assert_true(isnan(metric(run, "heap_allocations_total")));
    assert_true(isnan(metric(run, "heap_allocated_bytes_total")));
    assert_true(isnan(metric(run, "process_heap_allocated_bytes_total")));
    assert_true(metric(run, "heap_allocated_low_bytes") <= 20.0 * MIB / 32);
    assert_true(metric(run, "heap_allocated_high_bytes") >= 20.0 * MIB * 32);
    assert_true(isnan(metric(run, "heap_truncated_allocations_total")));
    assert_int_equal(metric(run, "heap_shares_only"), 1);
    run.doubt = 1;
    assert_int_equal(metric(run, "heap_shares_only"), 0);
    assert_int_equal(metric(run, "heap_allocations_total"), 20 * 1024);
    assert_int_equal(metric(run, "process_heap_allocated_bytes_total"), 20 * MIB);
}

static void the_metrics_say_when_no_suspect_means_little(void **state)
{
    struct run run = {.mode = HEAP_EXACT, .epochs = 20, .doubt = 1, .rss_rate = 2ULL * MIB};

    (void)state;
    assert_int_equal(metric(run, "leak_suspects"), 0);
    assert_int_equal(metric(run, "leak_judged_processes"), 1);
    assert_int_equal(metric(run, "leak_unjudged_processes"), 0);
    assert_in_range(metric(run, "leak_unexplained_bytes_per_second"), 1.9 * MIB, 2.1 * MIB);
    run.epochs = 1;
    assert_int_equal(metric(run, "leak_judged_processes"), 0);
    assert_int_equal(metric(run, "leak_unjudged_processes"), 1);
}

static void a_heap_has_no_series_before_its_first_window(void **state)
{
    static const char *const names[] = {"heap_live_bytes", "heap_live_high_bytes",
                                        "process_heap_live_high_bytes"};
    struct run run = {.mode = HEAP_WINDOWED, .epochs = 2, .doubt = 1, .samples = 500};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        run.awaits_window = true;
        assert_true(isnan(metric(run, names[i])));
        run.awaits_window = false;
        assert_false(isnan(metric(run, names[i])));
    }
}

static bool served_profile_says(struct run run, const char *words)
{
    struct pprof_bytes bytes = {0};

    run_play(&run);
    pprof_encode(&run.aggregator, &(struct pprof_values){.view = VIEW_ALLOC},
                 (struct pprof_time){0}, &bytes);
    run_free(&run);

    bool found = memmem(bytes.list.items, bytes.list.count, words, strlen(words));
    array_free(&bytes.list);
    return found;
}

static void a_served_profile_says_that_windows_give_no_sizes(void **state)
{
    struct run run = {.mode = HEAP_WINDOWED, .epochs = 20, .doubt = 32, .samples = 500};

    (void)state;
    assert_true(served_profile_says(run, "only a range for their sizes"));
    run.doubt = 1.2;
    assert_false(served_profile_says(run, "only a range for their sizes"));
    run.mode = HEAP_SAMPLED;
    assert_false(served_profile_says(run, "only a range for their sizes"));
}

static void assert_folded(struct run run, struct recording_facts facts, const char *start,
                          const char *end)
{
    struct profile profile;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    assert_non_null(out);
    run_play(&run);
    profile_build(&run.aggregator, &(struct profile_request){.view = VIEW_ALLOC}, &profile);
    folded_write(out, &(struct report_input){&run.aggregator, &profile, .facts = facts});
    profile_free(&profile);
    run_free(&run);
    fclose(out);
    assert_int_equal(text_starts_with(text, "[shares"), *start != '\0');
    assert_true(text_starts_with(text, start));
    assert_string_equal(strrchr(text, ' '), end);
    free(text);
}

static void vague_folded_stacks_are_shares_and_say_so(void **state)
{
    struct run run = {.mode = HEAP_WINDOWED, .epochs = 2, .doubt = 2.1, .samples = 500};

    (void)state;
    assert_folded(run, (struct recording_facts){0}, "[shares in ppm, not sizes];", " 1000000\n");
    assert_folded(run, (struct recording_facts){.keeps_vague_sizes = true}, "", " 2097152\n");
    run.doubt = 1.9;
    assert_folded(run, (struct recording_facts){0}, "", " 2097152\n");
}

/* Whether the profile has the unit, and these bytes among its values. */
static bool built_profile_has(struct run run, const char *unit, const char *varint)
{
    struct pprof_builder builder = pprof_builder_new(VIEW_ALLOC);

    run_play(&run);
    pprof_builder_add_run(&builder, &run.aggregator);

    struct pprof_bytes bytes = pprof_builder_encode(&builder, &run.aggregator, 0);
    bool found = memmem(bytes.list.items, bytes.list.count, unit, strlen(unit)) &&
                 memmem(bytes.list.items, bytes.list.count, varint, strlen(varint));
    array_free(&bytes.list);
    pprof_builder_clear(&builder);
    run_free(&run);
    return found;
}

/* As varints, a million is c0 84 3d, 2,048 is 80 10, and 2 MiB is 80 80 80 01. */
static void a_vague_profile_that_is_served_or_pushed_has_shares(void **state)
{
    struct run run = {.mode = HEAP_WINDOWED, .epochs = 2, .doubt = 2.1, .samples = 500};

    (void)state;
    assert_true(built_profile_has(run, "\3ppm", "\xc0\x84\x3d\xc0\x84\x3d"));
    run.doubt = 1.9;
    assert_true(built_profile_has(run, "\5bytes", "\x80\x10\x80\x80\x80\x01"));
    assert_false(built_profile_has(run, "ppm", ""));
}

static void a_loss_reads_the_same_for_one_and_for_many(void **state)
{
    (void)state;
    assert_string_equal(words_loss(LOSS_LATE, 1).text,
                        "times that a program ran before its probes were in place (1)");
    assert_string_equal(words_loss(LOSS_STACKS, 1200).text,
                        "stacks dropped (1,200): memtrace fell behind the target");
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        assert_int_equal(strlen(words_loss(loss, INT64_MAX).text),
                         strlen(loss_terms[loss].meaning) + strlen(" (9,223,372,036,854,775,807)"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limit_below_what_estimates_can_see_is_not_passed),
        cmocka_unit_test(vague_figures_have_only_a_range_in_the_metrics),
        cmocka_unit_test(the_metrics_say_when_no_suspect_means_little),
        cmocka_unit_test(a_heap_has_no_series_before_its_first_window),
        cmocka_unit_test(a_served_profile_says_that_windows_give_no_sizes),
        cmocka_unit_test(vague_folded_stacks_are_shares_and_say_so),
        cmocka_unit_test(a_vague_profile_that_is_served_or_pushed_has_shares),
        cmocka_unit_test(a_loss_reads_the_same_for_one_and_for_many),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

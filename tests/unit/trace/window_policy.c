/* How long a process's windows are, how often they come, and which entry points they leave out. */
#include "tests/support/scratch.h"
#include "trace/kernel/site_list.h"
#include "trace/schedule/aims.h"
#include "trace/schedule/effort.h"
#include "trace/schedule/window_length.h"

#include <stdlib.h>

#define MIB (1U << 20)
#define MINUTE_NS (60 * NS_PER_S)

struct scene {
    struct trace_context context;
    struct process_table table;
    struct traced_process process;
    struct traced_program *program;
};

static int set_up(void **state)
{
    struct scene *scene = *state = memory_new(1, sizeof(*scene));

    scene->context.options = (struct capture_options){.budget = 0.02, .scans = true};
    scene->table.programs = TABLE_OF(struct traced_program);
    scene->program = table_put(&scene->table.programs, 1);
    *scene->program = (struct traced_program){.id = 1, .memory.anonymous = 50 * (uint64_t)MIB};
    scene->process.context = &scene->context;
    scene->process.table = &scene->table;
    scene->process.program = 1;
    scene->process.totals.windows = 10;
    scene->process.overhead.load.running = 1;
    return 0;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;

    table_free(&scene->table.programs);
    free(scene);
    return 0;
}

/* A full window of 300 hits that stalled it for 1 ms. */
static uint64_t spell_after(struct traced_process *process, uint64_t length_ms,
                            struct pace_counts counts)
{
    window_length_learn(process,
                        &(struct window_facts){.length_ns = length_ms * NS_PER_MS,
                                               .span_ns = length_ms * NS_PER_MS + NS_PER_S,
                                               .stall_ns = NS_PER_MS,
                                               .is_full = true,
                                               .counts = counts,
                                               .recorded.hits = 300},
                        1000);
    return window_length_usual(process).thread_ns;
}

static void only_bursts_that_keep_outlasting_windows_get_long_ones(void **state)
{
    struct traced_process *process = &((struct scene *)*state)->process;
    const struct pace_counts busy = {0}, long_burst = {.sleeps = 10};
    const struct pace_counts short_bursts = {.sleeps = 99, .bursts = 14, .burst_hits = 280};

    for (int i = 0; i < 3; i++) {
        assert_true(spell_after(process, 1, busy) < 2 * NS_PER_MS);
        assert_true(spell_after(process, 20, short_bursts) < 2 * NS_PER_MS);
    }
    assert_true(spell_after(process, 20, long_burst) < 2 * NS_PER_MS);
    assert_int_equal(spell_after(process, 20, long_burst), LONG_SPELL_NS);
    for (int i = 0; i < 7; i++)
        assert_int_equal(spell_after(process, 1, busy), LONG_SPELL_NS);
    assert_true(spell_after(process, 1, busy) < 2 * NS_PER_MS);
}

static void requests_that_only_run_together_in_a_window_keep_it_short(void **state)
{
    struct traced_process *process = &((struct scene *)*state)->process;

    for (int i = 0; i < 3; i++)
        assert_true(spell_after(process, 1, (struct pace_counts){.sleeps = 20000}) < 2 * NS_PER_MS);
    spell_after(process, 1, (struct pace_counts){.sleeps = 500});
    assert_int_equal(spell_after(process, 1, (struct pace_counts){.sleeps = 500}), LONG_SPELL_NS);
}

static void one_late_removal_shortens_windows_little_and_many_do_more(void **state)
{
    struct traced_process *process = &((struct scene *)*state)->process;

    for (int i = 0; i < 20; i++)
        window_length_note_overrun(process, 200 * NS_PER_US);

    uint64_t usual_ns = window_length_usual(process).thread_ns;
    window_length_note_overrun(process, NS_PER_S);
    assert_in_range(usual_ns - window_length_usual(process).thread_ns, 1, 100 * NS_PER_US);
    for (int i = 0; i < 30; i++)
        window_length_note_overrun(process, 600 * NS_PER_US);
    assert_in_range(usual_ns - window_length_usual(process).thread_ns, 390 * NS_PER_US,
                    410 * NS_PER_US);
}

static void effort_returns_with_growth_that_scans_have_not_explained(void **state)
{
    struct scene *scene = *state;
    struct traced_process *process = &scene->process;
    struct size_range sizes[AIMED_RANGES] = {{32, 64}}, none[AIMED_RANGES] = {0};

    assert_float_equal(effort_tick(process, 0), 1, 1e-6);
    assert_float_equal(effort_tick(process, 2 * MINUTE_NS), 0.25, 1e-6);
    scene->program->memory.anonymous += 2 * (uint64_t)MIB;
    assert_float_equal(effort_tick(process, 3 * MINUTE_NS), 1, 1e-6);

    aims_set(process, sizes);
    effort_note_scan(process, true);
    assert_float_equal(effort_tick(process, 9 * MINUTE_NS), 1, 1e-6);

    aims_set(process, none);
    effort_note_scan(process, true);
    scene->program->memory.anonymous += 20 * (uint64_t)MIB;
    assert_float_equal(effort_tick(process, 10 * MINUTE_NS), 0.5, 1e-6);
}

static void a_server_is_spared_sooner_only_while_nothing_grows(void **state)
{
    struct traced_process *process = &((struct scene *)*state)->process;

    process->overhead.switch_rate = 2 * SERVER_SWITCHES_A_SECOND;
    effort_tick(process, 0);
    assert_float_equal(effort_tick(process, 10 * NS_PER_S), 0.1, 1e-6);
    effort_note_scan(process, true);
    assert_float_equal(effort_tick(process, 10 * NS_PER_S), 1, 1e-6);
}

static void each_interval_ends_with_a_window_however_low_the_effort(void **state)
{
    struct scene *scene = *state;
    const uint64_t interval_ns = scene->context.options.interval_ns = 5 * NS_PER_S;
    unsigned windows = 0;

    scene->process.overhead.budget = budget_new(0.016);
    scene->process.overhead.load.capacity = 1;
    effort_tick(&scene->process, 0);
    for (uint64_t now = MINUTE_NS, next; now < 60 * MINUTE_NS; now = next + NS_PER_MS, windows++) {
        next = effort_rest_until(&scene->process, now);
        assert_in_range(next, now + 1, now + interval_ns * 21 / 20);
        if (next / interval_ns > now / interval_ns)
            assert_true(now % interval_ns >= interval_ns * 19 / 20);
    }
    /* At full effort there would be 47,000. */
    assert_in_range(windows, 59 * 12, 47000 / 16);
}

static void an_idle_entry_point_keeps_the_end_that_another_reaches(void **state)
{
    static const struct probe_site sites[] = {
        {.function = "malloc", .offset = 1, .cookie.role = ROLE_ALLOC},
        {.function = "malloc", .offset = 2, .cookie.role = ROLE_RETURN},
        {.function = "valloc", .offset = 3, .cookie.role = ROLE_ALLOC},
        {.function = "valloc", .offset = 4, .cookie.role = ROLE_RETURN},
        {.function = "valloc", .offset = 5, .cookie.role = ROLE_RETURN},
    };
    static const __u64 hits[MIN_PAGE_SIZE] = {[1] = 9, [5] = 9};
    struct probe_plan plan = {0};
    unsigned entries = 0, offsets = 0;

    (void)state;
    assert_int_equal(object_open("/proc/self/exe", "test", -1, &plan.object), 0);
    for (size_t i = 0; i < COUNT_OF(sites); i++)
        *array_add(&plan.sites) = sites[i];

    struct site_list kept =
        site_list_of_aim(&plan, hits, (struct omitted_entries){.idle = 1 << 1}, &entries);
    array_each (site, &kept.list)
        offsets |= 1U << site->offset;
    assert_int_equal(offsets, 1 << 1 | 1 << 2 | 1 << 5);
    array_free(&kept.list);
    array_free(&plan.sites);
    object_release(plan.object);
}

#define IN_SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCENE(only_bursts_that_keep_outlasting_windows_get_long_ones),
        IN_SCENE(requests_that_only_run_together_in_a_window_keep_it_short),
        IN_SCENE(one_late_removal_shortens_windows_little_and_many_do_more),
        IN_SCENE(effort_returns_with_growth_that_scans_have_not_explained),
        IN_SCENE(a_server_is_spared_sooner_only_while_nothing_grows),
        IN_SCENE(each_interval_ends_with_a_window_however_low_the_effort),
        cmocka_unit_test(an_idle_entry_point_keeps_the_end_that_another_reaches),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

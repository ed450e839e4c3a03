/* A series of windows, under a policy whose windows attach nothing. */
#include "trace/schedule/scheduler.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define SHARE 0.02
#define WINDOW_COST_NS (10 * NS_PER_MS)

struct scene {
    struct window_policy policy;
    struct trace_context context;
    struct event_reader events;
    struct windows windows;
    struct traced_process process;
    struct window_series series;
    struct budget budget;
    unsigned opened;
};

static struct traced_process *open_window(struct window_policy *policy,
                                          struct traced_process *latest)
{
    ((struct scene *)policy)->opened++;
    latest->window.is_open = true;
    return latest;
}

static void close_window(struct window_policy *policy, struct traced_process *process)
{
    process->window.is_open = false;
    budget_spend(&((struct scene *)policy)->budget, WINDOW_COST_NS);
}

static int set_up(void **state)
{
    static struct scene scene;

    scene = (struct scene){
        .policy = {.open = open_window, .close = close_window, .windows = &scene.windows},
        .events.context = &scene.context,
        .windows.events = &scene.events,
        .budget = {.share = SHARE}};
    *state = &scene;
    return 0;
}

static uint64_t step(struct scene *scene, bool must_close)
{
    struct series_funds funds = {&scene->budget, &(const double){1}, WINDOW_COST_NS};

    return scheduler_step(&scene->policy, &scene->series, funds, &scene->process, must_close);
}

/* A pause is from a half to one and a half of the time that earns the debt back. */
static void assert_pause_pays(struct scene *scene, bool must_close, uint64_t debt_ns)
{
    uint64_t paid_in_ns = (uint64_t)((double)debt_ns / SHARE), before = clock_now_ns();
    uint64_t due_ns = step(scene, must_close);

    assert_in_range(due_ns, before + paid_in_ns / 2, clock_now_ns() + paid_in_ns * 3 / 2);
    assert_false(scene->process.window.is_open);
}

static void the_pause_after_a_window_pays_for_it(void **state)
{
    struct scene *scene = *state;

    step(scene, false);
    assert_true(scene->process.window.is_open);
    assert_pause_pays(scene, true, WINDOW_COST_NS);
}

static void the_pause_also_pays_for_a_slow_detach(void **state)
{
    struct scene *scene = *state;

    step(scene, false);
    scene->process.overhead.detach_paid_ns = clock_now_ns();
    step(scene, true);
    for (int i = 0; i < 9; i++) {
        step(scene, false);
        budget_spend(&scene->budget, WINDOW_COST_NS);
    }
    scene->process.overhead.detach_paid_ns = 0;
    assert_pause_pays(scene, false, 10 * WINDOW_COST_NS);
    assert_int_equal(scene->opened, 1);
}

static void a_window_that_is_due_waits_for_a_debt(void **state)
{
    struct scene *scene = *state;

    budget_spend(&scene->budget, 100 * WINDOW_COST_NS);
    assert_pause_pays(scene, false, 100 * WINDOW_COST_NS);
    assert_int_equal(scene->opened, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(the_pause_after_a_window_pays_for_it, set_up),
        cmocka_unit_test_setup(the_pause_also_pays_for_a_slow_detach, set_up),
        cmocka_unit_test_setup(a_window_that_is_due_waits_for_a_debt, set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The policy for a whole machine, with windows that attach nothing. */
#include "trace/schedule/policy.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

/* The linker takes these five in place of those of window.c. */

void window_open(struct windows *windows, struct traced_process *process)
{
    windows->open++;
    process->window.is_open = true;
}

bool window_tick(struct traced_process *process, uint64_t now)
{
    (void)process;
    (void)now;
    return true;
}

/* The detach is slow, and lasts until the test ends it. */
double window_close(struct windows *windows, struct traced_process *process)
{
    windows->open--;
    process->window.is_open = false;
    process->overhead.detach_paid_ns = clock_now_ns();
    return 0;
}

void window_restart(struct traced_process *process)
{
    (void)process;
}

uint64_t window_check_survivors(const struct windows *windows, struct traced_process *process,
                                uint64_t now)
{
    (void)windows;
    (void)process;
    (void)now;
    return UINT64_MAX;
}

static void tick_until_open(struct window_policy *policy)
{
    uint64_t deadline = clock_now_ns() + 10 * NS_PER_S;

    for (policy->tick(policy); !policy->windows->open; policy->tick(policy)) {
        assert_true(clock_now_ns() < deadline);
        usleep(1000);
    }
}

static void a_pause_follows_a_slow_detach(void **state)
{
    struct trace_context context = {.options.budget = 0.5, .start_ns = clock_now_ns()};
    struct traced_process process = {.context = &context, .mode = HEAP_WINDOWED};
    struct process_table processes = {
        .context = &context, .by_slot = {&process}, .programs = TABLE_OF(struct traced_program)};
    struct event_reader events = {.context = &context, .processes = &processes};
    struct windows windows = {.events = &events};
    struct window_policy *policy = round_robin_new(&windows);

    (void)state;
    *(struct traced_program *)table_put(&processes.programs, 1) =
        (struct traced_program){.id = 1, .process = &process, .memory.anonymous = 1};
    tick_until_open(policy);
    for (int i = 0; i < 3; i++) {
        policy->tick(policy);
        assert_false(windows.open);
    }

    uint64_t detached_ns = clock_now_ns();
    process.overhead.detach_paid_ns = 0;
    assert_true(policy->tick(policy) > detached_ns);
    assert_false(windows.open);
    tick_until_open(policy);
    free(policy);
    table_free(&processes.programs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pause_follows_a_slow_detach),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

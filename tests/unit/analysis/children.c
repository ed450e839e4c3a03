/* Untraced children through the recorder, and their part in the diagnosis then and afterwards. */
#include "analysis/leaks/child_growth.h"
#include "analysis/replay.h"
#include "app/session/recorder.h"
#include "tests/support/scratch.h"

#include <math.h>

#define MASTER 100
#define SECONDS 30
#define KIB 1024.0
#define BASE (8192 * KIB)

/* Gives a child's memory after so many seconds, or 0 if it does not run. */
typedef double shape(double seconds);

static double leaks(double seconds)
{
    return BASE + 200 * KIB * seconds;
}

static double leaks_slowly(double seconds)
{
    return BASE + 50 * KIB * seconds;
}

static double warms_up(double seconds)
{
    return BASE + 900 * KIB * fmin(seconds, 4);
}

static double settles(double seconds)
{
    return BASE * (2 - exp(-seconds / 12));
}

static double fills_and_empties(double seconds)
{
    return BASE + 900 * KIB * fmod(seconds, 7);
}

static double has_just_started(double seconds)
{
    return seconds < SECONDS - 7 ? 0 : leaks(seconds);
}

static double exits(double seconds)
{
    return seconds < SECONDS - 1 ? leaks(seconds) : 0;
}

/* The child with shape i has the pid MASTER + 1 + i. Only changes are recorded, as in a trace. */
static void add_epoch(struct recorder *recorder, uint32_t second, shape *const *shapes)
{
    struct epoch epoch = {.number = second,
                          .start_ns = (second - 1) * NS_PER_S,
                          .end_ns = second * NS_PER_S,
                          .ends_interval = true};
    struct error error;

    if (second == 1)
        *array_add(&epoch.new_processes) =
            (struct process_definition){.id = 1, .pid = MASTER, .name = text_copy("master")};
    *array_add(&epoch.processes) = (struct process_epoch){
        .process = 1, .mode = HEAP_EXACT, .memory = {.rss = 1 << 20, .anonymous = 1 << 20}};
    for (int i = 0; shapes[i]; i++)
        if (shapes[i](second) != (second == 1 ? 0 : shapes[i](second - 1)))
            *array_add(&epoch.children) = (struct child_reading){
                MASTER + 1 + i, MASTER, (uint64_t)shapes[i](second), "work\033er"};
    assert_int_equal(recorder_add(recorder, &epoch, &error), 0);
    epoch_clear(&epoch);
}

/* Gives the trace's own profile of leaks, after checking that its recording gives the same words.
 */
static struct profile diagnose(shape *const *shapes, uint64_t keep_ns)
{
    struct recorder_options options = {
        .recording = "r.db", .force = true, .command_line = "", .keep_ns = keep_ns};
    struct profile live, later;
    struct recorder *recorder;
    struct replay replay;
    struct error error;

    assert_int_equal(recorder_open(&options, &recorder, &error), 0);
    assert_int_equal(recorder_start(recorder, 0, &error), 0);
    for (uint32_t second = 1; second <= SECONDS; second++)
        add_epoch(recorder, second, shapes);
    profile_build_leaks(recorder_lock(recorder), 0, NULL, &live);
    recorder_unlock(recorder);
    assert_int_equal(recorder_finish_quietly(recorder, &error), 0);
    recorder_close(recorder);

    assert_int_equal(replay_open(&replay, "r.db",
                                 &(struct selection){.view = VIEW_LEAKS, .any_weight = true},
                                 &error),
                     0);
    assert_int_equal(replay_run(&replay, NULL, NULL, &error), 0);
    replay_input(&replay, &later);
    assert_int_equal(later.diagnosis.cause, live.diagnosis.cause);
    if (live.diagnosis.cause == CAUSE_UNEXPLAINED)
        assert_string_equal(later.diagnosis.summary, live.diagnosis.summary);
    assert_null(child_growth_of(&replay.aggregator, MASTER - 1).fastest);
    profile_free(&later);
    replay_close(&replay);
    return live;
}

static void the_fastest_child_is_named_with_its_command(void **state)
{
    (void)state;
    for (uint64_t keep = 0; keep <= 20; keep += 20) {
        struct profile profile = diagnose(
            (shape *[]){leaks_slowly, warms_up, leaks, leaks_slowly, NULL}, keep * NS_PER_S);
        const struct diagnosis *diagnosis = &profile.diagnosis;

        assert_int_equal(diagnosis->cause, CAUSE_UNEXPLAINED);
        assert_int_equal(diagnosis->pid, 103);
        assert_float_equal(diagnosis->growth, 200 * KIB, 1);
        assert_non_null(
            strstr(diagnosis->summary, "er (103) grows by 200 KiB/s. So do 2 other children."));
        assert_null(strchr(diagnosis->summary, '\033'));
        assert_string_equal(diagnosis->next, "sudo memtrace -p 103");
        profile_free(&profile);
    }
}

static void healthy_children_give_nothing(void **state)
{
    struct profile profile = diagnose(
        (shape *[]){warms_up, settles, fills_and_empties, has_just_started, exits, NULL}, 0);

    (void)state;
    assert_int_equal(profile.diagnosis.cause, CAUSE_NONE);
    assert_null(profile.diagnosis.next);
    profile_free(&profile);
}

static void a_followed_worker_that_had_no_window_still_grows(void **state)
{
    struct recorder *recorder;
    struct profile profile;
    struct error error;

    (void)state;
    assert_int_equal(recorder_open(&(struct recorder_options){0}, &recorder, &error), 0);
    for (uint32_t second = 1; second <= SECONDS; second++) {
        struct process_definition family[] = {{.id = 1, .pid = MASTER, .name = "master"},
                                              {.id = 2, .pid = MASTER + 1, .name = "worker"}};
        uint64_t memory = (uint64_t)leaks(second);
        struct process_epoch parts[] = {
            {.process = 1, .mode = HEAP_EXACT, .memory = {.rss = 1 << 20, .anonymous = 1 << 20}},
            {.process = 2, .mode = HEAP_WINDOWED, .memory = {.rss = memory, .anonymous = memory}}};
        struct epoch epoch = {.number = second,
                              .start_ns = (second - 1) * NS_PER_S,
                              .end_ns = second * NS_PER_S,
                              .new_processes = {family, second == 1 ? 2 : 0, 2},
                              .processes = {parts, 2, 2}};

        assert_int_equal(recorder_add(recorder, &epoch, &error), 0);
    }
    profile_build_leaks(recorder_lock(recorder), 0, NULL, &profile);
    recorder_unlock(recorder);
    assert_int_equal(profile.diagnosis.cause, CAUSE_UNEXPLAINED);
    assert_int_equal(profile.diagnosis.pid, MASTER + 1);
    assert_float_equal(profile.diagnosis.growth, 200 * KIB, 1);
    profile_free(&profile);
    recorder_close(recorder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_fastest_child_is_named_with_its_command),
        SCRATCH_TEST(healthy_children_give_nothing),
        cmocka_unit_test(a_followed_worker_that_had_no_window_still_grows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

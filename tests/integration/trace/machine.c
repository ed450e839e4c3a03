/* Every process of a cgroup that the test makes, and of a guest machine. */
#include "tests/support/harness.h"

#include <errno.h>
#include <ftw.h>
#include <mntent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* The first mount of this type, or NULL. The caller frees it. */
static char *mount_point(const char *type)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    const struct mntent *mount;
    char *path = NULL;

    while (mounts && !path && (mount = getmntent(mounts)))
        if (!strcmp(mount->mnt_type, type))
            path = text_copy(mount->mnt_dir);
    if (mounts)
        endmntent(mounts);
    return path;
}

/* Holds this program's cgroups. It lies below our own, whose limits therefore still hold. */
static char *top_group(void)
{
    char *mount = mount_point("cgroup2"), *path = NULL, line[4096];
    FILE *file = fopen("/proc/self/cgroup", "re");

    while (mount && file && !path && fgets(line, sizeof(line), file))
        if (!strncmp(line, "0::", 3))
            path = text_format("%s%.*s/memtrace-test.%d", mount, (int)strcspn(line + 3, "\n"),
                               line + 3, getpid());
    if (file)
        fclose(file);
    free(mount);
    return path;
}

static const char *make_group(struct test *test, const char *parent, const char *name)
{
    const char *path = test_format(test, "%s/%s", parent, name);

    assert_int_equal(mkdir(path, 0755), 0);
    return path;
}

static const char *new_group(struct test *test)
{
    char *top = top_group();

    if (!top)
        test_skip("cgroup v2 is not mounted");
    test_own(test, top);
    if (mkdir(top, 0755) && errno != EEXIST)
        test_fail("cannot create %s: %s", top, strerror(errno));
    test->heap = NULL;
    return make_group(test, top, strrchr(test->directory, '/') + 1);
}

static int remove_group(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)place;
    return kind == FTW_DP ? rmdir(path) : 0;
}

static struct child *start_in(struct test *test, const char *group, const char *const *command)
{
    const char *const *enter =
        WORDS("sh", "-c", "echo $$ >\"$0/cgroup.procs\" && exec \"$@\"", group);

    return child_start(test, group ? test_join(test, enter, command) : command);
}

static struct child *start_scenario(struct test *test, const char *group, const char *scenario)
{
    struct child *child = start_in(test, group, WORDS(target_path(test, "samples"), scenario));

    target_await(child);
    return child;
}

/* It lives on, so that memtrace need not be quick to read its maps. */
static struct child *run_and_stay(struct child *target)
{
    target_resume(target);
    child_await(target, target->out_path, "done\n", 1);
    return target;
}

static struct child *run(struct test *test, struct child *target)
{
    target_resume(target);
    child_finish(test, target);
    return target;
}

static struct folded *view_of(const struct trace *trace, const char *view,
                              const struct child *child)
{
    return folded_export(
        trace, WORDS("--view", view, "--pid", test_format(trace->test, "%d", child->pid)));
}

static void assert_time_is_right(const struct trace *trace, const struct child *child,
                                 const char *scenario, int percent)
{
    int64_t time = text_number(child->out, "time ");
    const char *pattern = test_format(trace->test, "*_start;*;main;play;%s*", scenario);

    assert_in_range(folded_sum(view_of(trace, "cpu", child), pattern), time - time / 100 * percent,
                    time + time / 100 * percent);
}

/* The last program that the child ran, or NULL. */
static const json_t *process_of(const struct trace *trace, const struct child *child)
{
    const json_t *processes = json_object_get(trace->summary, "processes");

    for (size_t i = json_array_size(processes); i-- > 0;)
        if (document_number(json_array_get(processes, i), "pid") == child->pid)
            return json_array_get(processes, i);
    return NULL;
}

static const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));

    return text ? text : "";
}

static void old_new_and_short_lived_processes_are_sampled_and_no_others(struct test *test)
{
    const char *group = new_group(test);
    struct child *old = start_scenario(test, group, "at_length");
    struct child *outsider = start_scenario(test, NULL, "briefly");
    struct trace *trace = trace_many(test, WORDS("--cgroup", group, "-F", "999"));
    struct child *brief[5];
    size_t named = 0;

    run_and_stay(old);
    run(test, outsider);
    for (size_t i = 0; i < COUNT_OF(brief); i++)
        brief[i] = run(test, start_scenario(test, group, "briefly"));
    trace_stop(trace, SIGINT);
    child_finish(test, old);

    assert_nothing_lost(trace);
    assert_time_is_right(trace, old, "at_length", 10);
    for (size_t i = 0; i < COUNT_OF(brief); i++) {
        const struct folded *cpu = view_of(trace, "cpu", brief[i]);
        int64_t time = text_number(brief[i]->out, "time ");

        assert_in_range(folded_sum(cpu, "*"), time * 3 / 4, time * 3 / 2);
        named += folded_sum(cpu, "*_start;*;main;play;briefly*") >= time * 3 / 4;
    }
    /* One can be gone before a memtrace that is held up has read its maps. */
    assert_in_range(named, 3, COUNT_OF(brief));
    assert_null(process_of(trace, outsider));
}

static void stacks_are_labelled_with_process_cgroup_and_container(struct test *test)
{
    const char *group = new_group(test);
    const char *scope = make_group(test, group, "docker-" CONTAINER ".scope");
    struct trace *trace = trace_many(test, WORDS("--cgroup", group, "-F", "999"));
    struct child *plain = run_and_stay(start_scenario(test, group, "briefly"));
    struct child *boxed = run_and_stay(start_scenario(test, scope, "briefly"));

    trace_stop(trace, SIGINT);
    assert_string_equal(text_of(process_of(trace, boxed), "name"), "samples");
    assert_contains(text_of(process_of(trace, boxed), "cgroup"), strstr(scope, "/memtrace-test."));
    assert_string_equal(text_of(process_of(trace, boxed), "container"), CONTAINER);
    assert_contains(text_of(process_of(trace, plain), "cgroup"), strstr(group, "/memtrace-test."));
    assert_string_equal(text_of(process_of(trace, plain), "container"), "");

    const char *labels = test_format(test, "samples (%d);[cgroup *%s];[container %.12s];_start;*",
                                     boxed->pid, strrchr(scope, '/'), CONTAINER);
    const char *picture =
        command_output(test, WORDS(TEST_MEMTRACE, "export", trace->recording, "--view", "cpu",
                                   "--format", "svg", "-o", "-"));
    assert_true(folded_sum(folded_view(trace, "cpu", "count"), labels) > 0);
    assert_contains(picture, test_format(test, "<title>samples (%d)\n", boxed->pid));
    assert_contains(picture, "<title>[cgroup /");
    assert_contains(picture, "<title>[container 0123456789ab]\n");
}

/* The first pid of one of the summary's rankings. */
static int64_t ranked_first(const struct trace *trace, const char *ranking)
{
    return document_number(json_array_get(json_object_get(trace->summary, ranking), 0), "pid");
}

static void processes_are_ranked_by_cpu_and_by_growth(struct test *test)
{
    const char *group = new_group(test);
    struct child *grower = start_scenario(test, group, "late_faults");
    struct child *light = start_scenario(test, group, "briefly");
    struct child *heavy = start_scenario(test, group, "at_length");
    struct trace *trace = trace_many(test, WORDS("--cgroup", group, "--faults", "-i", "100ms"));

    target_resume(grower);
    run(test, light);
    run(test, heavy);
    /* Growth counts from when memtrace has found the process. */
    target_await(grower);
    trace_await_intervals(trace, 2);
    run_and_stay(grower);
    trace_await_intervals(trace, 2);
    trace_stop(trace, SIGINT);

    assert_int_equal(ranked_first(trace, "processes_by_cpu"), heavy->pid);
    assert_int_equal(ranked_first(trace, "processes_by_growth"), grower->pid);
    assert_in_range(folded_sum(view_of(trace, "faults", grower), "*;late_faults;faults;touch_*"),
                    7200 * 4096, 8800 * 4096);
}

static struct child *start_busy(struct test *test, const char *group, const char *const *options)
{
    const char *const *command = WORDS(target_path(test, "busy"), "--cache", "2000");
    struct child *busy = start_in(test, group, test_join(test, command, options));

    child_await(busy, busy->out_path, "ready\n", 1);
    return busy;
}

static void a_leaking_process_among_busy_ones_is_named_with_its_stack(struct test *test)
{
    const char *group = new_group(test);

    for (int i = 0; i < 4; i++)
        start_busy(test, group, NULL);
    struct child *leaker = start_busy(test, group, WORDS("--leak", "100"));
    test->heap = "auto";
    struct trace *trace =
        trace_many(test, WORDS("--cgroup", group, "--budget", "20%", "-i", "250ms"));

    trace_await_verdict(trace);
    trace_stop(trace, SIGINT);

    const json_t *suspects = json_object_get(trace_report(trace, "leaks"), "stacks");
    assert_string_equal(stack_site(json_array_get(suspects, 0)), "leak_small");
    assert_int_equal(document_number(json_array_get(suspects, 0), "pid"), leaker->pid);
    assert_int_equal(json_array_size(suspects), 1);
}

static void the_processes_that_grow_are_scanned_in_turn(struct test *test)
{
    test_is_long();

    const char *group = new_group(test);
    struct child *still = start_in(test, group, WORDS(target_path(test, "older")));
    struct child *growers[2];

    for (size_t i = 0; i < COUNT_OF(growers); i++) {
        growers[i] = start_in(test, group, WORDS(target_path(test, "older"), "busy"));
        target_resume(growers[i]);
    }
    target_await(still);
    test->heap = "auto";

    struct trace *trace =
        trace_many(test, WORDS("--cgroup", group, "--budget", "50%", "-i", "250ms"));
    trace_await_rows(trace, "SELECT count(DISTINCT process) >= 2 FROM scan WHERE depth = 2");
    trace_stop(trace, SIGINT);
    for (size_t i = 0; i < COUNT_OF(growers); i++)
        assert_true(folded_sum(view_of(trace, "lost", growers[i]), "*[200 B]") >= 1990 * 200);
    assert_string_equal(trace_query(trace, "SELECT count(DISTINCT process) FROM scan"), "2\n");
}

static void expect_refusal(struct test *test, const char *path, const char *cause)
{
    const char *recording = file_path(test, "never.db");
    struct child *memtrace = child_wait(
        test,
        child_start(test, WORDS(TEST_MEMTRACE, "--cgroup", path, "-d", "1", "-o", recording)));

    assert_int_equal(memtrace->status, 1);
    assert_contains(memtrace->err, path);
    assert_contains(memtrace->err, cause);
    assert_contains(memtrace->err, "cgroup v2");
    assert_int_equal(access(recording, F_OK), -1);
}

static void a_path_that_is_missing_or_no_cgroup_is_refused(struct test *test)
{
    expect_refusal(test, file_path(test, "missing"), "No such file");
    expect_refusal(test, test->directory, "no cgroup");
}

static void a_cgroup_v1_is_refused(struct test *test)
{
    const char *mount = file_path(test, "v1");
    /* A hierarchy without controllers, seen only in a mount namespace of its own. */
    const char *script = "mount -t cgroup -o none,name=memtrace-test none \"$1\" || exit 77\n"
                         "exec \"$0\" --cgroup \"$1\" -d 1 --no-record";

    assert_int_equal(mkdir(mount, 0755), 0);
    struct child *memtrace = child_wait(
        test, child_start(test, WORDS("unshare", "-m", "sh", "-c", script, TEST_MEMTRACE, mount)));
    if (memtrace->status == 77)
        test_skip("this kernel cannot mount a cgroup v1");
    assert_int_equal(memtrace->status, 1);
    assert_contains(memtrace->err, "is a cgroup v1");
    assert_contains(memtrace->err, "cgroup v2");
}

static void the_whole_machine_is_sampled_and_pid_1_and_memtrace_get_no_probes(struct test *test)
{
    if (!getenv("MEMTRACE_TEST_GUEST"))
        test_skip("samples every process, so it runs only under tools/guest");

    struct child *old = start_scenario(test, NULL, "at_length");
    test->heap = NULL;
    struct trace *trace = trace_many(test, WORDS("-a", "--faults", "-i", "500ms"));
    struct child *later = start_scenario(test, NULL, "at_length");
    run_and_stay(old);
    run_and_stay(later);
    trace_stop(trace, SIGINT);
    child_finish(test, old);
    child_finish(test, later);

    /* An emulator drops timer interrupts when its host is busy. */
    assert_time_is_right(trace, old, "at_length", 70);
    assert_time_is_right(trace, later, "at_length", 70);

    /* Windows have gone round by the time that a busy process has had one. */
    test->heap = "auto";
    busy_start(test, WORDS("--cache", "100"));
    trace = trace_many(test, WORDS("-a", "--budget", "50%", "-i", "500ms"));
    child_await(trace->memtrace, trace->json_path, "\"windowed\"", 3);
    trace_stop(trace, SIGINT);

    const json_t *processes = json_object_get(trace->summary, "processes");
    for (size_t i = 0; i < json_array_size(processes); i++) {
        int64_t pid = document_number(json_array_get(processes, i), "pid");

        if (pid == 1 || pid == trace->memtrace->pid)
            assert_string_equal(text_of(json_array_get(processes, i), "allocator"), "");
    }
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(old_new_and_short_lived_processes_are_sampled_and_no_others),
        TEST(stacks_are_labelled_with_process_cgroup_and_container),
        TEST(processes_are_ranked_by_cpu_and_by_growth),
        TEST(a_leaking_process_among_busy_ones_is_named_with_its_stack),
        TEST(the_processes_that_grow_are_scanned_in_turn),
        TEST(a_path_that_is_missing_or_no_cgroup_is_refused),
        TEST(a_cgroup_v1_is_refused),
        TEST(the_whole_machine_is_sampled_and_pid_1_and_memtrace_get_no_probes),
    };
    int status = tests_run(tests, COUNT_OF(tests));
    char *top = top_group();

    if (top && nftw(top, remove_group, 8, FTW_DEPTH | FTW_PHYS) && errno != ENOENT) {
        perror(top);
        status = 1;
    }
    free(top);
    return status;
}

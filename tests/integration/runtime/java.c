/* The frames and the memory of a JVM. MEMTRACE_TEST_JAVA names another `java` than the default. */
#include "tests/support/verdicts.h"

#include "process/live_image.h"
#include "process/proc.h"
#include "runtime/hotspot/vm_structs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB (1024LL * 1024)
#define ONLY_STACKS_SIZE "--min-size", "70008", "--max-size", "70008"
#define COMPILE_EARLY "-XX:CompileCommand=CompileThresholdScaling,JavaStacks*::*,0.02"
#define FIXED_HEAP "-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC"

static const char *const *java(struct test *test, const char *const *arguments)
{
    return test_join(test,
                     WORDS(getenv("MEMTRACE_TEST_JAVA") ?: "java", "-cp", TEST_TARGETS "/java"),
                     arguments);
}

static struct child *start_java(struct test *test, const char *const *arguments)
{
    struct child *target = child_start(test, java(test, arguments));

    target_await(target);
    return target;
}

/* For a target that has been resumed, and waits once more at its end. */
static void finish(struct trace *trace)
{
    target_await(trace->target);
    trace_await_intervals(trace, 1);
    trace_finish(trace);
}

static const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static json_t *all_stacks(const struct trace *trace, const char *view)
{
    const char *const *command =
        WORDS(TEST_MEMTRACE, "report", trace->recording, "--json", "--view", view, "-T", "100000");

    return json_object_get(document_parse(trace->test, command_output(trace->test, command)),
                           "stacks");
}

/* As JavaStacks prints it, which leaves out the calls below its own. */
static const char *java_trace_of(struct test *test, const json_t *stack)
{
    const char *text = "";
    const json_t *frame;
    size_t i;

    json_array_foreach(json_object_get(stack, "frames"), i, frame)
    {
        const char *function = text_at(frame, "function");

        if (!text_at(frame, "module") && !strstr(function, ".Unsafe."))
            text = test_format(test, "%s %s:%lld%s%s", function, text_at(frame, "file") ?: "null",
                               json_integer_value(json_object_get(frame, "line")), *text ? ";" : "",
                               text);
    }
    return text;
}

static void assert_traces_are_javas(const struct trace *trace, int64_t least)
{
    struct test *test = trace->test;
    const char *first = strstr(trace->output, "trace ");
    struct folded *expected = folded_parse(
        test, test_format(test, "%.*s", (int)(strstr(first, "waiting") - first), first));
    struct folded found = {0};
    const json_t *stack;
    size_t i;

    json_array_foreach(all_stacks(trace, "alloc"), i, stack)
    {
        assert_string_equal(text_at(stack, "ending"), "whole");
        *array_add(&found.lines) =
            (struct folded_line){test_format(test, "trace %s", java_trace_of(test, stack)),
                                 document_number(stack, "blocks")};
    }
    test_own(test, found.lines.items);
    array_each (line, &expected->lines)
        assert_sum(&found, line->stack, line->value);
    assert_sum(&found, "*", folded_sum(expected, "*"));
    assert_true(folded_sum(expected, "*") >= least);
}

/* Each round allocates three times or more. */
static void trace_stacks(struct test *test, const char *const *options, int64_t rounds)
{
    const char *const *command = java(
        test, test_join(test, options, WORDS("JavaStacks", test_format(test, "%" PRId64, rounds))));
    struct trace *trace = trace_start(test, command, WORDS("-i", "100ms", ONLY_STACKS_SIZE));

    finish(trace);
    assert_traces_are_javas(trace, 3 * rounds);
}

static void stacks_equal_javas_own_in_every_tier(struct test *test)
{
    trace_stacks(test, NULL, 8000);
}

static void stacks_equal_javas_own_under_other_options(struct test *test)
{
    test_is_long();
    trace_stacks(test, WORDS("-Xint"), 500);
    trace_stacks(test, WORDS("-XX:-TieredCompilation", "-Xbatch", "-Xshare:off"), 30000);
    trace_stacks(test, WORDS("-XX:+UseSerialGC", "-XX:+PreserveFramePointer"), 30000);
    trace_stacks(test, WORDS("-XX:+UseZGC"), 30000);
}

/* The rounds are few, so that the copies of all stacks fit in the ring. */
static void the_host_walks_a_jvm_in_a_container(struct test *test)
{
    struct child *outer = child_start(
        test,
        test_join(
            test, WORDS("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"),
            java(test, WORDS("-XX:-UsePerfData", "-Xbatch", COMPILE_EARLY, "JavaStacks", "80"))));

    target_await(outer);
    test_setenv(test, "MEMTRACE_WITHOUT", "kernel-walks");

    const char *children = command_output(
        test, WORDS("cat", test_format(test, "/proc/%d/task/%d/children", outer->pid, outer->pid)));
    struct child inner = {.pid = (pid_t)strtol(children, NULL, 10)};
    struct trace *trace = trace_attach(test, &inner, WORDS("-i", "100ms", ONLY_STACKS_SIZE));
    trace->target = outer;
    target_resume(outer);
    finish(trace);
    assert_traces_are_javas(trace, 3LL * 80);
}

static void samples_and_sleepers_reach_their_roots(struct test *test)
{
    test->heap = "off";

    struct trace *trace = trace_start(test, java(test, WORDS("JavaWork", "2000")),
                                      WORDS("-i", "100ms", "--cpu", "wall", "-F", "999"));
    finish(trace);

    struct folded *cpu = folded_export(trace, WORDS("--view", "cpu", "--thread", "java"));
    int64_t all = folded_sum(cpu, "*"), in_phases = 0;
    for (const char *const *phase =
             WORDS("calls", "dispatch", "objects", "intrinsics", "nativeCalls", "exceptions");
         *phase; phase++) {
        const char *pattern =
            test_format(test, "*;JavaMain;*;JavaWork.main;JavaWork.round;JavaWork.%s*", *phase);
        int64_t sum = folded_sum(cpu, pattern) -
                      folded_sum(cpu, test_format(test, "%s[skipped frames]*", pattern));

        assert_true(sum > 0);
        in_phases += sum;
    }
    if (100 * in_phases < 95 * all)
        test_fail("only %" PRId64 " of %" PRId64 " ns are in whole stacks", in_phases, all);
    assert_sum(cpu, "*;JavaWork.round;JavaWork.fibonacci*", 0);
    assert_true(folded_sum(cpu, "*;JavaWork.calls;JavaWork.fibonacci;JavaWork.fibonacci*") > 0);
    assert_true(folded_sum(cpu, "*;java.util.zip.Deflater.deflateBytesBytes;*;deflate*") > 0);
    folded_stack(folded_export(trace, WORDS("--view", "wall", "--thread", "sleeper")),
                 "*;start_thread;*;java.lang.Thread.run;*JavaWork.doze;"
                 "java.util.concurrent.locks.LockSupport.park;jdk.internal.misc.Unsafe.park;*");
}

static void an_unloaded_class_lends_its_name_to_no_other(struct test *test)
{
    struct trace *trace =
        trace_start(test, java(test, WORDS("-Xmx16m", "-XX:+UseSerialGC", "JavaChurn")),
                    WORDS("-i", "100ms", "--min-size", "70008", "--max-size", "71600"));
    size_t named = 0;

    finish(trace);

    struct folded *stacks = folded_view(trace, "alloc", "requested");
    array_each (line, &stacks->lines) {
        if (!text_matches(line->stack, "*;Plugin*.accept;JavaChurn.allocate;*"))
            continue;
        assert_int_equal(line->value,
                         70000 + 8 * strtol(strstr(line->stack, ";Plugin") + 7, NULL, 10));
        named++;
    }
    assert_true(named > 0);
    assert_sum(stacks, "*;JavaChurn.run;*;JavaChurn.allocate;*", 200 * 70000 + 8 * 200 * 201 / 2);
}

static void frames_serve_every_view_and_selection(struct test *test)
{
    struct trace *trace = trace_attach(test, start_java(test, WORDS("JavaGrowth", "classes")),
                                       WORDS("-i", "100ms", "--faults", "--mmap"));
    const char *rules = file_path(test, "rules");

    trace_await_rows(trace,
                     "SELECT count(*) > 0 FROM name WHERE text LIKE 'os::pd_commit_memory%'");
    trace_await_intervals(trace, 5);
    trace_stop(trace, SIGINT);
    for (const char *const *view = WORDS("live", "faults", "mmap"); *view; view++)
        assert_true(folded_sum(folded_view(trace, *view, "actual"),
                               "*;JavaGrowth.work;JavaGrowth.keepClass;*.defineClass1;*") > 0);

    int64_t served = folded_sum(folded_view(trace, "alloc", "actual"), "*;JavaGrowth.serve;*");
    assert_true(served > 0);
    assert_sum(folded_export(trace, WORDS("--view", "alloc", "--focus", "^JavaGrowth\\.serve$")),
               "*", served);
    file_write(rules, "leak:JavaGrowth.keepClass\n");
    assert_sum(folded_export(trace, WORDS("--view", "live", "--suppressions", rules)),
               "*keepClass*", 0);
    for (const char *const *format = WORDS("svg", "json"); *format; format++)
        assert_contains(command_output(test, WORDS(TEST_MEMTRACE, "export", trace->recording,
                                                   "--format", *format, "-o", "-")),
                        "JavaGrowth.keepClass");

    const char *out = file_path(test, "out");
    command_output(test, WORDS(TEST_MEMTRACE, "export", trace->recording, "--embed-names",
                               "--format", "jeprof", "-o", out));
    assert_contains(command_output(test, WORDS("jeprof", "--text", "--cum", out)),
                    " JavaGrowth.keepClass");
    command_output(
        test, WORDS(TEST_MEMTRACE, "export", trace->recording, "--format", "pprof", "-o", out));
    command_output(test, WORDS("zgrep", "-aq", "JavaGrowth.keepClass", out));
}

static void the_heap_and_the_code_cache_are_parts_of_rss(struct test *test)
{
    struct child *target = start_java(test, WORDS(FIXED_HEAP, "JavaStacks", "0"));
    json_t *report =
        document_parse(test, command_output(test, WORDS(TEST_MEMTRACE, "scan", "--json", "-p",
                                                        test_format(test, "%d", target->pid))));
    const char *smaps = file_read(test, test_format(test, "/proc/%d/smaps", target->pid));
    int64_t code = 0;

    for (const char *at = smaps; (at = strstr(at + 1, " rwxp "));)
        code += 1024 * text_number(at, "Rss:");
    assert_in_range(document_number(report, "scan.parts.java_heap"), 62 * MIB, 64 * MIB);
    assert_in_range(document_number(report, "scan.parts.code_cache"), code - MIB / 4,
                    code + MIB / 4);
    assert_true(document_number(report, "scan.parts.metaspace") > 0);
}

static struct trace *trace_growth(struct test *test, const char *const *arguments)
{
    test->heap = NULL;
    return trace_attach(test, start_java(test, arguments), WORDS("-i", "500ms"));
}

static void await_summary(struct trace *trace, const char *words)
{
    child_await(trace->memtrace, trace->json_path, words, SETTLED_INTERVALS);
    trace_stop(trace, SIGINT);
    assert_contains(diagnosis_text(trace->summary, "summary"), words);
    child_kill(trace->target);
}

static void assert_accused(const struct trace *trace, const char *pattern)
{
    struct folded *suspects = folded_view(trace, "leaks", "actual");

    assert_true(folded_sum(suspects, pattern) > 0);
    assert_sum(suspects, "*;JavaGrowth.serve;*", 0);
}

static void the_diagnosis_names_the_method_or_the_part(struct test *test)
{
    struct trace *inflaters = trace_growth(test, WORDS(FIXED_HEAP, "JavaGrowth", "inflaters"));
    struct trace *buffers = trace_growth(test, WORDS(FIXED_HEAP, "JavaGrowth", "buffers"));
    struct trace *objects = trace_growth(test, WORDS("-Xms1g", "JavaGrowth", "objects"));

    await_summary(objects, "mostly in the Java heap");
    assert_contains(diagnosis_text(objects->summary, "next"), "jcmd");
    assert_int_equal(folded_view(objects, "leaks", "actual")->lines.count, 0);
    await_summary(buffers,
                  "JavaGrowth.keepBuffer (JavaGrowth.java:29) are still held through [Java heap]");
    assert_contains(diagnosis_text(buffers->summary, "summary"),
                    "java.nio.ByteBuffer.allocateDirect");
    assert_accused(buffers, "*;JavaGrowth.keepBuffer;java.nio.ByteBuffer.allocateDirect;*");
    await_summary(inflaters, "They are allocated by inflate");
    assert_accused(inflaters, "*;JavaGrowth.keepInflater;JavaGrowth.unpack;*;inflate*");
}

static void growing_classes_are_metaspace(struct test *test)
{
    test_is_long();
    await_summary(trace_growth(test, WORDS(FIXED_HEAP, "JavaGrowth", "classes")),
                  "mostly in the JVM's metaspace");
}

/* Nothing in a running JVM looks at that number again. */
static void claim_version(const struct child *target, uint32_t version)
{
    struct process_image image;
    struct modules modules;
    struct error error;

    modules_init(&modules);
    assert_int_equal(image_open(target->pid, &modules, &image, &error), 0);

    struct scanned_memory_reader reader = scanned_memory_of(&image);
    int fd = proc_open(target->pid, "mem", O_WRONLY);
    array_each (file, &image.files) {
        struct vm_symbols symbols;

        if (!vm_symbols_find((struct loaded_file){file->module->object, file->bias}, &symbols))
            continue;

        struct vm_structs structs = vm_structs_read(&symbols, &reader.memory);
        off_t address = (off_t)vm_structs_get(&structs, "Abstract_VM_Version::_vm_major_version");
        assert_int_equal(pwrite(fd, &version, sizeof(version), address), sizeof(version));
        vm_structs_free(&structs);
    }
    close(fd);
    image_close(&image);
    modules_free(&modules);
}

static struct folded *stacks_of_unknown_jvm(struct test *test, const char *option)
{
    struct child *target = start_java(test, WORDS(option, "JavaStacks", "500"));

    claim_version(target, 99);

    struct trace *trace = trace_attach(test, target, WORDS("-i", "100ms", ONLY_STACKS_SIZE));
    target_resume(target);
    finish(trace);
    assert_contains(test_own(test, json_dumps(json_object_get(trace->summary, "notices"), 0)),
                    "those of HotSpot 17 and 21");
    return folded_view(trace, "alloc", "count");
}

static void an_unknown_jvm_has_no_whole_stack_without_frame_pointers(struct test *test)
{
    struct folded *stacks = stacks_of_unknown_jvm(test, "-XX:-PreserveFramePointer");

    array_each (line, &stacks->lines)
        if (!text_matches(line->stack, "[truncated]*"))
            assert_contains(line->stack, "[skipped frames]");
    assert_true(folded_sum(stacks, "*;JavaCalls::call_helper*;[skipped frames];*") > 0);

    stacks = stacks_of_unknown_jvm(test, "-XX:+PreserveFramePointer");
    assert_sum(stacks, "*[skipped frames]*", 0);
    assert_true(folded_sum(stacks, "*;JavaMain;*") >= 3LL * 500);
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST_IN(GLIBC_ATTACHED | GLIBC_LAUNCHED, stacks_equal_javas_own_in_every_tier),
        TEST(stacks_equal_javas_own_under_other_options),
        TEST(the_host_walks_a_jvm_in_a_container),
        TEST(samples_and_sleepers_reach_their_roots),
        TEST(an_unloaded_class_lends_its_name_to_no_other),
        TEST(frames_serve_every_view_and_selection),
        TEST(the_heap_and_the_code_cache_are_parts_of_rss),
        TEST(the_diagnosis_names_the_method_or_the_part),
        TEST(an_unknown_jvm_has_no_whole_stack_without_frame_pointers),
        TEST(growing_classes_are_metaspace),
    };

    return tests_run(tests, COUNT_OF(tests));
}

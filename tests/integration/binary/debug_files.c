/* A stripped program gets its names from --debug-dir or debuginfod, when traced or afterwards. */
#include "tests/support/harness.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define ORIGINAL (TEST_TARGETS "/names")
#define ALL_BYTES (101 + 102 + 103 + 104)

static const char *build_id(struct test *test)
{
    char *id = strstr(command_output(test, WORDS("readelf", "-n", ORIGINAL)), "Build ID: ");

    assert_non_null(id);
    id += strlen("Build ID: ");
    id[strcspn(id, "\n")] = '\0';
    return id;
}

static void put_debug_file(struct test *test, const char *program, const char *name)
{
    const char *path = file_path(test, name), *made = file_path(test, "made");

    command_output(test, WORDS("objcopy", "--only-keep-debug", program, made));
    command_output(test, WORDS("install", "-D", made, path));
}

static const char *build_id_name(struct test *test)
{
    const char *id = build_id(test);

    return test_format(test, "debug/.build-id/%.2s/%s.debug", id, id + 2);
}

static struct trace *trace_stripped(struct test *test, const char *const *options)
{
    const char *program = file_path(test, "names");

    command_output(test, WORDS("objcopy", "--strip-all", ORIGINAL, program));
    struct trace *trace = trace_start(test, WORDS(program, "everything"), options);
    trace_finish(trace);
    assert_int_equal(unlink(program), 0);
    return trace;
}

static struct folded *export_with(const struct trace *trace, const char *const *options)
{
    return folded_export(trace, test_join(trace->test, WORDS("--weight", "requested"), options));
}

static void assert_named(const struct folded *live)
{
    assert_sum(live, "_start;*;main;play;everything;host;inlined_outer;inlined_inner", 101);
    assert_sum(live, "*;everything;shop::cart::add_item*", 102);
    assert_sum(live, "*;everything;victim", 104);
}

static void assert_unnamed(const struct folded *live)
{
    assert_sum(live, "*;[names+0x*];[names+0x*]", ALL_BYTES);
}

static void a_recording_gets_its_names_later_and_is_not_changed(struct test *test)
{
    struct trace *trace = trace_stripped(test, NULL);
    const char *directory = file_path(test, "debug");
    const char *before = command_output(test, WORDS("cksum", trace->recording));

    put_debug_file(test, ORIGINAL, build_id_name(test));
    assert_int_equal(text_occurrences(trace->memtrace->err, "/names have no names"), 1);
    assert_contains(
        trace->memtrace->err,
        test_format(test, "(build id %s) and trace again, or use --debug-dir or --debuginfod\n",
                    build_id(test)));
    assert_named(export_with(trace, WORDS("--debug-dir", "/usr", "--debug-dir", directory)));
    assert_contains(command_output(test, WORDS(TEST_MEMTRACE, "report", trace->recording,
                                               "--debug-dir", directory, "--focus", "inlined_")),
                    test_format(test, "names.c:%d", (int)text_number(trace->output, "line")));
    assert_string_equal(command_output(test, WORDS("cksum", trace->recording)), before);
    assert_unnamed(export_with(trace, NULL));
}

/* The files of a recording from the other CPU differ from ours in their machine type. */
static void a_debug_file_of_another_cpu_gives_its_names(struct test *test)
{
    struct trace *trace = trace_stripped(test, NULL);
    Elf64_Ehdr header;

    put_debug_file(test, ORIGINAL, build_id_name(test));

    int fd = open(file_path(test, build_id_name(test)), O_RDWR | O_CLOEXEC);
    assert_int_equal(pread(fd, &header, sizeof(header), 0), sizeof(header));
    header.e_machine = header.e_machine == EM_AARCH64 ? EM_X86_64 : EM_AARCH64;
    assert_int_equal(pwrite(fd, &header, sizeof(header), 0), sizeof(header));
    close(fd);
    assert_named(export_with(trace, WORDS("--debug-dir", file_path(test, "debug"))));
}

static void a_plain_file_is_found_by_its_build_id(struct test *test)
{
    const char *const *options = WORDS("--debug-dir", file_path(test, "debug"));

    put_debug_file(test, ORIGINAL, "debug/any name");
    put_debug_file(test, target_path(test, "entries"), "debug/names.debug");
    command_output(test, WORDS("objcopy", "--strip-all", ORIGINAL, file_path(test, "debug/names")));
    command_output(test, WORDS("mkfifo", file_path(test, "debug/fifo")));
    assert_named(export_with(trace_stripped(test, NULL), options));
    assert_named(export_with(trace_stripped(test, options), NULL));
}

static void another_programs_file_under_the_right_name_is_not_believed(struct test *test)
{
    put_debug_file(test, target_path(test, "entries"), build_id_name(test));

    const char *const *options = WORDS("--debug-dir", file_path(test, "debug"));
    struct trace *trace = trace_stripped(test, options);
    assert_unnamed(export_with(trace, options));
    assert_contains(trace->memtrace->err, "and trace again, or use --debuginfod\n");
}

/* Answers each request with the file of that path under "served", and logs it. */
static const char server[] =
    "import functools, http.server as h, sys\n"
    "handler = functools.partial(h.SimpleHTTPRequestHandler, directory=sys.argv[1])\n"
    "server = h.HTTPServer(('127.0.0.1', 0), handler)\n"
    "print('port', server.server_port, 'ready', flush=True)\n"
    "server.serve_forever()\n";

static struct child *serve(struct test *test, const char *program)
{
    put_debug_file(test, program, test_format(test, "served/buildid/%s/debuginfo", build_id(test)));

    struct child *child =
        child_start(test, WORDS("/usr/bin/python3", "-c", server, file_path(test, "served")));
    child_await(child, child->out_path, "ready", 1);
    test_setenv(test, "DEBUGINFOD_URLS",
                test_format(test, "http://127.0.0.1:%d",
                            (int)text_number(file_read(test, child->out_path), "port")));
    test_setenv(test, "DEBUGINFOD_CACHE_PATH", file_path(test, "cache"));
    test_setenv(test, "no_proxy", "127.0.0.1");
    return child;
}

static void debuginfod_is_asked_only_on_request(struct test *test)
{
    struct child *child = serve(test, ORIGINAL);
    struct trace *trace = trace_stripped(test, NULL);

    assert_unnamed(export_with(trace, WORDS("--debug-dir", file_path(test, "served"))));
    assert_int_equal(file_occurrences(child->err_path, "GET "), 0);
    assert_named(export_with(trace, WORDS("--debuginfod")));
    assert_int_equal(file_occurrences(child->err_path, build_id(test)), 1);
}

static void debuginfod_names_a_trace_as_it_runs(struct test *test)
{
    serve(test, ORIGINAL);
    assert_named(export_with(trace_stripped(test, WORDS("--debuginfod")), NULL));
}

static void a_server_that_sends_another_file_is_not_believed(struct test *test)
{
    serve(test, target_path(test, "entries"));
    struct trace *trace = trace_stripped(test, WORDS("--debuginfod"));

    assert_unnamed(export_with(trace, NULL));
    assert_contains(trace->memtrace->err, "it sent another file");
}

static void assert_refused(struct test *test, const char *option, const char *cause)
{
    struct child *child =
        child_wait(test, child_start(test, WORDS(TEST_MEMTRACE, "report", "x.db", option)));

    assert_int_equal(child->status, 1);
    assert_contains(child->err, cause);
}

static void a_search_that_cannot_work_is_an_error(struct test *test)
{
    test_setenv(test, "DEBUGINFOD_URLS", "");
    assert_refused(test, "--debuginfod", "set DEBUGINFOD_URLS");
    assert_refused(test, "--debug-dir=Makefile", "Makefile: Not a directory");
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(a_recording_gets_its_names_later_and_is_not_changed),
        TEST(a_debug_file_of_another_cpu_gives_its_names),
        TEST(a_plain_file_is_found_by_its_build_id),
        TEST(another_programs_file_under_the_right_name_is_not_believed),
        TEST(debuginfod_is_asked_only_on_request),
        TEST(debuginfod_names_a_trace_as_it_runs),
        TEST(a_server_that_sends_another_file_is_not_believed),
        TEST(a_search_that_cannot_work_is_an_error),
    };

    return tests_run(tests, COUNT_OF(tests));
}

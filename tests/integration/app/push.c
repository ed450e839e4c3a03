/* --push, against a stand-in that checks Pyroscope's documented protocol. */
#include "tests/support/scrape.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static void behave(struct test *test, const char *how)
{
    file_write(file_path(test, "next"), how);
    assert_int_equal(rename(file_path(test, "next"), file_path(test, "behaviour")), 0);
}

static void await_answers(struct test *test, struct pyroscope server, const char *answer,
                          size_t times)
{
    child_await(server.child, server.child->out_path,
                test_format(test, "\"answer\": \"%s\"", answer), times);
}

static const char *field(const json_t *request, const char *name)
{
    const char *text = json_string_value(json_object_get(request, name));

    return text ? text : "";
}

/* Checks that each interval came once and in order, and gives the files. */
static const char *const *accepted(const struct trace *trace, struct pyroscope server,
                                   const char *kind)
{
    struct test *test = trace->test;
    const char *const *files = NULL;
    const char *until = NULL;
    size_t index, count = 0;
    json_t *requests = document_lines(test, server.child->out_path), *request;

    json_array_foreach(requests, index, request)
    {
        if (strcmp(field(request, "kind"), kind) || !*field(request, "file"))
            continue;
        if (until)
            assert_string_equal(field(request, "from"), until);
        until = field(request, "until");
        assert_in_range(time(NULL) - text_number(until, ""), 0, 600);
        files = test_join(test, files, WORDS(field(request, "file")));
        count++;
    }
    assert_int_equal(count, file_occurrences(trace->json_path, "\n"));
    return files;
}

static const json_t *first_request(struct test *test, struct pyroscope server)
{
    return json_array_get(document_lines(test, server.child->out_path), 1);
}

static void intervals_add_up_through_an_outage(struct test *test)
{
    struct pyroscope server = pyroscope_start(test);
    struct trace *trace =
        trace_start(test, WORDS(awkward_target(test, "history"), "two_phases"),
                    WORDS("-i", "300ms", "--listen", "0", "--push", server.url, "--push-label",
                          "env=a b&c", "--push-label", "zone=\xc3\xa9=1", "--push-tenant", "team-1",
                          "--push-auth-file", secret_file(test, "Aladdin:open sesame\r\n")));

    target_await(trace->target);
    await_answers(test, server, "200", 2);
    behave(test, "503");
    await_answers(test, server, "503", 1);
    target_resume(trace->target);
    behave(test, "hang-up");
    await_answers(test, server, "hang-up", 1);
    metric_await(trace, "memtrace_push_queue_profiles", 3);
    assert_true(page_metric(test, page_get(trace, "/metrics"), "memtrace_push_failing") == 1);
    behave(test, "");
    child_await(trace->memtrace, trace->memtrace->err_path, "works again", 1);
    trace_finish(trace);

    assert_int_equal(text_occurrences(trace->memtrace->err, "cannot push"), 1);
    assert_null(strstr(trace->memtrace->err, "not pushed"));
    accepted(trace, server, "cpu");

    const char *const *heaps = accepted(trace, server, "heap");
    const char *top = pprof_top(test, "alloc_objects", heaps);
    assert_int_equal(pprof_top_flat(top, "early"), 10);
    assert_int_equal(pprof_top_flat(top, "late"), 3);
    while (heaps[1])
        heaps++;
    assert_int_equal(pprof_top_flat(pprof_top(test, "inuse_objects", heaps), "early"), 10 - 4);

    const json_t *request = first_request(test, server);
    if (!text_matches(field(request, "name"), "a_b__c_d_*{env=a b&c,zone=\xc3\xa9=1}"))
        test_fail("the name is %s", field(request, "name"));
    assert_string_equal(field(request, "tenant"), "team-1");
    assert_string_equal(field(request, "authorization"), "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==");
}

static void cpu_samples_add_up_to_the_recording(struct test *test)
{
    struct pyroscope server = pyroscope_start(test);
    struct child *busy = busy_start(test, WORDS("--cache", "100"));

    test->heap = "off";

    struct trace *trace =
        trace_attach(test, busy,
                     WORDS("-i", "300ms", "-d", "700ms", "--push-name", "shop/api", "--push",
                           test_format(test, "%s/ingest/", server.url)));
    trace->target = NULL;
    child_wait(test, trace->memtrace);

    int64_t samples = folded_sum(folded_view(trace, "cpu", "count"), "*");
    assert_true(samples > 0);
    assert_int_equal(
        text_number(pprof_top(test, "samples", accepted(trace, server, "cpu")), "% of "), samples);
    assert_int_equal(file_occurrences(server.child->out_path, "\"heap\""), 0);
    assert_string_equal(field(first_request(test, server), "name"), "shop/api{}");
}

/* These stacks are more than a profile may have, and take more bytes than a burst. */
static void a_profile_beyond_the_servers_limits_arrives_in_parts(struct test *test)
{
    const int64_t stacks = 60000;
    struct pyroscope server = pyroscope_start(test);
    const char *const *files = NULL;
    const char *moment = NULL;
    json_t *request;
    size_t index;

    test_setenv(test, "AMOUNT", test_format(test, "%ld", stacks));

    struct trace *trace = trace_start(test, WORDS(target_path(test, "volume"), "many_stacks"),
                                      WORDS("-i", "1h", "--cpu", "off", "--push", server.url));
    trace_finish(trace);
    assert_null(strstr(trace->memtrace->err, "not pushed"));

    json_t *requests = document_lines(test, server.child->out_path);
    json_array_foreach(requests, index, request)
    {
        if (!*field(request, "file"))
            continue;
        files = test_join(test, files, WORDS(field(request, "file")));
        moment = moment ? moment : field(request, "unix_ms");
        assert_string_equal(field(request, "unix_ms"), moment);
    }
    assert_non_null(files);
    assert_true(trace_total(trace, "live_blocks") >= stacks);
    assert_int_equal(text_number(pprof_top(test, "inuse_objects", files), "% of "),
                     trace_total(trace, "live_blocks"));
}

static void a_bad_server_costs_neither_secrets_nor_the_recording(struct test *test)
{
    struct pyroscope server = pyroscope_start(test);

    behave(test, "307");

    struct trace *trace = trace_start(test, WORDS(target_path(test, "history"), "two_phases"),
                                      WORDS("-i", "200ms", "--push", server.url, "--push-auth-file",
                                            secret_file(test, "hunter2\n")));
    await_answers(test, server, "307", 3);
    behave(test, "401");
    await_answers(test, server, "401", 1);
    behave(test, "stall");
    await_answers(test, server, "stall", 1);
    target_resume(trace->target);
    trace_await_intervals(trace, 2);
    trace_finish(trace);
    assert_ledger(trace);

    const char *messages = trace->memtrace->err;
    assert_int_equal(text_occurrences(messages, "redirects are not followed"), 1);
    assert_int_equal(text_occurrences(messages, "check --push-auth-file"), 1);
    assert_contains(messages, test_format(test, "%1$zu of %1$zu profiles were not pushed",
                                          2 * file_occurrences(trace->json_path, "\n")));
    /* The end did not wait for the request's own time-out, after which it would have come again. */
    assert_int_equal(file_occurrences(server.child->out_path, "\"stall\""), 1);
    assert_int_equal(file_occurrences(server.child->out_path, "\"400\""), 0);
    assert_string_equal(field(first_request(test, server), "authorization"), "Bearer hunter2");
    assert_null(strstr(messages, "hunter2"));
    assert_int_equal(
        child_wait(test, child_start(test, WORDS("grep", "-q", "hunter2", trace->recording)))
            ->status,
        1);
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(intervals_add_up_through_an_outage),
        TEST(cpu_samples_add_up_to_the_recording),
        TEST(a_profile_beyond_the_servers_limits_arrives_in_parts),
        TEST(a_bad_server_costs_neither_secrets_nor_the_recording),
    };

    return tests_run(rows, COUNT_OF(rows));
}

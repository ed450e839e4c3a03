/* --listen, read by curl, `go tool pprof` and Prometheus, and by clients that misbehave. */
#include "app/serve/address.h"
#include "tests/support/scrape.h"

#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TOKEN "0123456789abcdef-token"
#define LISTEN "--listen", "0"

static struct trace *serve_history(struct test *test, const char *const *options)
{
    struct trace *trace = trace_start(test, WORDS(awkward_target(test, "history"), "two_phases"),
                                      test_join(test, WORDS(LISTEN), options));

    target_await(trace->target);
    return trace;
}

static int connect_to(const struct trace *trace)
{
    union address address;
    struct error error;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    assert_int_equal(address_parse(listen_address(trace->test, trace->memtrace), &address, &error),
                     0);
    assert_int_equal(connect(fd, &address.any, sizeof(address.v4)), 0);
    return fd;
}

static int ask(const struct trace *trace, const char *path)
{
    const char *text = test_format(trace->test, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", path);
    int fd = connect_to(trace);

    assert_int_equal(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
    return fd;
}

/* Reads a successful answer to its end, and gives a file with its body. */
static const char *receive(struct test *test, int fd)
{
    const char *path = file_path(test, test_format(test, "%u.body", ++test->files));
    FILE *in = fdopen(fd, "r"), *out = fopen(path, "we");
    char line[256] = "";

    assert_non_null(fgets(line, sizeof(line), in));
    assert_string_equal(line, "HTTP/1.1 200 OK\r\n");
    while (fgets(line, sizeof(line), in) && strcmp(line, "\r\n"))
        continue;
    for (int byte; (byte = fgetc(in)) != EOF;)
        fputc(byte, out);
    fclose(in);
    fclose(out);
    return path;
}

static bool is_readable(int fd, int patience_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, patience_ms) > 0;
}

static void assert_page(struct page page, int status, const char *words)
{
    assert_contains(page.text, words);
    assert_int_equal(page.status, status);
}

static void heap_profiles_are_fresh_and_exact(struct test *test)
{
    struct trace *trace = serve_history(test, WORDS("-i", "1h"));
    int change = ask(trace, "/debug/pprof/heap?seconds=3600");

    assert_true(text_matches(listen_url(trace, ""), "http://127.0.0.1:*"));
    assert_page(page_get(trace, "/"), 503, "the first interval of 3600 s has not ended");
    assert_page(page_get(trace, "/debug/pprof/"), 200, "href=\"/debug/pprof/allocs\"");

    const char *top =
        pprof_top(test, "inuse_objects", WORDS(listen_url(trace, "/debug/pprof/heap")));
    assert_int_equal(pprof_top_flat(top, "early"), 10);
    assert_null(strstr(top, "Duration"));

    assert_page(page_get(trace, "/debug/pprof/scan/heap"), 404, "--scan auto");

    target_resume(trace->target);
    child_await(trace->target, trace->target->out_path, "done\n", 1);

    const char *allocs = page_get(trace, "/debug/pprof/allocs").path;
    struct page metrics = page_get(trace, "/metrics");
    trace_finish(trace);
    top = pprof_top(test, "alloc_space", WORDS(allocs));
    assert_int_equal(pprof_top_flat(top, "early") + pprof_top_flat(top, "late"),
                     ledger_total(trace, "alloc", "actual"));
    assert_int_equal(page_metric(test, metrics, "memtrace_heap_live_bytes"),
                     ledger_total(trace, "live", "actual"));
    assert_int_equal(page_metric(test, metrics, "memtrace_heap_live_high_bytes"),
                     ledger_total(trace, "live", "actual"));
    assert_int_equal(page_metric(test, metrics, "memtrace_heap_frees_total"), 4);
    assert_int_equal(page_metric(test, metrics, "memtrace_leak_suspects"), 0);
    assert_int_equal(page_metric(test, metrics, "memtrace_heap_estimated"), 0);
    assert_int_equal(page_metric(test, metrics, "memtrace_leak_unexplained_bytes_per_second"), 0);
    assert_int_equal(page_metric(test, metrics, "memtrace_heap_mode{mode=\"exact\"}"), 1);

    /* The end of the run has cut the hour short. */
    const char *difference = receive(test, change);
    top = pprof_top(test, "inuse_objects", WORDS(difference));
    assert_contains(top, "Duration");
    assert_int_equal(pprof_top_flat(top, "early"), -4);
    assert_int_equal(pprof_top_flat(top, "late"), 3);
    top = pprof_top(test, "alloc_objects", WORDS(difference));
    assert_int_equal(pprof_top_flat(top, "early"), 0);
    assert_int_equal(pprof_top_flat(top, "late"), 3);
}

static int64_t allocated_so_far(const struct trace *trace, int64_t before, const char **top)
{
    *top = pprof_top(trace->test, "alloc_objects", WORDS(listen_url(trace, "/debug/pprof/allocs")));

    int64_t total = text_number(*top, "% of ");
    assert_in_range(total, before, INT64_MAX);
    return total;
}

static void the_last_scan_is_served(struct test *test)
{
    struct child *target = child_start(test, WORDS(target_path(test, "losses"), "many"));

    target_await(target);
    test->heap = "auto";

    struct trace *trace = trace_attach(test, target, WORDS(LISTEN, "-i", "100ms"));
    for (uint64_t deadline = 0; page_get(trace, "/debug/pprof/scan/lost").status == 503;
         usleep(100000))
        test_wait(&deadline, "a whole scan");
    assert_contains(pprof_top(test, "0", WORDS(listen_url(trace, "/debug/pprof/scan/lost"))),
                    " of 1000");
    assert_int_equal(page_get(trace, "/debug/pprof/scan/heap").status, 200);
    assert_page(page_get(trace, "/debug/pprof/scan/holders?seconds=1"), 400, "leave out seconds");
    assert_int_equal(page_metric(test, page_get(trace, "/metrics"), "memtrace_scan_lost_blocks"),
                     1000);
}

static void a_busy_process_gives_cpu_and_marked_estimates(struct test *test)
{
    struct child *busy = busy_start(test, WORDS("--cache", "100"));
    const char *top;

    test->heap = "windowed";

    struct trace *trace = trace_attach(test, busy, WORDS(LISTEN, "-i", "1h"));
    int64_t before = allocated_so_far(trace, 0, &top);
    /* A first window gives only shares, whose sum is no count. */
    if (strstr(top, "ppm"))
        before = 0;
    top = pprof_top(test, "samples", WORDS(listen_url(trace, "/debug/pprof/profile?seconds=2")));
    assert_in_range(text_number(top, "Duration: "), 2, 4);
    assert_in_range(text_number(top, "% of "), 1, 5 * 99);
    for (uint64_t deadline = 0; allocated_so_far(trace, before, &top) == before;)
        test_wait(&deadline, "a window");
    assert_true(pprof_top_flat(top, "churn_a") > 0);
    assert_contains(top, "estimates: the heap was traced in windows");

    struct page metrics = page_get(trace, "/metrics");
    assert_int_equal(page_metric(test, metrics, "memtrace_heap_estimated"), 1);
    assert_null(strstr(metrics.text, "memtrace_heap_peak_bytes"));
    assert_true(page_metric(test, metrics, "memtrace_cpu_seconds_total") > 0);
    trace_stop(trace, SIGTERM);
}

static void a_leak_shows_in_the_metrics(struct test *test)
{
    struct child *busy =
        busy_start(test, WORDS("--cache", "100", "--rate", "20000", "--leak", "10"));
    struct trace *trace = trace_attach(test, busy, WORDS(LISTEN, "-i", "500ms"));

    trace_await_intervals(trace, 4);
    metric_await(trace, "memtrace_leak_suspects", 1);
    metric_await(trace, "memtrace_leak_bytes_per_second", 1);
    metric_await(trace, "memtrace_leak_judged_processes", 1);
    trace_stop(trace, SIGTERM);
}

static void allocations_never_fall_when_processes_are_forgotten(struct test *test)
{
    const char *script = test_format(test, "%s temporaries; echo left; read line; exit 0",
                                     target_path(test, "history"));
    struct trace *trace = trace_launch(test, WORDS("sh", "-c", script),
                                       WORDS(LISTEN, "--follow", "-i", "100ms", "--keep", "300ms"));
    const char *top;

    target_await(trace->target);
    trace_await_intervals(trace, 2);
    target_resume(trace->target);
    child_await(trace->target, trace->target->out_path, "done\n", 1);

    int64_t total = allocated_so_far(trace, 200, &top);
    /* Its stacks are idle, so on a slow machine they can be forgotten by now. */
    assert_true(pprof_top_flat(top, "fleeting") == 100 ||
                pprof_top_flat(top, "[forgotten]") >= 100);
    assert_int_equal(page_metric(test, page_get(trace, "/metrics"), "memtrace_processes"), 2);

    const char *children = file_read(
        test, test_format(test, "/proc/%1$d/task/%1$d/children",
                          (int)text_number(file_read(test, trace->memtrace->err_path), "(pid ")));
    assert_int_equal(kill((pid_t)text_number(children, ""), SIGKILL), 0);
    for (uint64_t deadline = 0;
         page_metric(test, page_get(trace, "/metrics"), "memtrace_processes") != 1 ||
         pprof_top_flat(top, "fleeting") || pprof_top_flat(top, "[forgotten]") < 200;
         test_wait(&deadline, "--keep"))
        total = allocated_so_far(trace, total, &top);
    assert_in_range(pprof_top_flat(top, "[forgotten]"), 200, total);
    trace_finish(trace);
}

/* Gives its address. */
static const char *start_prometheus(struct test *test, const char *target, const char *token_file)
{
    static const char label[] = "msg=\"Listening on\" address=";
    const char *config = file_path(test, "prometheus.yml");

    file_write(config, test_format(test,
                                   "scrape_configs:\n"
                                   "  - job_name: memtrace\n"
                                   "    scrape_interval: 1s\n"
                                   "    authorization:\n"
                                   "      credentials_file: %s\n"
                                   "    static_configs:\n"
                                   "      - targets: ['%s']\n",
                                   token_file, target));

    struct child *child =
        child_start(test, WORDS("prometheus", "--config.file", config, "--web.listen-address",
                                "127.0.0.1:0", "--storage.tsdb.path", file_path(test, "tsdb")));
    child_await(child, child->err_path, "Server is ready", 1);
    child_await(child, child->err_path, label, 1);

    const char *address = strstr(file_read(test, child->err_path), label) + strlen(label);
    return test_format(test, "%.*s", (int)strcspn(address, " \n"), address);
}

static void prometheus_scrapes_with_the_token(struct test *test)
{
    const char *token_file = secret_file(test, TOKEN "\n");
    struct trace *trace = serve_history(test, WORDS("--token-file", token_file, "-i", "500ms"));
    const char *url = listen_url(trace, "/metrics"),
               *address = listen_address(test, trace->memtrace);
    const char *query = test_format(test, "http://%s/api/v1/query?query=%s",
                                    start_prometheus(test, address, token_file),
                                    "memtrace_process_heap_live_bytes");

    assert_page(page_fetch(test, WORDS("curl", url)), 401, "--token-file");
    assert_page(page_fetch(test, WORDS("curl", url, "-u", test_format(test, "x:%sx", TOKEN))), 401,
                "token");
    assert_page(page_fetch(test, WORDS("curl", url, "-u", test_format(test, "%s:", TOKEN))), 401,
                "token");
    assert_page(page_fetch(test, WORDS("curl", url, "--oauth2-bearer", "0123")), 401, "token");

    const char *heap = test_format(test, "http://me:" TOKEN "@%s/debug/pprof/heap", address);
    int64_t live = pprof_top_flat(pprof_top(test, "inuse_space", WORDS(heap)), "early");
    assert_in_range(live, 10 * 1000, 10 * 1024);

    /* --anyauth asks without the token first, as a browser does. */
    struct page page =
        page_fetch(test, WORDS("curl", url, "--anyauth", "-u", test_format(test, ":%s", TOKEN),
                               "-H", "Host: a.example"));
    assert_page(page, 200, "memtrace_losses_total{kind=\"blocks\"} 0\n");
    command_output(test, WORDS("sh", "-c", "promtool check metrics < \"$0\"", page.path));

    const char *value = test_format(test, ",\"%d\"]", (int)live);
    for (uint64_t deadline = 0;
         !strstr((page = page_fetch(test, WORDS("curl", query))).text, value);
         test_wait(&deadline, "a scrape"))
        usleep(300000);
    assert_contains(page.text, "\"name\":\"a\\\"b\\\\{c=d}\\\\x0a\\\\xff\"");
    trace_stop(trace, SIGTERM);
    assert_null(strstr(trace->memtrace->err, TOKEN));
}

static void many_processes_give_few_series(struct test *test)
{
    test->heap = "off";

    struct trace *trace = trace_launch(
        test, WORDS("sh", "-c", "exec 3<&0; for i in $(seq 59); do cat <&3 & done; echo up; wait"),
        WORDS(LISTEN, "--follow", "-i", "200ms"));
    child_await(trace->target, trace->target->out_path, "up\n", 1);
    trace_await_intervals(trace, 2);
    metric_await(trace, "memtrace_processes", 60);

    struct page page = page_get(trace, "/metrics");
    assert_int_equal(text_occurrences(page.text, "memtrace_process_resident_bytes{"), 50);
    assert_int_equal(page_metric(test, page, "memtrace_processes_unlisted"), 10);
    assert_null(strstr(page.text, "memtrace_heap_live_bytes"));
    assert_page(page_get(trace, "/debug/pprof/heap"), 404, "--heap auto");
    trace_finish(trace);
}

static void the_report_leaves_the_recording_safe(struct test *test)
{
    struct trace *trace = serve_history(test, WORDS("-i", "200ms"));

    trace_await_intervals(trace, 2);
    assert_page(page_get(trace, "/"), 200, "<html");
    /* If that had cost the writer its lock, sqlite3 would clear the log away as it leaves. */
    command_output(test, WORDS("sqlite3", trace->recording, "SELECT count(*) FROM epoch"));
    assert_int_equal(access(test_format(test, "%s-wal", trace->recording), F_OK), 0);
    target_resume(trace->target);
    trace_finish(trace);
    assert_ledger(trace);
}

static void assert_threads_block_signals(struct test *test, pid_t pid)
{
    glob_t found;

    assert_int_equal(glob(test_format(test, "/proc/%d/task/*/status", pid), 0, NULL, &found), 0);
    assert_true(found.gl_pathc > 16);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *status = file_read(test, found.gl_pathv[i]);
        uint64_t blocked = strtoull(strstr(status, "SigBlk:") + strlen("SigBlk:"), NULL, 16);

        assert_true(text_number(status, "\nPid:\t") == pid || blocked >> (SIGTERM - 1) & 1);
    }
    globfree(&found);
}

static void bad_requests_are_refused(struct test *test)
{
    static const char *const bad_seconds[] = {"0", "-1", "", "1.5", "3601", "99999999999999999999"};
    struct trace *trace = serve_history(test, WORDS("-i", "200ms", "--cpu", "off"));
    const char *const *get = WORDS("curl", listen_url(trace, "/metrics"));

    trace_await_intervals(trace, 2);
    assert_page(page_get(trace, "/debug/pprof/profile"), 404, "--cpu off");
    assert_page(page_get(trace, "/debug/pprof/goroutine"), 404, "no such page");
    for (size_t i = 0; i < COUNT_OF(bad_seconds); i++)
        assert_page(
            page_get(trace, test_format(test, "/debug/pprof/heap?seconds=%s", bad_seconds[i])), 400,
            "from 1 to 3600");
    assert_page(page_fetch(test, test_join(test, get, WORDS("-H", "Host: localhost.example"))), 403,
                "loopback");
    assert_page(page_fetch(test, test_join(test, get, WORDS("-X", "POST"))), 405, "GET");
    assert_page(page_fetch(test, test_join(test, get, WORDS("-X", "GET", "-d", "a"))), 413, "body");

    int fd = ask(trace, test_format(test, "/%040000d", 0));
    char answer[16] = "";
    if (read(fd, answer, sizeof(answer) - 1) > 0) /* or it was reset, with the rest unread */
        assert_contains(answer, " 414 ");
    close(fd);
    assert_page(page_fetch(test, get), 200, "memtrace_build_info");
    trace_stop(trace, SIGTERM);
}

static void slow_and_many_clients_hold_nothing_up(struct test *test)
{
    struct trace *trace = serve_history(test, WORDS("-i", "200ms"));
    int dripping = connect_to(trace), waiting[17], silent[20];
    size_t refused = 0, closed = 0;

    for (size_t i = 0; i < COUNT_OF(waiting); i++)
        waiting[i] = ask(trace, "/debug/pprof/profile?seconds=3600");
    for (uint64_t deadline = 0; !refused; test_wait(&deadline, "a refusal"))
        for (size_t i = 0; i < COUNT_OF(waiting); i++)
            refused += is_readable(waiting[i], 0);
    assert_int_equal(refused, 1);
    assert_page(page_get(trace, "/debug/pprof/heap"), 503, "16 profiles");
    assert_page(page_get(trace, "/metrics"), 200, "memtrace_build_info");
    trace_await_intervals(trace, 2);
    assert_threads_block_signals(test, trace->memtrace->pid);

    /* With the 16 that wait, these are over a peer's 32. */
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        silent[i] = connect_to(trace);
    assert_true(is_readable(silent[COUNT_OF(silent) - 1], 4000));
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        closed += is_readable(silent[i], 0);
    assert_in_range(closed, 4, 8);
    trace_await_intervals(trace, 2);

    for (size_t i = 0; i < COUNT_OF(waiting); i++)
        close(waiting[i]);
    for (uint64_t deadline = 0; !is_readable(dripping, 200); test_wait(&deadline, "the time-out"))
        send(dripping, "G", 1, MSG_NOSIGNAL);
    close(dripping);
    for (size_t i = 0; i < COUNT_OF(silent); i++)
        close(silent[i]);
    assert_int_equal(page_get(trace, "/debug/pprof/heap").status, 200);
    trace_stop(trace, SIGTERM);
}

static void requests_end_an_epoch_a_second(struct test *test)
{
    uint64_t began = clock_now_ns();
    struct trace *trace = serve_history(test, WORDS("-i", "1h"));

    for (int i = 0; i < 8; i++)
        receive(test, ask(trace, "/debug/pprof/heap"));

    /* Four may come at once. Each has waited for an epoch, and at most two a second end anyway. */
    double epochs = page_metric(test, page_get(trace, "/metrics"), "memtrace_epochs_total");
    double seconds = (double)(clock_now_ns() - began) / NS_PER_S;
    assert_in_range(epochs, 8, 4 + 3 * seconds);
    trace_stop(trace, SIGTERM);
}

/* The namespace has no link to the outside. */
static void other_addresses_need_a_token(struct test *test)
{
    static const char script[] = "PATH=$PATH:/usr/sbin; ip link set lo up && "
                                 "ip address add 192.0.2.1/32 dev lo && exec \"$@\"";
    const char *const *isolated =
        WORDS("unshare", "--net", "sh", "-c", script, "sh", TEST_MEMTRACE, "--no-record", "-q");
    const char *const *command = WORDS("--", "cat");
    const char *const *open = test_join(test, isolated, WORDS("--listen", "192.0.2.1:6060"));
    struct child *child = child_wait(test, child_start(test, test_join(test, open, command)));

    assert_int_equal(child->status, 2);
    assert_contains(child->err, "needs a token");

    const char *const *weak =
        test_join(test, open, WORDS("--token-file", secret_file(test, "abc")));
    child = child_wait(test, child_start(test, test_join(test, weak, command)));
    assert_int_equal(child->status, 1);
    assert_contains(child->err, "fewer than 16");

    open = test_join(test, open, WORDS("--token-file", secret_file(test, TOKEN)));
    child = child_start(test, test_join(test, open, command));
    assert_string_equal(listen_address(test, child), "192.0.2.1:6060");

    const char *const *get = WORDS("nsenter", "--net", "-t", test_format(test, "%d", child->pid),
                                   "curl", "http://192.0.2.1:6060/");
    assert_page(page_fetch(test, get), 401, "token");
    assert_page(page_fetch(test, test_join(test, get, WORDS("--oauth2-bearer", TOKEN))), 404,
                "start memtrace with -o FILE");
    child_finish(test, child);
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(heap_profiles_are_fresh_and_exact),
        TEST(the_last_scan_is_served),
        TEST(a_busy_process_gives_cpu_and_marked_estimates),
        TEST(a_leak_shows_in_the_metrics),
        TEST(allocations_never_fall_when_processes_are_forgotten),
        TEST(prometheus_scrapes_with_the_token),
        TEST(many_processes_give_few_series),
        TEST(the_report_leaves_the_recording_safe),
        TEST(bad_requests_are_refused),
        TEST(slow_and_many_clients_hold_nothing_up),
        TEST(requests_end_an_epoch_a_second),
        TEST(other_addresses_need_a_token),
    };

    return tests_run(rows, COUNT_OF(rows));
}

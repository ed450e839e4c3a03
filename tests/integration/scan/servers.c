/* Scans of real programs under load, each with a leak that a preloaded library has planted. */
#include "process/proc.h"
#include "scan/scanner.h"
#include "tests/support/harness.h"
#include "tests/targets/planted.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A stale pointer keeps a pair of planted blocks reachable. So does any number that looks like an
 * address, and many do in a program that is not position-independent, whose heap is below 4 GiB. */
#define LEAST_FOUND (PLANTED_BLOCKS * 95 / 100)
#define LEAST_FOUND_IN_LOW_HEAP (PLANTED_BLOCKS * 3 / 4)
/* What glibc can add to a request. */
#define MOST_ROUNDING 40

struct server {
    struct test *test;
    const char *const *wrapper; /* the words before its command */
    const char *directory;      /* empty, and its own */
    struct child *child;
    struct child *load; /* NULL if it keeps itself busy */
    pid_t pid;          /* of the process that does the work */
    int stop_signal;    /* 0 unless it has something to clean up */
};

/* Returns once the program is under a load that lasts until it is ended. */
typedef void server_starter(struct server *server);

static const char *own_path(const struct server *server, const char *name)
{
    return test_format(server->test, "%s/%s", server->directory, name);
}

/* Waits until `ready` is on its standard output, or else on its standard error. */
static void launch(struct server *server, uid_t user, const char *const *command, bool on_output,
                   const char *ready)
{
    struct child *child =
        child_start_as(server->test, user, test_join(server->test, server->wrapper, command));

    child_await(child, on_output ? child->out_path : child->err_path, ready, 1);
    server->child = child;
    server->pid = child->pid;
}

static int64_t await_answer(struct test *test, const char *const *command, int64_t least)
{
    for (uint64_t deadline = 0;; test_wait(&deadline, command[0])) {
        int64_t answer = strtoll(command_output(test, command), NULL, 10);

        if (answer >= least)
            return answer;
    }
}

static void start_redis(struct server *server)
{
    const char *socket = own_path(server, "socket");

    launch(server, 0,
           WORDS("redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--dir",
                 server->directory),
           true, "eady to accept connections");
    server->load = child_start(server->test, WORDS("redis-benchmark", "-s", socket, "-q", "-l",
                                                   "-n", "1000", "-c", "4", "-r", "50000", "-t",
                                                   "set,lpush,lpop,sadd,spop,hset,zadd"));
    await_answer(server->test, WORDS("redis-cli", "-s", socket, "dbsize"), 1500);
}

static const char *postgres_tool(struct test *test, const char *name)
{
    glob_t found;

    assert_int_equal(glob(test_format(test, "/usr/lib/postgresql/*/bin/%s", name), 0, NULL, &found),
                     0);
    const char *path = test_format(test, "%s", found.gl_pathv[found.gl_pathc - 1]);
    globfree(&found);
    return path;
}

static void start_postgres(struct server *server)
{
    static const char busy_backend[] = "select pid from pg_stat_activity, pgbench_history"
                                       " where application_name = 'pgbench' offset 50 limit 1";
    struct test *test = server->test;
    const char *data = own_path(server, "data"), *pgbench = postgres_tool(test, "pgbench");
    const char *database =
        test_format(test, "host=%s port=5432 user=test dbname=postgres", server->directory);

    assert_int_equal(chown(server->directory, NOBODY, NOBODY), 0);
    child_finish(test, child_start_as(test, NOBODY,
                                      WORDS(postgres_tool(test, "initdb"), "--no-sync",
                                            "--no-locale", "-A", "trust", "-U", "test", data)));
    launch(server, NOBODY,
           WORDS(postgres_tool(test, "postgres"), "-D", data, "-F", "-h", "", "-p", "5432", "-k",
                 server->directory),
           false, "ready to accept connections");
    server->stop_signal = SIGQUIT;
    command_output(test, WORDS(pgbench, "-i", "-I", "dtGp", database));
    server->load = child_start(test, WORDS(pgbench, "-n", "-T", "600", database));
    server->pid = (pid_t)await_answer(
        test, WORDS(postgres_tool(test, "psql"), "-XAtc", busy_backend, database), 2);
}

static void start_nginx(struct server *server)
{
    struct test *test = server->test;
    const char *settings = own_path(server, "nginx.conf"), *socket = own_path(server, "socket");

    file_write(settings,
               test_format(test,
                           "daemon off; pid pid; error_log stderr notice;\n"
                           "events {} http { access_log off; open_file_cache max=50;\n"
                           "open_file_cache_errors on; log_not_found off; keepalive_requests 20;\n"
                           "client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;\n"
                           "uwsgi_temp_path t; scgi_temp_path t; gzip on; gzip_types *;\n"
                           "server { listen unix:%s; root .;\n"
                           "location ~ ^/[0-9]+$ { try_files $uri /nginx.conf; } } }\n",
                           socket));
    launch(server, 0,
           WORDS("/usr/sbin/nginx", "-e", "stderr", "-p", server->directory, "-c", settings), false,
           "start worker process ");
    server->pid =
        (pid_t)text_number(file_read(test, server->child->err_path), "start worker process ");
    server->load =
        child_start(test, WORDS("curl", "-q", "-s", "--compressed", "--noproxy", "*",
                                "--unix-socket", socket, "http://localhost/[1-9999999]"));
    child_await(server->load, server->load->out_path, "daemon off", 200);
}

static void start_sqlite(struct server *server)
{
    static const char schema[] =
        "create table t(k integer primary key, v); create index i on t(v);"
        "insert into t select value, hex(randomblob(50)) from generate_series(1, 20000);";

    launch(server, 0,
           WORDS("sqlite3", "-init", "/dev/null", ":memory:", schema, ".shell echo ready",
                 ".read '|yes \"replace into t values(random() % 20000, hex(randomblob(50)));\"'"),
           true, "ready");
}

static void start_python(struct server *server)
{
    static const char script[] =
        "import collections, itertools, json, random\n"
        "queue, table = collections.deque(maxlen=5000), {}\n"
        "for i in itertools.count():\n"
        "    queue.append(json.dumps({'id': i, 'text': 'x' * (i % 900)}))\n"
        "    table[random.randrange(5000)] = json.loads(queue[0])\n"
        "    if i == 10000: print('ready', flush=True)\n";

    launch(server, 0, WORDS("/usr/bin/python3", "-c", script), true, "ready");
}

static void start_python_on_malloc(struct server *server)
{
    server->wrapper = test_join(server->test, WORDS("env", "PYTHONMALLOC=malloc"), server->wrapper);
    start_python(server);
}

static void start_node(struct server *server)
{
    static const char script[] =
        "const http = require('http'), socketPath = process.argv[1], cache = new Map();\n"
        "let count = 0;\n"
        "const ask = () => http.get({socketPath}, r => r.resume().on('end', ask));\n"
        "http.createServer((request, response) => {\n"
        "    cache.set(count % 500, Buffer.alloc(100 + count % 3000));\n"
        "    response.end(cache.get(0));\n"
        "    if (++count == 300) console.log('ready');\n"
        "}).listen(socketPath, () => { ask(); ask(); });\n";

    launch(server, 0, WORDS("node", "-e", script, own_path(server, "socket")), true, "ready");
}

static struct server server_start(struct test *test, server_starter *start, const char *name,
                                  const char *const *wrapper)
{
    struct server server = {.test = test, .directory = file_path(test, name)};
    const char *built = TEST_TARGETS "/libplanted.so";
    const char *library = own_path(&server, "libplanted.so");

    /* Some run as a user who may not reach the build. */
    command_output(test, WORDS("install", "-D", built, library));
    server.wrapper =
        test_join(test, WORDS("env", test_format(test, "LD_PRELOAD=%s", library)), wrapper);
    start(&server);
    return server;
}

static void server_stop(struct server *server)
{
    if (server->load)
        child_kill(server->load);
    if (server->stop_signal) {
        assert_int_equal(kill(server->child->pid, server->stop_signal), 0);
        child_wait(server->test, server->child);
    }
    child_kill(server->child);
}

/* Checks that the planted leak is found. Gives the other blocks that are certainly lost. */
static struct block_total scan_beside_planted(struct test *test, server_starter *start)
{
    struct server server = server_start(test, start, "scanned", NULL);
    struct block_total others = {0};
    struct scanner *scanner;
    struct error error;
    struct scan scan;
    uint64_t found = 0;

    assert_int_equal(scanner_open(server.pid, NULL, &scanner, &error), 0);
    assert_int_equal(scanner_run(scanner, &(struct scan_options){.depth = SCAN_WHOLE}, &scan), 0);
    scanner_close(scanner);
    assert_false(child_has_ended(server.load ?: server.child));
    bool is_low = proc_stat(server.pid).code_start <= UINT32_MAX;
    server_stop(&server);

    assert_int_equal(scan.summary.depth, SCAN_WHOLE);
    array_each (sum, &scan.sums) {
        if (sum->is_lost && sum->total.bytes / sum->total.blocks - PLANTED_BYTES <= 8) {
            found += sum->total.blocks;
        } else if (sum->is_lost && sum->is_certain) {
            others.blocks += sum->total.blocks;
            others.bytes += sum->total.bytes;
        }
    }
    scan_clear(&scan);
    assert_in_range(found, is_low ? LEAST_FOUND_IN_LOW_HEAP : LEAST_FOUND, PLANTED_BLOCKS);
    return others;
}

/* The same by valgrind, whose bytes are those that were requested. It checks for leaks when a
 * signal kills the program. None of these handles SIGVTALRM, so each is checked in the middle of
 * its work. */
static struct block_total valgrind_beside_planted(struct test *test, server_starter *start)
{
    const char *suppressions = file_path(test, "planted.supp");
    const char *logs = file_path(test, "valgrind/log");
    struct block_total lost = {0};

    file_write(suppressions, "{\nplanted\nMemcheck:Leak\nfun:calloc\nfun:lose_pair\n}\n");
    struct server server =
        server_start(test, start, "valgrind",
                     WORDS("valgrind", "--undef-value-errors=no", "--leak-check=full", "--vgdb=no",
                           "--run-libc-freeres=no", "--run-cxx-freeres=no",
                           test_format(test, "--suppressions=%s", suppressions),
                           test_format(test, "--log-file=%s.%%p", logs)));
    const char *log = test_format(test, "%s.%d", logs, server.pid);

    assert_int_equal(kill(server.pid, SIGVTALRM), 0);
    child_await(server.child, log, "ERROR SUMMARY", 1);
    server_stop(&server);

    const char *summary = strstr(file_read(test, log), "LEAK SUMMARY");
    assert_non_null(summary);
    for (const char *const *kind = WORDS("definitely lost: ", "indirectly lost: "); *kind; kind++) {
        lost.bytes += (uint64_t)text_number(summary, *kind);
        lost.blocks += (uint64_t)text_number(strstr(summary, *kind), " in ");
    }
    return lost;
}

static void redis_loses_only_what_was_planted(struct test *test)
{
    assert_int_equal(scan_beside_planted(test, start_redis).blocks, 0);
}

/* By valgrind, it loses the context in which it compiles regular expressions. */
static void nginx_loses_only_its_own_one_besides(struct test *test)
{
    assert_in_range(scan_beside_planted(test, start_nginx).blocks, 0, 1);
}

static void sqlite3_loses_only_what_was_planted(struct test *test)
{
    assert_int_equal(scan_beside_planted(test, start_sqlite).blocks, 0);
}

static void python3_loses_only_what_was_planted(struct test *test)
{
    assert_int_equal(scan_beside_planted(test, start_python).blocks, 0);
}

static void python3_on_malloc_loses_only_what_was_planted(struct test *test)
{
    assert_int_equal(scan_beside_planted(test, start_python_on_malloc).blocks, 0);
}

static void node_loses_only_what_was_planted(struct test *test)
{
    assert_int_equal(scan_beside_planted(test, start_node).blocks, 0);
}

/* By valgrind, it loses a copy of its environment's list and one of the argument of -D. */
static void postgres_loses_only_its_own_two_besides(struct test *test)
{
    assert_in_range(scan_beside_planted(test, start_postgres).blocks, 0, 2);
}

static void no_more_is_certainly_lost_than_valgrind_reports(struct test *test)
{
    static server_starter *const starters[] = {
        start_redis,  start_postgres,         start_nginx, start_sqlite,
        start_python, start_python_on_malloc, start_node,
    };

    test_is_long();
    for (size_t i = 0; i < COUNT_OF(starters); i++) {
        struct block_total ours = scan_beside_planted(test, starters[i]);
        struct block_total theirs = valgrind_beside_planted(test, starters[i]);

        assert_in_range(ours.blocks, 0, theirs.blocks);
        assert_in_range(ours.bytes, 0, theirs.bytes + theirs.blocks * MOST_ROUNDING);
        command_output(test,
                       WORDS("rm", "-r", file_path(test, "scanned"), file_path(test, "valgrind")));
    }
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(redis_loses_only_what_was_planted),
        TEST(nginx_loses_only_its_own_one_besides),
        TEST(sqlite3_loses_only_what_was_planted),
        TEST(python3_loses_only_what_was_planted),
        TEST(python3_on_malloc_loses_only_what_was_planted),
        TEST(node_loses_only_what_was_planted),
        TEST(postgres_loses_only_its_own_two_besides),
        TEST(no_more_is_certainly_lost_than_valgrind_reports),
    };

    return tests_run(rows, COUNT_OF(rows));
}

/* `memtrace top`, as a user sees it in tmux. The figures are those of tests/targets/callers.c. */
#include "tests/support/example_scans.h"
#include "tests/support/harness.h"

#include <regex.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WIDE_NAME "漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字漢字"
#define HOSTILE_NAME "\033]0;owned\a\033[2J\xff%s%n"

struct pane {
    struct test *test;
    const char *socket;
    struct child *server;
};

static char *tmux(const struct pane *pane, const char *const *words)
{
    struct test *test = pane->test;
    struct child *client =
        child_start(test, test_join(test, WORDS("tmux", "-u", "-S", pane->socket), words));
    char *output = child_finish(test, client);

    child_kill(client);
    return output;
}

/* Runs `memtrace top` with these arguments, then says how it ended and how it left the modes. */
static struct pane pane_start(struct test *test, const char *const *arguments)
{
    static const char script[] =
        "trap : INT; echo shell; modes=$(stty -g); sh -c 'echo $$ > \"$0\"; exec \"$@\"' \"$0\" "
        "\"$@\"; echo status $?; [ $modes = $(stty -g) ] && echo modes restored; exec cat";
    struct pane pane = {test, file_path(test, test_format(test, "tmux%u", ++test->files)), NULL};

    test_setenv(test, "LC_ALL", "C.UTF-8");
    pane.server =
        child_start(test, WORDS("tmux", "-u", "-D", "-f", "/dev/null", "-S", pane.socket));
    for (uint64_t deadline = 0; access(pane.socket, F_OK);)
        test_wait(&deadline, "tmux");
    tmux(&pane, test_join(test,
                          WORDS("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script,
                                file_path(test, "pid"), TEST_MEMTRACE, "top"),
                          arguments));
    return pane;
}

static pid_t top_pid(const struct pane *pane)
{
    return (pid_t)strtol(file_read(pane->test, file_path(pane->test, "pid")), NULL, 10);
}

static bool has_match(const char *text, const char *pattern)
{
    regex_t expression;

    assert_int_equal(regcomp(&expression, pattern, REG_EXTENDED | REG_NEWLINE), 0);

    bool found = !regexec(&expression, text, 0, NULL, 0);
    regfree(&expression);
    return found;
}

/* Waits for a screen that matches an extended regular expression, and gives it. */
static const char *see(const struct pane *pane, const char *pattern)
{
    for (uint64_t deadline = 0;; usleep(100000)) {
        const char *screen = tmux(pane, WORDS("capture-pane", "-p"));

        if (has_match(screen, pattern))
            return screen;
        test_wait(&deadline, test_format(pane->test, "%s in\n%s", pattern, screen));
    }
}

static void press(const struct pane *pane, const char *const *keys)
{
    tmux(pane, test_join(pane->test, WORDS("send-keys"), keys));
}

static void resize(const struct pane *pane, const char *width, const char *height)
{
    tmux(pane, WORDS("resize-window", "-x", width, "-y", height));
}

static const char *see_shell(const struct pane *pane, int status)
{
    const char *screen = see(pane, "^modes restored$");

    assert_contains(screen, "shell\n");
    assert_contains(screen, test_format(pane->test, "status %d\n", status));
    assert_string_equal(
        tmux(pane, WORDS("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}")),
        "0 1 0\n");
    return screen;
}

static struct child *start_target(struct test *test, const char *path)
{
    struct child *target = child_start(test, WORDS(path, "steps"));

    target_await(target);
    return target;
}

/* Returns once the first step is on the screen. */
static struct pane watch(struct test *test, struct child *target, const char *const *options)
{
    struct pane pane =
        pane_start(test, test_join(test,
                                   WORDS("-p", test_format(test, "%d", target->pid), "--heap",
                                         "exact", "-i", "100ms", "--weight", "requested"),
                                   options));

    see(&pane, "^mode exact");
    target_resume(target);
    see(&pane, ": 970 B requested");
    return pane;
}

static void browse_callers(const struct pane *pane)
{
    see(pane, "920 B +94.8% +920 B +94.8%  supply\n +50 B +5.2% +350 B +36.1%  render$");
    /* A recursion counts once. */
    see(pane, "- +20 B +2.1%  descend$");
    press(pane, WORDS("Enter"));
    see(pane, "920 B requested in supply\n.*CALLER\n.* 600 B +65.2%  parse\n.* 300 B +32.6%  "
              "render\n.* 20 B +2.2%  descend\n\n");
    press(pane, WORDS("Down", "Enter"));
    see(pane, "in supply < render\n.*\n.* 300 B +100%  request\n\n");
    press(pane, WORDS("Left", "Down", "Enter", "Enter", "Enter"));
    see(pane, "in supply < ... < descend\n.*\n.* 20 B +100%  steps\n\n");
    press(pane, WORDS("Left", "Left", "Left", "Left"));
}

static void sort_and_filter(const struct pane *pane)
{
    press(pane, WORDS("w"));
    see(pane, "6 blocks\n.*v OWN.*\n +5 +83.3% +5 +83.3%  supply$");
    press(pane, WORDS("w", "w", "s"));
    see(pane, "v TOTAL.*\n +- +970 B +100% ");
    press(pane, WORDS("s", "r"));
    see(pane, "FUNCTION \\^\n.*supply\n.*steps$");
    press(pane, WORDS("s", "/", "R", "E", "x", "BSpace", "Enter"));
    see(pane, "filter RE\n.*\n.*render\n.*request\n\n");
    press(pane, WORDS("Left", "?"));
    see(pane, "Space +pause");
    press(pane, WORDS("q"));
}

static void a_process_can_be_browsed_while_it_runs(struct test *test)
{
    struct child *target = start_target(test, target_path(test, "callers"));
    struct pane pane = watch(test, target, NULL);

    see(&pane, test_format(test, "callers \\(pid %d\\)\ntraced heap .* RSS .* CPU ~", target->pid));
    see(&pane, "^alloc 0 B/s.*\nmode exact  missed 0  overhead");
    assert_contains(tmux(&pane, WORDS("capture-pane", "-e", "-p")), "\033[36m");
    browse_callers(&pane);
    sort_and_filter(&pane);

    press(&pane, WORDS("BTab"));
    see(&pane, "cannot be shown: (.*\n)*.*--scan auto");
    press(&pane, WORDS("BTab", "BTab", "BTab"));
    see(&pane, "cannot be shown: (.*\n)*.*--mmap");
    press(&pane, WORDS("Tab", "Tab", "Tab", "Tab", "S"));
    see(&pane, "no recording is kept");

    press(&pane, WORDS("Space"));
    see(&pane, "PAUSED");
    target_resume(target);
    target_resume(target);
    child_finish(test, target);
    see(&pane, "PAUSED  ENDED");
    press(&pane, WORDS("Tab"));
    see(&pane, "\\[alloc\\].*\n.*: 970 B requested");
    press(&pane, WORDS("Space"));
    see(&pane, "4.88 KiB +83.8%  straggler");
    press(&pane, WORDS("q"));
    assert_contains(see_shell(&pane, 0), "memtrace: tracing");
}

static void snapshots_are_taken_and_stepped_through(struct test *test)
{
    const char *recording = file_path(test, "run.db");
    struct child *target = start_target(test, target_path(test, "callers"));
    struct pane pane = watch(test, target, WORDS("-o", recording));

    press(&pane, WORDS("S"));
    see(&pane, "Snapshot 1 is in .*/run.db");
    target_resume(target);
    target_await(target);
    press(&pane, WORDS("S"));
    see(&pane, "Snapshot 2 is in");
    press(&pane, WORDS("C-c"));
    see_shell(&pane, 0);

    test_setenv(test, "NO_COLOR", "1");
    pane = pane_start(test, WORDS(recording, "--weight", "requested"));
    see(&pane, "end, after 2 snapshots(.*\n)*.*straggler");
    assert_false(has_match(tmux(&pane, WORDS("capture-pane", "-e", "-p")), "[[;]3[0-8][m;]"));
    press(&pane, WORDS("[", "["));
    assert_null(strstr(see(&pane, "snapshot 1 (.*\n)*.*: 970 B requested"), "straggler"));
    press(&pane, WORDS("["));
    see(&pane, "This is the first snapshot");
    press(&pane, WORDS("BTab"));
    see(&pane, "^mode exact(.*\n)*.*cannot be shown");
    press(&pane, WORDS("Tab", "]"));
    see(&pane, "snapshot 2 (.*\n)*.*straggler");
    assert_int_equal(kill(top_pid(&pane), SIGHUP), 0);
    see_shell(&pane, 0);
}

static void any_size_and_any_name_is_survived(struct test *test)
{
    static const char *const sizes[][2] = {{"1", "3"}, {"2", "30"}, {"200", "2"}, {"17", "5"}};
    const char *program = file_path(test, "\033[2J\a\xff");

    command_output(test, WORDS("objcopy", "-g", "--redefine-sym",
                               test_format(test, "supply=%s", WIDE_NAME), "--redefine-sym",
                               test_format(test, "render=%s", HOSTILE_NAME),
                               target_path(test, "callers"), program));

    struct pane pane = watch(test, start_target(test, program), NULL);
    see(&pane, "\\\\x1b\\[2J\\\\x07\\\\xff \\(pid");
    see(&pane,
        "94.8%  (漢字)+(漢)?\\.\\.\\.\n.*36.1%  \\\\x1b]0;owned\\\\x07\\\\x1b\\[2J\\\\xff%s%n$");
    assert_null(strstr(tmux(&pane, WORDS("display", "-p", "#{pane_title}")), "owned"));
    press(&pane, WORDS("/", "字", "Enter"));
    see(&pane, "filter 字\n.*\n.*漢字.*\n\n");
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        resize(&pane, sizes[i][0], sizes[i][1]);
        press(&pane, WORDS("?", "End", "m", "q", "Enter", "End", "Left", "p", "p"));
        see(&pane, i < 2 ? "^\\.+\n" : "920 B");
    }
    resize(&pane, "140", "40");
    see(&pane, "94.8%  " WIDE_NAME "$");
    assert_int_equal(kill(top_pid(&pane), SIGTERM), 0);
    see(&pane, "^status 0\nmodes restored$");
}

static json_t *report_of(struct test *test, const char *recording)
{
    return document_parse(
        test, command_output(test, WORDS(TEST_MEMTRACE, "report", recording, "--json")));
}

static bool catches(struct test *test, pid_t pid, int number)
{
    const char *line = command_output(
        test, WORDS("sed", "-n", "s/^SigCgt://p", test_format(test, "/proc/%d/status", pid)));

    return strtoull(line, NULL, 16) >> (number - 1) & 1;
}

static void a_stuck_terminal_delays_nothing(struct test *test)
{
    const char *recording = file_path(test, "run.db");
    struct child *target = start_target(test, target_path(test, "callers"));
    struct pane pane = watch(test, target, WORDS("-o", recording));
    uint64_t deadline = 0;

    press(&pane, WORDS("C-s"));
    target_resume(target);

    int64_t due = document_number(report_of(test, recording), "end_ns") + 500 * (int64_t)NS_PER_MS;
    while (document_number(report_of(test, recording), "end_ns") < due)
        test_wait(&deadline, "five more intervals");
    assert_int_equal(document_number(report_of(test, recording), "totals.live_requested"), 5970);
    assert_int_equal(kill(top_pid(&pane), SIGTERM), 0);
    while (!json_is_true(json_object_get(report_of(test, recording), "finished")))
        test_wait(&deadline, "the recording's end");

    /* Its handlers go once it has given up on the screen. */
    for (; catches(test, top_pid(&pane), SIGTERM); usleep(100000))
        test_wait(&deadline, "top to leave the screen");
    assert_null(strstr(see(&pane, "970 B"), "straggler"));
    press(&pane, WORDS("C-q"));
    see_shell(&pane, 0);
}

static void a_command_has_neither_screen_nor_keys_and_loses_no_output(struct test *test)
{
    const char *gate = file_path(test, "gate"), *last_gate = file_path(test, "last-gate");

    command_output(test, WORDS("mkfifo", gate, last_gate));

    const char *script = "(read line < $0; exec cat); echo early; echo worried >&2; "
                         "read line < $1; echo late; exit 7";
    struct pane pane = pane_start(
        test, WORDS("-i", "100ms", "--follow", "--", "sh", "-c", script, gate, last_gate));
    /* The child has its probes once it is shown. */
    see(&pane, "2 processes");
    file_write(gate, "\n");
    assert_null(strstr(see(&pane, "2 processes \\(1 ended"), "early"));
    press(&pane, WORDS("o"));
    see(&pane, "^early\nworried$");
    press(&pane, WORDS("o", "p", "/", "c", "a", "t", "Enter"));
    see(&pane, "PROCESS\n.* cat \\[ended\\]\n\n");
    press(&pane, WORDS("Enter"));
    see(&pane, "cat \\(pid [0-9]+\\)(.*\n)*.*FUNCTION");
    press(&pane, WORDS("q"));
    see(&pane, "^early\nworried\n(.*\n)*.*waiting for process");
    file_write(last_gate, "\n");
    assert_contains(see_shell(&pane, 7), "\nlate\n");
}

static void estimates_are_marked_and_windows_give_no_peak(struct test *test)
{
    struct child *busy = busy_start(test, NULL);
    struct pane pane = pane_start(test, WORDS("-p", test_format(test, "%d", busy->pid), "--heap",
                                              "windowed", "-i", "200ms", "--view", "cpu"));

    see(&pane, "mode windowed");
    see(&pane, "last 0.[0-9]+s: ~.* \\(.* to .*\\)\n.*\n +~[0-9]");
    press(&pane, WORDS("V", "V", "V", "V", "V", "V"));
    see(&pane, "\\[peak\\].*\n.*\n.*cannot be shown(.*\n)*.*windows");
    tmux(&pane, WORDS("kill-server"));
    for (uint64_t deadline = 0; !access(test_format(test, "/proc/%d/exe", top_pid(&pane)), F_OK);)
        test_wait(&deadline, "top to end with its terminal");
}

static void losses_are_counted_and_explained(struct test *test)
{
    struct child *target = start_target(test, target_path(test, "callers"));
    struct pane pane = pane_start(test, WORDS("-p", test_format(test, "%d", target->pid), "--heap",
                                              "exact", "-i", "100ms", "--max-blocks", "2"));

    see(&pane, "missed 0");
    target_resume(target);
    /* Of its six blocks. */
    see(&pane, "missed 4 \\(press m\\)");
    press(&pane, WORDS("m"));
    see(&pane, "^memtrace: tracing(.*\n)*Missed: blocks.* [(]4[)](.*\n)*.*--max-blocks");
    press(&pane, WORDS("q", "q"));
    assert_contains(see_shell(&pane, 0), "live heap (4); ");
}

static void unseen_calls_and_a_death_are_on_the_screen(struct test *test)
{
    struct trace *trace = trace_scenario(test, "entries", "every_entry");

    command_output(test, WORDS("sqlite3", trace->recording,
                               "UPDATE process_epoch SET counts = NULL, peak_actual = 0;"
                               "INSERT INTO loss (epoch, count, name) VALUES (1, 1, 'unprobed');"
                               "INSERT INTO mark (epoch, position, kind, process, result) "
                               "VALUES (1, 99, 'killed', 1, 9)"));

    struct pane pane = pane_start(test, WORDS(trace->recording));
    const char *screen = see(&pane, "Nothing was seen in this view, but some calls went unseen");
    assert_contains(screen, "KILLED by SIGKILL");
    assert_contains(screen, "heap none seen");
    assert_contains(screen, "alloc none seen");
    assert_contains(screen, "\nThe run is too short to tell whether memory grows.\n");
    press(&pane, WORDS("v", "v", "v", "v"));
    see(&pane, "No verdict on leaks, since some calls went unseen");
    press(&pane, WORDS("m"));
    see(&pane, "Killed: entries .* died of SIGKILL");
}

static const char *record_scan(struct test *test, const char *name, bool only_scans)
{
    const char *path = file_path(test, name);
    struct scanned_run run =
        scanned_run_open((struct recorder_options){.recording = path}, only_scans);

    scanned_run_add(&run, 1,
                    example_scan_new((struct example_scan){SCAN_WHOLE, 2, 3 * MIB, .loses = true}));
    scanned_run_step(&run);
    scanned_run_close(&run, false);
    return path;
}

static void a_scan_shows_its_parts_and_its_views(struct test *test)
{
    struct pane pane = pane_start(test, WORDS(record_scan(test, "scan", true)));

    see(&pane, "^parts in use 21.0 MiB, free 3.00 MiB,.*\n2.00 MiB in 32,768 blocks are certainly "
               "lost\n.*\\[heap\\](.*\n)*.* 16.0 MiB +76.2%  entry$");
    press(&pane, WORDS("v", "v"));
    see(&pane, "\\[holders\\](.*\n)*.* 18.0 MiB +94.7%  server$");

    pane = pane_start(test, WORDS(record_scan(test, "trace", false), "--view", "lost"));
    see(&pane, "^mode exact  missed 0.*\nscan in use 21.0 MiB, .*\n.*certainly lost  last "
               "scan at 1.00s\n(.*\n)*.* 2.00 MiB +100%  64 B$");
}

static void it_refuses_without_a_terminal(struct test *test)
{
    const char *trace = file_path(test, "ran");
    struct child *top =
        child_wait(test, child_start(test, WORDS(TEST_MEMTRACE, "top", "--", "touch", trace)));

    assert_int_equal(top->status, 1);
    assert_contains(top->err, "top needs a terminal");
    assert_string_equal(top->out, "");
    assert_int_not_equal(access(trace, F_OK), 0);

    struct pane pane = pane_start(test, WORDS("missing.db"));
    assert_contains(see_shell(&pane, 1), "missing.db");
    pane = pane_start(test, WORDS("--", "/missing/command"));
    assert_contains(see_shell(&pane, 127), "/missing/command");
}

int main(void)
{
    static const struct test_row rows[] = {
        TEST(a_process_can_be_browsed_while_it_runs),
        TEST(snapshots_are_taken_and_stepped_through),
        TEST(any_size_and_any_name_is_survived),
        TEST(a_stuck_terminal_delays_nothing),
        TEST(a_command_has_neither_screen_nor_keys_and_loses_no_output),
        TEST(estimates_are_marked_and_windows_give_no_peak),
        TEST(losses_are_counted_and_explained),
        TEST(unseen_calls_and_a_death_are_on_the_screen),
        TEST(a_scan_shows_its_parts_and_its_views),
        TEST(it_refuses_without_a_terminal),
    };

    return tests_run(rows, COUNT_OF(rows));
}

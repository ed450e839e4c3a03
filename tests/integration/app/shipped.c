/* The manual page and the completions, in man's formatter and in the real shells. */
#include "app/cli/options.h"
#include "tests/support/harness.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What is typed, and the command that the shell then runs. */
static const char *const keystrokes[][2] = {
    {"exp\tserv\t--form\tfol\t", "export server.db --format folded"},
    {"--hea\twin\t", "--heap windowed"},
    {"--heap=sam\t", "--heap=sampled"},
    {"diff --format s\t", "diff --format svg"},
    {"report --view temp\t-o\t", "report --view temporary -o"},
    {"report --dump-ev\t", "report --dump-ev"},
    {"--dump-ev\t", "--dump-every"},
    {"-o serv\t", "-o server.db"},
    {"--debug-dir se\tx", "--debug-dir sets/x"},
    {"-q -- sha256s\tserv\t", "-q -- sha256sum server.db"},
};

static char *generated(struct test *test, const char *name)
{
    char *path =
        test_format(test, "%.*spackaging/%s", (int)(strlen(TEST_MEMTRACE) - strlen("memtrace")),
                    TEST_MEMTRACE, name);
    return file_read(test, path);
}

static void type(const struct child *terminal, const char *keys)
{
    assert_int_equal(write(terminal->input, keys, strlen(keys)), strlen(keys));
}

static void check_completion(struct test *test, const char *shell, const char *setup)
{
    const char *log = file_path(test, "ran");

    file_write(file_path(test, "server.db"), "");
    assert_int_equal(mkdir(file_path(test, "sets"), 0755), 0);
    struct child *terminal =
        child_start(test, WORDS("env", "-i", "-C", test->directory, "TERM=vt100",
                                "PATH=/usr/bin:/bin", test_format(test, "HOME=%s", test->directory),
                                "script", "-qfc", shell, "/dev/null"));

    type(terminal, test_format(test, "%s; memtrace() { echo \"$*\" >>ran; }; memtrace\n", setup));
    child_await(terminal, log, "\n", 1);
    for (size_t i = 0; i < COUNT_OF(keystrokes); i++) {
        file_write(log, "");
        type(terminal, test_format(test, "memtrace %s\n", keystrokes[i][0]));
        child_await(terminal, log, "\n", 1);

        /* zsh ends a long option with its equals sign. */
        char *ran = file_read(test, log), *expected = test_format(test, "%s", keystrokes[i][1]);
        for (char *at; (at = strpbrk(ran, "=\n")) || (at = strchr(expected, '='));)
            *at = at[1] > ' ' ? ' ' : '\0';
        assert_string_equal(ran, expected);
    }
    type(terminal, "exit\n");
    child_finish(test, terminal);
}

static void bash_completes_subcommands_options_and_values(struct test *test)
{
    file_write(file_path(test, "memtrace"), generated(test, "completion.bash"));
    check_completion(test, "bash --norc",
                     ". /usr/share/bash-completion/bash_completion; . ./memtrace");
}

static void zsh_completes_subcommands_options_and_values(struct test *test)
{
    file_write(file_path(test, "_memtrace"), generated(test, "completion.zsh"));
    check_completion(test, "zsh -f",
                     "fpath+=($PWD); unsetopt auto_menu; autoload compinit; compinit -u -D");
}

static void the_manual_page_has_every_option_and_no_warning(struct test *test)
{
    const char *page = file_path(test, "memtrace.1");

    file_write(page, generated(test, "memtrace.1"));
    struct child *groff =
        child_start(test, WORDS("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=400n", page));
    const char *text = child_finish(test, groff);

    assert_string_equal(groff->err, "");
    option_each (option, ~0U) {
        assert_contains(text, test_format(test, " --%s", option->name));
        assert_contains(text, test_own(test, option_text(option)));
    }

    char *version = command_output(test, WORDS(TEST_MEMTRACE, "--version"));
    assert_true(text_matches(version, "memtrace *.*.*\n"));
    assert_contains(text, strsep(&version, "\n"));
}

int main(void)
{
    static const struct test_row tests[] = {
        TEST(bash_completes_subcommands_options_and_values),
        TEST(zsh_completes_subcommands_options_and_values),
        TEST(the_manual_page_has_every_option_and_no_warning),
    };

    return tests_run(tests, COUNT_OF(tests));
}

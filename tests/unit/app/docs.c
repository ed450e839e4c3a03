/* The command lines of the docs, given to the real parser. */
#include "app/cli/options.h"

#include <ctype.h>
#include <glob.h>
#include <regex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define SOME_PID "4242"
/* What may stand before the command: a prompt, sudo, variables, an operator of the shell. */
#define COMMAND_START \
    "(^ *(\\$ |- |run: )*|[|;&] +)(sudo +|[A-Z_]+=[^ ]* +)*(build/)?memtrace +(-|[a-z]+ |doctor$)"

struct reading {
    const char *page;
    unsigned commands;
    unsigned faults;
};

/* Whatever the shell would substitute is taken to be a pid. */
static const char *skip_substitution(const char *at)
{
    if (at[1] == '(' || at[1] == '{')
        return at + strcspn(at, ")}") + (strpbrk(at, ")}") != NULL);
    for (at += 1 + (at[1] == '!'); isalnum((unsigned char)*at) || *at == '_';)
        at++;
    return at;
}

/* The next word as the shell reads it, or NULL at the command's end. */
static char *next_word(const char **text)
{
    const char *at = *text + strspn(*text, " ");
    char word[512], quote = 0;
    size_t length = 0;

    if (!*at || strchr("#|&;<>", *at) || !strncmp(at, "2>", 2))
        return NULL;
    while (*at && (quote || !strchr(" ;|", *at))) {
        assert_in_range(length, 0, sizeof(word) - sizeof(SOME_PID));
        if (*at == '$' && quote != '\'') {
            length += (size_t)snprintf(word + length, sizeof(SOME_PID), SOME_PID);
            at = skip_substitution(at);
        } else if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = (char)(quote ? 0 : *at);
            at++;
        } else {
            word[length++] = *at++;
        }
    }
    word[length] = '\0';
    *text = at;
    return text_copy(strcmp(word, "PID") ? word : SOME_PID);
}

/* A mention in a sentence may be incomplete and have placeholders, but no unknown option. */
static void check_command(struct reading *reading, const char *command, bool is_mention)
{
    ARRAY(char *) words = {0};
    struct arguments arguments;
    struct error error;

    for (const char *at = command; (*array_add(&words) = next_word(&at));)
        continue;
    if (arguments_parse(words.items, &arguments, &error) &&
        (!is_mention || strstr(error.cause, "unknown option"))) {
        print_error("%s: %s: %s\n", reading->page, command, error.cause);
        reading->faults++;
    }
    reading->commands++;
    arguments_free(&arguments);
    array_each (word, &words)
        free(*word);
    array_free(&words);
}

static void check_sentence(struct reading *reading, char *line)
{
    while (strsep(&line, "`") && line) {
        char *code = strsep(&line, "`");

        code += strncmp(code, "sudo ", strlen("sudo ")) ? 0 : strlen("sudo ");
        if (!strncmp(code, "memtrace ", strlen("memtrace ")))
            check_command(reading, code, true);
    }
}

static void check_text(struct reading *reading, char *text)
{
    bool in_block = false;
    regmatch_t match;
    regex_t start;

    assert_int_equal(regcomp(&start, COMMAND_START, REG_EXTENDED), 0);
    for (char *at; (at = strstr(text, "\\\n"));)
        at[0] = at[1] = ' ';
    for (char *line; (line = strsep(&text, "\n"));) {
        if (!strncmp(line + strspn(line, " "), "```", 3))
            in_block = !in_block;
        else if (!in_block)
            check_sentence(reading, line);
        else if (regexec(&start, line, 1, &match, 0) == 0)
            check_command(reading, strstr(line + match.rm_so, "memtrace "), false);
    }
    regfree(&start);
}

static void every_command_line_of_the_docs_parses(void **state)
{
    struct reading reading = {0};
    glob_t pages;

    (void)state;
    assert_int_equal(glob("{README,docs/*}.md", GLOB_BRACE, NULL, &pages), 0);
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        FILE *file = fopen(pages.gl_pathv[i], "re");
        char *text = NULL;
        size_t size = 0;

        assert_non_null(file);
        assert_true(getdelim(&text, &size, '\0', file) > 0);
        fclose(file);
        reading.page = pages.gl_pathv[i];
        check_text(&reading, text);
        free(text);
    }
    assert_true(reading.commands > pages.gl_pathc);
    globfree(&pages);
    assert_int_equal(reading.faults, 0);
}

static void a_wrong_command_line_would_be_noticed(void **state)
{
    char text[] = "Try `memtrace report --nonsense`, or `memtrace report`.\n"
                  "```\n"
                  "$ sudo memtrace -p $(pidof a b) --focus 'a b' \\\n  -q\n"
                  "memtrace: tracing\n"
                  "sudo A=1 memtrace -p PID -o \"a b\" # --nonsense\n"
                  "true && memtrace export a.db | less\n"
                  "```\n";
    struct reading reading = {.page = "as expected"};

    (void)state;
    check_text(&reading, text);
    assert_int_equal(reading.commands, 5);
    assert_int_equal(reading.faults, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_line_of_the_docs_parses),
        cmocka_unit_test(a_wrong_command_line_would_be_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

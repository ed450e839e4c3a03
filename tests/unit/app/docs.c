/* Checks the docs: their command lines against the real parser, their links, and their length. */
#include "app/cli/options.h"
#include "app/cli/parse.h"

#include <ctype.h>
#include <ftw.h>
#include <glob.h>
#include <regex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define ALL_PAGES "{README,CHANGELOG,docs/*,docs/*/*}.md"
#define MAX_GUIDE_WORDS 7000
#define SOME_PID "4242"
/* What may stand before the command: a prompt, sudo, variables, an operator of the shell. */
#define COMMAND_START \
    "(^ *(\\$ |- |run: )*|[|;&] +)(sudo +|[A-Z_]+=[^ ]* +)*(build/)?memtrace +(-|[a-z]+ |doctor$)"

struct page_reading {
    const char *page;
    unsigned pages;
    unsigned checked; /* commands, links or words */
    unsigned faults;
};

/* The caller frees the text. */
static char *read_file(const char *path)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t size = 0;

    assert_non_null(file);
    if (getdelim(&text, &size, '\0', file) < 0) {
        free(text);
        text = text_copy("");
    }
    fclose(file);
    return text;
}

static struct page_reading read_pages(const char *pattern,
                                      void (*check)(struct page_reading *, char *text))
{
    struct page_reading reading = {0};
    glob_t pages;

    assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &pages), 0);
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        char *text = read_file(pages.gl_pathv[i]);

        reading.page = pages.gl_pathv[i];
        reading.pages++;
        check(&reading, text);
        free(text);
    }
    globfree(&pages);
    reading.page = NULL;
    return reading;
}

static bool is_fence(const char *line)
{
    return !strncmp(line + strspn(line, " "), "```", 3);
}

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
static void check_command(struct page_reading *reading, const char *command, bool is_mention)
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
    reading->checked++;
    arguments_free(&arguments);
    array_each (word, &words)
        free(*word);
    array_free(&words);
}

static void check_sentence(struct page_reading *reading, char *line)
{
    while (strsep(&line, "`") && line) {
        char *code = strsep(&line, "`");

        code += strncmp(code, "sudo ", strlen("sudo ")) ? 0 : strlen("sudo ");
        if (!strncmp(code, "memtrace ", strlen("memtrace ")))
            check_command(reading, code, true);
    }
}

static void check_text(struct page_reading *reading, char *text)
{
    bool in_block = false;
    regmatch_t match;
    regex_t start;

    assert_int_equal(regcomp(&start, COMMAND_START, REG_EXTENDED), 0);
    for (char *at; (at = strstr(text, "\\\n"));)
        at[0] = at[1] = ' ';
    for (char *line; (line = strsep(&text, "\n"));) {
        if (is_fence(line))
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
    struct page_reading reading = read_pages(ALL_PAGES, check_text);

    (void)state;
    assert_true(reading.checked > reading.pages);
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
    struct page_reading reading = {.page = "as expected"};

    (void)state;
    check_text(&reading, text);
    assert_int_equal(reading.checked, 5);
    assert_int_equal(reading.faults, 3);
}

static void every_option_is_on_the_page_of_options(void **state)
{
    char *text = read_file("docs/reference/options.md");

    (void)state;
    option_each (option, ~0U) {
        char *alone = text_format("--%s`", option->name);
        char *with_value = text_format("--%s ", option->name);

        if (!strstr(text, alone) && !strstr(text, with_value))
            fail_msg("--%s is missing", option->name);
        free(alone);
        free(with_value);
    }
    free(text);
}

/* An anchor is its heading in lower case, with hyphens for spaces and no other punctuation. */
static bool heading_has_anchor(const char *heading, const char *anchor)
{
    for (const char *at = heading + strspn(heading, "# "); *at; at++)
        if ((isalnum((unsigned char)*at) || strchr(" -_", *at)) &&
            *anchor++ != (*at == ' ' ? '-' : tolower((unsigned char)*at)))
            return false;
    return !*anchor;
}

static bool page_has_anchor(const char *path, const char *anchor)
{
    char *text = read_file(path), *rest = text;
    bool in_block = false, found = false;

    for (char *line; !found && (line = strsep(&rest, "\n"));) {
        in_block ^= is_fence(line);
        found = !in_block && *line == '#' && heading_has_anchor(line, anchor);
    }
    free(text);
    return found;
}

static void check_link(struct page_reading *reading, char *link)
{
    const char *slash = strrchr(reading->page, '/'), *file = strsep(&link, "#"), *anchor = link;
    int folder_length = slash ? (int)(slash + 1 - reading->page) : 0;
    char *path = *file ? text_format("%.*s%s", folder_length, reading->page, file)
                       : text_copy(reading->page);

    if (access(path, R_OK) || (anchor && !page_has_anchor(path, anchor))) {
        print_error("%s: broken link to %s#%s\n", reading->page, file, anchor ? anchor : "");
        reading->faults++;
    }
    reading->checked++;
    free(path);
}

static void check_links(struct page_reading *reading, char *text)
{
    while (text && (text = strstr(text, "]("))) {
        char *link = strsep(&text, ")") + strlen("](");

        if (!strstr(link, "://"))
            check_link(reading, link);
    }
}

static void every_link_of_the_docs_resolves(void **state)
{
    struct page_reading reading = read_pages(ALL_PAGES, check_links);

    (void)state;
    assert_true(reading.checked > reading.pages);
    assert_int_equal(reading.faults, 0);
}

static void a_broken_link_would_be_noticed(void **state)
{
    char text[] = "[a](#exit-status) [b](../../README.md#memtrace) [c](https://example.com/#x)\n"
                  "[d](#exit) [e](#exit-statuses) [f](README.md) [g](../../README.md#exit-status)";
    struct page_reading reading = {.page = "docs/reference/options.md"};

    (void)state;
    check_links(&reading, text);
    assert_int_equal(reading.checked, 6);
    assert_int_equal(reading.faults, 4);
}

static void check_listed(struct page_reading *reading, char *text)
{
    char *readme = read_file("README.md");

    (void)text;
    if (!strstr(readme, reading->page)) {
        print_error("the README's table lacks %s\n", reading->page);
        reading->faults++;
    }
    free(readme);
}

static void the_readme_lists_every_page(void **state)
{
    (void)state;
    assert_int_equal(read_pages("docs/*/*.md", check_listed).faults, 0);
}

/* Returns nonzero, which ends the walk, if the file names a page that does not exist. */
static int check_named_pages(const char *path, const struct stat *status, int type)
{
    if (type != FTW_F || !S_ISREG(status->st_mode))
        return 0;

    char *text = read_file(path);
    regmatch_t match;
    regex_t page;
    int missing = 0;

    assert_int_equal(regcomp(&page, "docs/[[:alnum:]/_-]+\\.md", REG_EXTENDED), 0);
    for (char *at = text; !missing && !regexec(&page, at, 1, &match, 0); at += match.rm_eo) {
        char *name = text_format("%.*s", match.rm_eo - match.rm_so, at + match.rm_so);

        missing = access(name, R_OK);
        if (missing)
            print_error("%s: %s does not exist\n", path, name);
        free(name);
    }
    regfree(&page);
    free(text);
    return missing;
}

static void every_page_that_the_source_names_exists(void **state)
{
    static const char *const folders[] = {"bpf", "include", "packaging", "src", "tests", "tools"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        assert_int_equal(ftw(folders[i], check_named_pages, 8), 0);
}

static void count_words(struct page_reading *reading, char *text)
{
    for (char *word; (word = strsep(&text, " \t\n"));)
        reading->checked += *word != '\0';
}

static void the_guide_stays_short(void **state)
{
    (void)state;
    assert_in_range(read_pages("docs/guide/*.md", count_words).checked, 1, MAX_GUIDE_WORDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_line_of_the_docs_parses),
        cmocka_unit_test(a_wrong_command_line_would_be_noticed),
        cmocka_unit_test(every_option_is_on_the_page_of_options),
        cmocka_unit_test(every_link_of_the_docs_resolves),
        cmocka_unit_test(a_broken_link_would_be_noticed),
        cmocka_unit_test(the_readme_lists_every_page),
        cmocka_unit_test(every_page_that_the_source_names_exists),
        cmocka_unit_test(the_guide_stays_short),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

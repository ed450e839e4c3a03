/* Fills in the manual page and the completions from the table of options. It copies its input, and
 * replaces each line that holds one of the marks below. */
#include "app/cli/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EVERY_SUBCOMMAND (IN(SUBCOMMAND_COUNT) - 1)

/* What a shell offers for a value, by its placeholder. */
static const struct offer {
    const char *placeholder, *bash, *zsh;
} offers[] = {
    {"FILE", "file", "_files"},
    {"OUT", "file", "_files"},
    {"DIR", "directory", "_files -/"},
    {"PATH", "directory", "_files -/"},
    {"PID", "pid", "_pids"},
    {"PID[,PID...]", "pid", "_pids"},
    {NULL, "other", " "},
};

static const struct offer *offer_for(const struct option_row *option)
{
    const struct offer *offer = offers;

    while (offer->placeholder && strcmp(offer->placeholder, option->placeholder) != 0)
        offer++;
    return offer;
}

static void put_choices(const struct option_row *option)
{
    for (int i = 0; option->choice(i); i++)
        printf("%s%s", i ? " " : "", option->choice(i));
}

/* ---- The manual page ---- */

static void put_roff(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    for (; *text; text++) {
        if (*text == '-' || *text == '\\' || *text == '\'')
            fputs(*text == '-' ? "\\-" : *text == '\\' ? "\\e" : "\\(aq", stdout);
        else
            putchar(*text);
    }
    fputs(after, stdout);
}

static void put_title(void)
{
    puts(".TH MEMTRACE 1 \"\" \"memtrace " MEMTRACE_VERSION "\"");
}

static void put_synopsis(void)
{
    puts(".nf");
    for (int i = 0; i < SUBCOMMAND_COUNT; i++)
        for (const char *const *synopsis = subcommand_rows[i].synopses; *synopsis; synopsis++)
            put_roff("\\fBmemtrace\\fR ", *synopsis, "\n");
    puts(".fi");
}

static void put_manual_option(const struct option_row *option)
{
    char *text = option_text(option);
    const char *lead = "(";

    puts(".TP");
    if (option->letter)
        printf("\\fB\\-%c\\fR, ", option->letter);
    put_roff("\\fB\\-\\-", option->name, "\\fR");
    if (option->placeholder)
        put_roff(" \\fI", option->placeholder, "\\fR");
    for (int i = 0; i < SUBCOMMAND_COUNT && option->subcommands != EVERY_SUBCOMMAND; i++) {
        if (option->subcommands & IN(i)) {
            printf("%s %s%s", *lead ? " " : ",", lead, i ? subcommand_rows[i].name : "tracing");
            lead = "";
        }
    }
    put_roff(*lead ? "\n\\&" : ")\n\\&", text, "\n");
    free(text);
}

static void put_manual_options(void)
{
    const char *heading = NULL;

    puts(".SH SUBCOMMANDS");
    for (int i = SUBCOMMAND_TRACE + 1; i < SUBCOMMAND_COUNT; i++) {
        put_roff(".TP\n.B ", subcommand_rows[i].name, "\n");
        put_roff("", subcommand_rows[i].summary, "\n");
    }
    puts(".SH OPTIONS\nBeside each option are the subcommands that take it, unless all do.");
    option_each (option, EVERY_SUBCOMMAND) {
        if (option_heading(option) != heading)
            put_roff(".SS ", option_heading(option), "\n");
        heading = option_heading(option);
        put_manual_option(option);
    }
    puts(".SS Values");
    option_each (option, EVERY_SUBCOMMAND) {
        if (option_introduces_value(option, EVERY_SUBCOMMAND)) {
            put_roff(".TP\n.I ", option->placeholder, "\n");
            put_roff("\\&", value_form(option->kind), "\n");
        }
    }
}

/* ---- bash ---- */

static void put_bash_value(const struct option_row *option)
{
    if (option->choice) {
        fputs(" choice ", stdout);
        put_choices(option);
    } else if (option->placeholder) {
        printf(" %s", offer_for(option)->bash);
    }
    putchar('\n');
}

static void put_bash_options(void)
{
    fputs("    --subcommands) echo", stdout);
    for (int i = SUBCOMMAND_TRACE + 1; i < SUBCOMMAND_COUNT; i++)
        printf(" %s", subcommand_rows[i].name);
    puts(" ;;");
    for (int i = 0; i < SUBCOMMAND_COUNT; i++) {
        printf("    '%s') printf %%s '", subcommand_rows[i].name);
        option_each (option, IN(i)) {
            printf("--%s", option->name);
            put_bash_value(option);
            if (option->letter) {
                printf("-%c", option->letter);
                put_bash_value(option);
            }
        }
        puts("' ;;");
    }
}

/* ---- zsh ---- */

/* Within single quotes, and within a specification for _arguments. */
static void put_zsh(const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void put_zsh_subcommands(void)
{
    for (int i = SUBCOMMAND_TRACE + 1; i < SUBCOMMAND_COUNT; i++) {
        printf("    '%s:", subcommand_rows[i].name);
        put_zsh(subcommand_rows[i].summary);
        puts("'");
    }
}

static void put_zsh_option(const struct option_row *option)
{
    if (option->letter)
        printf("    '*'{-%c%s,--%s%s}'[", option->letter, option->placeholder ? "+" : "",
               option->name, option->placeholder ? "=" : "");
    else
        printf("    '*--%s%s[", option->name, option->placeholder ? "=" : "");
    put_zsh(option->help);
    putchar(']');
    if (option->placeholder) {
        putchar(':');
        put_zsh(option->placeholder);
        printf(":%s", option->choice ? "(" : offer_for(option)->zsh);
    }
    if (option->choice) {
        put_choices(option);
        putchar(')');
    }
    puts("'");
}

static void put_zsh_options(void)
{
    for (int i = 0; i < SUBCOMMAND_COUNT; i++) {
        printf("'%s') specs=(\n", subcommand_rows[i].name);
        option_each (option, IN(i))
            put_zsh_option(option);
        puts(") ;;");
    }
}

int main(void)
{
    static const struct mark {
        const char *text;
        void (*put)(void);
    } marks[] = {
        {"@TITLE@", put_title},
        {"@SYNOPSIS@", put_synopsis},
        {"@OPTIONS@", put_manual_options},
        {"@BASH_OPTIONS@", put_bash_options},
        {"@ZSH_SUBCOMMANDS@", put_zsh_subcommands},
        {"@ZSH_OPTIONS@", put_zsh_options},
        {NULL, NULL},
    };
    char *line = NULL;
    size_t size = 0;

    while (getline(&line, &size, stdin) >= 0) {
        const struct mark *mark = marks;

        while (mark->text && !strstr(line, mark->text))
            mark++;
        if (mark->put)
            mark->put();
        else
            fputs(line, stdout);
    }
    free(line);
    return ferror(stdin) || fflush(stdout) || ferror(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}

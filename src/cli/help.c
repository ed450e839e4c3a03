#include "help.h"

#include "options.h"

#include <stdlib.h>
#include <string.h>

#define WIDTH 80
#define TEXT_COLUMN 26

/* Prints `label`, and `text` beside it, broken between words. */
static void print_row(const char *label, const char *text, FILE *out)
{
    int column = fprintf(out, "  %-*s", TEXT_COLUMN - 3, label);
    while (*text) {
        int length = (int)strcspn(text, " ");
        if (column + 1 + length > WIDTH)
            column = fprintf(out, "\n%*s", TEXT_COLUMN - 1, "") - 1;
        column += fprintf(out, " %.*s", length, text);
        text += length + (text[length] == ' ');
    }
    fputc('\n', out);
}

static void print_option(const struct option_row *option, FILE *out)
{
    char letter[] = {'-', option->letter, ',', '\0'};
    char *label = text_format("%3s --%s %s", option->letter ? letter : "", option->name,
                              option->placeholder ? option->placeholder : "");
    char *choices = option->choice ? option_choices(option) : NULL;
    char *text = choices ? text_format("%s: %s", option->help, choices) : text_copy(option->help);
    print_row(label, text, out);
    free(text);
    free(choices);
    free(label);
}

static void print_synopses(enum subcommand subcommand, FILE *out)
{
    const char *lead = "usage:";
    for (unsigned i = 0; i < SUBCOMMAND_COUNT; i++) {
        if (subcommand != SUBCOMMAND_TRACE && subcommand != i)
            continue;
        for (const char *const *synopsis = subcommand_rows[i].synopses; *synopsis; synopsis++) {
            fprintf(out, "%6s memtrace %s\n", lead, *synopsis);
            lead = "";
        }
    }
}

void help_print(enum subcommand subcommand, FILE *out)
{
    const struct option_row *end = option_rows + option_row_count;
    print_synopses(subcommand, out);
    fprintf(out, "\n%s\n\noptions:\n", subcommand_rows[subcommand].summary);
    for (const struct option_row *option = option_rows; option < end; option++)
        if (option->subcommands & IN(subcommand))
            print_option(option, out);

    fputs("\nvalues:\n", out);
    unsigned explained = 1U << VALUE_NUMBER | 1U << VALUE_PIDS;
    for (const struct option_row *option = option_rows; option < end; option++) {
        if ((option->subcommands & IN(subcommand)) && value_form(option->kind) &&
            !(explained & 1U << option->kind)) {
            print_row(option->placeholder, value_form(option->kind), out);
            explained |= 1U << option->kind;
        }
    }
    if (subcommand == SUBCOMMAND_TRACE)
        fputs("\nEach subcommand has its own help: memtrace report --help\n", out);
}

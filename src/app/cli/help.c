#include "app/cli/help.h"

#include "app/cli/options.h"

#include <stdlib.h>
#include <string.h>

#define WIDTH 80
#define TEXT_COLUMN 29

/* Prints `label`, and `text` beside it, broken between words. */
static void print_row(const char *label, const char *text, FILE *out)
{
    int column = fprintf(out, "  %-*s", TEXT_COLUMN - 3, label);
    if (column >= TEXT_COLUMN)
        column = WIDTH;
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
    char *label =
        text_format("%3s --%s%s%s", option->letter ? letter : "", option->name,
                    option->placeholder ? " " : "", option->placeholder ? option->placeholder : "");
    char *text = option_text(option);
    print_row(label, text, out);
    free(text);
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
    const char *heading = NULL;
    bool has_values = false;

    print_synopses(subcommand, out);
    fprintf(out, "\n%s\n", subcommand_rows[subcommand].summary);
    option_each (option, IN(subcommand)) {
        if (option_heading(option) != heading)
            fprintf(out, "\n%s:\n", option_heading(option));
        heading = option_heading(option);
        print_option(option, out);
    }
    option_each (option, IN(subcommand)) {
        if (!option_introduces_value(option, IN(subcommand)))
            continue;
        if (!has_values)
            fputs("\nValues:\n", out);
        has_values = true;
        print_row(option->placeholder, value_form(option->kind), out);
    }
    if (subcommand == SUBCOMMAND_TRACE)
        fputs("\nEach subcommand has its own help: memtrace report --help\n", out);
}

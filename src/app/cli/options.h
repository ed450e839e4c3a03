/* The command line's grammar, written once. Parsing, help, the manual page and the shells'
 * completions all read these tables. */
#pragma once

#include "app/cli/arguments.h"
#include "base/units.h"

#define IN(subcommand) (1U << (subcommand))

struct subcommand_row {
    const char *name;        /* "" for tracing, which has no word of its own */
    const char *synopses[4]; /* ends with NULL */
    const char *summary;
};

/* Each kind stores one type. */
enum value_kind {
    VALUE_NONE,   /* bool */
    VALUE_TEXT,   /* const char * */
    VALUE_NUMBER, /* uint64_t, as the next four */
    VALUE_PERCENT,
    VALUE_COUNT,
    VALUE_SIZE,
    VALUE_TIME,
    VALUE_MOMENT,   /* struct moment */
    VALUE_CHOICE,   /* int */
    VALUE_PIDS,     /* struct pid_list */
    VALUE_FUNCTION, /* struct named_functions */
    VALUE_TEXTS,    /* struct text_list */
    VALUE_TRIGGER,  /* struct triggers */
};

struct option_row {
    const char *name;
    char letter;          /* or 0 */
    unsigned subcommands; /* IN(...) of each that takes it */
    enum value_kind kind;
    size_t field; /* its offset in struct arguments */
    const char *placeholder;
    const char *help;
    uint64_t min;
    uint64_t max;                     /* 0 for no limit */
    const char *bounds;               /* both, in words */
    const char *(*choice)(int index); /* NULL after the last */
    enum trigger_action action;
    const char *heading; /* in a row of its own, for the rows that follow */
};

extern const struct subcommand_row subcommand_rows[SUBCOMMAND_COUNT];

/* Visits the options that any of the subcommands, given as IN(...), takes. */
#define option_each(option, subcommands)                                                \
    for (const struct option_row *(option) = option_after(NULL, subcommands); (option); \
         (option) = option_after(option, subcommands))

const struct option_row *option_after(const struct option_row *option, unsigned subcommands);
const char *option_heading(const struct option_row *option);
/* Of an option of `top`: whether a recording has no use for it. */
bool option_is_for_capture(const struct option_row *option);
/* Its help, with its choices; the caller frees it. */
char *option_text(const struct option_row *option);
/* Whether it is the first to take a kind of value that needs explaining. */
bool option_introduces_value(const struct option_row *option, unsigned subcommands);
/* "a, b or c" */
struct words option_choices(const struct option_row *option);
/* What a value of this kind looks like, in words; NULL if that goes without saying. */
const char *value_form(enum value_kind kind);

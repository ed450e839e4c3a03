/* The command line's grammar, written once. Parsing and help both read these tables. */
#ifndef MEMTRACE_CLI_OPTIONS_H
#define MEMTRACE_CLI_OPTIONS_H

#include "arguments.h"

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
};

extern const struct subcommand_row subcommand_rows[SUBCOMMAND_COUNT];
extern const struct option_row option_rows[];
extern const size_t option_row_count;

/* "a, b or c"; the caller frees it. */
char *option_choices(const struct option_row *option);
/* What a value of this kind looks like, in words; NULL if that goes without saying. */
const char *value_form(enum value_kind kind);

#endif

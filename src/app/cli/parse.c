/* Not getopt_long, which accepts abbreviations: each new option would break somebody's script. */
#include "app/cli/parse.h"

#include "app/cli/checks.h"
#include "app/cli/options.h"
#include "app/cli/values.h"
#include "trace/estimate/budget.h"
#include "trace/trigger/syntax.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEFAULT_BUDGET (BUDGET_DEFAULT_PERCENT * PERCENT)
#define DEFAULT_TOP 10

struct parser {
    char *const *next;
    struct arguments *out;
    struct error *error;
};

static int see_help(struct parser *parser)
{
    const char *name = subcommand_rows[parser->out->subcommand].name;
    return error_remedy(parser->error, -EINVAL, "see `memtrace %s%s--help`", name,
                        *name ? " " : "");
}

static int store_pids(const char *text, struct pid_list *pids)
{
    char *copy = text_copy(text);
    char *rest = copy;
    int result = 0;
    for (char *word; !result && (word = strsep(&rest, ","));) {
        uint64_t pid = 0;
        if (parse_number(word, &pid) != 0 || pid == 0 || pid > INT32_MAX)
            result = -EINVAL;
        bool known = false;
        array_each (other, &pids->list)
            known |= *other == (pid_t)pid;
        if (!result && !known)
            *array_add(&pids->list) = (pid_t)pid;
    }
    free(copy);
    return result;
}

static int store_choice(const struct option_row *option, const char *text, int *field)
{
    for (int i = 0; option->choice(i); i++) {
        if (strcmp(option->choice(i), text) == 0) {
            *field = i;
            return 0;
        }
    }
    return -EINVAL;
}

static int store_number(const struct option_row *option, const char *text, uint64_t *field)
{
    static int (*const parsers[])(const char *, uint64_t *) = {
        [VALUE_NUMBER] = parse_number, [VALUE_PERCENT] = parse_percent, [VALUE_COUNT] = parse_count,
        [VALUE_SIZE] = parse_size,     [VALUE_TIME] = parse_time,
    };
    int result = parsers[option->kind](text, field);

    if (!result && (*field < option->min || (option->max && *field > option->max)))
        return -EDOM;
    return result;
}

/* Not for the kinds that `apply` stores itself. */
static int store(const struct option_row *option, const char *text, void *field)
{
    switch (option->kind) {
    case VALUE_TEXT:
        *(const char **)field = text;
        return *text ? 0 : -EINVAL;
    case VALUE_TEXTS:
        *array_add(&((struct text_list *)field)->list) = text;
        return *text ? 0 : -EINVAL;
    case VALUE_MOMENT:
        return parse_moment(text, field);
    case VALUE_CHOICE:
        return store_choice(option, text, field);
    case VALUE_PIDS:
        return store_pids(text, field);
    default:
        return store_number(option, text, field);
    }
}

static int explain_value(struct parser *parser, const struct option_row *option)
{
    if (option->choice)
        return error_remedy(parser->error, -EINVAL, "give %s", option_choices(option).text);
    if (value_form(option->kind))
        return error_remedy(parser->error, -EINVAL, "give %s", value_form(option->kind));
    return error_remedy(parser->error, -EINVAL, "write --%s %s", option->name, option->placeholder);
}

/* `--json -q` has a forgotten value, not a file name. A negative number is a value, if a bad one.
 */
static bool is_value(const char *word)
{
    return word && (word[0] != '-' || !word[1] || (word[1] >= '0' && word[1] <= '9'));
}

/* Takes `--min-size 64 KiB` and `--from 2030-01-31 14:05`, which the shell has split in two. A word
 * that names a file is left to be the recording. */
static bool store_with_next_word(struct parser *parser, const struct option_row *option,
                                 const char *text, void *field)
{
    const char *word = *parser->next;
    bool has_units = option->kind == VALUE_SIZE || option->kind == VALUE_TIME ||
                     option->kind == VALUE_MOMENT || option->kind == VALUE_COUNT ||
                     option->kind == VALUE_PERCENT;

    if (!has_units || !word ||
        (parser->out->subcommand != SUBCOMMAND_TRACE && access(word, F_OK) == 0))
        return false;
    char *joined = text_format("%s %s", text, word);
    bool stored = store(option, joined, field) == 0;
    free(joined);
    parser->next += stored;
    return stored;
}

/* `text` is the value that came in the same word as the option, or NULL. */
static int apply(struct parser *parser, const struct option_row *option, const char *text)
{
    void *field = (char *)parser->out + option->field;
    if (option_is_for_capture(option))
        parser->out->capture_option = option->name;
    if (option->kind == VALUE_NONE) {
        *(bool *)field = true;
        if (!text)
            return 0;
        error_set(parser->error, -EINVAL, "--%s takes no value", option->name);
        return see_help(parser);
    }
    if (!text && is_value(*parser->next))
        text = *parser->next++;
    if (!text) {
        error_set(parser->error, -EINVAL, "--%s needs a value", option->name);
        return explain_value(parser, option);
    }

    /* A URL that a later one overrides is recorded too, so it must hold no password either. */
    if (field == &parser->out->push.url && parser->out->push.url &&
        push_check(&parser->out->push, parser->error))
        return -EINVAL;
    if (option->kind == VALUE_FUNCTION)
        return named_functions_add(field, text, parser->error);
    if (option->kind == VALUE_TRIGGER)
        return triggers_add(field, option->action, text, parser->error);

    int result = store_with_next_word(parser, option, text, field) ? 0 : store(option, text, field);
    if (!result)
        return 0;
    error_set(parser->error, -EINVAL, "%s value for --%s: '%s'",
              result == -EINVAL ? "bad" : "out-of-range", option->name, text);
    if (result == -EDOM)
        return error_remedy(parser->error, -EINVAL, "it must be %s", option->bounds);
    return explain_value(parser, option);
}

static int parse_long(struct parser *parser, const char *word)
{
    const char *name = word + 2;
    size_t length = strcspn(name, "=");
    option_each (row, IN(parser->out->subcommand))
        if (strlen(row->name) == length && memcmp(row->name, name, length) == 0)
            return apply(parser, row, name[length] ? name + length + 1 : NULL);
    error_set(parser->error, -EINVAL, "unknown option --%.*s", (int)length, name);
    return see_help(parser);
}

static const struct option_row *option_lettered(enum subcommand subcommand, char letter)
{
    option_each (row, IN(subcommand))
        if (row->letter == letter)
            return row;
    return NULL;
}

static int parse_letters(struct parser *parser, const char *word)
{
    for (const char *letter = word + 1; *letter; letter++) {
        const struct option_row *option = option_lettered(parser->out->subcommand, *letter);
        if (!option) {
            error_set(parser->error, -EINVAL, "unknown option -%c", *letter);
            return see_help(parser);
        }
        if (option->kind != VALUE_NONE)
            return apply(parser, option, letter[1] ? letter + 1 : NULL);
        apply(parser, option, NULL);
    }
    return 0;
}

static int parse_operand(struct parser *parser, const char *word)
{
    bool tracing = parser->out->subcommand == SUBCOMMAND_TRACE;
    bool scanning = parser->out->subcommand == SUBCOMMAND_SCAN;
    if (!tracing && !scanning && parser->out->subcommand != SUBCOMMAND_DOCTOR &&
        !parser->out->recording) {
        parser->out->recording = word;
        return 0;
    }
    if (parser->out->subcommand == SUBCOMMAND_DIFF && !parser->out->new_recording) {
        parser->out->new_recording = word;
        return 0;
    }
    error_set(parser->error, -EINVAL, "unexpected argument '%s'", word);
    if (scanning)
        return error_remedy(parser->error, -EINVAL,
                            "put -p before a process id, or see `memtrace scan --help`");
    if (!tracing)
        return see_help(parser);
    return error_remedy(parser->error, -EINVAL,
                        "put -p before a process id and -- before a command, or see "
                        "`memtrace --help`");
}

static int parse_words(struct parser *parser)
{
    bool options_ended = false;
    int result = 0;
    while (!result && *parser->next) {
        const char *word = *parser->next++;
        if (options_ended || word[0] != '-' || !word[1]) {
            result = parse_operand(parser, word);
        } else if (strcmp(word, "--") != 0) {
            result = word[1] == '-' ? parse_long(parser, word) : parse_letters(parser, word);
        } else if (arguments_trace(parser->out)) {
            parser->out->command = parser->next;
            break;
        } else {
            options_ended = true;
        }
    }
    return result;
}

int arguments_parse(char *const *argv, struct arguments *out, struct error *error)
{
    *out = (struct arguments){
        .argv = argv,
        .top = NO_SIZE,
        .max_size = UINT64_MAX,
        .max_blocks = CAPTURE_DEFAULT_MAX_BLOCKS,
        .heap = NO_CHOICE,
        .scans = NO_CHOICE,
        .budget = DEFAULT_BUDGET,
        .format = NO_CHOICE,
        .view = NO_CHOICE,
        .weight = NO_CHOICE,
        .cuts = {.snapshot_above = NO_SIZE, .report_above = NO_SIZE},
        .leak_limit = NO_SIZE,
    };
    struct parser parser = {argv[0] ? argv + 1 : argv, out, error};
    for (int i = SUBCOMMAND_TRACE + 1; i < SUBCOMMAND_COUNT && *parser.next; i++) {
        if (strcmp(*parser.next, subcommand_rows[i].name) == 0) {
            out->subcommand = (enum subcommand)i;
            parser.next++;
            break;
        }
    }
    int result = parse_words(&parser);
    out->has_top = out->top != NO_SIZE;
    out->top = out->has_top ? out->top : DEFAULT_TOP;
    return result || out->help || out->version ? result : arguments_check(out, error);
}

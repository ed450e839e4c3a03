/* Not getopt_long, which accepts abbreviations: each new option would break somebody's script. */
#include "arguments.h"

#include "capture.h"
#include "options.h"
#include "values.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_BUDGET (2 * PERCENT)
#define DEFAULT_FREQUENCY 99
#define DEFAULT_TOP 10
#define DEFAULT_INTERVAL_NS (5 * NS_PER_S)
#define DEFAULT_CSV_INTERVAL_NS NS_PER_S
#define NO_CHOICE (-1)

struct parser {
    char *const *next;
    struct arguments *out;
    struct error *error;
};

static int misuse(struct parser *parser, const char *cause, const char *remedy)
{
    error_set(parser->error, -EINVAL, "%s", cause);
    return error_remedy(parser->error, -EINVAL, "%s", remedy);
}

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

static int store_bounded(const struct option_row *option, int (*parse)(const char *, uint64_t *),
                         const char *text, uint64_t *field)
{
    int result = parse(text, field);
    if (!result && (*field < option->min || (option->max && *field > option->max)))
        return -EDOM;
    return result;
}

static int store(const struct option_row *option, const char *text, void *field)
{
    switch (option->kind) {
    case VALUE_NONE:
    case VALUE_FUNCTION:
        break;
    case VALUE_TEXT:
        *(const char **)field = text;
        return *text ? 0 : -EINVAL;
    case VALUE_TEXTS:
        *array_add(&((struct text_list *)field)->list) = text;
        return *text ? 0 : -EINVAL;
    case VALUE_NUMBER:
        return store_bounded(option, parse_number, text, field);
    case VALUE_COUNT:
        return store_bounded(option, parse_count, text, field);
    case VALUE_PERCENT:
        return store_bounded(option, parse_percent, text, field);
    case VALUE_SIZE:
        return store_bounded(option, parse_size, text, field);
    case VALUE_TIME:
        return store_bounded(option, parse_time, text, field);
    case VALUE_MOMENT:
        return parse_moment(text, field);
    case VALUE_CHOICE:
        return store_choice(option, text, field);
    case VALUE_PIDS:
        return store_pids(text, field);
    }
    return -EINVAL;
}

static int explain_value(struct parser *parser, const struct option_row *option)
{
    char *choices = option->choice ? option_choices(option) : NULL;
    const char *form = choices ? choices : value_form(option->kind);
    if (form)
        error_remedy(parser->error, -EINVAL, "give %s", form);
    else
        error_remedy(parser->error, -EINVAL, "write --%s %s", option->name, option->placeholder);
    free(choices);
    return -EINVAL;
}

/* `--json -q` has a forgotten value, not a file name. A negative number is a value, if a bad one.
 */
static bool is_value(const char *word)
{
    return word && (word[0] != '-' || !word[1] || (word[1] >= '0' && word[1] <= '9'));
}

/* `text` is the value that came in the same word as the option, or NULL. */
static int apply(struct parser *parser, const struct option_row *option, const char *text)
{
    void *field = (char *)parser->out + option->field;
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

    if (option->kind == VALUE_FUNCTION)
        return named_functions_add(field, text, parser->error);

    int result = store(option, text, field);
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
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++)
        if ((row->subcommands & IN(parser->out->subcommand)) && strlen(row->name) == length &&
            memcmp(row->name, name, length) == 0)
            return apply(parser, row, name[length] ? name + length + 1 : NULL);
    error_set(parser->error, -EINVAL, "unknown option --%.*s", (int)length, name);
    return see_help(parser);
}

static const struct option_row *option_lettered(enum subcommand subcommand, char letter)
{
    for (const struct option_row *row = option_rows; row < option_rows + option_row_count; row++)
        if ((row->subcommands & IN(subcommand)) && row->letter == letter)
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
    if (!tracing && parser->out->subcommand != SUBCOMMAND_DOCTOR && !parser->out->recording) {
        parser->out->recording = word;
        return 0;
    }
    error_set(parser->error, -EINVAL, "unexpected argument '%s'", word);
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
        } else if (parser->out->subcommand == SUBCOMMAND_TRACE) {
            parser->out->command = parser->next;
            break;
        } else {
            options_ended = true;
        }
    }
    return result;
}

static bool same_path(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool arguments_claim_stdout(const struct arguments *arguments)
{
    return same_path(arguments->json_path, "-") || same_path(arguments->csv_path, "-");
}

/* A mode that the user named stands, or is refused. Only `auto` gives way. */
static int choose_heap_mode(struct parser *parser)
{
    struct arguments *out = parser->out;
    bool wide = out->all || out->cgroup;
    out->heap_mode = wide ? HEAP_OFF : out->command ? HEAP_EXACT : HEAP_AUTO;
    if (out->heap != NO_CHOICE)
        out->heap_mode = (enum heap_mode)out->heap;
    if (wide && (out->heap_mode == HEAP_EXACT || out->heap_mode == HEAP_SAMPLED || out->csv_path))
        return misuse(parser,
                      "probes that stay, as --heap exact, --heap sampled and --csv need, are for "
                      "named processes",
                      "use --heap auto, or -p PID");
    if (out->csv_path && out->heap_mode == HEAP_OFF)
        return misuse(parser, "--csv holds heap figures, and --heap is off",
                      "use --heap exact, or --json");
    if (out->heap_mode == HEAP_OFF && out->cpu == CPU_OFF && !wide && !out->faults &&
        !out->mappings)
        return misuse(parser, "nothing to record",
                      "turn on one of --heap, --cpu, --faults and --mmap");
    if (out->csv_path && out->heap_mode == HEAP_AUTO) {
        out->heap_mode = HEAP_EXACT;
        out->exact_because = "--csv cannot mark estimates";
    }
    if (out->csv_path && out->heap_mode != HEAP_EXACT)
        return misuse(parser,
                      "--csv cannot mark estimates, which is all that this --heap mode gives",
                      "use --heap exact, or --json");
    if (out->sample_bytes && out->heap_mode != HEAP_SAMPLED)
        return misuse(parser, "--sample-bytes applies only to --heap sampled",
                      "add --heap sampled, or leave it out");
    if (!out->sample_bytes)
        out->sample_bytes = CAPTURE_DEFAULT_SAMPLE_BYTES;
    return 0;
}

static int check_trace(struct parser *parser)
{
    struct arguments *out = parser->out;
    if (out->command && !out->command[0])
        return misuse(parser, "no command follows --", "write `memtrace -- COMMAND [ARG...]`");
    int subjects = !!out->command + !!out->pids.list.count + out->all + !!out->cgroup;
    if (!subjects)
        return misuse(parser, "nothing to trace",
                      "give -p PID or -- COMMAND, or see `memtrace --help`");
    if (out->command && out->pids.list.count)
        return misuse(parser, "cannot both attach and launch", "give either -p or a command");
    if (subjects > 1)
        return misuse(parser, "more than one thing to trace",
                      "give one of -p, -a, --cgroup and a command");
    if ((out->all || out->cgroup) && (out->mappings || out->follow))
        return misuse(parser, "--mmap and --follow are for named processes",
                      "leave them out, or use -p PID");
    if (out->no_record && out->output)
        return misuse(parser, "--output contradicts --no-record", "leave one of them out");
    if (same_path(out->output, "-"))
        return misuse(parser, "a recording cannot go to stdout",
                      "give --output a file, or use `--json -`");
    if (same_path(out->json_path, out->csv_path) || same_path(out->output, out->json_path) ||
        same_path(out->output, out->csv_path))
        return misuse(parser, "two outputs go to the same place",
                      "give --output, --json and --csv a file each");
    if (out->min_size > out->max_size)
        return misuse(parser, "--min-size is above --max-size", "swap them, or leave one out");
    if (!out->interval_ns)
        out->interval_ns = out->csv_path ? DEFAULT_CSV_INTERVAL_NS : DEFAULT_INTERVAL_NS;
    return choose_heap_mode(parser);
}

static int check_query(struct parser *parser)
{
    const struct arguments *out = parser->out;
    if (!out->recording) {
        error_set(parser->error, -EINVAL, "no recording was named");
        return error_remedy(parser->error, -EINVAL, "write `memtrace %s`",
                            subcommand_rows[out->subcommand].synopses[0]);
    }
    if (out->subcommand == SUBCOMMAND_EXPORT && out->format == NO_CHOICE) {
        error_set(parser->error, -EINVAL, "export needs --format");
        return see_help(parser);
    }
    if (out->subcommand == SUBCOMMAND_EXPORT && !out->output)
        return misuse(parser, "export needs an output", "give -o FILE, or `-o -` for stdout");
    struct selection selection = arguments_selection(out);
    return selection_check(&selection, parser->error);
}

int arguments_parse(char *const *argv, struct arguments *out, struct error *error)
{
    *out = (struct arguments){
        .argv = argv,
        .top = DEFAULT_TOP,
        .max_size = UINT64_MAX,
        .max_blocks = CAPTURE_DEFAULT_MAX_BLOCKS,
        .heap = NO_CHOICE,
        .frequency = DEFAULT_FREQUENCY,
        .budget = DEFAULT_BUDGET,
        .format = NO_CHOICE,
        .view = NO_CHOICE,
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
    if (result || out->help || out->version || out->subcommand == SUBCOMMAND_DOCTOR)
        return result;
    return out->subcommand == SUBCOMMAND_TRACE ? check_trace(&parser) : check_query(&parser);
}

void arguments_free(struct arguments *arguments)
{
    array_free(&arguments->pids.list);
    named_functions_free(&arguments->allocator);
    array_free(&arguments->debug_search.directories.list);
}

struct selection arguments_selection(const struct arguments *arguments)
{
    return (struct selection){
        .view = arguments->view == NO_CHOICE ? VIEW_LIVE : (enum view)arguments->view,
        .any_view = arguments->view == NO_CHOICE,
        .thread = arguments->thread,
        .split_threads = arguments->split_threads,
        .weight = (enum weight)arguments->weight,
        .from = arguments->from,
        .to = arguments->to,
        .older_ns = arguments->older_ns,
        .focus = arguments->focus,
        .debug_search = &arguments->debug_search,
        .pid = (int32_t)arguments->selected_pid,
    };
}

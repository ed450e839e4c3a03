/* The grammar:
 *
 *   SYM   = [LIBRARY ":"] PLACE ["@" VALUE "=" LITERAL] ["@" VALUE]
 *   PLACE = FUNCTION | "usdt:" PROVIDER ":" NAME
 *   VALUE = SUM | TYPE "(" SUM ")"
 *   SUM   = TERM {("+" | "-") NUMBER}
 *   TERM  = "arg" NUMBER | "*" TERM | "(" SUM ")"
 */
#include "trace/trigger/syntax.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define USDT "usdt:"
#define MAX_NESTING 16
/* A string that fills the buffer may have been cut, so it must equal no literal. */
#define MAX_LITERAL_BYTES (TEXT_BYTES - 2)
#define VALUE_FORMS "write a value as arg1, long(arg2), str(arg3) or int(*(arg1+8))"

static const struct type {
    const char *name;
    enum path_type type;
    uint8_t size;
    bool is_signed;
} types[] = {
    {"str", PATH_STRING, 8, false},    {"char", PATH_NUMBER, 1, true},
    {"uchar", PATH_NUMBER, 1, false},  {"short", PATH_NUMBER, 2, true},
    {"ushort", PATH_NUMBER, 2, false}, {"int", PATH_NUMBER, 4, true},
    {"uint", PATH_NUMBER, 4, false},   {"long", PATH_NUMBER, 8, true},
    {"ulong", PATH_NUMBER, 8, false},
};

struct parser {
    struct trigger *trigger;
    const char *at;
    struct error *error;
};

static int refuse(struct parser *parser, const char *cause, const char *remedy)
{
    return trigger_refuse(parser->trigger, parser->error, -EINVAL, remedy, "%s", cause);
}

static int expected(struct parser *parser, const char *what)
{
    return trigger_refuse(parser->trigger, parser->error, -EINVAL, VALUE_FORMS,
                          "expected %s %s%.40s", what, *parser->at ? "at " : "at the end",
                          parser->at);
}

static bool take(struct parser *parser, const char *token)
{
    const char *at = parser->at + strspn(parser->at, " ");

    if (!text_starts_with(at, token))
        return false;
    parser->at = at + strlen(token);
    return true;
}

/* Decimal, or hexadecimal after 0x. */
static bool take_number(struct parser *parser, uint64_t *number)
{
    const char *at = parser->at + strspn(parser->at, " ");
    char *end;

    if (!isdigit((unsigned char)*at))
        return false;
    errno = 0;
    *number = strtoull(at, &end, at[0] == '0' && tolower((unsigned char)at[1]) == 'x' ? 16 : 10);
    if (!errno)
        parser->at = end;
    return !errno;
}

static int parse_sum(struct parser *parser, struct value_path *path, unsigned depth);

static int parse_term(struct parser *parser, struct value_path *path, unsigned depth)
{
    uint64_t number;
    int result;

    if (depth > MAX_NESTING)
        return refuse(parser, "the value is nested too deeply", VALUE_FORMS);
    if (take(parser, "*")) {
        if ((result = parse_term(parser, path, depth + 1)))
            return result;
        if (path->loads++ < MAX_LOADS)
            return 0;
        return trigger_refuse(parser->trigger, parser->error, -EINVAL, NULL,
                              "a value can follow at most %d pointers", MAX_LOADS);
    }
    if (take(parser, "(")) {
        if ((result = parse_sum(parser, path, depth + 1)))
            return result;
        return take(parser, ")") ? 0 : expected(parser, "`)`");
    }
    if (!take(parser, "arg"))
        return expected(parser, "an argument");
    if (!take_number(parser, &number) || number < 1 || number > MAX_OPERANDS)
        return trigger_refuse(parser->trigger, parser->error, -EINVAL,
                              "count from 1; in a C++ method, arg1 is `this`",
                              "the arguments are arg1 to arg%d", MAX_OPERANDS);
    path->argument = number - 1;
    return 0;
}

static int parse_sum(struct parser *parser, struct value_path *path, unsigned depth)
{
    int result = parse_term(parser, path, depth);

    for (bool adds; !result && ((adds = take(parser, "+")) || take(parser, "-"));) {
        __s32 *offset = &path->offsets[path->loads];
        uint64_t number;

        if (!take_number(parser, &number))
            return expected(parser, "an offset in bytes");
        if (adds ? __builtin_add_overflow(*offset, number, offset)
                 : __builtin_sub_overflow(*offset, number, offset))
            return refuse(parser, "an offset must fit in 32 bits", NULL);
    }
    return result;
}

/* Leaves the size 0 if the text names no type. */
static int parse_value(struct parser *parser, struct value_path *path)
{
    const char *start = parser->at;

    *path = (struct value_path){.type = PATH_NUMBER};
    for (const struct type *type = types; type < types + COUNT_OF(types); type++) {
        parser->at = start;
        if (!take(parser, type->name) || !take(parser, "("))
            continue;
        int result = parse_sum(parser, path, 0);

        path->type = type->type;
        path->size = type->size;
        path->is_signed = type->is_signed;
        return result || take(parser, ")") ? result : expected(parser, "`)`");
    }
    parser->at = start;
    return parse_sum(parser, path, 0);
}

/* The upper half of the register of an `int` is garbage, so a value is an `int` unless its literal
 * needs more. A USDT probe gives its arguments' types itself. */
static void choose_type(const struct trigger *trigger, struct value_path *path, int64_t literal)
{
    if (path->size || (trigger->provider && !path->loads))
        return;
    path->size = literal >= INT32_MIN && literal <= UINT32_MAX ? 4 : 8;
    path->is_signed = path->size == 8 || literal <= INT32_MAX;
}

static bool fits(const struct value_path *path, uint64_t magnitude, bool negative)
{
    unsigned bits = 8 * path->size;

    if (negative && magnitude)
        return (path->is_signed || !bits) && magnitude <= 1ULL << ((bits ? bits : 64) - 1);
    return bits == 0 || bits == 64 || magnitude < 1ULL << (bits - path->is_signed);
}

static int parse_number_literal(struct parser *parser, struct trigger_spec *spec)
{
    bool negative = take(parser, "-");
    uint64_t magnitude;

    if (!take_number(parser, &magnitude) || (*parser->at && *parser->at != '@'))
        return refuse(parser, "what follows `=` is not a whole number of 64 bits",
                      "to match a string, write @str(arg1)=TEXT");
    if (!fits(&spec->match, magnitude, negative))
        return refuse(parser, "a value of that type can never equal that number",
                      "use a type that holds it, such as long(...)");
    spec->number = (int64_t)(negative ? -magnitude : magnitude);
    choose_type(parser->trigger, &spec->match,
                !negative && magnitude > INT64_MAX ? INT64_MAX : spec->number);
    return 0;
}

/* Up to the next "@"; or in double quotes, where a backslash makes the next character plain. */
static int parse_text_literal(struct parser *parser, struct trigger_spec *spec)
{
    bool quoted = *parser->at == '"';
    size_t length = 0;

    for (parser->at += quoted; *parser->at && *parser->at != (quoted ? '"' : '@'); parser->at++) {
        if (length == MAX_LITERAL_BYTES)
            return trigger_refuse(parser->trigger, parser->error, -EINVAL, NULL,
                                  "a string to match can have at most %d bytes", MAX_LITERAL_BYTES);
        parser->at += quoted && parser->at[0] == '\\' && parser->at[1];
        spec->text[length++] = *parser->at;
    }
    if (quoted && !take(parser, "\""))
        return refuse(parser, "the string has no closing quote", NULL);
    return 0;
}

static int parse_clauses(struct parser *parser)
{
    struct trigger *trigger = parser->trigger;
    struct trigger_spec *spec = &trigger->spec;
    const char *label_end = parser->at;

    while (take(parser, "@")) {
        struct value_path path;
        int result = parse_value(parser, &path);

        if (result)
            return result;
        if (spec->split.type)
            return refuse(parser, "the split must come last, and only once", NULL);
        if (!take(parser, "=")) {
            spec->split = path;
            choose_type(trigger, &spec->split, 0);
            continue;
        }
        if (spec->match.type)
            return refuse(parser, "a SYM can have only one match", NULL);
        spec->match = path;
        if ((result = path.type == PATH_STRING ? parse_text_literal(parser, spec)
                                               : parse_number_literal(parser, spec)))
            return result;
        label_end = parser->at;
    }
    if (*parser->at)
        return expected(parser, "`=`, `@` or the end");
    if (spec->split.type && spec->action != TRIGGER_SCOPE)
        return refuse(parser, "only a scope can be split by a value",
                      "to match the value, add =NUMBER or =TEXT");
    trigger->label = text_format("%.*s", (int)(label_end - trigger->text), trigger->text);
    return 0;
}

static char *text_between(const char *start, const char *end)
{
    while (start < end && *start == ' ')
        start++;
    while (end > start && end[-1] == ' ')
        end--;
    return text_format("%.*s", (int)(end - start), start);
}

static int parse_place(struct parser *parser)
{
    struct trigger *trigger = parser->trigger;
    const char *end = strchrnul(parser->at, '@');
    /* A colon in a function's name is one of two, or follows a bracket, as in [abi:cxx11]. */
    const char *colon = parser->at + strcspn(parser->at, ":@([<{");

    if (colon[0] == ':' && colon[1] != ':' && !text_starts_with(parser->at, USDT)) {
        trigger->file = text_between(parser->at, colon);
        parser->at = colon + 1;
        if (!*trigger->file)
            return refuse(parser, "the library's name is empty", "write LIBRARY:FUNCTION");
    }
    if (!text_starts_with(parser->at, USDT ":") && take(parser, USDT)) {
        colon = parser->at + strcspn(parser->at, ":@");
        if (*colon != ':' || colon == parser->at || colon + 1 == end)
            return refuse(parser, "a USDT probe has a provider and a name",
                          "write usdt:PROVIDER:NAME; `readelf -n` lists a file's probes");
        trigger->provider = text_between(parser->at, colon);
        parser->at = colon + 1;
    }
    trigger->name = text_between(parser->at, end);
    parser->at = end;
    if (!*trigger->name)
        return refuse(parser, "the name is missing", "write [LIBRARY:]FUNCTION");
    if (trigger->provider && trigger->spec.action == TRIGGER_SCOPE)
        return refuse(parser, "a USDT probe is a point, and a scope needs a call that returns",
                      "name the function around it, or use --event and --event-end");
    return 0;
}

int triggers_add(struct triggers *triggers, enum trigger_action action, const char *text,
                 struct error *error)
{
    struct trigger trigger = {.text = text, .spec.action = action};
    struct parser parser = {&trigger, text, error};
    size_t at = triggers->list.count;
    int result;

    array_each (other, &triggers->list)
        if (other->spec.action == action && strcmp(other->text, text) == 0)
            return 0;
    if (at == MAX_TRIGGERS)
        return trigger_refuse(&trigger, error, -EINVAL, "split one scope by a value in their place",
                              "there can be at most %d triggers and scopes", MAX_TRIGGERS);
    if ((result = parse_place(&parser)) || (result = parse_clauses(&parser))) {
        trigger_free(&trigger);
        return result;
    }
    array_add(&triggers->list);
    for (; at && triggers->list.items[at - 1].spec.action > action; at--)
        triggers->list.items[at] = triggers->list.items[at - 1];
    triggers->list.items[at] = trigger;
    return 0;
}

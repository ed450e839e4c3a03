#include "trace/trigger/name_pattern.h"

#include "binary/symbol/name.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define OPERATOR "operator"

static bool in_identifier(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* An identifier, an operator with its signs, which are no brackets, or else one character. */
static size_t token_length(const char *at)
{
    size_t length = 0;

    while (in_identifier(at[length]))
        length++;
    if (length != strlen(OPERATOR) || !text_starts_with(at, OPERATOR))
        return length ? length : 1U + text_starts_with(at, "->");
    length += strspn(at + length, " ");
    if (text_starts_with(at + length, "()") || text_starts_with(at + length, "[]"))
        return length + 2;
    return length + strspn(at + length, "<>=!+-*/%&|^~,");
}

static bool is_operator(const char *at)
{
    return text_starts_with(at, OPERATOR) && !in_identifier(at[strlen(OPERATOR)]);
}

static bool is_qualifier(const char *at)
{
    return *at == '&' || ((text_starts_with(at, "const") || text_starts_with(at, "volatile")) &&
                          (token_length(at) == strlen("const") || *at == 'v'));
}

/* Finds where the name starts, after any return type, and where its parameters do, or the end. */
static void divide(const char *text, const char **name, const char **parameters)
{
    const char *at = *name = text, *open = NULL;
    bool after_operator = false;

    for (int depth = 0; *at; at += token_length(at)) {
        if (!depth && *at == '(') {
            open = at;
        } else if (!depth && *at == ':') {
            open = NULL;
        } else if (!depth && *at == ' ' && !after_operator && at[1] != '(' && at[1] != ' ' &&
                   !(open && is_qualifier(at + 1))) {
            *name = at + 1;
            open = NULL;
        } else if (!depth && *at == ' ' && text_starts_with(at + 1, "(anonymous") &&
                   !after_operator) {
            *name = at + 1;
        }
        after_operator |= !depth && is_operator(at);
        depth += (strchr("(<[{", *at) != NULL) - (depth && strchr(")>]}", *at));
    }
    *parameters = open ? open : at;
}

static void replace_all(char *text, const char *longer, const char *shorter)
{
    for (char *at = text; (at = strstr(at, longer));) {
        const char *rest = at + strlen(longer);

        at = mempcpy(at, shorter, strlen(shorter));
        memmove(at, rest, strlen(rest) + 1);
    }
}

static char *squeeze(const char *at, const char *end, bool keep_templates)
{
    char *text = memory_new(end - at + 1, 1), *out = text;

    for (int depth = 0; at < end;) {
        size_t length = text_starts_with(at, "[abi:") ? strcspn(at, "]") + 1 : token_length(at);
        bool hidden = text_starts_with(at, "[abi:") || (!keep_templates && (depth || *at == '<'));

        /* Rust writes f::<T>. */
        if (!keep_templates && !depth && *at == '<' && out - text >= 2 && out[-1] == ':')
            out -= 2;
        depth += (*at == '<') - (depth && *at == '>');
        for (; length && at < end; length--, at++)
            if (!hidden && *at != ' ')
                *out++ = *at;
    }
    *out = '\0';
    replace_all(text, "std::__cxx11::", "std::");
    replace_all(text, "std::__1::", "std::");
    replace_all(text, "std::basic_string<char,std::char_traits<char>,std::allocator<char>>",
                "std::string");
    replace_all(text, "(void)", "()");
    return text;
}

struct spelling spelling_of(const char *readable)
{
    const char *name, *parameters;

    divide(readable, &name, &parameters);
    return (struct spelling){
        .name = squeeze(name, parameters, true),
        .bare = squeeze(name, parameters, false),
        .parameters = *parameters ? squeeze(parameters, strchr(parameters, '\0'), true) : NULL,
    };
}

void spelling_free(struct spelling *spelling)
{
    free(spelling->name);
    free(spelling->bare);
    free(spelling->parameters);
}

/* Mangling abbreviates these, or has a code for them. */
static bool is_abbreviated(const char *word, size_t length)
{
    static const char *const words[] = {
        "std",           "allocator",     "string",         "basic_string",
        "basic_istream", "basic_ostream", "basic_iostream", "anonymousnamespace",
    };

    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i]) == length && text_starts_with(word, words[i]))
            return true;
    return false;
}

static char *last_word(const char *bare)
{
    const char *word = bare;
    size_t length = 0;

    for (const char *at = bare; *at && !text_starts_with(at, OPERATOR) && *at != '{' && *at != '(';
         at += token_length(at)) {
        if (in_identifier(*at) && !is_abbreviated(at, token_length(at))) {
            word = at;
            length = token_length(at);
        }
    }
    return text_format("%.*s", (int)length, word);
}

struct name_pattern name_pattern_of(const char *text)
{
    struct name_pattern pattern = {text, spelling_of(text), NULL};

    pattern.word = last_word(pattern.spelling.bare);
    return pattern;
}

void name_pattern_free(struct name_pattern *pattern)
{
    spelling_free(&pattern->spelling);
    free(pattern->word);
}

static bool ends_in_name(const char *text, const char *name)
{
    size_t whole = strlen(text), part = strlen(name);

    return whole >= part && strcmp(text + whole - part, name) == 0 &&
           (whole == part || text[whole - part - 1] == ':');
}

static enum fit spelling_fit(const struct spelling *wanted, const struct spelling *found)
{
    bool exact = strcmp(wanted->name + strspn(wanted->name, ":"), found->name) == 0;

    if (!exact && !ends_in_name(found->name, wanted->name) &&
        !ends_in_name(found->bare, wanted->name))
        return FIT_NONE;
    if (!wanted->parameters ||
        (found->parameters && strcmp(wanted->parameters, found->parameters) == 0))
        return exact ? FIT_EXACT : FIT_LOOSE;
    return !found->parameters || text_starts_with(found->parameters, wanted->parameters) ? FIT_LOOSE
                                                                                         : FIT_NONE;
}

static bool has_stem(const char *symbol, const char *name)
{
    return text_starts_with(symbol, name) &&
           (!symbol[strlen(name)] || name_stem_length(symbol) == strlen(name));
}

enum fit name_pattern_fit(const struct name_pattern *pattern, const char *symbol)
{
    if (has_stem(symbol, pattern->text))
        return FIT_EXACT;
    if (!name_is_mangled(symbol))
        return pattern->spelling.parameters && *pattern->spelling.name &&
                       has_stem(symbol, pattern->spelling.name)
                   ? FIT_LOOSE
                   : FIT_NONE;
    /* Thunks, virtual tables and guards are named after a function that they are not. */
    if (text_starts_with(symbol, "_ZT") || text_starts_with(symbol, "_ZG") ||
        !memmem(symbol, strnlen(symbol, NAME_MAX_BYTES), pattern->word, strlen(pattern->word)))
        return FIT_NONE;

    char *readable = name_readable(symbol);
    struct spelling found = spelling_of(readable);
    enum fit fit = spelling_fit(&pattern->spelling, &found);

    spelling_free(&found);
    free(readable);
    return fit;
}

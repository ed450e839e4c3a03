#include "model/short_name.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 64
#define MAX_ARGUMENTS 6
#define SEPARATOR ", "
#define ELLIPSIS "..."
/* A function keeps its template arguments while its name is no longer than this. */
#define PLAIN_FUNCTION_BYTES 48

/* An open bracket. The numbers are offsets in the output. */
struct bracket {
    size_t name; /* of the template */
    size_t arguments[MAX_ARGUMENTS];
    size_t count; /* of the arguments, which may be more than are kept */
};

struct shortening {
    char text[NAME_MAX_BYTES + 1]; /* no step makes the output longer than its input */
    size_t length;
    struct bracket open[MAX_DEPTH];
    size_t depth; /* may be more than are kept */
};

static const char *const templates_with_defaults[] = {
    "basic_string<",
    "basic_string_view<",
    "vector<",
    "deque<",
    "list<",
    "forward_list<",
    "set<",
    "multiset<",
    "map<",
    "multimap<",
    "unordered_set<",
    "unordered_multiset<",
    "unordered_map<",
    "unordered_multimap<",
    "unique_ptr<",
    "queue<",
    "stack<",
    "priority_queue<",
    "basic_istream<",
    "basic_ostream<",
    "basic_iostream<",
    "basic_streambuf<",
    "basic_filebuf<",
    "basic_ifstream<",
    "basic_ofstream<",
    "basic_fstream<",
    "basic_stringbuf<",
    "basic_istringstream<",
    "basic_ostringstream<",
    "basic_stringstream<",
};

/* Each is a default when it is applied to the first argument. */
static const char *const default_arguments[] = {
    "char_traits<", "less<", "hash<", "equal_to<", "default_delete<",
};

static const struct {
    const char *name;
    bool holds_object; /* otherwise its first argument is a pointer to the object */
} control_blocks[] = {
    {"_Sp_counted_ptr_inplace<", true}, {"__shared_ptr_emplace<", true},
    {"_Sp_counted_ptr<", false},        {"_Sp_counted_deleter<", false},
    {"__shared_ptr_pointer<", false},
};

/* What follows "std::" and `name`, or NULL if the text starts otherwise. */
static const char *after_std(const char *text, const char *name)
{
    return text_starts_with(text, "std::") && text_starts_with(text + strlen("std::"), name)
               ? text + strlen("std::") + strlen(name)
               : NULL;
}

static const char *after_any_std(const char *text, const char *const *names, size_t count)
{
    const char *rest = NULL;

    for (size_t i = 0; !rest && i < count; i++)
        rest = after_std(text, names[i]);
    return rest;
}

static void cut(struct shortening *out, size_t length)
{
    out->length = length;
    out->text[length] = '\0';
}

static void put(struct shortening *out, const char *text, size_t length)
{
    if (length > NAME_MAX_BYTES - out->length)
        return;
    memmove(out->text + out->length, text, length);
    cut(out, out->length + length);
}

static bool is_last_default(const struct shortening *out, const struct bracket *bracket)
{
    const char *first = out->text + bracket->arguments[0];
    const char *last = out->text + bracket->arguments[bracket->count - 1];
    size_t length = bracket->arguments[1] - bracket->arguments[0] - strlen(SEPARATOR);
    const char *rest = after_any_std(last, default_arguments, COUNT_OF(default_arguments));

    if (text_starts_with(last, "std::allocator<"))
        return true;
    if (text_starts_with(out->text + bracket->name, "std::priority_queue<"))
        rest = rest ?: after_std(last, "vector<");
    else if (after_any_std(out->text + bracket->name, (const char *[]){"queue<", "stack<"}, 2))
        rest = after_std(last, "deque<");
    return rest && !strncmp(rest, first, length) && !strcmp(rest + length, ">");
}

/* Turns std::basic_string<char into std::string, and the like. */
static bool use_typedef(struct shortening *out, const struct bracket *bracket)
{
    const char *stem = after_std(out->text + bracket->name, "basic_");
    const char *argument = out->text + bracket->arguments[0];
    bool is_wide = !strcmp(argument, "wchar_t");

    if (!stem || (!is_wide && strcmp(argument, "char") != 0))
        return false;

    char *name = text_format("std::%s%.*s", is_wide ? "w" : "", (int)(argument - 1 - stem), stem);
    cut(out, bracket->name);
    put(out, name, strlen(name));
    free(name);
    return true;
}

static bool name_control_block(struct shortening *out, const struct bracket *bracket)
{
    for (size_t i = 0; bracket->count > 1 && i < COUNT_OF(control_blocks); i++) {
        if (!after_std(out->text + bracket->name, control_blocks[i].name))
            continue;

        const char *held = out->text + bracket->arguments[0];
        int length = (int)(bracket->arguments[1] - bracket->arguments[0] - strlen(SEPARATOR));
        bool is_apart = !control_blocks[i].holds_object;
        if (is_apart && length && held[length - 1] == '*')
            length--;

        char *name =
            text_format("shared_ptr<%.*s>%s", length, held, is_apart ? " control block" : "");
        cut(out, bracket->name);
        put(out, name, strlen(name));
        free(name);
        return true;
    }
    return false;
}

static void close_template(struct shortening *out, struct bracket *bracket)
{
    if (out->length > bracket->arguments[0] && out->text[out->length - 1] == ' ')
        cut(out, out->length - 1);
    if (bracket->count <= MAX_ARGUMENTS &&
        after_any_std(out->text + bracket->name, templates_with_defaults,
                      COUNT_OF(templates_with_defaults))) {
        while (bracket->count > 1 && is_last_default(out, bracket))
            cut(out, bracket->arguments[--bracket->count] - strlen(SEPARATOR));
        if (use_typedef(out, bracket))
            return;
    }
    if (bracket != out->open || !name_control_block(out, bracket))
        put(out, ">", 1);
}

static void open_bracket(struct shortening *out, const char *text)
{
    size_t name = out->length;

    while (name &&
           (isalnum((unsigned char)out->text[name - 1]) || strchr("_:", out->text[name - 1])))
        name--;
    put(out, text, 1);
    if (out->depth < MAX_DEPTH)
        out->open[out->depth] = (struct bracket){name, {out->length}, 1};
    out->depth++;
}

/* The length of what starts the text and is never written in a program, or 0. */
static size_t unwritten_length(const char *text)
{
    static const char *const scopes[] = {"__cxx11::", "__1::", "(anonymous namespace)::"};

    for (size_t i = 0; i < COUNT_OF(scopes); i++)
        if (text_starts_with(text, scopes[i]))
            return strlen(scopes[i]);
    return text_starts_with(text, "[abi:") && strchr(text, ']') ? strcspn(text, "]") + 1 : 0;
}

/* The length of the word or single character that starts the text. An operator's signs belong to
 * its word, so that they are not taken for brackets. */
static size_t token_length(const char *text)
{
    size_t length = 0;

    if (text_starts_with(text, "->"))
        return 2;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    if (length == strlen("operator") && text_starts_with(text, "operator"))
        length += text_starts_with(text + length, "()") ? 2 : strspn(text + length, "<>=-,");
    return length ?: 1;
}

static size_t shorten_token(struct shortening *out, const char *text)
{
    struct bracket *inner =
        out->depth && out->depth <= MAX_DEPTH ? &out->open[out->depth - 1] : NULL;
    size_t length = unwritten_length(text);

    if (length)
        return length;
    length = token_length(text);
    if (*text == '<' || *text == '(') {
        open_bracket(out, text);
    } else if (out->depth && (*text == '>' || *text == ')')) {
        out->depth--;
        if (inner && *text == '>')
            close_template(out, inner);
        else
            put(out, text, 1);
    } else if (inner && text_starts_with(text, SEPARATOR)) {
        put(out, text, length = strlen(SEPARATOR));
        if (inner->count < MAX_ARGUMENTS)
            inner->arguments[inner->count] = out->length;
        inner->count++;
    } else {
        put(out, text, length);
    }
    return length;
}

/* Copies `text` with an ellipsis for all that is inside more than `max_depth` brackets. Returns
 * whether that fits. */
static bool elide(const char *text, size_t max_depth, char out[SHORT_NAME_MAX_BYTES + 1])
{
    size_t depth = 0, used = 0;

    for (size_t length; *text && used <= SHORT_NAME_MAX_BYTES; text += length) {
        bool opens = *text == '<' || *text == '(';

        length = token_length(text);
        depth -= depth && (*text == '>' || *text == ')');
        if (depth <= max_depth) {
            bool hides = opens && depth == max_depth && text[1] != ')' && text[1] != '>';

            used += (size_t)snprintf(out + used, SHORT_NAME_MAX_BYTES + 1 - used, "%.*s%s",
                                     (int)length, text, hides ? ELLIPSIS : "");
        }
        depth += opens;
    }
    return used <= SHORT_NAME_MAX_BYTES;
}

static void shorten(const char *text, struct shortening *out)
{
    while (*text)
        text += shorten_token(out, text);
}

/* Hides ever more of what is in brackets until the text is no longer than `wanted`. */
static char *fit(const char *text, size_t wanted)
{
    char fitted[SHORT_NAME_MAX_BYTES + 1] = "";
    size_t length = SHORT_NAME_MAX_BYTES - strlen(ELLIPSIS);

    if (strlen(text) <= wanted)
        return text_copy(text);
    for (size_t depth = 8; depth--;)
        if (elide(text, depth, fitted) && (!depth || strlen(fitted) <= wanted))
            return text_copy(fitted);
    /* Never cut inside a UTF-8 character. */
    while (length && (fitted[length] & 0xc0) == 0x80)
        length--;
    return text_format("%.*s" ELLIPSIS, (int)length, fitted);
}

char *short_name(const char *text)
{
    struct shortening out = {0};

    shorten(text, &out);
    return fit(out.text, SHORT_NAME_MAX_BYTES);
}

/* The length of the token that starts the text, or of the bracket there with all that it holds. */
static size_t group_length(const char *text)
{
    size_t length = 0, depth = 0;

    do {
        depth += strchr("<({", text[length]) != NULL;
        depth -= depth && strchr(">)}", text[length]);
        length += token_length(text + length);
    } while (depth && text[length]);
    return length;
}

/* Rust writes a method as <Type as Trait>::name. This keeps the type, or the trait if the type has
 * no path, as a generic one has not. Gives the rest of the text. */
static const char *put_rust_type(struct shortening *out, const char *text)
{
    const char *end = text + group_length(text) - 1, *type = text + 1, *as = type;

    if (*end != '>')
        return text;
    while (as < end && !text_starts_with(as, " as "))
        as += group_length(as);
    if (as + strlen(" as ") < end && !memmem(type, (size_t)(as - type), "::", 2))
        type = as + strlen(" as ");
    else if (as < end)
        end = as;
    put(out, type, (size_t)(end - type));
    return text + group_length(text);
}

static size_t qualifiers_length(const char *text)
{
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    size_t length = 0;

    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        if (text_starts_with(text + length, qualifiers[i]))
            length += strlen(qualifiers[i]);
    return length;
}

/* Copies a function's name without its result's type and its parameters. */
static void put_function(struct shortening *out, const char *text)
{
    bool has_result = *text != '<' && strchr(text, '('), in_operator = false;

    if (*text == '<')
        text = put_rust_type(out, text);
    for (size_t length; *text; text += length) {
        length = group_length(text);
        /* Go writes a method as package.(*Type).name. */
        if (*text == '(' && (!out->length || out->text[out->length - 1] != '.')) {
            length += qualifiers_length(text + length);
        } else if (*text == ' ' && has_result && !in_operator) {
            cut(out, 0);
        } else if (text_starts_with(text, "{lambda(")) {
            put(out, "{lambda}", strlen("{lambda}"));
        } else {
            in_operator |= length >= strlen("operator") && text_starts_with(text, "operator") &&
                           !isalnum((unsigned char)text[strlen("operator")]) &&
                           text[strlen("operator")] != '_';
            put(out, text, length);
        }
    }
}

char *short_name_of_function(const char *text)
{
    if (!strpbrk(text, "<("))
        return fit(text, SHORT_NAME_MAX_BYTES);

    struct shortening *steps = memory_new(2, sizeof(*steps));
    shorten(text, &steps[0]);
    put_function(&steps[1], steps[0].text);

    char *name = fit(steps[1].length ? steps[1].text : text, PLAIN_FUNCTION_BYTES);
    free(steps);
    return name;
}

#include "trace/plan/named_syntax.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct role_row {
    const char *word;
    enum probe_role role;
    const char *needed; /* which are also the arguments if none are given */
    const char *allowed;
} roles[] = {
    {"alloc", ROLE_ALLOC, "s", "sn"},
    {"alloc-out", ROLE_ALLOC_OUT, "ps", "psn"},
    {"realloc", ROLE_REALLOC, "ps", "psn"},
    {"free", ROLE_FREE, "p", "ps"},
};

static const struct {
    const char *word;
    char letter;
} argument_words[] = {{"size", 's'}, {"count", 'n'}, {"ptr", 'p'}, {"_", '-'}};

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && memcmp(text, word, length) == 0;
}

static int refuse(struct error *error, const char *text, const char *cause, const char *remedy)
{
    error_set(error, -EINVAL, "--allocator %s: %s", text, cause);
    return error_remedy(error, -EINVAL, "%s", remedy);
}

static int refuse_form(struct error *error, const char *text, const char *cause)
{
    return refuse(error, text, cause,
                  "write ROLE=[FILE:]FUNCTION[(ARGUMENT,...)], as in 'alloc=pool_get(_,size)'; "
                  "ROLE is alloc, alloc-out, realloc or free");
}

static char letter_of(const char *text, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(argument_words); i++)
        if (is_word(text, length, argument_words[i].word))
            return argument_words[i].letter;
    return 0;
}

/* `list` is at the opening parenthesis. */
static int parse_arguments(const char *list, const struct role_row *role,
                           struct named_function *out, struct error *error)
{
    size_t count = 0;

    do {
        list += 1 + strspn(list + 1, " ");
        size_t length = strcspn(list, " ,)");
        char letter = letter_of(list, length);
        if (!letter)
            return refuse(error, out->text, "unknown argument",
                          "each is size, count, ptr, or _ for one of no interest");
        if (count == sizeof(out->arguments) - 1)
            return refuse(error, out->text, "only the first six arguments can be read",
                          "leave out the rest");
        if (letter != '-' && (!strchr(role->allowed, letter) || strchr(out->arguments, letter)))
            return refuse(error, out->text, "an argument is repeated or does not suit the role",
                          "write _ for an argument of no interest");
        out->arguments[count++] = letter;
        list += length + strspn(list + length, " ");
    } while (*list == ',');
    if (strcmp(list, ")") != 0)
        return refuse_form(error, out->text, "it must end with the arguments' parenthesis");
    if (strspn(role->needed, out->arguments) != strlen(role->needed))
        return refuse(error, out->text, "an argument is missing",
                      "alloc needs size, free needs ptr, and realloc and alloc-out need both");
    return 0;
}

static int parse_place(const char *place, size_t length, struct named_function *out,
                       struct error *error)
{
    const char *colon = memrchr(place, ':', length);
    const char *name = colon ? colon + 1 : place;

    if (colon && colon > place && colon[-1] == ':')
        return refuse(error, out->text, "C++ and Rust names must be mangled",
                      "write the name as `nm` shows it");
    if (colon == place || name == place + length)
        return refuse_form(error, out->text, "a name is empty");
    out->file = colon ? text_format("%.*s", (int)(colon - place), place) : NULL;
    out->name = text_format("%.*s", (int)(place + length - name), name);
    out->by_offset = *name >= '0' && *name <= '9';
    if (!out->by_offset)
        return 0;

    char *end;
    errno = 0;
    out->offset = strtoull(out->name, &end, 16);
    if (errno || *end || strncmp(out->name, "0x", 2) != 0)
        return refuse(error, out->text, "bad offset", "write it in hexadecimal, as in 0x1a2b0");
    return 0;
}

int named_functions_add(struct named_functions *functions, const char *text, struct error *error)
{
    struct named_function function = {.text = text};
    const struct role_row *role = NULL;
    size_t length = strcspn(text, "=");

    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (text[length] && is_word(text, length, roles[i].word))
            role = &roles[i];
    if (!role)
        return refuse_form(error, text, "it does not begin with a role");

    const char *place = text + length + 1;
    length = strcspn(place, "(");
    function.role = role->role;
    if (!place[length])
        memcpy(function.arguments, role->needed, strlen(role->needed) + 1);
    int result = parse_place(place, length, &function, error);
    if (!result && place[length])
        result = parse_arguments(place + length, role, &function, error);
    if (result) {
        free(function.file);
        free(function.name);
        return result;
    }
    *array_add(&functions->list) = function;
    return 0;
}

void named_functions_free(struct named_functions *functions)
{
    array_each (function, &functions->list) {
        free(function->file);
        free(function->name);
    }
    array_free(&functions->list);
}

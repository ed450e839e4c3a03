#include "binary/symbol/data_names.h"

#include "binary/symbol/name.h"

#include <stdlib.h>
#include <string.h>

char *short_name_of_variable(const char *symbol)
{
    char *readable = name_readable(symbol), *dot = strrchr(readable, '.');

    /* GCC numbers the static variables of a C file's functions. */
    if (dot && dot > readable && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")])
        *dot = '\0';

    char *name = short_name(readable);
    free(readable);
    return name;
}

char *short_name_of_class(const char *mangled)
{
    static const char prefix[] = "typeinfo name for ";

    /* GCC marks the types that are local to one file. */
    mangled += *mangled == '*';
    if (!*mangled || !strchr("123456789NSZ", *mangled))
        return NULL;

    char *symbol = text_format("_ZTS%s", mangled), *readable = name_readable(symbol);
    char *name = text_starts_with(readable, prefix) ? short_name(readable + strlen(prefix)) : NULL;
    free(readable);
    free(symbol);
    return name;
}

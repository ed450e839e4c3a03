#include "base/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int error_set(struct error *error, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->cause, sizeof(error->cause), format, arguments);
    va_end(arguments);
    error->remedy[0] = '\0';
    return code;
}

int error_remedy(struct error *error, int code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->remedy, sizeof(error->remedy), format, arguments);
    va_end(arguments);
    return code;
}

void error_print(const struct error *error)
{
    log_line("%s", error->cause);
    if (error->remedy[0])
        log_line("%s", error->remedy);
}

void log_line(const char *format, ...)
{
    char line[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);

    char *printable = text_printable(line);
    fprintf(stderr, "memtrace: %s\n", printable);
    free(printable);
}

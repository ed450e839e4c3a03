#include "base/base.h"

#include "base/format.h"

#include <stdio.h>
#include <stdlib.h>

int error_set(struct error *error, int code, const char *format, ...)
{
    FORMAT_INTO(error->cause, format);
    error->remedy[0] = '\0';
    return code;
}

int error_remedy(struct error *error, int code, const char *format, ...)
{
    FORMAT_INTO(error->remedy, format);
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

    FORMAT_INTO(line, format);

    char *printable = text_printable(line);
    fprintf(stderr, "memtrace: %s\n", printable);
    free(printable);
}

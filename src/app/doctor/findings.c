#include "app/doctor/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define SUBJECT_WIDTH 15
#define MAX_FINDING_BYTES 8192

static void print_line(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
static void print_line(const char *format, va_list arguments)
{
    char line[MAX_FINDING_BYTES], *printable;

    vsnprintf(line, sizeof(line), format, arguments);
    printable = text_printable(line);
    puts(printable);
    free(printable);
}

void findings_heading(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void findings_add(struct findings *findings, enum grade grade, const char *subject,
                  const char *format, ...)
{
    static const char *const words[] = {
        [GRADE_OK] = "ok", [GRADE_NOTE] = "note", [GRADE_FAIL] = "FAIL"};
    va_list arguments;

    findings->failures += grade == GRADE_FAIL;
    printf("  %-4s  %-*s ", words[grade], SUBJECT_WIDTH, subject);
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void findings_advise(const char *format, ...)
{
    va_list arguments;

    printf("        %*s -> ", SUBJECT_WIDTH, "");
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void findings_fail(struct findings *findings, const char *subject, const struct error *error)
{
    findings_add(findings, GRADE_FAIL, subject, "%s", error->cause);
    if (error->remedy[0])
        findings_advise("%s", error->remedy);
}

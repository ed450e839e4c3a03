#include "app/doctor/findings.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define SUBJECT_WIDTH 15
#define MAX_FINDING_BYTES 8192

static void print_line(FILE *out, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
static void print_line(FILE *out, const char *format, va_list arguments)
{
    char line[MAX_FINDING_BYTES], *printable;

    vsnprintf(line, sizeof(line), format, arguments);
    printable = text_printable(line);
    fprintf(out, "%s\n", printable);
    free(printable);
}

void findings_heading(struct findings *findings, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line(findings->out, format, arguments);
    va_end(arguments);
}

void findings_add(struct findings *findings, enum grade grade, const char *subject,
                  const char *format, ...)
{
    static const char *const words[] = {
        [GRADE_OK] = "ok", [GRADE_NOTE] = "note", [GRADE_FAIL] = "FAIL"};
    va_list arguments;

    findings->failures += grade == GRADE_FAIL;
    fprintf(findings->out, "  %-4s  %-*s ", words[grade], SUBJECT_WIDTH, subject);
    va_start(arguments, format);
    print_line(findings->out, format, arguments);
    va_end(arguments);
}

void findings_advise(struct findings *findings, const char *remedy)
{
    findings_heading(findings, "        %*s -> %s", SUBJECT_WIDTH, "", remedy);
}

void findings_fail(struct findings *findings, const char *subject, const struct error *error)
{
    findings_add(findings, GRADE_FAIL, subject, "%s", error->cause);
    if (error->remedy[0])
        findings_advise(findings, error->remedy);
}

char *findings_read_line(const char *path, const char *label)
{
    FILE *file = fopen(path, "re");
    char *line = NULL, *value = NULL;
    size_t size = 0;

    if (!file)
        return NULL;
    while (!value && getline(&line, &size, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        if (!strncmp(line, label, strlen(label)))
            value = text_copy(line + strlen(label));
    }
    free(line);
    fclose(file);
    return value;
}

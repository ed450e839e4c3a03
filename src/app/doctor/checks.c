/* Runs the checks and prints their findings. */
#include "app/doctor/checks.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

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

void checkup_heading(struct checkup *checkup, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    print_line(checkup->options->out, format, arguments);
    va_end(arguments);
}

void checkup_say(struct checkup *checkup, enum verdict verdict, const char *subject,
                 const char *format, ...)
{
    static const char *const words[] = {
        [VERDICT_OK] = "ok", [VERDICT_NOTE] = "note", [VERDICT_FAIL] = "FAIL"};
    va_list arguments;

    checkup->failures += verdict == VERDICT_FAIL;
    fprintf(checkup->options->out, "  %-4s  %-*s ", words[verdict], SUBJECT_WIDTH, subject);
    va_start(arguments, format);
    print_line(checkup->options->out, format, arguments);
    va_end(arguments);
}

void checkup_advise(struct checkup *checkup, const char *remedy)
{
    checkup_heading(checkup, "        %*s -> %s", SUBJECT_WIDTH, "", remedy);
}

void checkup_fail(struct checkup *checkup, const char *subject, const struct error *error)
{
    checkup_say(checkup, VERDICT_FAIL, subject, "%s", error->cause);
    if (error->remedy[0])
        checkup_advise(checkup, error->remedy);
}

char *checkup_read(const char *path, const char *label)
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

int doctor_run(const struct doctor_options *options, struct error *error)
{
    struct checkup checkup = {.options = options};
    struct rlimit limit;

    /* As a trace does: each file of a process takes descriptors. */
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    checkup_machine(&checkup);
    for (size_t i = 0; i < options->pid_count; i++) {
        fputc('\n', options->out);
        checkup_process(&checkup, options->pids[i]);
    }
    if (!checkup.failures) {
        fputs("\nTracing can work.\n", options->out);
        return 0;
    }
    fflush(options->out);
    return error_set(error, -ENOTSUP, "tracing cannot work: see what is marked FAIL");
}

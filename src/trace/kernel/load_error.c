#include "trace/kernel/load_error.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define KEPT_LINES 8
#define LINE_BYTES 240
#define OLDEST_KERNEL "6.1"

/* libbpf puts these around the verifier's log, all in one message. */
#define LOG_START "-- BEGIN PROG LOAD LOG --\n"
#define LOG_END "-- END PROG LOAD LOG --"
/* The verifier's last line counts its work. The reason comes before it. */
#define STATISTICS "processed "

/* libbpf's callback has no argument of our own, so this cannot be passed in. */
static __thread struct {
    char lines[KEPT_LINES][LINE_BYTES];
    size_t count;
    char program[64];        /* the one that the verifier refused, if any */
    char reason[LINE_BYTES]; /* the verifier's */
} kept;

static void keep_lines(char *text)
{
    for (char *rest, *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        snprintf(kept.lines[kept.count++ % KEPT_LINES], LINE_BYTES, "%s", line);
}

static void keep_verifier_log(const char *message, char *log)
{
    char *end = strstr(log, LOG_END);

    if (end)
        *end = '\0';
    kept.count = 0;
    keep_lines(log);
    for (size_t back = 1; back <= kept.count && back <= KEPT_LINES; back++) {
        const char *line = kept.lines[(kept.count - back) % KEPT_LINES];

        if (text_starts_with(line, STATISTICS))
            continue;
        memmove(kept.reason, line, LINE_BYTES);
        sscanf(message, "libbpf: prog '%63[^']", kept.program);
        return;
    }
}

PRINTF_LIKE(2, 0)
static int keep_message(enum libbpf_print_level level, const char *format, va_list arguments)
{
    char *message;

    if (level != LIBBPF_WARN || vasprintf(&message, format, arguments) < 0)
        return 0;
    if (getenv("MEMTRACE_DEBUG"))
        fputs(message, stderr);

    /* What libbpf says after the verifier only repeats that the load failed. */
    char *log = strstr(message, LOG_START);
    if (log)
        keep_verifier_log(message, log + strlen(LOG_START));
    else if (!kept.reason[0])
        keep_lines(message);
    free(message);
    return 0;
}

void load_error_reset(void)
{
    memset(&kept, 0, sizeof(kept));
    libbpf_set_print(keep_message);
}

static int add_remedy(int code, struct error *error)
{
    struct utsname system = {0};

    uname(&system);
    if (strverscmp(system.release, OLDEST_KERNEL) < 0)
        return error_remedy(error, code, "it needs Linux " OLDEST_KERNEL " or later; this is %s",
                            system.release);
    /* From the verifier, E2BIG and EACCES are verdicts on the program. */
    if (code == -ENOMEM || (code == -E2BIG && !kept.reason[0]))
        return error_remedy(error, code, "lower --max-blocks, or free some memory");
    if (kept.reason[0])
        return error_remedy(error, code,
                            "report the lines above with the versions of Linux (%s) and of the "
                            "clang that built memtrace; MEMTRACE_DEBUG=1 shows the whole log",
                            system.release);
    if ((code == -EPERM || code == -EACCES) && geteuid() != 0)
        return error_remedy(error, code, "run it with sudo, or see `memtrace doctor`");
    if (code == -EMFILE)
        return error_remedy(error, code, "raise the limit on open files, with `ulimit -n`");
    return error_remedy(error, code,
                        "see `memtrace doctor`; MEMTRACE_DEBUG=1 shows all of libbpf's messages");
}

int load_error_explain(int code, struct error *error)
{
    for (size_t i = kept.count > KEPT_LINES ? kept.count - KEPT_LINES : 0; i < kept.count; i++)
        log_line("%s%s", kept.reason[0] ? "verifier: " : "", kept.lines[i % KEPT_LINES]);
    if (kept.reason[0])
        error_set(error, code, "the kernel's verifier refused the BPF program `%s`: %s",
                  kept.program, kept.reason);
    else
        error_set(error, code, "cannot set up memtrace's BPF programs: %s", strerror(-code));
    return add_remedy(code, error);
}

#include "base/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define FIRST_UPDATE_NS (300 * NS_PER_MS)
#define UPDATE_NS (100 * NS_PER_MS)
#define LOG_EVERY_NS (5 * NS_PER_S)
#define ERASE_LINE "\r\033[K"

static bool takes_escapes(FILE *out)
{
    const char *term = getenv("TERM");

    return isatty(fileno(out)) && !(term && !strcmp(term, "dumb"));
}

const struct palette *palette_for(FILE *out)
{
    static const struct palette none = {"", "", "", "", "", "", ""};
    static const struct palette colours = {
        .heading = "\033[1m",
        .figure = "\033[36m",
        .faint = "\033[2m",
        .warning = "\033[1;33m",
        .more = "\033[31m",
        .less = "\033[34m",
        .plain = "\033[0m",
    };
    const char *refusal = getenv("NO_COLOR");

    return (!refusal || !*refusal) && takes_escapes(out) ? &colours : &none;
}

unsigned terminal_columns(FILE *out)
{
    struct winsize size;

    return ioctl(fileno(out), TIOCGWINSZ, &size) ? 0 : size.ws_col;
}

struct progress progress_begin(const char *what)
{
    return (struct progress){
        .what = what, .due_ns = takes_escapes(stderr) ? clock_now_ns() + FIRST_UPDATE_NS : 0};
}

struct progress progress_begin_anywhere(const char *what)
{
    if (takes_escapes(stderr))
        return progress_begin(what);
    return (struct progress){.what = what, .due_ns = clock_now_ns() + LOG_EVERY_NS, .logs = true};
}

void progress_update(struct progress *progress, uint64_t done, uint64_t total)
{
    if (!progress->due_ns || !total || clock_now_ns() < progress->due_ns)
        return;

    double percent = done < total ? 100 * (double)done / (double)total : 100;
    progress->due_ns = clock_now_ns() + (progress->logs ? LOG_EVERY_NS : UPDATE_NS);
    progress->shown = !progress->logs;
    if (progress->logs)
        log_line("%s: %.0f%%", progress->what, percent);
    else
        fprintf(stderr, ERASE_LINE "memtrace: %s: %.0f%%", progress->what, percent);
}

void progress_end(struct progress *progress)
{
    if (progress->shown)
        fputs(ERASE_LINE, stderr);
    *progress = (struct progress){0};
}

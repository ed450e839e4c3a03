#include "analysis/suppress/suppressions.h"
#include "app/cli/help.h"
#include "app/cli/parse.h"
#include "app/commands/diff.h"
#include "app/commands/export.h"
#include "app/commands/report.h"
#include "app/commands/scan.h"
#include "app/commands/trace.h"
#include "app/doctor/doctor.h"
#include "app/session/signals.h"
#include "app/top/top.h"
#include "process/launch/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXIT_USAGE 2

/* If a standard stream is closed, the recording would take its number and receive our messages. */
static void reserve_standard_streams(void)
{
    int fd;
    do
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd >= 0)
        close(fd);
}

/* Returns an exit status, or a negative errno with `error` set. */
static int run_subcommand(const struct arguments *arguments, struct error *error)
{
    switch (arguments->subcommand) {
    case SUBCOMMAND_SCAN:
        return scan_run(arguments, stdout, error);
    case SUBCOMMAND_REPORT:
        return report_run(arguments, stdout, error);
    case SUBCOMMAND_EXPORT:
        return export_run(arguments, error);
    case SUBCOMMAND_DIFF:
        return diff_run(arguments, error);
    case SUBCOMMAND_TOP:
        return top_show_recording(arguments->recording, &arguments->selection, error);
    default:
        return doctor_run(arguments, error);
    }
}

static int run_without_tracing(const struct arguments *arguments)
{
    struct error error;
    int result = 0;

    signals_ignore_write_failures();
    if (arguments->help)
        help_print(arguments->subcommand, stdout);
    else if (arguments->version)
        puts("memtrace " MEMTRACE_VERSION);
    else
        result = run_subcommand(arguments, &error);
    if (!result && fflush(stdout) != 0)
        result = error_set(&error, -errno, "cannot write to stdout: %s", strerror(errno));
    /* `memtrace report FILE | head` deserves no complaint. */
    if (result < 0 && result != -EPIPE)
        error_print(&error);
    return result < 0 ? EXIT_FAILURE : result;
}

static int run(struct arguments *arguments)
{
    struct suppressions *suppressions = NULL;
    struct error error;

    if (debug_search_check(&arguments->debug_search, &error) ||
        (arguments->suppressions_path &&
         suppressions_load(arguments->suppressions_path, &suppressions, &error))) {
        error_print(&error);
        return EXIT_FAILURE;
    }
    arguments->selection.suppressions = suppressions;

    int status = arguments_trace(arguments) && !arguments->help && !arguments->version
                     ? trace_run(arguments)
                     : run_without_tracing(arguments);
    suppressions_free(suppressions);
    return status;
}

int main(int argc, char **argv)
{
    (void)argc;
    launch_note_signals();
    signals_defer_snapshots();
    reserve_standard_streams();
    struct arguments arguments;
    struct error error;
    int status = EXIT_USAGE;
    if (arguments_parse(argv, &arguments, &error) == 0)
        status = run(&arguments);
    else
        error_print(&error);
    arguments_free(&arguments);
    return status;
}

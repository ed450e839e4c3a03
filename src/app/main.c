#include "analysis/suppress/suppressions.h"
#include "app/cli/help.h"
#include "app/cli/parse.h"
#include "app/cli/sides.h"
#include "app/commands/diff.h"
#include "app/commands/query.h"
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
/* Beside the results of a query. */
#define MISUSED (QUERY_DOUBTED + 1)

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

static int run_report(const struct arguments *arguments, struct selection selection,
                      struct error *error)
{
    struct report_options options = {
        .recording = arguments->recording,
        .selection = selection,
        .top = (unsigned)arguments->top,
        .json = arguments->json,
        .leak_limit = arguments->leak_limit == NO_SIZE ? NULL : &arguments->leak_limit,
        .fails_on_doubt = arguments->fail_on_doubt,
        .out = stdout,
    };
    return query_report(&options, error);
}

static int run_export(const struct arguments *arguments, struct selection selection,
                      struct error *error)
{
    struct export_options options = {
        .recording = arguments->recording,
        .selection = selection,
        .format = (enum format_id)arguments->format,
        .output = arguments->output,
    };
    return query_export(&options, error);
}

static int run_diff(const struct arguments *arguments, struct selection selection,
                    struct error *error)
{
    struct diff_options options = {
        .format = (enum diff_format_id)arguments->diff_format,
        .top = (unsigned)arguments->top,
        .output = arguments->output ? arguments->output : "-",
    };
    bool misused = side_parse(arguments->recording, selection, &options.old, error) ||
                   side_parse(arguments->new_recording, selection, &options.new, error);
    int result = misused ? MISUSED : diff_run(&options, error);

    free((char *)options.old.recording);
    free((char *)options.new.recording);
    return result;
}

static int run_doctor(const struct arguments *arguments, struct error *error)
{
    struct doctor_options options = {
        .pids = arguments->pids.list.items,
        .allocator = arguments->allocator,
        .pid_count = arguments->pids.list.count,
        .debug_search = &arguments->debug_search,
        .out = stdout,
    };
    return doctor_run(&options, error);
}

static int answer(const struct arguments *arguments, struct selection selection,
                  struct error *error)
{
    switch (arguments->subcommand) {
    case SUBCOMMAND_REPORT:
        return run_report(arguments, selection, error);
    case SUBCOMMAND_EXPORT:
        return run_export(arguments, selection, error);
    case SUBCOMMAND_DIFF:
        return run_diff(arguments, selection, error);
    case SUBCOMMAND_TOP:
        return top_show_recording(arguments->recording, &selection, error);
    default:
        return run_doctor(arguments, error);
    }
}

static int run_without_tracing(const struct arguments *arguments, struct selection selection)
{
    struct error error;
    int result = 0;

    signals_ignore_write_failures();
    if (arguments->help)
        help_print(arguments->subcommand, stdout);
    else if (arguments->version)
        puts("memtrace " MEMTRACE_VERSION);
    else
        result = answer(arguments, selection, &error);
    if (!result && fflush(stdout) != 0)
        result = error_set(&error, -errno, "cannot write to stdout: %s", strerror(errno));
    if (result == QUERY_LEAKED)
        return EXIT_LEAKED;
    if (result == QUERY_DOUBTED)
        return EXIT_DOUBTED;
    /* `memtrace report FILE | head` deserves no complaint. */
    if (result && result != -EPIPE)
        error_print(&error);
    return result == MISUSED ? EXIT_USAGE : result ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(const struct arguments *arguments)
{
    struct selection selection = arguments_selection(arguments);
    struct suppressions *suppressions = NULL;
    struct error error;

    if (debug_search_check(&arguments->debug_search, &error) ||
        (arguments->suppressions_path &&
         suppressions_load(arguments->suppressions_path, &suppressions, &error))) {
        error_print(&error);
        return EXIT_FAILURE;
    }
    selection.suppressions = suppressions;

    int status = arguments_trace(arguments) && !arguments->help && !arguments->version
                     ? trace_run(arguments, &selection)
                     : run_without_tracing(arguments, selection);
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

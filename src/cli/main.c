#include "arguments.h"
#include "doctor.h"
#include "help.h"
#include "signals.h"
#include "trace.h"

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

static int run_report(const struct arguments *arguments, struct error *error)
{
    struct report_options options = {
        .recording = arguments->recording,
        .selection = arguments_selection(arguments),
        .top = (unsigned)arguments->top,
        .json = arguments->json,
        .out = stdout,
    };
    return query_report(&options, error);
}

static int run_export(const struct arguments *arguments, struct error *error)
{
    struct export_options options = {
        .recording = arguments->recording,
        .selection = arguments_selection(arguments),
        .format = (enum format)arguments->format,
        .output = arguments->output,
    };
    return query_export(&options, error);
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

static int run(const struct arguments *arguments)
{
    struct error error;
    if (debug_search_check(&arguments->debug_search, &error)) {
        error_print(&error);
        return EXIT_FAILURE;
    }
    if (arguments->subcommand == SUBCOMMAND_TRACE && !arguments->help && !arguments->version)
        return trace_run(arguments);

    signals_ignore_write_failures();
    int result = 0;
    if (arguments->help)
        help_print(arguments->subcommand, stdout);
    else if (arguments->version)
        puts("memtrace " MEMTRACE_VERSION);
    else if (arguments->subcommand == SUBCOMMAND_DOCTOR)
        result = run_doctor(arguments, &error);
    else if (arguments->subcommand == SUBCOMMAND_REPORT)
        result = run_report(arguments, &error);
    else
        result = run_export(arguments, &error);
    if (!result && fflush(stdout) != 0)
        result = error_set(&error, -errno, "cannot write to stdout: %s", strerror(errno));
    /* `memtrace report FILE | head` deserves no complaint. */
    if (result && result != -EPIPE)
        error_print(&error);
    return result ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    (void)argc;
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

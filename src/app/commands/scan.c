#include "app/commands/scan.h"

#include "app/cli/run_names.h"
#include "app/commands/report.h"
#include "app/session/recorder.h"
#include "app/session/signals.h"
#include "base/descriptors.h"
#include "base/terminal.h"
#include "base/units.h"
#include "process/proc.h"
#include "process/program_name.h"
#include "process/traceable.h"
#include "scan/scanner.h"

#include <stdlib.h>
#include <string.h>

struct scanned_process {
    pid_t pid;
    struct scanner *scanner;
    struct words doing; /* what `progress` shows */
    struct progress progress;
};

struct scan_command {
    const struct arguments *arguments;
    ARRAY(struct scanned_process) processes; /* in the order of the epoch's */
    char *command_line;
    struct recorder *recorder;
    uint64_t start_unix_ns;
    struct epoch epoch;
};

/* The process is named now, since it may exit before its turn. */
static int open_process(struct scan_command *command, pid_t pid, struct error *error)
{
    struct scanner *scanner;
    int result = proc_check_target(pid, "scan", error);

    if (!result)
        result = scanner_open(pid, &command->arguments->debug_search, &scanner, error);
    if (result)
        return result;
    *array_add(&command->processes) = (struct scanned_process){.pid = pid, .scanner = scanner};

    pid_t thread = proc_live_thread(pid, 0);
    struct program_name name = program_name_read(pid, thread);
    *array_add(&command->epoch.new_processes) =
        (struct process_definition){.id = (uint32_t)command->processes.count,
                                    .pid = pid,
                                    .name = name.name,
                                    .alias_of = name.alias_of,
                                    .command_line = proc_text(thread, "cmdline"),
                                    .cgroup = proc_cgroup(thread),
                                    .allocator = text_copy(""),
                                    .actual_is_exact = true};
    return 0;
}

static int open_recorder(struct scan_command *command, struct error *error)
{
    const struct arguments *arguments = command->arguments;
    struct recorder_options options = {.recording = arguments->output,
                                       .force = arguments->force,
                                       .command_line = quoted_command_line(arguments->argv),
                                       .debug_search = &arguments->debug_search};

    command->command_line = (char *)options.command_line;
    return recorder_open(&options, &command->recorder, error);
}

static bool proceed(void *context, const struct scan_progress *progress)
{
    struct scanned_process *process = context;

    process->doing = words_of("scanning process %d: %s", process->pid, progress->stage);
    progress_update(&process->progress, progress->bytes_read, progress->bytes_expected);
    return !signals_ask_to_stop();
}

static struct scan *scan_process(struct scanned_process *process)
{
    struct scan_options options = {.depth = SCAN_WHOLE, .proceed = proceed, .context = process};
    struct scan *scan = memory_new(1, sizeof(*scan));

    process->progress = progress_begin_anywhere(process->doing.text);
    /* A scan that was stopped, or whose process has gone, says so in its notes. */
    (void)scanner_run(process->scanner, &options, scan);
    progress_end(&process->progress);
    scanner_close(process->scanner);
    process->scanner = NULL;
    return scan;
}

static void scan_all(struct scan_command *command)
{
    struct epoch *epoch = &command->epoch;
    uint64_t start_ns = clock_now_ns();

    command->start_unix_ns = clock_unix_ns();
    for (size_t i = 0; i < command->processes.count; i++) {
        struct process_definition *definition = &epoch->new_processes.items[i];
        struct scan *scan = scan_process(&command->processes.items[i]);

        free(definition->allocator);
        definition->allocator = text_copy(scan->summary.allocator);
        *array_add(&epoch->processes) = (struct process_epoch){.process = definition->id,
                                                               .mode = HEAP_OFF,
                                                               .memory = scan->summary.memory,
                                                               .scan = scan};
    }
    epoch->sampling = (struct sampling){.cpu = CPU_OFF, .scans = true, .only_scans = true};
    epoch->number = 1;
    epoch->end_ns = clock_now_ns() - start_ns;
    epoch->ends_interval = true;
}

/* It starts only now, so that --force replaces a recording only by another. */
static int record(struct scan_command *command, struct error *error)
{
    int result = recorder_start(command->recorder, command->start_unix_ns, error);

    if (!result)
        result = recorder_add(command->recorder, &command->epoch, error);
    return result ? result : recorder_finish_quietly(command->recorder, error);
}

/* With the view and the facts that `memtrace report` would find in the recording. */
static int print_report(const struct scan_command *command, FILE *out, struct error *error)
{
    const struct aggregator *aggregator = recorder_lock(command->recorder);
    struct selection selection = command->arguments->selection;
    struct profile_request request = {.view = VIEW_HEAP, .suppressions = selection.suppressions};
    struct profile profile;
    struct report_input input = {aggregator, &profile, &selection,
                                 .facts = {.start_unix_ns = command->start_unix_ns,
                                           .finished = true,
                                           .heap_off = true,
                                           .sampling = command->epoch.sampling}};

    selection.view = request.view;
    profile_build(aggregator, &request, &profile);

    int result = report_print(command->arguments, input, out, error);
    profile_free(&profile);
    recorder_unlock(command->recorder);
    return result;
}

int scan_run(const struct arguments *arguments, FILE *out, struct error *error)
{
    struct scan_command command = {.arguments = arguments};
    int result = proc_check(error);

    descriptors_raise_limit();
    array_each (pid, &arguments->pids.list)
        result = result ? result : open_process(&command, *pid, error);
    /* From here on a signal leaves a report, and no empty recording. */
    signals_catch();
    if (!result)
        result = open_recorder(&command, error);
    if (!result) {
        scan_all(&command);
        result = record(&command, error);
    }
    signals_release();
    if (!result)
        result = print_report(&command, out, error);
    if (!result && arguments->output && strcmp(arguments->output, "/dev/null") != 0)
        log_line("recorded in %s; see `memtrace report` and `memtrace export`", arguments->output);

    array_each (process, &command.processes)
        if (process->scanner)
            scanner_close(process->scanner);
    array_free(&command.processes);
    epoch_clear(&command.epoch);
    recorder_close(command.recorder);
    free(command.command_line);
    return result;
}

#include "app/commands/trace.h"

#include "app/cli/run_names.h"
#include "app/cli/values.h"
#include "app/commands/report.h"
#include "app/serve/pusher.h"
#include "app/serve/server.h"
#include "app/session/dump_dir.h"
#include "app/session/recorder.h"
#include "app/session/scan_thread.h"
#include "app/session/signals.h"
#include "app/top/top.h"
#include "base/descriptors.h"
#include "process/launch/launch.h"
#include "report/text/leak_check.h"
#include "report/text/report.h"
#include "trace/capture/capture.h"
#include "trace/estimate/budget.h"

#include <signal.h>
#include <stdlib.h>

/* Ctrl-C reaches the command too, and one that is on its way out needs no message. */
#define EXIT_WAIT_MS 200
/* A prime, so that it keeps out of step with loops over pages. */
#define WHOLE_MACHINE_FAULT_PERIOD 61

struct trace {
    const struct arguments *arguments;
    char *recording;
    char *command_line;
    FILE *reports;         /* or NULL */
    struct launch *launch; /* NULL when attaching */
    bool released;
    struct capture *capture;
    struct recorder *recorder;
    struct scan_thread *scans; /* or NULL */
    struct top *top;           /* likewise */
    struct live live;
    ARRAY(struct watcher *) watchers;
    int failure_status;
    struct error error;
};

static int open_launch(struct trace *trace)
{
    int result = launch_open(trace->arguments->command, &trace->launch, &trace->error);
    if (result)
        trace->failure_status = launch_failure_status(result);
    return result;
}

static int open_capture(struct trace *trace)
{
    const struct arguments *arguments = trace->arguments;
    bool wide = arguments->all || arguments->cgroup;
    /* The mappings of their stacks tell the threads that were joined from those that were not. */
    bool checks_exit = trace->launch && arguments->leak_limit != NO_SIZE;
    double budget = (double)arguments->budget / (100 * PERCENT);
    bool keeps_budget = !wide && heap_mode_has(arguments->heap_mode, MODE_KEEPS_BUDGET);
    struct capture_options options = {
        .sampling = {.cpu = (enum cpu_mode)arguments->cpu,
                     .frequency = (uint32_t)arguments->frequency
                                      ?: budget_frequency(keeps_budget ? budget : 1),
                     .fault_period = wide ? WHOLE_MACHINE_FAULT_PERIOD : arguments->faults,
                     .mappings = arguments->mappings || checks_exit,
                     .heap_by_thread = arguments->by_thread,
                     .free_stacks = arguments->free_stacks,
                     .scans = arguments->scans == SCANS_AUTO,
                     .whole_machine = wide},
        .heap = arguments->heap_mode,
        .follow = arguments->follow,
        .forgets = arguments->keep_ns,
        .launches = trace->launch != NULL,
        .scans = arguments->scans == SCANS_AUTO,
        .budget = budget,
        .sample_bytes = arguments->sample_bytes,
        .interval_ns = arguments->interval_ns,
        .duration_ns = arguments->duration_ns,
        .allocator = arguments->allocator,
        .cuts = arguments->cuts,
        .debug_search = &arguments->debug_search,
        .min_size = arguments->min_size,
        .max_size = arguments->max_size,
        .max_blocks = (uint32_t)arguments->max_blocks,
        .has_one_target = arguments->pids.list.count == 1,
    };
    struct capture *capture;
    int result = capture_open(&options, &capture, &trace->error);
    if (result)
        return result;
    trace->capture = capture;
    if (options.scans)
        trace->scans = scan_thread_new(capture_scan_link(capture), &options, arguments->keep_ns);
    if (wide)
        return capture_attach_all(capture, arguments->cgroup, &trace->error);
    if (trace->launch) {
        size_t count;
        char *const *files = launch_files(trace->launch, &count);
        return capture_expect(capture, launch_pid(trace->launch), files, count, &trace->error);
    }
    for (size_t i = 0; !result && i < arguments->pids.list.count; i++)
        result = capture_attach(capture, arguments->pids.list.items[i], &trace->error);
    return result;
}

static int open_recorder(struct trace *trace)
{
    const struct arguments *arguments = trace->arguments;
    if (arguments->output)
        trace->recording = text_copy(arguments->output);
    else if (!arguments->no_record)
        trace->recording = default_recording_path(arguments, time(NULL));
    trace->command_line = quoted_command_line(arguments->argv);

    if (!arguments->quiet)
        trace->reports = trace->launch || arguments_claim_stdout(arguments) ? stderr : stdout;

    struct recorder_options options = {
        .recording = trace->recording,
        .force = arguments->force,
        .json = arguments->json_path,
        .csv = arguments->csv_path,
        .flame_dir = arguments->flame_dir,
        .reports = trace->reports,
        .top = (unsigned)arguments->top,
        .interpreter_frames = arguments->selection.interpreter_frames,
        .short_reports = !arguments->has_top,
        .interval_ns = arguments->interval_ns,
        .keep_ns = arguments->keep_ns,
        .command_line = trace->command_line,
        .suppressions = arguments->selection.suppressions,
        .debug_search = &arguments->debug_search,
    };
    return recorder_open(&options, &trace->recorder, &trace->error);
}

static int open_watchers(struct trace *trace)
{
    const struct arguments *arguments = trace->arguments;
    struct error *error = &trace->error;
    int result = 0;

    if (arguments->dump_dir)
        result = dumps_open(arguments->dump_dir, array_add(&trace->watchers), error);
    if (!result && arguments->listen.address)
        result = server_open(&arguments->listen, array_add(&trace->watchers), error);
    if (!result && arguments->push.url)
        result = pusher_open(&arguments->push, array_add(&trace->watchers), error);
    if (!result && arguments->listen.address && arguments->push.url) {
        struct watcher **last = &trace->watchers.items[trace->watchers.count - 1];
        server_show_pusher(last[-1], *last);
    }
    trace->watchers.count -= result != 0;
    return result;
}

static int start_outputs(struct trace *trace, uint64_t unix_ns)
{
    int result = recorder_start(trace->recorder, unix_ns, &trace->error);

    trace->live = (struct live){trace->recorder,
                                trace->capture,
                                trace->recording,
                                unix_ns,
                                trace->arguments->interval_ns,
                                trace->arguments->selection.suppressions};
    array_each (watcher, &trace->watchers)
        result = result ? result : (*watcher)->start(*watcher, &trace->live, &trace->error);
    return result;
}

static int take_epoch(struct trace *trace, struct epoch *epoch)
{
    const struct aggregator *aggregator = recorder_lock(trace->recorder);
    int result = recorder_add(trace->recorder, epoch, &trace->error);

    array_each (watcher, &trace->watchers)
        result = result ? result : (*watcher)->add(*watcher, aggregator, epoch, &trace->error);
    recorder_unlock(trace->recorder);
    return result;
}

static enum leak_outcome check_leaks(const struct trace *trace)
{
    struct profile_request request = {.suppressions = trace->arguments->selection.suppressions};
    uint64_t limit = trace->arguments->leak_limit;
    const struct aggregator *aggregator = recorder_lock(trace->recorder);
    enum leak_outcome outcome =
        limit == NO_SIZE ? LEAKS_PASSED : report_leak_check(aggregator, &request, limit, NULL);

    recorder_unlock(trace->recorder);
    return outcome;
}

static int start(struct trace *trace)
{
    signals_catch();
    /* Stopped in a window, we would leave the target slow. A command stops along with us. */
    if (!trace->launch) {
        signal(SIGTSTP, SIG_IGN);
        signal(SIGTTOU, SIG_IGN);
    }
    if (trace->arguments->exact_because)
        log_line("%s, so the heap is traced exactly, whatever that costs",
                 trace->arguments->exact_because);
    uint64_t unix_ns;
    /* The capture lowers this thread's priority, which the scans' thread must not inherit. */
    int result = trace->scans ? scan_thread_start(trace->scans, &trace->error) : 0;
    if (!result)
        result = capture_start(trace->capture, &unix_ns, &trace->error);
    if (result)
        return result;
    signals_set_capture(trace->capture);
    if (trace->launch) {
        result = launch_release(trace->launch, &trace->error);
        if (result) {
            trace->failure_status = launch_failure_status(result);
            return result;
        }
        trace->released = true;
    }
    return start_outputs(trace, unix_ns);
}

static int record(struct trace *trace)
{
    for (;;) {
        struct epoch epoch = {0};
        int result = capture_next(trace->capture, &epoch, &trace->error);
        if (result <= 0)
            return result;
        if (trace->scans)
            scan_thread_deliver(trace->scans, &epoch);
        result = take_epoch(trace, &epoch);
        captured_epoch_clear(&epoch);
        if (result)
            return result;
    }
}

static void tell_of_running_command(const struct trace *trace)
{
    if (trace->released && launch_is_running(trace->launch, EXIT_WAIT_MS))
        log_line("the trace has ended; waiting for process %d to exit", launch_pid(trace->launch));
}

static void print_diagnosis(const struct trace *trace, enum leak_outcome outcome)
{
    report_end_trace(trace->reports, recorder_lock(trace->recorder),
                     trace->arguments->selection.suppressions, outcome == LEAKS_FAILED);
    recorder_unlock(trace->recorder);
    /* A launched command may go on for long. */
    if (trace->reports)
        fflush(trace->reports);
}

int trace_run(const struct arguments *arguments)
{
    struct trace trace = {.arguments = arguments, .failure_status = EXIT_FAILURE};
    int result = arguments->subcommand == SUBCOMMAND_TOP
                     ? top_open(&arguments->selection, &trace.top, &trace.error)
                     : 0;
    /* The child comes next, so that it inherits none of what follows. */
    if (!result && arguments->command)
        result = open_launch(&trace);
    if (trace.top)
        *array_add(&trace.watchers) = top_watcher(trace.top);
    signals_ignore_write_failures();
    descriptors_raise_limit();
    /* The targets come before the outputs, so that a wrong pid with --force destroys nothing. */
    if (!result)
        result = open_capture(&trace);
    if (!result)
        result = open_recorder(&trace);
    if (!result)
        result = open_watchers(&trace);
    if (!result)
        result = start(&trace);
    if (!result)
        result = record(&trace);

    /* The target is back at full speed before the summary is worked out. */
    signals_set_capture(NULL);
    if (trace.capture)
        capture_end(trace.capture);
    scan_thread_free(trace.scans);
    array_each (watcher, &trace.watchers)
        (*watcher)->close(*watcher);
    array_free(&trace.watchers);
    capture_close(trace.capture);
    if (!result)
        result = recorder_finish(trace.recorder, &trace.error);
    if (result)
        error_print(&trace.error);
    enum leak_outcome outcome = result ? LEAKS_PASSED : check_leaks(&trace);
    top_leave(trace.top, !result);
    tell_of_running_command(&trace);
    if (!result)
        print_diagnosis(&trace, outcome);
    recorder_close(trace.recorder);
    free(trace.recording);
    free(trace.command_line);

    signals_release();
    int status = trace.launch ? launch_close(trace.launch) : EXIT_SUCCESS;
    top_close(trace.top);
    return result ? trace.failure_status : status ? status : leak_exit_status(arguments, outcome);
}

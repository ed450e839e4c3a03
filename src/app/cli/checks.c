#include "app/cli/checks.h"

#include "app/cli/options.h"
#include "model/catalog.h"
#include "report/formats.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_INTERVAL_NS (5 * NS_PER_S)
#define SHORT_INTERVAL_NS NS_PER_S

static int misuse(struct error *error, const char *cause, const char *remedy)
{
    error_set(error, -EINVAL, "%s", cause);
    return error_remedy(error, -EINVAL, "%s", remedy);
}

static bool same_path(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

/* What `auto` cannot serve, and the trait of the modes that can. */
struct need {
    bool applies;
    const char *because;
    enum heap_trait trait; /* 0 if any of them will do */
};

static int meet_needs(struct arguments *out, struct error *error)
{
    const struct triggers *triggers = &out->cuts.triggers;
    const struct need needs[] = {
        {out->csv_path, "--csv cannot mark estimates", MODE_COUNTS_CALLS},
        {triggers_have(triggers, TRIGGER_SCOPE), "--scope needs every call", MODE_COUNTS_CALLS},
        {out->cuts.snapshot_above != NO_SIZE, "--snapshot-above needs every call",
         MODE_COUNTS_CALLS},
        {out->cuts.report_above != NO_SIZE, "--report-above needs every call", MODE_COUNTS_CALLS},
        {out->free_stacks, "--free-stacks needs every free", MODE_PROBES_STAY},
        {out->cuts.late_start, "--late-start needs probes that stay", MODE_PROBES_STAY},
        {triggers->list.count, "exact cuts at events need every call", 0},
    };

    for (const struct need *need = needs; need < needs + COUNT_OF(needs); need++) {
        if (need->applies && heap_mode_has(out->heap_mode, MODE_ADAPTS)) {
            out->heap_mode = HEAP_EXACT;
            out->exact_because = need->because;
        }
        if (!need->applies || !need->trait || heap_mode_has(out->heap_mode, need->trait))
            continue;
        error_set(error, -EINVAL, "%s, which rules out --heap %s", need->because,
                  heap_mode_name(out->heap_mode));
        return error_remedy(error, -EINVAL, "use --heap exact%s",
                            need == needs ? ", or --json" : "");
    }
    return 0;
}

static int check_cuts(struct arguments *out, struct error *error)
{
    struct cut_options *cuts = &out->cuts;
    const struct triggers *triggers = &cuts->triggers;
    bool counts_events = cuts->start_event || cuts->stop_event || cuts->dump_every;

    if ((out->all || out->cgroup) &&
        (triggers->list.count || cuts->obey_mallctl || out->free_stacks ||
         cuts->snapshot_above != NO_SIZE || cuts->report_above != NO_SIZE))
        return misuse(error,
                      "triggers, scopes, thresholds, --obey-mallctl and --free-stacks are for "
                      "named processes",
                      "leave them out, or use -p PID");
    if ((counts_events || triggers_have(triggers, TRIGGER_EVENT_END)) &&
        !triggers_have(triggers, TRIGGER_EVENT))
        return misuse(error, "nothing says what an event is", "add --event SYM");
    if (cuts->stop_event && cuts->stop_event < cuts->start_event)
        return misuse(error, "--stop-event comes before --start-event",
                      "swap them, or leave one out");
    if (cuts->stop_event && !cuts->start_event && !triggers_have(triggers, TRIGGER_START))
        cuts->start_event = 1;
    if (cuts->scope_skip && !triggers_have(triggers, TRIGGER_SCOPE))
        return misuse(error, "--scope-skip applies only to scopes", "add --scope SYM");
    if (cuts->late_start && !cuts->start_event && !triggers_have(triggers, TRIGGER_START))
        return misuse(error, "--late-start has no start to wait for",
                      "add --start-event N or --start-on SYM");
    return 0;
}

/* A mode that the user named stands, or is refused. Only `auto` gives way. */
static int choose_heap_mode(struct arguments *out, struct error *error)
{
    bool wide = out->all || out->cgroup;
    out->heap_mode = wide ? HEAP_OFF : out->command ? HEAP_EXACT : HEAP_AUTO;
    if (out->heap != NO_CHOICE)
        out->heap_mode = (enum heap_mode)out->heap;
    /* Before `auto` gives way, since exact tracing does not see the older blocks either. */
    if (out->scans == NO_CHOICE)
        out->scans = heap_mode_has(out->heap_mode, MODE_KEEPS_BUDGET) ? SCANS_AUTO : SCANS_OFF;

    bool has_heap = heap_mode_has(out->heap_mode, MODE_TRACES_HEAP);
    if (wide && (heap_mode_has(out->heap_mode, MODE_PROBES_STAY) || out->csv_path))
        return misuse(error,
                      "probes that stay, as --heap exact, --heap sampled and --csv need, are for "
                      "named processes",
                      "use --heap auto, or -p PID");
    if (out->csv_path && !has_heap)
        return misuse(error, "--csv holds heap figures, and --heap is off",
                      "use --heap exact, or --json");
    if (!has_heap && out->cpu == CPU_OFF && !wide && !out->faults && !out->mappings &&
        out->scans == SCANS_OFF)
        return misuse(error, "nothing to record",
                      "turn on one of --heap, --scan, --cpu, --faults and --mmap");
    if (!has_heap && (out->leak_limit != NO_SIZE || out->dump_dir))
        return misuse(error, "--fail-on-leak and --dump-dir need the heap, and --heap is off",
                      "choose another --heap mode");
    if (meet_needs(out, error))
        return -EINVAL;
    if (out->sample_bytes && !heap_mode_has(out->heap_mode, MODE_SAMPLES_BYTES))
        return misuse(error, "--sample-bytes applies only to --heap sampled",
                      "add --heap sampled, or leave it out");
    if (!out->sample_bytes)
        out->sample_bytes = CAPTURE_DEFAULT_SAMPLE_BYTES;
    return 0;
}

static int check_trace(struct arguments *out, struct error *error)
{
    if (out->command && !out->command[0])
        return misuse(error, "no command follows --", "write `memtrace -- COMMAND [ARG...]`");
    int subjects = !!out->command + !!out->pids.list.count + out->all + !!out->cgroup;
    if (!subjects)
        return misuse(error, "nothing to trace",
                      "give -p PID or -- COMMAND, or see `memtrace --help`");
    if (out->command && out->pids.list.count)
        return misuse(error, "cannot both attach and launch", "give either -p or a command");
    if (subjects > 1)
        return misuse(error, "more than one thing to trace",
                      "give one of -p, -a, --cgroup and a command");
    if ((out->all || out->cgroup) && (out->mappings || out->follow))
        return misuse(error, "--mmap and --follow are for named processes",
                      "leave them out, or use -p PID");
    if (out->no_record && out->output)
        return misuse(error, "--output contradicts --no-record", "leave one of them out");
    if (same_path(out->output, "-"))
        return misuse(error, "a recording cannot go to stdout",
                      "give --output a file, or use `--json -`");
    if (same_path(out->json_path, out->csv_path) || same_path(out->output, out->json_path) ||
        same_path(out->output, out->csv_path))
        return misuse(error, "two outputs go to the same place",
                      "give --output, --json and --csv a file each");
    if (out->min_size > out->max_size)
        return misuse(error, "--min-size is above --max-size", "swap them, or leave one out");
    if (!out->interval_ns)
        out->interval_ns = out->csv_path || out->subcommand == SUBCOMMAND_TOP ? SHORT_INTERVAL_NS
                                                                              : DEFAULT_INTERVAL_NS;
    if (check_cuts(out, error) || listen_check(&out->listen, error) ||
        push_check(&out->push, error))
        return -EINVAL;
    return choose_heap_mode(out, error);
}

static int check_scan(const struct arguments *out, struct error *error)
{
    if (!out->pids.list.count)
        return misuse(error, "nothing to scan", "write `memtrace scan -p PID`");
    if (same_path(out->output, "-"))
        return misuse(error, "a recording cannot go to stdout",
                      "give --output a file, or use --json");
    return 0;
}

static int check_query(struct arguments *out, struct error *error)
{
    if (!out->recording || (out->subcommand == SUBCOMMAND_DIFF && !out->new_recording)) {
        error_set(error, -EINVAL,
                  out->recording ? "a diff has two sides" : "no recording was named");
        return error_remedy(error, -EINVAL, "write `memtrace %s`",
                            subcommand_rows[out->subcommand].synopses[0]);
    }
    if (out->subcommand == SUBCOMMAND_EXPORT && out->format == NO_CHOICE)
        return misuse(error, "export needs --format", "see `memtrace export --help`");
    if (out->subcommand == SUBCOMMAND_EXPORT && !out->output)
        return misuse(error, "export needs an output", "give -o FILE, or `-o -` for stdout");
    if (selection_check(&out->selection, error))
        return -EINVAL;
    if (out->subcommand != SUBCOMMAND_DIFF)
        return 0;
    out->output = out->output ? out->output : "-";
    return side_parse(out->recording, out->selection, &out->sides[OLD], error)
               ? -EINVAL
               : side_parse(out->new_recording, out->selection, &out->sides[NEW], error);
}

static int check_top(struct arguments *out, struct error *error)
{
    const struct selection *selection = &out->selection;
    bool traces = out->command || out->pids.list.count || out->all || out->cgroup;

    if (traces == !!out->recording)
        return misuse(error, traces ? "both a recording and something to trace" : "nothing to show",
                      "write `memtrace top -p PID`, `memtrace top -a` or `memtrace top FILE`");
    if (!traces && out->capture_option) {
        error_set(error, -EINVAL, "--%s is for tracing, and %s is already recorded",
                  out->capture_option, out->recording);
        return error_remedy(error, -EINVAL, "leave it out");
    }
    if (!traces)
        return check_query(out, error);
    if (selection->from.kind || selection->to.kind || selection->snapshot || selection->older_ns ||
        selection->scope)
        return misuse(error,
                      "--from, --to, --snapshot, --older and --scope select within a recording",
                      "leave them out, or write `memtrace top FILE`");
    out->quiet = true;
    out->no_record = !out->output;
    return check_trace(out, error) ? -EINVAL : selection_check(selection, error);
}

static void complete_selection(struct arguments *out)
{
    struct selection *selection = &out->selection;

    selection->any_view = out->view == NO_CHOICE;
    selection->view = selection->any_view ? VIEW_LIVE : (enum view)out->view;
    selection->any_weight = out->weight == NO_CHOICE;
    selection->weight = selection->any_weight ? WEIGHT_ACTUAL : (enum weight)out->weight;
    selection->pid = (int32_t)out->selected_pid;
    selection->snapshot = (uint32_t)out->snapshot;
    /* A reader that looks addresses up can name only the interpreter's frames. */
    selection->interpreter_frames |=
        out->dump_dir || (out->subcommand == SUBCOMMAND_EXPORT && !selection->embeds_names &&
                          out->format != NO_CHOICE && formats[out->format].has_only_addresses);
    selection->debug_search = &out->debug_search;
    selection->has_debug_directory = out->debug_search.directories.list.count;
}

int arguments_check(struct arguments *arguments, struct error *error)
{
    complete_selection(arguments);
    if (arguments->fail_on_doubt && arguments->leak_limit == NO_SIZE)
        return misuse(error, "--fail-on-doubt needs a leak check", "add --fail-on-leak SIZE");
    switch (arguments->subcommand) {
    case SUBCOMMAND_TRACE:
        return check_trace(arguments, error);
    case SUBCOMMAND_SCAN:
        return check_scan(arguments, error);
    case SUBCOMMAND_TOP:
        return check_top(arguments, error);
    case SUBCOMMAND_DOCTOR:
        return 0;
    default:
        return check_query(arguments, error);
    }
}

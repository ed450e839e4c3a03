#include "app/cli/options.h"

#include "app/cli/values.h"
#include "model/catalog.h"
#include "report/diff/formats.h"
#include "report/formats.h"
#include "trace/estimate/budget.h"

const struct subcommand_row subcommand_rows[SUBCOMMAND_COUNT] = {
    [SUBCOMMAND_TRACE] =
        {"",
         {"-p PID[,PID...] [OPTIONS]", "[OPTIONS] -- COMMAND [ARG...]",
          "-a | --cgroup PATH [OPTIONS]"},
         "Shows which call stacks hold, churn and leak memory, and which use the CPU."},
    [SUBCOMMAND_SCAN] = {"scan",
                         {"scan -p PID[,PID...] [OPTIONS]"},
                         "Reads a heap once: what is in it, what is lost and what holds the rest."},
    [SUBCOMMAND_REPORT] = {"report",
                           {"report FILE [OPTIONS]"},
                           "Prints the top stacks of a recording."},
    [SUBCOMMAND_EXPORT] = {"export",
                           {"export FILE --format FORMAT -o OUT [OPTIONS]"},
                           "Converts a recording for other tools."},
    [SUBCOMMAND_DIFF] = {"diff",
                         {"diff OLD NEW [OPTIONS]"},
                         "Shows what changed. Each side is FILE, FILE@SNAPSHOT or FILE@FROM..TO."},
    [SUBCOMMAND_TOP] = {"top",
                        {"top -p PID | -a | FILE [OPTIONS]", "top [OPTIONS] -- COMMAND [ARG...]"},
                        "Shows a process, the machine or a recording on the terminal."},
    [SUBCOMMAND_DOCTOR] = {"doctor",
                           {"doctor [-p PID]"},
                           "Says what can be traced here, and what to do about each gap."},
};

static const char *heap_choice(int index)
{
    return index < HEAP_MODE_COUNT ? heap_mode_name(index) : NULL;
}

static const char *cpu_choice(int index)
{
#define AS_CHOICE(mode, name) name,
    static const char *const names[] = {CPU_MODES(AS_CHOICE) NULL};

    return names[index];
}

static const char *scan_choice(int index)
{
    static const char *const names[] = {[SCANS_AUTO] = "auto", [SCANS_OFF] = "off", NULL};

    return names[index];
}

static const char *view_choice(int index)
{
    return index < VIEW_COUNT ? view_name((enum view)index) : NULL;
}

static const char *weight_choice(int index)
{
    return index < WEIGHT_COUNT ? weight_name((enum weight)index) : NULL;
}

static const char *format_choice(int index)
{
    return index < FORMAT_COUNT ? formats[index].name : NULL;
}

static const char *diff_format_choice(int index)
{
    return index < DIFF_FORMAT_COUNT ? diff_formats[index].name : NULL;
}

#define TRACE IN(SUBCOMMAND_TRACE)
#define SCAN IN(SUBCOMMAND_SCAN)
#define REPORT IN(SUBCOMMAND_REPORT)
#define EXPORT IN(SUBCOMMAND_EXPORT)
#define DIFF IN(SUBCOMMAND_DIFF)
#define TOP IN(SUBCOMMAND_TOP)
#define CAPTURE (TRACE | TOP)
#define QUERY (REPORT | EXPORT | DIFF | TOP)
#define DOCTOR IN(SUBCOMMAND_DOCTOR)
#define ALL (TRACE | SCAN | QUERY | DOCTOR)
#define INTO(kind, member) VALUE_##kind, offsetof(struct arguments, member)

static const struct option_row option_rows[] = {
    {.heading = "What to trace"},
    {"pid", 'p', CAPTURE, INTO(PIDS, pids), "PID[,PID...]",
     .help = "attach to running processes; may be repeated"},
    {"pid", 'p', DOCTOR, INTO(PIDS, pids), "PID[,PID...]", .help = "examine these processes too"},
    {"all", 'a', CAPTURE, INTO(NONE, all), .help = "sample every process of the machine"},
    {"cgroup", 0, CAPTURE, INTO(TEXT, cgroup), "PATH",
     .help = "sample every process of a cgroup v2 subtree"},
    {"follow", 0, CAPTURE, INTO(NONE, follow),
     .help = "trace old and new children too, each with its own heap"},
    {"duration", 'd', TRACE, INTO(TIME, duration_ns), "TIME",
     .help = "stop after this long (default: at a signal, or when the target exits)", .min = 1,
     .bounds = "more than 0"},

    {.heading = "What to scan"},
    {"pid", 'p', SCAN, INTO(PIDS, pids), "PID[,PID...]",
     .help = "running processes, which are not stopped; may be repeated"},

    {.heading = "Output"},
    {"interval", 'i', CAPTURE, INTO(TIME, interval_ns), "TIME",
     .help = "length of an interval (default 5s, or 1s with --csv and in top)", .min = NS_PER_MS,
     .bounds = "at least 1ms"},
    {"output", 'o', TRACE, INTO(TEXT, output), "FILE",
     .help = "the recording (default memtrace.NAME.DATE-TIME.db)"},
    {"output", 'o', SCAN | TOP, INTO(TEXT, output), "FILE",
     .help = "keep a recording (default: none)"},
    {"keep", 0, CAPTURE, INTO(TIME, keep_ns), "TIME",
     .help = "drop what is older than this (default: keep all)", .min = NS_PER_MS,
     .bounds = "at least 1ms"},
    {"force", 0, CAPTURE | SCAN, INTO(NONE, force), .help = "overwrite an existing recording"},
    {"no-record", 0, TRACE, INTO(NONE, no_record), .help = "write no recording"},
    {"format", 0, DIFF, INTO(CHOICE, diff_format), "FORMAT", .help = "what to write (default text)",
     .choice = diff_format_choice},
    {"format", 0, EXPORT, INTO(CHOICE, format), "FORMAT", .help = "what to write",
     .choice = format_choice},
    {"embed-names", 0, EXPORT, INTO(NONE, selection.embeds_names),
     .help = "give jeprof or google-pprof the names of all frames"},
    {"output", 'o', EXPORT | DIFF, INTO(TEXT, output), "OUT",
     .help = "where to write it; - is stdout"},
    {"top", 'T', TRACE, INTO(NUMBER, top), "N",
     .help = "print whole reports, with N stacks in each list; 0 for all", .max = INT32_MAX,
     .bounds = "at most 2147483647"},
    {"top", 'T', SCAN | REPORT | DIFF, INTO(NUMBER, top), "N",
     .help = "stacks per report (default 10, 0 for all)", .max = INT32_MAX,
     .bounds = "at most 2147483647"},
    {"quiet", 'q', TRACE, INTO(NONE, quiet),
     .help = "print no reports, only messages and the diagnosis"},
    {"json", 0, TRACE, INTO(TEXT, json_path), "FILE",
     .help = "write a JSON line per interval; - is stdout, and %p gives a file per process"},
    {"json", 0, SCAN | REPORT, INTO(NONE, json), .help = "print JSON"},
    {"csv", 0, TRACE, INTO(TEXT, csv_path), "FILE",
     .help = "write a CSV row per interval; FILE is as for --json"},
    {"flame-dir", 0, TRACE, INTO(TEXT, flame_dir), "DIR",
     .help = "write folded stacks and a flame graph of each view per interval"},
    {"dump-dir", 0, TRACE, INTO(TEXT, dump_dir), "DIR",
     .help = "write a heap profile for jeprof at each snapshot"},

    {.heading = "Heap"},
    {"heap", 0, CAPTURE, INTO(CHOICE, heap), "MODE",
     .help = "how to trace the heap (default auto with -p, exact for a command, else off)",
     .choice = heap_choice},
    {"scan", 0, CAPTURE, INTO(CHOICE, scans), "MODE",
     .help = "read the heap itself (default auto with --heap auto or windowed, else off)",
     .choice = scan_choice},
    {"budget", 0, CAPTURE, INTO(PERCENT, budget), "PCT",
     .help = "slowdown that windowed, auto and scans may cause (default 2%)", .min = PERCENT / 100,
     .max = BUDGET_MOST_PERCENT * PERCENT, .bounds = "from 0.01% to 50%"},
    {"sample-bytes", 0, CAPTURE, INTO(SIZE, sample_bytes), "SIZE",
     .help = "mean bytes between traced allocations with --heap sampled (default 512k)", .min = 1,
     .max = 1ULL << 40, .bounds = "from 1 to 1T"},
    {"allocator", 0, CAPTURE | DOCTOR, INTO(FUNCTION, allocator), "ROLE=FUNCTION",
     .help = "trace these functions instead of malloc, as in 'alloc=pool_get(_,size)'; repeat it"},
    {"by-thread", 0, CAPTURE, INTO(NONE, by_thread), .help = "keep the heap's stacks by thread"},
    {"free-stacks", 0, CAPTURE, INTO(NONE, free_stacks), .help = "record where blocks are freed"},
    {"min-size", 0, CAPTURE, INTO(SIZE, min_size), "SIZE", .help = "ignore smaller requests"},
    {"max-size", 0, CAPTURE, INTO(SIZE, max_size), "SIZE", .help = "ignore larger requests"},
    {"max-blocks", 0, CAPTURE, INTO(COUNT, max_blocks), "COUNT",
     .help = "live blocks that can be tracked (default 2097152)", .min = 1, .max = 1000000000,
     .bounds = "from 1 to 1G"},

    {.heading = "CPU, faults and mappings"},
    {"cpu", 0, CAPTURE, INTO(CHOICE, cpu), "MODE", .help = "how to sample the CPU (default cycles)",
     .choice = cpu_choice},
    {"frequency", 'F', CAPTURE, INTO(COUNT, frequency), "HZ",
     .help = "CPU samples a second (default 99 or what --budget allows, at most 4000)", .min = 1,
     .max = UINT32_MAX, .bounds = "from 1 to 4000"},
    {"faults", 0, CAPTURE, INTO(NONE, faults),
     .help = "record which stacks first touch new memory"},
    {"mmap", 0, CAPTURE, INTO(NONE, mappings),
     .help = "record anonymous mappings made outside the allocator"},

    {.heading = "Events, scopes and snapshots"},
    {"event", 0, TRACE, INTO(TRIGGER, cuts.triggers), "SYM",
     .help = "make each call one event, numbered from 1", .action = TRIGGER_EVENT},
    {"event-end", 0, TRACE, INTO(TRIGGER, cuts.triggers), "SYM",
     .help = "end an event here, not where its call returns", .action = TRIGGER_EVENT_END},
    {"start-event", 0, TRACE, INTO(COUNT, cuts.start_event), "N",
     .help = "start recording, with a snapshot, as this event begins", .min = 1,
     .bounds = "at least 1"},
    {"stop-event", 0, TRACE, INTO(COUNT, cuts.stop_event), "N",
     .help = "stop recording, with a snapshot, as this event ends", .min = 1,
     .bounds = "at least 1"},
    {"dump-every", 0, TRACE, INTO(COUNT, cuts.dump_every), "N",
     .help = "take a snapshot after every so many events", .min = 1, .bounds = "at least 1"},
    {"start-on", 0, TRACE, INTO(TRIGGER, cuts.triggers), "SYM",
     .help = "start recording at this call; may be repeated", .action = TRIGGER_START},
    {"stop-on", 0, TRACE, INTO(TRIGGER, cuts.triggers), "SYM",
     .help = "stop recording at this call; may be repeated", .action = TRIGGER_STOP},
    {"late-start", 0, TRACE, INTO(NONE, cuts.late_start),
     .help = "attach the heap probes only at the start: no cost until then, but no exact start"},
    {"scope", 0, TRACE, INTO(TRIGGER, cuts.triggers), "SYM",
     .help = "measure each call of this function; may be repeated", .action = TRIGGER_SCOPE},
    {"scope-skip", 0, TRACE, INTO(COUNT, cuts.scope_skip), "N",
     .help = "ignore the first calls of each scope"},
    {"obey-mallctl", 0, TRACE, INTO(NONE, cuts.obey_mallctl),
     .help = "let prof.active pause the recording, and prof.reset start it afresh"},
    {"snapshot-above", 0, TRACE, INTO(SIZE, cuts.snapshot_above), "SIZE",
     .help = "take a snapshot when the live heap first passes this"},
    {"report-above", 0, TRACE, INTO(SIZE, cuts.report_above), "SIZE",
     .help = "list each larger request, with its stack and time"},

    {.heading = "Serving and pushing"},
    {"listen", 0, TRACE, INTO(TEXT, listen.address), "[HOST:]PORT",
     .help = "serve profiles, metrics and the report over HTTP (default host: loopback)"},
    {"token-file", 0, TRACE, INTO(TEXT, listen.token_file), "FILE",
     .help = "the token that --listen asks for; needed beyond loopback"},
    {"push", 0, TRACE, INTO(TEXT, push.url), "URL", .help = "send each interval to Pyroscope"},
    {"push-name", 0, TRACE, INTO(TEXT, push.name), "NAME",
     .help = "the application's name there (default: the process's)"},
    {"push-label", 0, TRACE, INTO(TEXTS, push.labels), "KEY=VALUE",
     .help = "a label for what is pushed; may be repeated"},
    {"push-auth-file", 0, TRACE, INTO(TEXT, push.auth_file), "FILE",
     .help = "USER:PASSWORD, or a bearer token, for --push"},
    {"push-tenant", 0, TRACE, INTO(TEXT, push.tenant), "ID", .help = "the tenant for --push"},

    {.heading = "Selection"},
    {"view", 0, QUERY, INTO(CHOICE, view), "VIEW",
     .help = "which stacks (default live, or cpu if no heap was traced)", .choice = view_choice},
    {"weight", 0, QUERY, INTO(CHOICE, weight), "WEIGHT", .help = "what to add up (default actual)",
     .choice = weight_choice},
    {"from", 0, QUERY, INTO(MOMENT, selection.from), "WHEN", .help = "leave out what came earlier"},
    {"to", 0, QUERY, INTO(MOMENT, selection.to), "WHEN", .help = "leave out what came later"},
    {"snapshot", 0, QUERY, INTO(NUMBER, snapshot), "N", .help = "end at this snapshot", .min = 1,
     .max = UINT32_MAX, .bounds = "from 1 to 4294967295"},
    {"scope", 0, QUERY, INTO(TEXT, selection.scope), "SYM",
     .help = "only what this scope's calls did"},
    {"older", 0, QUERY, INTO(TIME, selection.older_ns), "TIME",
     .help = "only blocks at least this old"},
    {"focus", 0, QUERY, INTO(TEXT, selection.focus), "REGEX",
     .help = "only stacks with a matching frame"},
    {"thread", 0, QUERY, INTO(TEXT, selection.thread), "TID|NAME",
     .help = "only the stacks of this thread"},
    {"split-threads", 0, QUERY, INTO(NONE, selection.split_threads),
     .help = "keep the threads' stacks apart"},
    {"pid", 0, QUERY & ~TOP, INTO(NUMBER, selected_pid), "PID", .help = "only this process",
     .min = 1, .max = INT32_MAX, .bounds = "from 1 to 2147483647"},

    {.heading = "Leak checks"},
    {"fail-on-leak", 0, TRACE | REPORT, INTO(SIZE, leak_limit), "SIZE",
     .help = "exit with 23 if more than this has leaked"},
    {"fail-on-doubt", 0, TRACE | REPORT, INTO(NONE, fail_on_doubt),
     .help = "exit with 24 if that check is inconclusive"},
    {"suppressions", 0, TRACE | SCAN | QUERY, INTO(TEXT, suppressions_path), "FILE",
     .help = "leave out the stacks that match its leak:PATTERN lines"},

    {.heading = "General"},
    {"debug-dir", 0, ALL, INTO(TEXTS, debug_search.directories), "DIR",
     .help = "look here for debug files, by build id; may be repeated"},
    {"debuginfod", 0, ALL, INTO(NONE, debug_search.debuginfod),
     .help = "ask the servers in DEBUGINFOD_URLS for debug files"},
    {"interpreter-frames", 0, TRACE | QUERY, INTO(NONE, selection.interpreter_frames),
     .help = "show the Python interpreter's own frames too"},
    {"help", 'h', ALL, INTO(NONE, help), .help = "print this help"},
    {"version", 'V', ALL, INTO(NONE, version), .help = "print the version"},
};

const struct option_row *option_after(const struct option_row *option, unsigned subcommands)
{
    for (option = option ? option + 1 : option_rows; option < option_rows + COUNT_OF(option_rows);
         option++)
        if (option->subcommands & subcommands)
            return option;
    return NULL;
}

const char *option_heading(const struct option_row *option)
{
    while (!option->heading)
        option--;
    return option->heading;
}

bool option_is_for_capture(const struct option_row *option)
{
    return !(option->subcommands & EXPORT);
}

struct words option_choices(const struct option_row *option)
{
    struct words list = words_of("%s", option->choice(0));

    for (int i = 1; option->choice(i); i++)
        list =
            words_of("%s%s%s", list.text, option->choice(i + 1) ? ", " : " or ", option->choice(i));
    return list;
}

char *option_text(const struct option_row *option)
{
    return option->choice ? text_format("%s: %s", option->help, option_choices(option).text)
                          : text_copy(option->help);
}

bool option_introduces_value(const struct option_row *option, unsigned subcommands)
{
    if (!value_form(option->kind) || option->kind == VALUE_NUMBER || option->kind == VALUE_PIDS)
        return false;
    option_each (first, subcommands) {
        if (first->kind == option->kind)
            return first == option;
    }
    return false;
}

const char *value_form(enum value_kind kind)
{
    static const char *const forms[] = {
        [VALUE_NUMBER] = "a whole number",
        [VALUE_COUNT] = "a number such as 5000, 200k or 10M",
        [VALUE_PERCENT] = "a percentage such as 2% or 0.5%",
        [VALUE_SIZE] = "a size such as 4096, 64k, 64 KiB or 1.5G, in powers of 1024",
        [VALUE_TIME] = "a time such as 500ms, 90s, 2m or 1h30m, or bare seconds",
        [VALUE_MOMENT] = "a time since the start, such as 90s, or a date: 2030-01-31T14:05:00Z",
        [VALUE_PIDS] = "process ids, such as 4242 or 4242,4243",
        [VALUE_TRIGGER] = ("[LIBRARY:]FUNCTION or usdt:PROVIDER:NAME, then @arg1=5 or "
                           "@str(arg2)=TEXT to match, and @arg1 to split a scope"),
    };
    return kind < COUNT_OF(forms) ? forms[kind] : NULL;
}

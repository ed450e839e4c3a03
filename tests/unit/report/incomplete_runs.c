/* What every report says of a run with unseen calls, a negative total, or a death by a signal. */
#include "app/commands/diff.h"
#include "app/commands/export.h"
#include "app/commands/report.h"
#include "app/session/recorder.h"
#include "report/formats.h"
#include "tests/support/scratch.h"

#include <fcntl.h>
#include <signal.h>

#define EPOCHS 12
#define MIB (1ULL << 20)
#define UNSEEN "calls went unseen"
#define NEGATIVE "stacks that freed more than they allocated, so their figures are wrong"
#define IN_VIEW(name) ((struct selection){.view = (name), .any_weight = true})

/* One launched process that is traced exactly. All that is named here happens in its last epoch. */
struct run {
    const enum loss *loss;
    uint64_t rss_rate;
    int signal;
    bool goes_on;
    bool is_cut_short;
    bool is_rebased;
    bool has_untraced_process;
    struct count counts[3];
};

static struct error error;
static char text[1 << 16]; /* the latest output, with what went to stderr */
static int own_stderr;

static FILE *listen_to_all(void)
{
    FILE *out = fopen("out", "w+");

    assert_non_null(out);
    fcntl(fileno(out), F_SETFL, O_APPEND);
    own_stderr = dup(STDERR_FILENO);
    dup2(fileno(out), STDERR_FILENO);
    return out;
}

static void take_text(FILE *out)
{
    dup2(own_stderr, STDERR_FILENO);
    close(own_stderr);
    assert_int_equal(fseek(out, 0, SEEK_SET), 0);
    text[fread(text, 1, sizeof(text) - 1, out)] = '\0';
    fclose(out);
}

static void says(const char *words)
{
    if (!strstr(text, words))
        fail_msg("no '%s' in:\n%s", words, text);
}

static void never_says(const char *words)
{
    if (strstr(text, words))
        fail_msg("'%s' in:\n%s", words, text);
}

static void define(struct epoch *epoch)
{
    struct frame frame = {.address = 1};

    *array_add(&epoch->new_processes) = (struct process_definition){.id = 1,
                                                                    .pid = 42,
                                                                    .name = text_copy("app"),
                                                                    .allocator = text_copy("glibc"),
                                                                    .actual_is_exact = true,
                                                                    .from_start = true};
    *array_add(&epoch->new_stacks) = (struct stack_definition){
        .id = 1, .process = 1, .depth = 1, .frames = memory_copy(&frame, sizeof(frame))};
}

static void add_end(const struct run *run, struct epoch *epoch, struct process_epoch *part)
{
    part->ended = !run->goes_on;
    part->rebased = run->is_rebased;
    if (run->loss)
        epoch->losses[*run->loss] = 1;
    for (size_t i = 0; i < COUNT_OF(run->counts) && run->counts[i].metric; i++)
        *array_add(&part->counts) = run->counts[i];
    if (run->has_untraced_process) {
        *array_add(&epoch->new_processes) = (struct process_definition){.id = 2, .pid = 43};
        *array_add(&epoch->processes) = (struct process_epoch){.process = 2, .mode = HEAP_OFF};
    }
    if (run->signal)
        *array_add(&epoch->marks) = (struct mark){.kind = MARK_KILLED,
                                                  .process = 1,
                                                  .time_ns = epoch->end_ns,
                                                  .has_result = true,
                                                  .result = run->signal,
                                                  .label = text_copy("")};
}

/* Leaves the run's own reports in `text`. */
static void record(struct run run)
{
    struct recorder_options options = {
        .recording = "r.db", .force = true, .reports = listen_to_all()};
    struct recorder *recorder;
    int result = recorder_open(&options, &recorder, &error);

    result = result ? result : recorder_start(recorder, NS_PER_S, &error);
    for (uint32_t number = 1; !result && number <= EPOCHS; number++) {
        uint64_t rss = 8 * MIB + run.rss_rate * number;
        struct epoch epoch = {.sampling = {.cpu = CPU_OFF, .mappings = true},
                              .number = number,
                              .start_ns = (number - 1) * NS_PER_S,
                              .end_ns = number * NS_PER_S,
                              .ends_interval = number == EPOCHS};
        struct process_epoch *part = array_add(&epoch.processes);

        *part =
            (struct process_epoch){.process = 1, .mode = HEAP_EXACT, .memory = {rss, rss, 0, rss}};
        if (number == 1)
            define(&epoch);
        if (number == EPOCHS)
            add_end(&run, &epoch, part);
        result = recorder_add(recorder, &epoch, &error);
        epoch_clear(&epoch);
    }
    if (!result && !run.is_cut_short)
        result = recorder_finish(recorder, &error);
    take_text(options.reports);
    assert_int_equal(result, 0);
    recorder_close(recorder);
}

static int report_with(struct arguments arguments)
{
    FILE *out = listen_to_all();

    arguments.recording = "r.db";

    int result = report_run(&arguments, out, &error);
    take_text(out);
    return result;
}

static void report(struct selection selection, bool json)
{
    assert_int_equal(report_with((struct arguments){
                         .selection = selection, .json = json, .leak_limit = NO_SIZE}),
                     0);
}

static int check(void)
{
    return report_with((struct arguments){
        .selection = IN_VIEW(VIEW_LIVE), .leak_limit = 0, .fail_on_doubt = true});
}

/* Leaves what went to stderr in `text`, and the export in the file "export". */
static void export(enum view view, enum format_id format)
{
    FILE *out = listen_to_all();
    int result = export_run(
        &(struct arguments){
            .recording = "r.db", .selection = IN_VIEW(view), .format = format, .output = "export"},
        &error);

    take_text(out);
    assert_int_equal(result, 0);
}

static void compare_selected(struct selection selection)
{
    struct diff_side side = {"r.db", "r.db", selection};

    assert_int_equal(
        diff_run(
            &(struct arguments){.sides = {side, side}, .selection = selection, .output = "export"},
            &error),
        0);

    FILE *out = listen_to_all();
    shell("cat export >&2");
    take_text(out);
}

static void compare(void)
{
    compare_selected(IN_VIEW(VIEW_LIVE));
}

static struct count counted(enum metric kind, int64_t blocks)
{
    return (struct count){
        .metric = kind,
        .stack = 1,
        .born_first = EPOCHS,
        .born_last = EPOCHS,
        .amount = {.blocks = blocks, .requested = 100 * blocks, .actual = 104 * blocks}};
}

/* Each of these is said if and only if every call was seen. */
static void claims(bool complete, const char *words)
{
    (complete ? says : never_says)(words);
    (complete ? never_says : says)(UNSEEN);
}

static void assert_claims(const enum loss *loss)
{
    record((struct run){.loss = loss, .rss_rate = 2 * MIB, .goes_on = true});
    claims(!loss, "0 B live in 0 blocks");
    claims(!loss, "peak 0 B");
    claims(!loss, "in 0 calls");
    claims(!loss, "no suspect");
    says("Memory grows by 2.0 MiB/s, and this run cannot explain why.");
    (loss ? says : never_says)(" Some calls went unseen.");
    claims(!loss, "Still allocated: nothing\n");
    assert_int_equal(check(), EXIT_DOUBTED);
    claims(!loss, "the traced heap does not");
    export(VIEW_LEAKS, FORMAT_FOLDED);
    claims(!loss, "no leak suspect");
    compare();
    claims(!loss, "no change\n");
    claims(!loss, " 0 B");
    claims(!loss, "did not.");
    report(IN_VIEW(VIEW_LIVE), true);
    says(loss ? "\"incomplete\":true" : "\"incomplete\":false");

    record((struct run){.loss = loss});
    assert_int_equal(check(), loss ? EXIT_DOUBTED : 0);
    claims(!loss, "passed: 0 bytes in 0 blocks leaked");
    claims(!loss, "Memory does not grow. A leak of less than about ");
}

static void what_was_not_seen_is_never_called_none(void **state)
{
    static const enum loss hiding[] = {LOSS_UNPROBED, LOSS_UNKNOWN_FUNCTIONS, LOSS_RETURNS,
                                       LOSS_LATE, LOSS_BLOCKS};

    (void)state;
    assert_claims(NULL);
    for (size_t i = 0; i < COUNT_OF(hiding); i++)
        assert_claims(&hiding[i]);
}

static void a_loss_casts_doubt_only_on_what_it_can_hide(void **state)
{
    (void)state;
    record((struct run){.loss = &(enum loss){LOSS_MAPPINGS}});
    report(IN_VIEW(VIEW_LIVE), false);
    says("Still allocated: nothing\n");
    says("0 mappings; some " UNSEEN);
    report(IN_VIEW(VIEW_MMAP), false);
    claims(false, ": nothing\n");
}

static void a_negative_total_is_a_loss_in_every_format(void **state)
{
    (void)state;
    record((struct run){
        .counts = {counted(METRIC_ALLOC, 2), counted(METRIC_FREE, 3), counted(METRIC_FREE, 1)}});
    says(NEGATIVE " (1)");
    report(IN_VIEW(VIEW_ALLOC), true);
    says("\"losses\":{\"negative\":1}");
    assert_int_equal(check(), EXIT_DOUBTED);
    says("incomplete: " NEGATIVE);
    compare();
    says("Missed on the old side: " NEGATIVE);
    export(VIEW_LIVE, FORMAT_FOLDED);
    says(NEGATIVE);
    export(VIEW_LIVE, FORMAT_CSV);
    says(NEGATIVE);
    export(VIEW_LIVE, FORMAT_SVG);
    shell("grep -q 'freed more than' export");
    export(VIEW_LIVE, FORMAT_PPROF);
    shell("gunzip < export | grep -qa 'freed more than'");
    export(VIEW_LIVE, FORMAT_JEPROF);
    shell("grep -q 'freed more than' export");
}

static void only_what_cannot_be_negative_is_a_loss(void **state)
{
    const struct {
        struct run run;
        bool is_loss;
    } cases[] = {
        {{.counts = {counted(METRIC_FREE, 2), counted(METRIC_ALLOC, 2)}}, false},
        {{.counts = {counted(METRIC_AT_PEAK, -1)}}, false},
        {{.counts = {counted(METRIC_FREE, 1)}, .is_rebased = true}, false},
        {{.counts = {counted(METRIC_BASE, -1)}, .is_rebased = true}, true},
        {{.counts = {counted(METRIC_UNTRACKED, 1)}}, true},
        {{.counts = {counted(METRIC_MAPPED, 1), counted(METRIC_UNMAPPED, 2)}}, true},
        {{.counts = {counted(METRIC_CPU, -1)}}, true},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        record(cases[i].run);
        (cases[i].is_loss ? says : never_says)(NEGATIVE);
    }
}

static void assert_ends_in(const char *words)
{
    says(words);
    assert_string_equal(text + strlen(text) - strlen(words), words);
}

static void assert_precedes_diagnosis(const char *words)
{
    says(words);

    const char *rest = strstr(strstr(text, "KILLED"), words) + strlen(words);
    assert_true(text_starts_with(rest, "\nMemory does not grow."));
    assert_string_equal(strchr(rest + 1, '\n'), "\n");
}

static void every_report_says_that_the_process_was_killed(void **state)
{
    static const char death[] = "app (pid 42) died of SIGSEGV at 12.000s\n";
    struct selection early = IN_VIEW(VIEW_LIVE);

    (void)state;
    early.to = (struct moment){MOMENT_RELATIVE, 3 * NS_PER_S};
    record((struct run){.signal = SIGSEGV});
    assert_ends_in(death);
    never_says("failed with");
    report(IN_VIEW(VIEW_ALLOC), false);
    assert_precedes_diagnosis(death);
    report(early, false);
    assert_precedes_diagnosis(death);
    report(IN_VIEW(VIEW_LIVE), true);
    says("\"killed\":[{\"pid\":42,\"name\":\"app\",\"time_ns\":12000000000,\"signal\":11,"
         "\"signal_name\":\"SIGSEGV\"}]");
    says("\"result\":null,\"signal\":11");
    assert_int_equal(check(), EXIT_DOUBTED);
    says("incomplete: app (pid 42) died of SIGSEGV");
    compare();
    says("Killed on the new side: app (pid 42) died of SIGSEGV");
    export(VIEW_LIVE, FORMAT_FOLDED);
    says(death);
    export(VIEW_LIVE, FORMAT_SVG);
    shell("grep -q 'died of SIGSEGV' export");
    export(VIEW_LIVE, FORMAT_PPROF);
    shell("gunzip < export | grep -qa 'died of SIGSEGV'");

    record((struct run){.signal = 40});
    says("died of signal 40");
}

/* It goes by the table, so that a new format is held to this too. */
static void every_format_shows_or_logs_the_notices(void **state)
{
    (void)state;
    record((struct run){.loss = &(enum loss){LOSS_BLOCKS}, .signal = SIGBUS, .is_cut_short = true});
    for (enum format_id format = 0; format < FORMAT_COUNT; format++) {
        /* The browser's tests unpack the page, and this run has no CPU samples. */
        if (formats[format].page || formats[format].default_view == VIEW_CPU)
            continue;
        export(VIEW_LIVE, format);
        if (formats[format].shows_notices) {
            FILE *out = listen_to_all();

            shell("cat export >&2");
            take_text(out);
        }
        says("recording is unfinished");
        says("died of SIGBUS");
        says(loss_terms[LOSS_BLOCKS].remedy);
    }
}

static void an_unfinished_recording_is_no_clean_pass(void **state)
{
    (void)state;
    record((struct run){.goes_on = true});
    assert_int_equal(check(), 0);
    record((struct run){.goes_on = true, .is_cut_short = true});
    assert_int_equal(check(), EXIT_DOUBTED);
    says("incomplete: the recording is unfinished");
}

static void a_process_whose_heap_was_not_traced_is_no_clean_pass(void **state)
{
    (void)state;
    record((struct run){.has_untraced_process = true});
    assert_int_equal(check(), EXIT_DOUBTED);
    says("the heaps of 1 of 2 processes were not traced");
}

static void a_time_too_short_for_suspects_is_not_compared_as_free_of_them(void **state)
{
    struct selection leaks = IN_VIEW(VIEW_LEAKS);

    (void)state;
    record((struct run){0});
    compare_selected(leaks);
    says("no change\n");
    leaks.to = (struct moment){MOMENT_RELATIVE, NS_PER_S};
    compare_selected(leaks);
    says("On the new side, no verdict on leaks: too little was recorded to tell");
    never_says(" 0 B");
    never_says("no change\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(what_was_not_seen_is_never_called_none),
        SCRATCH_TEST(a_loss_casts_doubt_only_on_what_it_can_hide),
        SCRATCH_TEST(a_negative_total_is_a_loss_in_every_format),
        SCRATCH_TEST(only_what_cannot_be_negative_is_a_loss),
        SCRATCH_TEST(every_report_says_that_the_process_was_killed),
        SCRATCH_TEST(every_format_shows_or_logs_the_notices),
        SCRATCH_TEST(an_unfinished_recording_is_no_clean_pass),
        SCRATCH_TEST(a_process_whose_heap_was_not_traced_is_no_clean_pass),
        SCRATCH_TEST(a_time_too_short_for_suspects_is_not_compared_as_free_of_them),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

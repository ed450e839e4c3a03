/* Replays a recording into a ledger, and hands the result to a view or a format. */
#include "export.h"
#include "late_names.h"
#include "output.h"

#include <errno.h>
#include <string.h>

/* A format is written either row by row during the replay, or from the profile after it. */
struct writer {
    const char *name;
    void (*begin)(FILE *out);
    void (*row)(FILE *out, const struct interval_row *row);
    void (*end)(FILE *out, const struct answer *answer);
    bool has_caveats; /* it can say what is lost, estimated or unfinished */
};

static const struct writer formats[FORMAT_COUNT] = {
    [FORMAT_FOLDED] = {"folded", .end = folded_write},
    [FORMAT_SVG] = {"svg", .end = svg_write, .has_caveats = true},
    [FORMAT_CSV] = {"csv", .begin = csv_write_header, .row = csv_write_row},
    [FORMAT_JSON] = {"json", .end = json_write_answer, .has_caveats = true},
};

static const struct writer text_writer = {"text", .end = report_answer, .has_caveats = true};

const char *format_name(enum format format)
{
    return formats[format].name;
}

int format_named(const char *name)
{
    for (int format = 0; format < FORMAT_COUNT; format++)
        if (!strcmp(formats[format].name, name))
            return format;
    return -ENOENT;
}

struct query {
    struct selection *selection;
    struct selection settled; /* with the view that the recording allows */
    struct catalog catalog;
    struct recording_facts facts;
    struct store_reader *reader;
    struct ledger ledger;
    regex_t focus;
    bool has_focus;
};

static bool is_recorded(const struct recording_facts *facts, enum view view)
{
    enum source source = measure_source(views[view].measure);

    return source == SOURCE_HEAP ? !facts->heap_off : sampling_has(&facts->sampling, source);
}

static int check_threads(const struct query *query, const char *path, struct error *error)
{
    const struct selection *selection = query->selection;

    if (!selection->thread && !selection->split_threads)
        return 0;
    if (measure_source(views[selection->view].measure) == SOURCE_HEAP &&
        !query->facts.sampling.heap_by_thread) {
        error_set(error, -ENOTSUP, "%s does not hold the heap by thread", path);
        return error_remedy(error, -ENOTSUP, "record with --by-thread");
    }
    if (!selection->thread || catalog_has_thread(&query->catalog, selection->thread))
        return 0;
    error_set(error, -ESRCH, "%s holds no stack of a thread '%s'", path, selection->thread);
    return error_remedy(error, -ESRCH, "`memtrace report --split-threads` shows ids and names");
}

static int settle_view(struct query *query, const char *path, struct error *error)
{
    struct selection *selection = query->selection;

    for (int view = 0; selection->any_view && view < VIEW_COUNT; view++)
        if (!is_recorded(&query->facts, selection->view) && is_recorded(&query->facts, view))
            selection->view = (enum view)view;
    if (!is_recorded(&query->facts, selection->view)) {
        const struct source_definition *source =
            &sources[measure_source(views[selection->view].measure)];

        error_set(error, -ENOTSUP, "%s holds no %s, which the view '%s' needs", path, source->what,
                  view_name(selection->view));
        return error_remedy(error, -ENOTSUP, "record with %s", source->flag);
    }

    int result = selection_check(selection, error);
    return result ? result : check_threads(query, path, error);
}

/* The caller closes the query whatever the result. */
static int query_open(struct query *query, const char *path, const struct selection *selection,
                      struct error *error)
{
    struct ledger_filter filter = WHOLE_RUN;

    *query = (struct query){.selection = &query->settled, .settled = *selection};
    selection = query->selection;
    catalog_init(&query->catalog);

    int result = selection_check(selection, error);
    if (!result && selection->focus) {
        result = focus_compile(selection->focus, &query->focus, error);
        query->has_focus = !result;
    }
    if (!result)
        result = store_open(path, &query->catalog, &query->facts, &query->reader, error);
    if (!result)
        result = settle_view(query, path, error);
    if (!result)
        late_names_add(&query->catalog, selection->debug_search);
    if (!result)
        result = store_resolve(query->reader, selection, &filter, error);
    /* Following births costs time, and only the views of live blocks depend on them. */
    if (!measure_has_ages(views[selection->view].measure))
        filter.births = ALL_EPOCHS;
    ledger_init(&query->ledger, &query->catalog, filter);
    query->ledger.keeps_history = selection->view == VIEW_LEAKS;
    return result;
}

/* Refuses what the recording's modes cannot support, before anything is written. */
static int check_modes(struct query *query, const struct writer *writer, struct error *error)
{
    struct ledger_filter filter = query->ledger.filter;
    struct figures figures = {0};

    if (!writer->row && query->selection->view != VIEW_PEAK)
        return 0;
    if (writer->row && query->facts.heap_off) {
        error_set(error, -ENOTSUP, "%s holds heap figures, and the heap was not traced",
                  writer->name);
        return error_remedy(error, -ENOTSUP, "record with --heap exact, or use another format");
    }
    if (writer->row && query->facts.base_epoch) {
        error_set(error, -ENOTSUP, "%s counts from the start, which --keep has dropped",
                  writer->name);
        return error_remedy(error, -ENOTSUP, "write it while recording, with --csv");
    }
    /* Rows count from the recording's start. */
    if (writer->row)
        filter.epochs.first = 0;
    if (store_modes(query->reader, filter.epochs, filter.pid, &figures.modes, error))
        return -EINVAL;
    if (writer->row && figures_are_estimates(&figures)) {
        error_set(error, -ENOTSUP, "%s cannot mark estimates, and this recording has some",
                  writer->name);
        return error_remedy(error, -ENOTSUP,
                            "record with --heap exact, end the selection with --to while it is "
                            "exact, or use --format json");
    }
    if (!figures_have_windows(&figures))
        return 0;
    error_set(error, -ENOTSUP, "the peak is not known: the heap was traced in windows");
    return error_remedy(error, -ENOTSUP,
                        "record with --heap exact, or select exact epochs with --from and --to");
}

static void query_close(struct query *query)
{
    if (query->has_focus)
        regfree(&query->focus);
    ledger_free(&query->ledger);
    store_reader_close(query->reader);
    catalog_free(&query->catalog);
}

static int replay(struct query *query, const struct writer *writer, FILE *out, struct error *error)
{
    struct ledger *ledger = &query->ledger;
    struct interval_row row = {ledger, &ledger->all, query->facts.start_unix_ns, 0};
    unsigned kinds = query->selection->view == VIEW_PEAK ? ~0U : ~(1U << COUNT_AT_PEAK);
    const struct epoch *epoch;

    while (ledger->epoch < ledger->filter.epochs.last) {
        int result = store_next(query->reader, kinds, &epoch, error);

        if (result <= 0)
            return result;
        if (ledger_add(ledger, epoch))
            return store_damaged(query->reader, "counts of an unknown process or stack", error);
        if (!writer->row || !epoch->ends_interval || epoch->number < ledger->filter.epochs.first)
            continue;

        const struct tally *own = table_find(&ledger->tallies, (uint32_t)ledger->filter.pid);
        if (!ledger->filter.pid || (own && own->interval == ledger->interval))
            writer->row(out, &row);
    }
    return 0;
}

static void tell_caveats(const struct answer *answer)
{
    if (!answer->facts.finished)
        notice("the recording is unfinished: memtrace is still writing it, or was cut short");
    /* That time is sampled goes without saying. */
    if (answer->profile->estimate && !sources[answer->profile->source].is_time)
        notice("some figures are estimates; `memtrace report` marks which");
    if (quantity_is_vague(answer->profile->total))
        notice("windows give only the shares of these stacks: do not rely on the sizes");
    if (answer->selection->view == VIEW_LEAKS && !answer->profile->entries.count)
        notice("no leak suspect; `memtrace report --view leaks` says what could have been seen");
    report_losses(answer->ledger);
}

static void write_answer(struct query *query, const struct writer *writer, unsigned top, FILE *out)
{
    struct profile profile;
    struct answer answer = {&query->ledger, &profile, query->selection, query->facts, top};
    struct profile_request request = {
        .measure = views[query->selection->view].measure,
        .weight = query->selection->weight,
        .focus = query->has_focus ? &query->focus : NULL,
        .thread = query->selection->thread,
        .split_threads = query->selection->split_threads,
    };

    profile_build(&query->ledger, &request, &profile);
    if (!writer->has_caveats)
        tell_caveats(&answer);
    if (writer->end)
        writer->end(out, &answer);
    profile_free(&profile);
}

int query_report(const struct report_options *options, struct error *error)
{
    const struct writer *writer = options->json ? &formats[FORMAT_JSON] : &text_writer;
    struct query query;
    int result = query_open(&query, options->recording, &options->selection, error);

    if (!result)
        result = check_modes(&query, writer, error);
    if (!result)
        result = replay(&query, writer, options->out, error);
    if (!result) {
        write_answer(&query, writer, options->top, options->out);
        result = stream_flush(options->out, "the report", error);
    }
    query_close(&query);
    return result;
}

static int export_to(struct query *query, const struct writer *writer, struct output *output,
                     struct error *error)
{
    /* Where it can, an old file is kept until the recording has been read to its end. */
    int result = writer->row ? output_begin(output, error) : 0;

    if (!result && writer->begin)
        writer->begin(output->file);
    if (!result)
        result = replay(query, writer, output->file, error);
    if (!result && !writer->row)
        result = output_begin(output, error);
    if (result)
        return result;
    write_answer(query, writer, 0, output->file);
    return output_flush(output, error);
}

int query_export(const struct export_options *options, struct error *error)
{
    const struct writer *writer = &formats[options->format];
    struct output output = {0};
    struct query query;

    const struct selection *selection = &options->selection;
    if (writer->row &&
        (selection->focus || selection->older_ns || selection->thread || selection->split_threads ||
         measure_source(views[selection->view].measure) != SOURCE_HEAP)) {
        error_set(error, -EINVAL,
                  "%s holds whole-heap figures, so --focus, --older, threads and other views do "
                  "not apply",
                  writer->name);
        return error_remedy(error, -EINVAL, "leave them out, or use --format folded or json");
    }

    int result = query_open(&query, options->recording, &options->selection, error);
    if (!result)
        result = check_modes(&query, writer, error);
    if (!result)
        result = output_open(options->output, &output, error);
    if (!result)
        result = export_to(&query, writer, &output, error);
    output_close(&output, result != 0);
    query_close(&query);
    return result;
}

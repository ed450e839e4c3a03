#include "app/commands/export.h"

#include "analysis/notices.h"
#include "base/output.h"
#include "report/formats.h"
#include "store/store.h"

#include <errno.h>

/* Refuses what rows cannot hold, before anything is written. */
static int check_rows(struct replay *replay, const struct format *format, struct error *error)
{
    struct epoch_filter filter = replay->aggregator.filter;
    struct period_figures figures = {0};

    if (replay->facts.heap_off) {
        error_set(error, -ENOTSUP, "%s holds heap figures, and the heap was not traced",
                  format->name);
        return error_remedy(error, -ENOTSUP, "record with --heap exact, or use another format");
    }
    if (replay->facts.base_epoch) {
        error_set(error, -ENOTSUP, "%s counts from the start, which --keep has dropped",
                  format->name);
        return error_remedy(error, -ENOTSUP, "write it while recording, with --csv");
    }
    /* Rows count from the recording's start. */
    filter.epochs.first = 0;
    if (store_modes(replay->reader, filter.epochs, filter.pid, &figures.modes, error))
        return -EINVAL;
    if (!figures_are_estimates(&figures))
        return 0;
    error_set(error, -ENOTSUP, "%s cannot mark estimates, and this recording has some",
              format->name);
    return error_remedy(error, -ENOTSUP,
                        "record with --heap exact, end the selection with --to while it is "
                        "exact, or use --format json");
}

struct rows {
    const struct replay *replay;
    const struct format *format;
    FILE *out;
};

static void write_row(void *context, const struct epoch *epoch)
{
    const struct rows *rows = context;
    const struct aggregator *aggregator = &rows->replay->aggregator;
    struct interval_row row = {.aggregator = aggregator,
                               .totals = &aggregator->all,
                               .start_unix_ns = rows->replay->facts.start_unix_ns};
    const struct process_totals *own =
        table_find(&aggregator->by_pid, (uint32_t)aggregator->filter.pid);
    bool is_snapshot =
        rows->replay->selection.snapshot && epoch->number == aggregator->filter.epochs.last;

    if ((epoch->ends_interval || is_snapshot) && epoch->number >= aggregator->filter.epochs.first &&
        (!aggregator->filter.pid || (own && own->interval == aggregator->interval)))
        rows->format->row(rows->out, &row);
}

static int write_profile(struct replay *replay, const struct format *format, struct output *output,
                         struct error *error)
{
    struct profile profile;
    struct report_input input = replay_input(replay, &profile);
    struct notices notices = {0};
    int result = format->check ? format->check(&input, error) : 0;

    if (!result && format->end)
        result = output_begin(output, error);
    if (!result && !format->shows_notices)
        notices_add_all(&notices, &input, PERIOD_SELECTED);
    notices_log(&notices);
    if (!result && format->end)
        format->end(output->file, &input);
    notices_free(&notices);
    profile_free(&profile);
    return result;
}

static int export_to(struct replay *replay, const struct format *format, struct output *output,
                     struct error *error)
{
    struct rows rows = {replay, format, output->file};
    /* Where it can, an old file is kept until the recording has been read to its end. */
    int result = format->end ? 0 : output_begin(output, error);

    if (!result && format->begin)
        format->begin(output->file);
    if (!result && format->page)
        result = format->page(output->file, replay, error);
    else if (!result)
        result = replay_run(replay, format->row ? write_row : NULL, &rows, error);
    if (!result && !format->page)
        result = write_profile(replay, format, output, error);
    return result ? result : output_flush(output, error);
}

int export_run(const struct arguments *arguments, struct error *error)
{
    const struct format *format = &formats[arguments->format];
    struct output output = {0};
    struct replay replay;
    struct selection own = arguments->selection, *selection = &own;

    if (selection->any_view && format->default_view) {
        selection->view = format->default_view;
        selection->any_view = false;
    }
    if (format->row &&
        (selection->scope || selection->suppressions || selection->focus || selection->older_ns ||
         selection->thread || selection->split_threads || !view_is_of_heap(selection->view))) {
        error_set(error, -EINVAL,
                  "%s holds whole-heap figures, so --focus, --older, --scope, --suppressions, "
                  "threads and other views do not apply",
                  format->name);
        return error_remedy(error, -EINVAL, "leave them out, or use --format folded or json");
    }

    int result = replay_open(&replay, arguments->recording, selection, error);
    replay.shows_progress = true;
    replay.aggregator.keeps_intervals = false;
    if (format->shows_diagnosis)
        replay_keep_diagnosis(&replay);
    if (!result && format->row)
        result = check_rows(&replay, format, error);
    if (!result)
        result = output_open(arguments->output, &output, error);
    if (!result)
        result = export_to(&replay, format, &output, error);
    output_close(&output, result != 0);
    replay_close(&replay);
    return result;
}

#include "app/session/recorder.h"
#include "analysis/aggregator/add_epoch.h"
#include "analysis/aggregator/forget.h"
#include "analysis/leaks/rescale.h"
#include "analysis/notices.h"
#include "app/session/flame_dir.h"
#include "app/session/interval_outputs.h"
#include "app/session/missing_names.h"
#include "app/session/symbolize.h"
#include "report/csv.h"
#include "report/json/json.h"
#include "report/text/report.h"
#include "store/store.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Forgetting visits all that is kept, so it happens this often in the time that is kept. */
#define TRIMS_PER_KEEP 8
/* That stay in memory, for the summary and the watchers. The recording has all. */
#define MOST_MARKS 10000

struct recorder {
    struct recorder_options options;
    bool started;
    pthread_mutex_t lock;
    uint64_t start_unix_ns;
    struct catalog catalog;
    struct naming naming;
    struct missing_names missing_names;
    struct aggregator aggregator;
    struct store_writer *store; /* or NULL */
    struct series json;
    struct series csv;
    struct flames *flames;         /* or NULL */
    ARRAY(struct time_slice) cuts; /* ends of intervals at which the history can be cut */
};

/* Text is refused any file that is a database, but a file that --force is to replace may be
 * anything. Writing to it would be in vain. */
static int check_apart(const struct series *series, const char *recording, struct error *error)
{
    const struct output *output = table_find(&series->outputs, 0);
    struct stat status;

    if (!output || stat(recording, &status) || status.st_dev != output->status.st_dev ||
        status.st_ino != output->status.st_ino)
        return 0;
    error_set(error, -EEXIST, "will not write to %s: it is also the recording", output->path);
    return error_remedy(error, -EEXIST, "give each output a file of its own");
}

static int open_series(struct recorder *recorder, struct series *series, const char *pattern,
                       struct error *error)
{
    int result = series_open(series, pattern, error);

    if (result || !recorder->store)
        return result;
    return check_apart(series, recorder->options.recording, error);
}

int recorder_open(const struct recorder_options *options, struct recorder **out,
                  struct error *error)
{
    struct recorder *recorder = memory_new(1, sizeof(*recorder));
    int result = 0;

    recorder->options = *options;
    pthread_mutex_init(&recorder->lock, NULL);
    recorder->json = (struct series){.row = json_write_row, .sibling = &recorder->csv};
    recorder->csv = (struct series){
        .header = csv_write_header, .row = csv_write_row, .sibling = &recorder->json};
    catalog_init(&recorder->catalog);
    recorder->catalog.shows_interpreter = options->interpreter_frames;
    naming_init(&recorder->naming, &recorder->catalog, options->debug_search);
    recorder->missing_names =
        (struct missing_names){.search = options->debug_search, .only_suspects = !options->reports};
    aggregator_init(&recorder->aggregator, &recorder->catalog, WHOLE_RUN);
    recorder->aggregator.follows_resets = true;
    recorder->aggregator.recording = options->recording;
    recorder->aggregator.marks.most = MOST_MARKS;

    if (options->recording)
        result = store_create(options->recording, options->force, &recorder->store, error);
    if (!result)
        result = open_series(recorder, &recorder->json, options->json, error);
    if (!result)
        result = open_series(recorder, &recorder->csv, options->csv, error);
    if (!result && options->flame_dir)
        result = flames_open(options->flame_dir, options->keep_ns, &recorder->flames, error);
    if (result)
        recorder_close(recorder);
    else
        *out = recorder;
    return result;
}

int recorder_start(struct recorder *recorder, uint64_t unix_ns, struct error *error)
{
    const struct recorder_options *options = &recorder->options;
    int result = 0;

    recorder->start_unix_ns = unix_ns;
    if (recorder->store)
        result = store_start(recorder->store, unix_ns, options->interval_ns, options->command_line,
                             error);
    if (result)
        return result;
    recorder->started = true;
    result = series_start(&recorder->json, error);
    return result ? result : series_start(&recorder->csv, error);
}

static struct interval_row row_of(const struct recorder *recorder)
{
    return (struct interval_row){&recorder->aggregator,          &recorder->aggregator.all,
                                 recorder->start_unix_ns,        recorder->options.top,
                                 recorder->options.suppressions, recorder->options.short_reports};
}

static int end_interval(struct recorder *recorder, struct error *error)
{
    struct interval_row row = row_of(recorder);
    FILE *reports = recorder->options.reports;
    int result = 0;

    /* Ever more seldom, but before the report, so that the diagnosis stays last. */
    if (!(recorder->aggregator.interval & (recorder->aggregator.interval - 1)))
        missing_names_tell(&recorder->missing_names, &row);
    if (recorder->flames)
        result = flames_write(recorder->flames, &row, error);
    if (!result)
        result = series_write(&recorder->json, &row, error);
    if (!result)
        result = series_write(&recorder->csv, &row, error);
    if (result || !reports)
        return result;
    report_interval(reports, &row);
    return stream_flush(reports, "the report", error);
}

static int forget_until(struct recorder *recorder, struct time_slice horizon, struct error *error)
{
    struct forgotten forgotten = {.horizon = horizon.epochs.last};

    aggregator_find_stale(&recorder->aggregator, &forgotten);
    catalog_forget(&recorder->catalog, &forgotten);
    aggregator_forget(&recorder->aggregator, &forgotten, horizon.span.end_ns);
    naming_forget(&recorder->naming, &forgotten);

    int result = recorder->store ? store_forget(recorder->store, &forgotten, error) : 0;
    forgotten_free(&forgotten);
    return result;
}

static int trim_history(struct recorder *recorder, const struct epoch *epoch, struct error *error)
{
    __typeof__(&recorder->cuts) cuts = &recorder->cuts;
    uint64_t keep = recorder->options.keep_ns, now = epoch->end_ns;
    size_t due = 0;

    if (!cuts->count || now - cuts->items[cuts->count - 1].span.end_ns >= keep / TRIMS_PER_KEEP)
        *array_add(cuts) = (struct time_slice){.epochs = {epoch->number, epoch->number},
                                               .span = {epoch->start_ns, now}};
    while (due < cuts->count && now - cuts->items[due].span.end_ns >= keep)
        due++;
    if (!due)
        return 0;

    struct time_slice horizon = cuts->items[due - 1];
    cuts->count -= due;
    memmove(cuts->items, cuts->items + due, cuts->count * sizeof(*cuts->items));
    return forget_until(recorder, horizon, error);
}

int recorder_add(struct recorder *recorder, struct epoch *epoch, struct error *error)
{
    int result = naming_add(&recorder->naming, epoch);

    if (!result)
        survivors_rescale(&recorder->aggregator, epoch);
    if (result || aggregator_add(&recorder->aggregator, epoch)) {
        error_set(error, -EINVAL, "epoch %u has a stack or process that is not defined once",
                  epoch->number);
        return error_remedy(error, -EINVAL, "this is a bug in memtrace; please report it");
    }

    /* The recording comes first: whoever sees a row can rely on finding it there. */
    result = recorder->store ? store_add(recorder->store, &recorder->catalog, epoch, error) : 0;
    if (result || !epoch->ends_interval)
        return result;
    result = end_interval(recorder, error);
    return result || !recorder->options.keep_ns ? result : trim_history(recorder, epoch, error);
}

const struct aggregator *recorder_lock(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    return &recorder->aggregator;
}

void recorder_unlock(struct recorder *recorder)
{
    pthread_mutex_unlock(&recorder->lock);
}

int recorder_finish_quietly(struct recorder *recorder, struct error *error)
{
    return recorder->store ? store_finish(recorder->store, error) : 0;
}

int recorder_finish(struct recorder *recorder, struct error *error)
{
    const struct recorder_options *options = &recorder->options;
    struct interval_row row = row_of(recorder);
    int result = recorder_finish_quietly(recorder, error);

    if (result)
        return result;
    missing_names_tell(&recorder->missing_names, &row);
    if (!options->reports) {
        struct notices notices = {0};

        notices_add_run(&notices, &recorder->aggregator, PERIOD_SELECTED, false);
        notices_log(&notices);
        notices_free(&notices);
        return 0;
    }
    report_summary(options->reports, &row, options->recording);
    return stream_flush(options->reports, "the summary", error);
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder)
        return;
    flames_close(recorder->flames, !recorder->started);
    series_close(&recorder->csv, !recorder->started);
    series_close(&recorder->json, !recorder->started);
    store_writer_close(recorder->store);
    array_free(&recorder->cuts);
    aggregator_free(&recorder->aggregator);
    missing_names_free(&recorder->missing_names);
    naming_free(&recorder->naming);
    catalog_free(&recorder->catalog);
    free(recorder);
}

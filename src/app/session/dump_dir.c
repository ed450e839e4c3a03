/* A file's name holds only numbers of ours, never the label that the target gave. */
#include "app/session/dump_dir.h"
#include "base/output_dir.h"
#include "base/units.h"
#include "report/pprof/jeprof.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* Names that are tried for one file, where earlier runs had the same pid. */
#define MOST_RUNS 10000

struct dumps {
    struct watcher watcher;
    struct output_dir folder;
    const struct suppressions *suppressions;
    bool started;
    unsigned run; /* goes into the names once it is above 1 */
    uint64_t written;
    uint64_t merged;
};

static int write_draft(struct dumps *dumps, const struct report_input *input,
                       const struct mark *mark)
{
    FILE *draft;
    int result = output_dir_begin(&dumps->folder, &draft);

    if (result)
        return result;
    jeprof_write_profile(draft, input, !dumps->written);
    if (mark->merged)
        fputs("# memtrace: merged: the figures are of a moment after the snapshot\n", draft);
    return output_dir_end(draft, NULL);
}

static struct words name_of(const struct dumps *dumps, int32_t pid, uint32_t snapshot)
{
    return dumps->run > 1 ? words_of("memtrace.%d-%u.%06u.heap", pid, dumps->run, snapshot)
                          : words_of("memtrace.%d.%06u.heap", pid, snapshot);
}

static int publish(struct dumps *dumps, const struct report_input *input, const struct mark *mark,
                   struct error *error)
{
    unsigned run = dumps->run;
    struct words name = name_of(dumps, input->selection->pid, mark->snapshot);
    int result = write_draft(dumps, input, mark);

    while (!result && (result = output_dir_publish(&dumps->folder, name.text)) == -EEXIST &&
           dumps->run < MOST_RUNS) {
        dumps->run++;
        name = name_of(dumps, input->selection->pid, mark->snapshot);
        result = 0;
    }
    if (result)
        return output_dir_fail(&dumps->folder, result, name.text, error);
    if (run != dumps->run)
        log_line("%s holds another run's files, so this one's are named like %s",
                 dumps->folder.path, name.text);
    dumps->written++;
    dumps->merged += mark->merged;
    return 0;
}

/* Writes a process's file for each snapshot of the epoch. */
static int dump_process(struct dumps *dumps, const struct aggregator *aggregator,
                        const struct epoch *epoch, int32_t pid, struct error *error)
{
    struct profile_request request = {
        .view = VIEW_LIVE, .pid = pid, .suppressions = dumps->suppressions};
    struct selection selection = {.pid = pid};
    struct profile profile;
    struct report_input input = {aggregator, &profile, &selection, .facts = {.finished = true}};
    int result = 0;

    profile_build(aggregator, &request, &profile);
    array_each (mark, &epoch->marks)
        if (!result && mark->snapshot)
            result = publish(dumps, &input, mark, error);
    profile_free(&profile);
    return result;
}

static bool has_snapshot(const struct epoch *epoch)
{
    array_each (mark, &epoch->marks)
        if (mark->snapshot)
            return true;
    return false;
}

static int dumps_add(struct watcher *watcher, const struct aggregator *aggregator,
                     const struct epoch *epoch, struct error *error)
{
    int result = 0;

    if (!has_snapshot(epoch))
        return 0;
    table_each (slot, &aggregator->by_pid) {
        const struct process_totals *totals = table_value(&aggregator->by_pid, slot);
        bool has_heap = heap_modes_with(totals->over[PERIOD_RUN].modes, MODE_TRACES_HEAP);

        if (!result && has_heap && (!totals->ended || totals->epoch == aggregator->epoch))
            result = dump_process((struct dumps *)watcher, aggregator, epoch, totals->pid, error);
    }
    return result;
}

static int dumps_start(struct watcher *watcher, const struct live *live, struct error *error)
{
    struct dumps *dumps = (struct dumps *)watcher;

    (void)error;
    dumps->started = true;
    dumps->suppressions = live->suppressions;
    return 0;
}

static void dumps_close(struct watcher *watcher)
{
    struct dumps *dumps = (struct dumps *)watcher;

    if (dumps->started && !dumps->written)
        log_line("nothing was written into %s: snapshots come from prof.dump, --dump-every, "
                 "--snapshot-above or SIGUSR1",
                 dumps->folder.path);
    if (dumps->merged)
        log_line("%" PRIu64 " of the files in %s are of merged snapshots, as their last line says: "
                 "the cuts came too fast",
                 dumps->merged, dumps->folder.path);
    output_dir_close(&dumps->folder, !dumps->started);
    free(dumps);
}

int dumps_open(const char *directory, struct watcher **out, struct error *error)
{
    struct dumps *dumps = memory_new(1, sizeof(*dumps));
    int result = output_dir_open(directory, "--dump-dir", &dumps->folder, error);

    dumps->watcher = (struct watcher){.start = dumps_start, .add = dumps_add, .close = dumps_close};
    dumps->run = 1;
    if (result)
        dumps_close(&dumps->watcher);
    else
        *out = &dumps->watcher;
    return result;
}

#include "app/top/feed.h"
#include "analysis/replay.h"

#include <stdlib.h>

/* The recorder's lock is held for at most one part in this many of the time. */
#define REST_FACTOR 10
#define SHORTEST_REST_NS (100 * NS_PER_MS)

static void drop_sheets(struct feed *feed)
{
    for (int view = 0; view < VIEW_COUNT; view++) {
        sheet_clear(&feed->sheets[view][false]);
        sheet_clear(&feed->sheets[view][true]);
    }
}

/* ---- A recording ---- */

static void note_snapshots(struct feed *feed, const struct aggregator *aggregator)
{
    feed->knows_snapshots = true;
    array_each (noted, &aggregator->marks) {
        const struct mark *mark = &noted->mark;

        if (mark->snapshot)
            *array_add(&feed->snapshots) = (struct feed_snapshot){
                mark->snapshot,
                text_format("%s%s%s%s", mark->merged ? "MERGED with later calls; " : "",
                            mark_terms[mark->kind].meaning, *mark->label ? " " : "", mark->label)};
    }
}

/* A replay reads only what its view needs, so each view has its own. Without `with_stacks` the
 * sheet goes to the selection's view, whichever is replayed. */
static int read_sheet(struct feed *feed, struct selection *selection, bool with_stacks,
                      struct error *error)
{
    struct replay replay;
    int result = replay_open(&replay, feed->path, selection, error);

    /* Only the first read has the terminal for stderr. */
    replay.shows_progress = true;
    if (!result)
        result = replay_run(&replay, NULL, NULL, error);
    if (!result) {
        struct sheet_order order = {.view = with_stacks ? replay.selection.view : selection->view,
                                    .request = replay_request(&replay)};
        struct sheet *sheet = &feed->sheets[order.view][false];

        sheet_take_summary(sheet, &replay.aggregator, &order);
        if (with_stacks)
            sheet_take_stacks(sheet, &replay.aggregator, &order);
        if (!feed->knows_snapshots && !selection->snapshot)
            note_snapshots(feed, &replay.aggregator);
        feed->finished = replay.facts.finished;
        selection->view = order.view;
    }
    replay_close(&replay);
    return result;
}

static void read_view(struct feed *feed, enum view view)
{
    struct selection selection = feed->selection;
    struct sheet *sheet = &feed->sheets[view][false];
    struct error why, ignored;

    selection.view = view;
    selection.any_view = false;
    if (!read_sheet(feed, &selection, true, &why))
        return;
    /* The header is worth having all the same. */
    selection = (struct selection){.view = view,
                                   .from = selection.from,
                                   .to = selection.to,
                                   .snapshot = selection.snapshot,
                                   .any_view = true};
    read_sheet(feed, &selection, false, &ignored);
    sheet->taken = true;
    sheet->refusal = why;
}

static void find_snapshots(struct feed *feed)
{
    struct selection selection = {.to = feed->selection.to, .any_view = true};
    struct replay replay;
    struct error ignored;

    if (!replay_open(&replay, feed->path, &selection, &ignored) &&
        !replay_run(&replay, NULL, NULL, &ignored))
        note_snapshots(feed, &replay.aggregator);
    replay_close(&replay);
}

bool feed_step(struct feed *feed, int direction)
{
    size_t at = 0;

    if (!feed->knows_snapshots)
        find_snapshots(feed);

    size_t count = feed->snapshots.count;
    while (at < count && feed->snapshots.items[at].number != feed->selection.snapshot)
        at++;
    if (at == (direction < 0 ? 0 : count))
        return false;
    at = direction < 0 ? at - 1 : at + 1;
    feed->selection.snapshot = at < count ? feed->snapshots.items[at].number : 0;
    drop_sheets(feed);
    return true;
}

const char *feed_snapshot_words(const struct feed *feed)
{
    array_each (snapshot, &feed->snapshots)
        if (snapshot->number == feed->selection.snapshot)
            return snapshot->words;
    return "";
}

bool feed_must_read(const struct feed *feed, enum view view)
{
    return feed->path && !feed->sheets[view][false].taken;
}

/* ---- A run ---- */

static void copy_view(struct feed *feed, const struct aggregator *aggregator, enum view view,
                      bool recent)
{
    struct sheet_order order = {.view = view,
                                .recent = recent,
                                .live = !feed->ended,
                                .request = {.focus = feed->has_focus ? &feed->focus : NULL,
                                            .thread = feed->selection.thread,
                                            .suppressions = feed->selection.suppressions}};

    if (!aggregator->epoch)
        return;
    sheet_take_summary(&feed->sheets[view][recent], aggregator, &order);
    sheet_take_stacks(&feed->sheets[view][recent], aggregator, &order);
}

bool feed_advance(struct feed *feed)
{
    unsigned epochs = feed->epochs;

    if (feed->paused || epochs == feed->epochs_shown || clock_now_ns() < feed->rests_until_ns)
        return false;
    feed->epochs_shown = epochs;
    drop_sheets(feed);
    return true;
}

void feed_pause(struct feed *feed, bool paused)
{
    feed->paused = paused;
    if (!paused)
        return;

    const struct aggregator *aggregator = recorder_lock(feed->live.recorder);
    for (int view = 0; view < VIEW_COUNT; view++)
        for (int recent = 0; recent <= !!views[view].interval_title; recent++)
            copy_view(feed, aggregator, view, recent);
    recorder_unlock(feed->live.recorder);
}

bool feed_ask(struct feed *feed, void (*request)(struct capture *capture))
{
    pthread_mutex_lock(&feed->lock);

    bool running = !feed->path && !feed->ended;
    if (running)
        request(feed->live.capture);
    pthread_mutex_unlock(&feed->lock);
    return running;
}

void feed_end(struct feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    feed->ended = true;
    feed->epochs++;
    pthread_mutex_unlock(&feed->lock);
}

/* ---- Either ---- */

const struct sheet *feed_sheet(struct feed *feed, enum view view, bool recent)
{
    const struct sheet *sheet = &feed->sheets[view][recent];

    if (!sheet->taken && feed->path) {
        read_view(feed, view);
    } else if (!sheet->taken && !feed->paused) {
        const struct aggregator *aggregator = recorder_lock(feed->live.recorder);
        uint64_t start = clock_now_ns();

        copy_view(feed, aggregator, view, recent);
        recorder_unlock(feed->live.recorder);
        feed->rests_until_ns = start + SHORTEST_REST_NS + REST_FACTOR * (clock_now_ns() - start);
    }
    return sheet;
}

int feed_open(struct feed *feed, const char *path, const struct selection *selection,
              struct error *error)
{
    *feed = (struct feed){.selection = *selection, .path = path};
    pthread_mutex_init(&feed->lock, NULL);
    if (path)
        return read_sheet(feed, &feed->selection, true, error);

    int result = selection->focus ? focus_compile(selection->focus, &feed->focus, error) : 0;
    feed->has_focus = selection->focus && !result;
    return result;
}

void feed_close(struct feed *feed)
{
    drop_sheets(feed);
    array_each (snapshot, &feed->snapshots)
        free(snapshot->words);
    array_free(&feed->snapshots);
    if (feed->has_focus)
        regfree(&feed->focus);
    pthread_mutex_destroy(&feed->lock);
}

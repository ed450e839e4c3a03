#include "app/top/data_source.h"
#include "analysis/replay.h"

#include <stdlib.h>

/* The recorder's lock is held for at most one part in this many of the time. */
#define BACKOFF_FACTOR 10
#define SHORTEST_BACKOFF_NS (100 * NS_PER_MS)

static void drop_models(struct data_source *source)
{
    for (int view = 0; view < VIEW_COUNT; view++) {
        view_model_clear(&source->models[view][false]);
        view_model_clear(&source->models[view][true]);
    }
    diagnosis_clear(&source->diagnosis);
}

static void take_diagnosis(struct data_source *source, const struct aggregator *aggregator,
                           const struct profile_request *request)
{
    struct profile leaks;

    if (source->diagnosis.summary)
        return;
    profile_build_leaks(aggregator, request->pid, request->suppressions, &leaks);
    source->diagnosis = leaks.diagnosis;
    leaks.diagnosis = (struct diagnosis){0};
    profile_free(&leaks);
}

/* ---- A recording ---- */

static void note_snapshots(struct data_source *source, const struct aggregator *aggregator)
{
    source->knows_snapshots = true;
    array_each (noted, &aggregator->marks) {
        const struct mark *mark = &noted->mark;

        if (mark->snapshot)
            *array_add(&source->snapshots) = (struct listed_snapshot){
                mark->snapshot,
                text_format("%s%s%s%s", mark->merged ? "MERGED with later calls; " : "",
                            mark_terms[mark->kind].meaning, *mark->label ? " " : "", mark->label)};
    }
}

/* A replay reads only what its view needs, so each view has its own. Without `with_stacks` the
 * view model goes to the selection's view, whichever is replayed. */
static int read_model(struct data_source *source, struct selection *selection, bool with_stacks,
                      struct error *error)
{
    struct replay replay;
    int result = replay_open(&replay, source->path, selection, error);

    /* Only the first read has the terminal for stderr. */
    replay.shows_progress = true;
    if (with_stacks && !source->diagnosis.summary)
        replay_keep_diagnosis(&replay);
    if (!result)
        result = replay_run(&replay, NULL, NULL, error);
    if (!result) {
        struct profile_request request = replay_request(&replay);

        if (!with_stacks)
            request.view = selection->view;

        struct view_model *model = &source->models[request.view][false];
        view_model_take_summary(model, &replay.aggregator, &request, false);
        if (with_stacks) {
            view_model_take_stacks(model, &replay.aggregator, request);
            take_diagnosis(source, &replay.aggregator, &request);
        }
        if (!source->knows_snapshots && !selection->snapshot)
            note_snapshots(source, &replay.aggregator);
        source->finished = replay.facts.finished;
        selection->view = request.view;
    }
    replay_close(&replay);
    return result;
}

static void read_view(struct data_source *source, enum view view)
{
    struct selection selection = source->selection;
    struct view_model *model = &source->models[view][false];
    struct error why, ignored;

    selection.view = view;
    selection.any_view = false;
    if (!read_model(source, &selection, true, &why))
        return;
    /* The header is worth having all the same. */
    selection = (struct selection){.view = view,
                                   .from = selection.from,
                                   .to = selection.to,
                                   .snapshot = selection.snapshot,
                                   .any_view = true};
    read_model(source, &selection, false, &ignored);
    model->taken = true;
    model->refusal = why;
}

static void find_snapshots(struct data_source *source)
{
    struct selection selection = {.to = source->selection.to, .any_view = true};
    struct replay replay;
    struct error ignored;

    if (!replay_open(&replay, source->path, &selection, &ignored) &&
        !replay_run(&replay, NULL, NULL, &ignored))
        note_snapshots(source, &replay.aggregator);
    replay_close(&replay);
}

bool data_source_step(struct data_source *source, int direction)
{
    size_t at = 0;

    if (!source->knows_snapshots)
        find_snapshots(source);

    size_t count = source->snapshots.count;
    while (at < count && source->snapshots.items[at].number != source->selection.snapshot)
        at++;
    if (at == (direction < 0 ? 0 : count))
        return false;
    at = direction < 0 ? at - 1 : at + 1;
    source->selection.snapshot = at < count ? source->snapshots.items[at].number : 0;
    drop_models(source);
    return true;
}

const char *data_source_snapshot_words(const struct data_source *source)
{
    array_each (snapshot, &source->snapshots)
        if (snapshot->number == source->selection.snapshot)
            return snapshot->words;
    return "";
}

bool data_source_must_read(const struct data_source *source, enum view view)
{
    return source->path && !source->models[view][false].taken;
}

/* ---- A run ---- */

static void copy_view(struct data_source *source, const struct aggregator *aggregator,
                      enum view view, bool of_interval)
{
    struct view_model *model = &source->models[view][of_interval];
    struct profile_request request = {.view = view,
                                      .of_interval = of_interval,
                                      .focus = source->has_focus ? &source->focus : NULL,
                                      .thread = source->selection.thread,
                                      .suppressions = source->selection.suppressions};

    if (!aggregator->epoch)
        return;
    view_model_take_summary(model, aggregator, &request, !source->ended);
    view_model_take_stacks(model, aggregator, request);
    take_diagnosis(source, aggregator, &request);
}

bool data_source_advance(struct data_source *source)
{
    unsigned epochs = source->epochs;

    if (source->paused || epochs == source->epochs_shown ||
        clock_now_ns() < source->backoff_until_ns)
        return false;
    source->epochs_shown = epochs;
    drop_models(source);
    return true;
}

void data_source_pause(struct data_source *source, bool paused)
{
    source->paused = paused;
    if (!paused)
        return;

    const struct aggregator *aggregator = recorder_lock(source->live.recorder);
    for (int view = 0; view < VIEW_COUNT; view++)
        for (int of_interval = 0; of_interval <= !!views[view].interval_title; of_interval++)
            copy_view(source, aggregator, view, of_interval);
    recorder_unlock(source->live.recorder);
}

bool data_source_ask(struct data_source *source, void (*call)(struct capture *capture))
{
    pthread_mutex_lock(&source->lock);

    bool running = !source->path && !source->ended;
    if (running)
        call(source->live.capture);
    pthread_mutex_unlock(&source->lock);
    return running;
}

void data_source_end(struct data_source *source)
{
    pthread_mutex_lock(&source->lock);
    source->ended = true;
    source->epochs++;
    pthread_mutex_unlock(&source->lock);
}

/* ---- Either ---- */

const struct view_model *data_source_view_model(struct data_source *source, enum view view,
                                                bool of_interval)
{
    const struct view_model *model = &source->models[view][of_interval];

    if (!model->taken && source->path) {
        read_view(source, view);
    } else if (!model->taken && !source->paused) {
        const struct aggregator *aggregator = recorder_lock(source->live.recorder);
        uint64_t start = clock_now_ns();

        copy_view(source, aggregator, view, of_interval);
        recorder_unlock(source->live.recorder);
        source->backoff_until_ns =
            start + SHORTEST_BACKOFF_NS + BACKOFF_FACTOR * (clock_now_ns() - start);
    }
    return model;
}

int data_source_open(struct data_source *source, const char *path,
                     const struct selection *selection, struct error *error)
{
    *source = (struct data_source){.selection = *selection, .path = path};
    pthread_mutex_init(&source->lock, NULL);
    if (path)
        return read_model(source, &source->selection, true, error);

    int result = selection->focus ? focus_compile(selection->focus, &source->focus, error) : 0;
    source->has_focus = selection->focus && !result;
    return result;
}

void data_source_close(struct data_source *source)
{
    drop_models(source);
    array_each (snapshot, &source->snapshots)
        free(snapshot->words);
    array_free(&source->snapshots);
    if (source->has_focus)
        regfree(&source->focus);
    pthread_mutex_destroy(&source->lock);
}

#include "replay.h"
#include "late_names.h"

#include <errno.h>

bool replay_has_view(const struct replay *replay, enum view view)
{
    const struct recording_facts *facts = &replay->facts;
    enum source source = measure_source(views[view].measure);

    return source == SOURCE_HEAP ? !facts->heap_off : sampling_has(&facts->sampling, source);
}

static int check_threads(const struct replay *replay, const char *path, struct error *error)
{
    const struct selection *selection = &replay->selection;

    if (!selection->thread && !selection->split_threads)
        return 0;
    if (measure_source(views[selection->view].measure) == SOURCE_HEAP &&
        !replay->facts.sampling.heap_by_thread) {
        error_set(error, -ENOTSUP, "%s does not hold the heap by thread", path);
        return error_remedy(error, -ENOTSUP, "record with --by-thread");
    }
    if (!selection->thread || catalog_has_thread(&replay->catalog, selection->thread))
        return 0;
    error_set(error, -ESRCH, "%s holds no stack of a thread '%s'", path, selection->thread);
    return error_remedy(error, -ESRCH, "`memtrace report --split-threads` shows ids and names");
}

static int settle_view(struct replay *replay, const char *path, struct error *error)
{
    struct selection *selection = &replay->selection;

    for (int view = 0; selection->any_view && view < VIEW_COUNT; view++)
        if (!replay_has_view(replay, selection->view) && replay_has_view(replay, view))
            selection->view = (enum view)view;
    if (!replay_has_view(replay, selection->view)) {
        const struct source_definition *source =
            &sources[measure_source(views[selection->view].measure)];

        error_set(error, -ENOTSUP, "%s holds no %s, which the view '%s' needs", path, source->what,
                  view_name(selection->view));
        return error_remedy(error, -ENOTSUP, "record with %s", source->flag);
    }

    int result = selection_check(selection, error);
    return result ? result : check_threads(replay, path, error);
}

static int check_peak(struct replay *replay, struct ledger_filter filter, struct error *error)
{
    struct figures figures = {0};

    if (store_modes(replay->reader, filter.epochs, filter.pid, &figures.modes, error))
        return -EINVAL;
    if (!figures_have_windows(&figures))
        return 0;
    error_set(error, -ENOTSUP, "the peak is not known: the heap was traced in windows");
    return error_remedy(error, -ENOTSUP,
                        "record with --heap exact, or select exact epochs with --from and --to");
}

int replay_open(struct replay *replay, const char *path, const struct selection *selection,
                struct error *error)
{
    struct ledger_filter filter = WHOLE_RUN;

    *replay = (struct replay){.path = path, .selection = *selection};
    selection = &replay->selection;
    catalog_init(&replay->catalog);

    int result = selection_check(selection, error);
    if (!result && selection->focus) {
        result = focus_compile(selection->focus, &replay->focus, error);
        replay->has_focus = !result;
    }
    if (!result)
        result = store_open(path, &replay->catalog, &replay->facts, &replay->reader, error);
    if (!result)
        result = settle_view(replay, path, error);
    if (!result)
        late_names_add(&replay->catalog, selection->debug_search);
    if (!result)
        result = store_resolve(replay->reader, selection, &filter, error);
    if (!result && selection->view == VIEW_PEAK)
        result = check_peak(replay, filter, error);
    /* Following births costs time, and only the views of live blocks depend on them. */
    if (!measure_has_ages(views[selection->view].measure))
        filter.births = ALL_EPOCHS;
    ledger_init(&replay->ledger, &replay->catalog, filter);
    replay->ledger.keeps_history = selection->view == VIEW_LEAKS;
    replay->kinds = selection->view == VIEW_PEAK ? ~0U : ~(1U << COUNT_AT_PEAK);
    return result;
}

int replay_run(struct replay *replay, void (*each)(void *context, const struct epoch *epoch),
               void *context, struct error *error)
{
    struct ledger *ledger = &replay->ledger;
    const struct epoch *epoch;

    while (ledger->epoch < ledger->filter.epochs.last) {
        int result = store_next(replay->reader, replay->kinds, &epoch, error);

        if (result <= 0)
            return result;
        if (ledger_add(ledger, epoch))
            return store_damaged(replay->reader, "counts of an unknown process or stack", error);
        if (each)
            each(context, epoch);
    }
    return 0;
}

struct profile_request replay_request(const struct replay *replay)
{
    const struct selection *selection = &replay->selection;

    return (struct profile_request){
        .measure = views[selection->view].measure,
        .weight = selection->weight,
        .focus = replay->has_focus ? &replay->focus : NULL,
        .thread = selection->thread,
        .split_threads = selection->split_threads,
        .scope = selection->scope,
        .suppressions = selection->suppressions,
    };
}

void replay_close(struct replay *replay)
{
    if (replay->has_focus)
        regfree(&replay->focus);
    ledger_free(&replay->ledger);
    store_reader_close(replay->reader);
    catalog_free(&replay->catalog);
}

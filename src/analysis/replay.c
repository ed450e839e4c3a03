#include "analysis/replay.h"
#include "analysis/aggregator/add_epoch.h"
#include "analysis/resymbolize.h"
#include "base/terminal.h"
#include "store/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SCOPES_NAMED 8

static bool has_view(const struct replay *replay, enum view view, struct error *why)
{
    const struct sampling *sampling = &replay->facts.sampling;
    bool scoped = replay->selection.scope;

    return view_is_of_scan(view) ? scans_have_view(sampling, replay->scan_depths, view, scoped, why)
                                 : sampling_has_view(sampling, replay->modes, view, scoped, why);
}

bool replay_has_view(const struct replay *replay, enum view view)
{
    return has_view(replay, view, NULL);
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int refuse_scope(const struct replay *replay, struct error *error)
{
    const struct table *scopes = &replay->catalog.scopes;
    const char **titles = (const char **)memory_new(scopes->count + 1, sizeof(*titles));
    char *list = text_copy("");
    size_t count = 0;

    table_each (slot, scopes)
        titles[count++] = ((const struct scope *)table_value(scopes, slot))->title;
    qsort((void *)titles, count, sizeof(*titles), by_text);
    for (size_t i = 0; i < count && i <= SCOPES_NAMED; i++) {
        char *longer = text_format("%s%s%s", list, i ? ", " : "; it has ",
                                   i < SCOPES_NAMED ? titles[i] : "and more");

        free(list);
        list = longer;
    }
    error_set(error, -ESRCH, "%s holds no scope '%s'%s", replay->path, replay->selection.scope,
              list);
    free(list);
    free((void *)titles);
    return error_remedy(error, -ESRCH, "%s",
                        count ? "`memtrace report -T 0` lists them" : "record with --scope SYM");
}

static int check_scope(const struct replay *replay, struct error *error)
{
    const struct catalog *catalog = &replay->catalog;

    if (!replay->selection.scope)
        return 0;
    table_each (slot, &catalog->scopes)
        if (catalog_scope_is(catalog, (uint32_t)table_key(&catalog->scopes, slot),
                             replay->selection.scope))
            return 0;
    return refuse_scope(replay, error);
}

static int check_threads(const struct replay *replay, struct error *error)
{
    const struct selection *selection = &replay->selection;

    if (!selection->thread && !selection->split_threads)
        return 0;
    if (view_is_of_heap(selection->view) && !replay->facts.sampling.heap_by_thread) {
        error_set(error, -ENOTSUP, "the recording does not hold the heap by thread");
        return error_remedy(error, -ENOTSUP, "record with --by-thread");
    }
    if (!selection->thread || catalog_has_thread(&replay->catalog, selection->thread))
        return 0;
    error_set(error, -ESRCH, "%s holds no stack of a thread '%s'", replay->path, selection->thread);
    return error_remedy(error, -ESRCH, "`memtrace report --split-threads` shows ids and names");
}

static int settle_view(struct replay *replay, struct error *error)
{
    struct selection *selection = &replay->selection;

    for (int view = 0; selection->any_view && view < VIEW_COUNT; view++)
        if (!replay_has_view(replay, selection->view) && replay_has_view(replay, view))
            selection->view = (enum view)view;
    /* Scans that walked no heap still have the parts of RSS, and a reason for the rest. */
    if (selection->any_view && !selection->scope && replay->scan_depths &&
        !replay_has_view(replay, selection->view))
        selection->view = VIEW_HEAP;
    else if (!has_view(replay, selection->view, error))
        return -ENOTSUP;
    if (selection->any_weight)
        selection->weight = views[selection->view].weight;

    int result = selection_check(selection, error);
    if (!result)
        result = check_scope(replay, error);
    return result ? result : check_threads(replay, error);
}

int replay_open(struct replay *replay, const char *path, const struct selection *selection,
                struct error *error)
{
    struct epoch_filter filter = WHOLE_RUN;

    *replay = (struct replay){.path = path, .selection = *selection};
    selection = &replay->selection;
    catalog_init(&replay->catalog);
    replay->catalog.shows_interpreter = selection->interpreter_frames;

    int result = selection_check(selection, error);
    if (!result && selection->focus) {
        result = focus_compile(selection->focus, &replay->focus, error);
        replay->has_focus = !result;
    }
    if (!result)
        result = store_open(path, &replay->catalog, &replay->facts, &replay->reader, error);
    if (!result)
        result = store_resolve(replay->reader, selection, &filter, error);
    if (!result)
        result = store_modes(replay->reader, filter.epochs, filter.pid, &replay->modes, error);
    replay->modes = replay->facts.heap_off ? HEAP_MODE_BIT(HEAP_OFF)
                                           : heap_modes_with(replay->modes, MODE_TRACES_HEAP);
    replay->takes_earlier_scans = replay->facts.base_epoch &&
                                  selection->from.kind == MOMENT_UNSET &&
                                  filter.epochs.first == replay->facts.base_epoch + 1;
    if (!result)
        result = store_select_scans(replay->reader, &filter, replay->takes_earlier_scans,
                                    &replay->scan_depths, error);
    if (!result)
        result = settle_view(replay, error);
    if (!result)
        catalog_resymbolize(&replay->catalog, selection->debug_search);
    replay->births = filter.births;
    /* Following births costs time, and only live blocks depend on them. Some formats give those
     * beside the allocations. */
    if (!views[selection->view].has_ages && selection->view != VIEW_ALLOC)
        filter.births = ALL_EPOCHS;
    aggregator_init(&replay->aggregator, &replay->catalog, filter);
    replay->aggregator.recording = path;
    replay->aggregator.keeps_history = false;
    replay->metrics = metrics_to_read(views[selection->view].metric) & ~(1U << METRIC_SCANNED);
    if (selection->view == VIEW_LEAKS)
        replay_keep_diagnosis(replay);
    return result;
}

void replay_keep_diagnosis(struct replay *replay)
{
    replay->aggregator.filter.births = replay->births;
    replay->aggregator.keeps_history = true;
    replay->metrics |= 1U << METRIC_SCANNED;
}

void replay_keep_all_views(struct replay *replay)
{
    replay_keep_diagnosis(replay);
    replay->metrics = ~0U;
}

static int add_epoch(struct replay *replay, const struct epoch *epoch, struct error *error)
{
    const struct epoch *earlier;

    if (aggregator_add(&replay->aggregator, epoch))
        return store_damaged(replay->reader, "counts of an unknown process, stack or scope", error);
    if (!replay->takes_earlier_scans || epoch->number != replay->facts.base_epoch)
        return 0;
    if (store_earlier_scans(replay->reader, &earlier, error))
        return -EINVAL;
    return aggregator_add_scans(&replay->aggregator, earlier)
               ? store_damaged(replay->reader, "a scan of an unknown process or stack", error)
               : 0;
}

int replay_run(struct replay *replay, void (*each)(void *context, const struct epoch *epoch),
               void *context, struct error *error)
{
    struct aggregator *aggregator = &replay->aggregator;
    uint32_t base = replay->facts.base_epoch, last = aggregator->filter.epochs.last;
    struct progress progress = {0};
    const struct epoch *epoch;
    int result = 0;

    if (replay->shows_progress)
        progress = progress_begin("reading the recording");
    while (aggregator->epoch < last &&
           (result = store_next(replay->reader, replay->metrics, &epoch, error)) > 0) {
        if ((result = add_epoch(replay, epoch, error)))
            break;
        if (each)
            each(context, epoch);
        progress_update(&progress, aggregator->epoch - base, last - base);
    }
    progress_end(&progress);
    if (result < 0)
        return result;
    result = store_later_deaths(replay->reader, aggregator->epoch, &epoch, error);
    if (!result)
        aggregator_add_deaths(aggregator, epoch);
    return result;
}

struct profile_request replay_request(const struct replay *replay)
{
    const struct selection *selection = &replay->selection;

    return (struct profile_request){
        .view = selection->view,
        .weight = selection->weight,
        .focus = replay->has_focus ? &replay->focus : NULL,
        .thread = selection->thread,
        .split_threads = selection->split_threads,
        .scope = selection->scope,
        .suppressions = selection->suppressions,
    };
}

struct report_input replay_input(const struct replay *replay, struct profile *profile)
{
    struct profile_request request = replay_request(replay);

    profile_build(&replay->aggregator, &request, profile);
    return (struct report_input){&replay->aggregator, profile, &replay->selection,
                                 .facts = replay->facts};
}

void replay_close(struct replay *replay)
{
    if (replay->has_focus)
        regfree(&replay->focus);
    aggregator_free(&replay->aggregator);
    store_reader_close(replay->reader);
    catalog_free(&replay->catalog);
}

#include "analysis/profile/profile.h"

#include <errno.h>
#include <string.h>

const struct view_definition views[VIEW_COUNT] = {
    [VIEW_LIVE] = {"live", "Still allocated", MEASURE_LIVE,
                   .scope_title = "Still allocated when the call ended"},
    [VIEW_ALLOC] = {"alloc", "Allocated", MEASURE_ALLOCATED},
    [VIEW_PEAK] = {"peak", "Held at the peak", MEASURE_AT_PEAK,
                   .scope_title = "Held at the peak of the highest call"},
    [VIEW_TEMPORARY] = {"temporary", "Freed before the next allocation", MEASURE_TEMPORARY},
    [VIEW_LEAKS] = {"leaks", "Leak suspects", MEASURE_LEAKS},
    [VIEW_FREED] = {"freed", "Freed here", MEASURE_FREED},
    [VIEW_CHURN] = {"churn", "Allocated and freed, by the common caller", MEASURE_CHURN,
                    WEIGHT_BLOCKS, "Allocated and freed within one call, by the common caller"},
    [VIEW_CHURN_ALLOC] = {"churn-alloc", "Allocated and freed, by the allocation",
                          MEASURE_CHURN_ALLOC, WEIGHT_BLOCKS,
                          "Allocated and freed within one call, by the allocation"},
    [VIEW_CPU] = {"cpu", "On CPU", MEASURE_CPU},
    [VIEW_WALL] = {"wall", "On and off CPU", MEASURE_WALL},
    [VIEW_FAULTS] = {"faults", "First touched", MEASURE_FAULTS},
    [VIEW_MMAP] = {"mmap", "Still mapped outside the allocator", MEASURE_MAPPED},
};

const enum view scope_views[SCOPE_VIEW_COUNT] = {VIEW_ALLOC, VIEW_FREED, VIEW_PEAK,
                                                 VIEW_LIVE,  VIEW_CHURN, VIEW_CHURN_ALLOC};

const struct source_definition sources[SOURCE_COUNT] = {
    [SOURCE_HEAP] = {"heap trace", "--heap auto or --heap exact", "block", false},
    [SOURCE_CPU] = {"CPU samples", "--cpu cycles or --cpu clock", "sample", true},
    [SOURCE_WALL] = {"time off CPU", "--cpu wall", "sample", true},
    [SOURCE_FAULTS] = {"page faults", "--faults", "fault", false},
    [SOURCE_MAPPINGS] = {"mappings", "--mmap", "mapping", false},
};

/* A measure that is left out is of the heap, over the selection. */
static const struct {
    enum source source;
    bool of_interval;
} measures[MEASURE_COUNT] = {
    [MEASURE_INTERVAL_GROWTH] = {SOURCE_HEAP, true},
    [MEASURE_INTERVAL_ALLOCATED] = {SOURCE_HEAP, true},
    [MEASURE_CPU] = {SOURCE_CPU, false},
    [MEASURE_WALL] = {SOURCE_WALL, false},
    [MEASURE_FAULTS] = {SOURCE_FAULTS, false},
    [MEASURE_MAPPED] = {SOURCE_MAPPINGS, false},
    [MEASURE_INTERVAL_CPU] = {SOURCE_CPU, true},
    [MEASURE_INTERVAL_WALL] = {SOURCE_WALL, true},
    [MEASURE_INTERVAL_FAULTS] = {SOURCE_FAULTS, true},
    [MEASURE_INTERVAL_MAPPED] = {SOURCE_MAPPINGS, true},
};

enum source measure_source(enum measure measure)
{
    return measures[measure].source;
}

bool measure_is_of_interval(enum measure measure)
{
    return measures[measure].of_interval;
}

bool sampling_has(const struct sampling *sampling, enum source source)
{
    switch (source) {
    case SOURCE_CPU:
        return sampling->cpu != CPU_OFF && sampling->frequency;
    case SOURCE_WALL:
        return sampling->cpu == CPU_WALL;
    case SOURCE_FAULTS:
        return sampling->fault_period;
    case SOURCE_MAPPINGS:
        return sampling->mappings;
    default:
        return true;
    }
}

/* A bit for each source whose events a loss can hide. */
static unsigned hidden_by(enum loss loss)
{
    switch (loss) {
    case LOSS_LATE_TRIGGER:
    case LOSS_MARKS:
    case LOSS_MALLCTL:
    case LOSS_ARGUMENTS:
        return 0;
    case LOSS_MAPPINGS:
        return 1U << SOURCE_MAPPINGS;
    case LOSS_COUNTS:
    case LOSS_STACKS:
    case LOSS_CALLS:
    case LOSS_PROCESSES:
    case LOSS_NEGATIVE:
        return ~0U;
    default:
        return 1U << SOURCE_HEAP;
    }
}

bool aggregator_is_incomplete(const struct aggregator *aggregator, enum source source)
{
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (aggregator->losses[loss] && hidden_by(loss) >> source & 1)
            return true;
    return false;
}

bool aggregator_may_lack_scopes(const struct aggregator *aggregator)
{
    const uint64_t *losses = aggregator->losses;

    return aggregator_is_incomplete(aggregator, SOURCE_HEAP) || losses[LOSS_LATE_TRIGGER] ||
           losses[LOSS_MARKS] || losses[LOSS_ARGUMENTS];
}

static bool needs_free_stacks(enum view view)
{
    return view == VIEW_FREED || view == VIEW_CHURN || view == VIEW_CHURN_ALLOC;
}

bool sampling_has_view(const struct sampling *sampling, unsigned modes, enum view view, bool scoped,
                       struct error *why)
{
    enum source source = measure_source(views[view].measure);
    struct error unwanted;

    why = why ? why : &unwanted;
    if (source == SOURCE_HEAP ? modes == HEAP_MODE_BIT(HEAP_OFF)
                              : !sampling_has(sampling, source)) {
        error_set(why, 0, "the recording holds no %s, which the view '%s' needs",
                  sources[source].what, view_name(view));
        error_remedy(why, 0, "record with %s", sources[source].flag);
    } else if (heap_modes_with(modes, MODE_USES_WINDOWS) &&
               (view == VIEW_PEAK || needs_free_stacks(view))) {
        error_set(why, 0, "the %s not known: the heap was traced in windows",
                  view == VIEW_PEAK ? "peak is" : "frees are");
        error_remedy(why, 0,
                     "record with --heap exact%s, or select exact epochs with --from and --to",
                     view == VIEW_PEAK ? "" : " --free-stacks");
    } else if (needs_free_stacks(view) && !scoped && !sampling->free_stacks) {
        error_set(why, 0, "the recording holds no stacks of frees, which the view '%s' needs",
                  view_name(view));
        error_remedy(why, 0, "record with --free-stacks, or select a scope with --scope");
    } else {
        return true;
    }
    return false;
}

bool aggregator_has_view(const struct aggregator *aggregator, enum view view, bool scoped,
                         struct error *why)
{
    unsigned modes = heap_modes_with(aggregator->all.over[PERIOD_SELECTED].modes, MODE_TRACES_HEAP);

    return sampling_has_view(&aggregator->sampling,
                             aggregator_has_heap(aggregator) ? modes : HEAP_MODE_BIT(HEAP_OFF),
                             view, scoped, why);
}

bool measure_has_ages(enum measure measure)
{
    return measure == MEASURE_LIVE || measure == MEASURE_LEAKS || measure == MEASURE_MAPPED;
}

static const struct term weights[WEIGHT_COUNT] = {
    [WEIGHT_ACTUAL] = {.name = "actual"},
    [WEIGHT_REQUESTED] = {.name = "requested"},
    [WEIGHT_BLOCKS] = {.name = "count"},
};

const char *view_name(enum view view)
{
    return views[view].name;
}

const char *view_title(enum view view, bool scoped)
{
    return scoped && views[view].scope_title ? views[view].scope_title : views[view].title;
}

const char *weight_name(enum weight weight)
{
    return weights[weight].name;
}

int focus_compile(const char *pattern, regex_t *out, struct error *error)
{
    char reason[128];
    int code = regcomp(out, pattern, REG_EXTENDED | REG_NOSUB);

    if (!code)
        return 0;
    regerror(code, out, reason, sizeof(reason));
    error_set(error, -EINVAL, "--focus '%s' is no regular expression: %s", pattern, reason);
    return error_remedy(error, -EINVAL, "put a backslash before ( [ * + ? to match them as such");
}

int selection_check(const struct selection *selection, struct error *error)
{
    regex_t focus;

    if (selection->from.kind != MOMENT_UNSET && selection->from.kind == selection->to.kind &&
        selection->from.ns >= selection->to.ns) {
        error_set(error, -EINVAL, "--from is not before --to");
        return error_remedy(error, -EINVAL, "both count from the recording's start");
    }
    if (selection->older_ns && !measure_has_ages(views[selection->view].measure)) {
        error_set(error, -EINVAL, "--older does not apply to the view '%s'",
                  view_name(selection->view));
        return error_remedy(error, -EINVAL, "use --view live, or select a time with --to");
    }
    if (selection->snapshot && selection->to.kind != MOMENT_UNSET) {
        error_set(error, -EINVAL, "--snapshot and --to would both end the selection");
        return error_remedy(error, -EINVAL, "leave one of them out");
    }
    if (selection->older_ns && selection->scope && selection->view == VIEW_LIVE) {
        error_set(error, -EINVAL, "--older does not apply to what a scope's calls left allocated");
        return error_remedy(error, -EINVAL, "use --view leaks, or select the calls with --to");
    }
    if (!selection->focus)
        return 0;

    int result = focus_compile(selection->focus, &focus, error);
    if (!result)
        regfree(&focus);
    return result;
}

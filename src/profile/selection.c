#include "profile.h"

#include <errno.h>
#include <string.h>

const struct view_definition views[VIEW_COUNT] = {
    [VIEW_LIVE] = {"live", "Still allocated", MEASURE_LIVE},
    [VIEW_ALLOC] = {"alloc", "Allocated", MEASURE_ALLOCATED},
    [VIEW_PEAK] = {"peak", "Held at the peak", MEASURE_AT_PEAK},
    [VIEW_TEMPORARY] = {"temporary", "Freed before the next allocation", MEASURE_TEMPORARY},
    [VIEW_LEAKS] = {"leaks", "Leak suspects", MEASURE_LEAKS},
    [VIEW_CPU] = {"cpu", "On CPU", MEASURE_CPU},
    [VIEW_WALL] = {"wall", "On and off CPU", MEASURE_WALL},
    [VIEW_FAULTS] = {"faults", "First touched", MEASURE_FAULTS},
    [VIEW_MMAP] = {"mmap", "Still mapped outside the allocator", MEASURE_MAPPED},
};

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

int view_named(const char *name)
{
    for (int view = 0; view < VIEW_COUNT; view++)
        if (!strcmp(views[view].name, name))
            return view;
    return -ENOENT;
}

const char *weight_name(enum weight weight)
{
    return weights[weight].name;
}

int weight_named(const char *name)
{
    return term_named(weights, WEIGHT_COUNT, name);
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
    if (!selection->focus)
        return 0;

    int result = focus_compile(selection->focus, &focus, error);
    if (!result)
        regfree(&focus);
    return result;
}

#include "profile.h"

#include <errno.h>
#include <string.h>

const struct view_definition views[VIEW_COUNT] = {
    [VIEW_LIVE] = {"live", "Still allocated", MEASURE_LIVE},
    [VIEW_ALLOC] = {"alloc", "Allocated", MEASURE_ALLOCATED},
    [VIEW_PEAK] = {"peak", "Held at the peak", MEASURE_AT_PEAK},
    [VIEW_TEMPORARY] = {"temporary", "Freed before the next allocation", MEASURE_TEMPORARY},
    [VIEW_LEAKS] = {"leaks", "Leak suspects", MEASURE_LEAKS},
};

bool measure_has_ages(enum measure measure)
{
    return measure == MEASURE_LIVE || measure == MEASURE_LEAKS;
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

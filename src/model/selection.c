#include "model/selection.h"

#include <errno.h>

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
    if (selection->older_ns && !views[selection->view].has_ages) {
        error_set(error, -EINVAL, "--older does not apply to the view '%s'",
                  view_name(selection->view));
        return error_remedy(error, -EINVAL, "use --view live, or select a time with --to");
    }
    if (selection->snapshot && selection->to.kind != MOMENT_UNSET) {
        error_set(error, -EINVAL, "--snapshot and --to would both end the selection");
        return error_remedy(error, -EINVAL, "leave one of them out");
    }
    if (selection->older_ns && !view_has_ages(selection->view, selection->scope)) {
        error_set(error, -EINVAL, "--older does not apply to what a scope's calls left allocated");
        return error_remedy(error, -EINVAL, "use --view leaks, or select the calls with --to");
    }
    if (view_is_of_scan(selection->view) && (selection->thread || selection->split_threads)) {
        error_set(error, -EINVAL, "the view '%s' is of a whole process, and not of its threads",
                  view_name(selection->view));
        return error_remedy(error, -EINVAL, "leave out --thread and --split-threads");
    }
    if (!selection->focus)
        return 0;

    int result = focus_compile(selection->focus, &focus, error);
    if (!result)
        regfree(&focus);
    return result;
}

#include "app/commands/diff.h"
#include "analysis/replay.h"
#include "base/output.h"
#include "report/diff/formats.h"

#include <errno.h>
#include <stdlib.h>

struct diff {
    const struct arguments *arguments;
    struct replay replays[SIDE_COUNT];
    size_t open; /* so many of them are to be closed */
};

static void close_sides(struct diff *diff)
{
    while (diff->open)
        replay_close(&diff->replays[--diff->open]);
}

/* The refusal of a view speaks of "the recording", and there are two. */
static void name_side(const struct diff_side *side, struct error *error)
{
    struct error refusal = *error;

    error_set(error, 0, "%s: %s", side->text, refusal.cause);
    error_remedy(error, 0, "%s", refusal.remedy);
}

/* `view` is VIEW_COUNT for that of each side's selection. */
static int open_sides(struct diff *diff, enum view view, struct error *error)
{
    int result = 0;

    for (int side = OLD; !result && side < SIDE_COUNT; side++) {
        const struct diff_side *own = &diff->arguments->sides[side];
        struct selection selection = own->selection;

        selection.suppressions = diff->arguments->selection.suppressions;
        if (view != VIEW_COUNT) {
            selection.view = view;
            selection.any_view = false;
        }
        diff->open++;
        result = replay_open(&diff->replays[side], own->recording, &selection, error);
        if (result == -ENOTSUP)
            name_side(own, error);
    }
    return result;
}

/* If no view was named, each side may have settled on its own. */
static int agree_on_view(struct diff *diff, struct error *error)
{
    const struct replay *old = &diff->replays[OLD], *new = &diff->replays[NEW];
    int view = 0;

    if (old->selection.view == new->selection.view && replay_has_view(old, old->selection.view) &&
        replay_has_view(new, new->selection.view))
        return 0;
    while (view < VIEW_COUNT && !(replay_has_view(old, view) && replay_has_view(new, view)))
        view++;
    /* With none in common, the new side says what it lacks. */
    if (view == VIEW_COUNT)
        view = old->selection.view;
    close_sides(diff);
    return open_sides(diff, view, error);
}

static void write_comparison(struct diff *diff, FILE *out)
{
    const struct arguments *arguments = diff->arguments;
    struct profile profiles[SIDE_COUNT];
    struct comparison comparison = {0};

    for (int side = OLD; side < SIDE_COUNT; side++) {
        comparison.texts[side] = text_printable(arguments->sides[side].text);
        comparison.inputs[side] = replay_input(&diff->replays[side], &profiles[side]);
    }
    comparison_make(&comparison);
    diff_formats[arguments->diff_format].write(out, &comparison, (unsigned)arguments->top);
    comparison_free(&comparison);
    for (int side = OLD; side < SIDE_COUNT; side++) {
        free((char *)comparison.texts[side]);
        profile_free(&profiles[side]);
    }
}

int diff_run(const struct arguments *arguments, struct error *error)
{
    struct diff diff = {.arguments = arguments};
    struct output output = {0};
    int result = open_sides(&diff, VIEW_COUNT, error);

    if (!result)
        result = agree_on_view(&diff, error);
    if (!result)
        result = output_open(arguments->output, &output, error);
    for (int side = OLD; !result && side < SIDE_COUNT; side++) {
        diff.replays[side].shows_progress = true;
        result = replay_run(&diff.replays[side], NULL, NULL, error);
    }
    if (!result)
        result = output_begin(&output, error);
    if (!result) {
        write_comparison(&diff, output.file);
        result = output_flush(&output, error);
    }
    output_close(&output, result != 0);
    close_sides(&diff);
    return result;
}

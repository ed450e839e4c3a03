#include "report/diff/writers.h"
#include "report/flame/svg_canvas.h"

#include <math.h>
#include <stdlib.h>

#define RED 4
#define BLUE 214
#define SATURATION 90
/* The lightness of the least change and of the greatest. */
#define PALEST 92
#define DEEPEST 66

static const struct colour unchanged = {220, 10, 91}, uncertain = {45, 55, 85};

/* `strength` is from 0 to 1. The root keeps a small change visible. */
static struct colour tint(int hue, double strength)
{
    return (struct colour){hue, SATURATION,
                           PALEST - (int)lround((PALEST - DEEPEST) * sqrt(strength))};
}

static void paint_change(const void *context, const struct flame *flame, struct paint *out)
{
    const struct comparison *comparison = context;
    const bool estimates[] = {flame->estimate && comparison->total.estimates[OLD],
                              flame->estimate && comparison->total.estimates[NEW]};
    struct difference difference = flame->depth
                                       ? difference_of(comparison->inputs, &flame->sides, estimates)
                                       : comparison->total;
    double larger = fmax((double)difference.values[OLD], (double)difference.values[NEW]);

    out->class = difference.within_range ? "uncertain" : change_names[difference.kind];
    if (difference.within_range)
        out->colour = uncertain;
    else if (difference.kind == CHANGE_SAME)
        out->colour = unchanged;
    else
        out->colour =
            tint(difference.delta > 0 ? RED : BLUE, fabs((double)difference.delta) / larger);
    snprintf(out->figures, sizeof(out->figures), "%.100s%s: from %.120s to %.120s",
             words_difference(comparison, &difference).text,
             difference.within_range ? ", " WITHIN_RANGE : "",
             words_side(comparison, &difference, OLD).text,
             words_side(comparison, &difference, NEW).text);
}

static void write_heading(struct canvas *canvas, const struct comparison *comparison)
{
    const struct difference *total = &comparison->total;
    const struct profile *profile = comparison->inputs[NEW].profile;

    for (int side = OLD; side < SIDE_COUNT; side++) {
        char *description = side_describe(comparison, side);

        canvas_note(canvas, "%s: %s%s; %s", side == OLD ? "Old" : "New",
                    words_side(comparison, total, side).text,
                    profile->weight == WEIGHT_REQUESTED ? " requested" : "", description);
        free(description);
    }
    canvas_note(canvas, "Each stack is as wide as on the side where it weighs more.");
    canvas_notices(canvas, &comparison->notices);
    canvas_key(canvas, tint(RED, 1), "new");
    canvas_key(canvas, tint(RED, 0.2), "grew");
    canvas_key(canvas, unchanged, "the same");
    canvas_key(canvas, tint(BLUE, 0.2), "shrank");
    canvas_key(canvas, tint(BLUE, 1), "gone (dashed)");
    if (total->estimates[OLD] || total->estimates[NEW])
        canvas_key(canvas, uncertain, WITHIN_RANGE);
}

void diff_write_svg(FILE *out, const struct comparison *comparison, unsigned top)
{
    char *title = text_format("%s: %s%s", comparison_title(comparison),
                              words_difference(comparison, &comparison->total).text,
                              comparison->total.within_range ? ", " WITHIN_RANGE : "");
    struct flame_tree tree;
    struct canvas canvas;

    (void)top;
    flame_tree_of_changes(&comparison->changes, &tree);
    canvas_open(&canvas, title, &tree, paint_change, comparison);
    write_heading(&canvas, comparison);
    canvas_write(&canvas, out);
    flame_tree_free(&tree);
    free(title);
}

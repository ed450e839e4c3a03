#include "base/terminal.h"
#include "report/diff/writers.h"
#include "report/text/activity.h"
#include "report/text/calls.h"

#include <stdlib.h>

struct printer {
    FILE *out;
    const struct comparison *comparison;
    const struct palette *palette;
};

static void print_difference(const struct printer *printer, const struct difference *difference)
{
    const struct palette *palette = printer->palette;
    const char *colour = difference->within_range || !difference->delta ? palette->faint
                         : difference->delta > 0                        ? palette->more
                                                                        : palette->less;

    fprintf(printer->out, "%s%s%s%s", colour,
            words_difference(printer->comparison, difference).text,
            difference->within_range ? ", " WITHIN_RANGE : "", palette->plain);
}

static void print_heading(const struct printer *printer)
{
    const struct comparison *comparison = printer->comparison;
    const struct profile *profile = comparison->inputs[NEW].profile;
    const struct palette *palette = printer->palette;
    FILE *out = printer->out;

    fprintf(out, "%s%s%s, compared%s\n", palette->heading, comparison_title(comparison),
            profile->weight == WEIGHT_REQUESTED ? " in requested bytes" : "", palette->plain);
    for (int side = OLD; side < SIDE_COUNT; side++) {
        char *description = side_describe(comparison, side);

        fprintf(out, LABEL "%s%s%s: %s\n", side == OLD ? "old" : "new", palette->figure,
                words_side(comparison, &comparison->total, side).text, palette->plain, description);
        free(description);
    }
    fprintf(out, LABEL, "change");
    print_difference(printer, &comparison->total);
    fputc('\n', out);
    array_each (item, &comparison->notices.list) {
        bool warning = notice_kinds[item->kind].level == LEVEL_WARNING;

        fprintf(out, "%s" LABEL "%s%s\n", warning ? palette->warning : "",
                warning ? "WARNING" : "note", notice_line(item, true).text,
                warning ? palette->plain : "");
    }
}

static void print_change(const struct printer *printer, const struct change *change, unsigned top)
{
    const struct comparison *comparison = printer->comparison;
    const struct catalog *catalog = comparison->inputs[change->example_side].profile->catalog;
    const struct difference *difference = &change->difference;
    struct calls calls = {0};
    FILE *out = printer->out;

    fputs("  ", out);
    print_difference(printer, difference);
    /* A range has a "to" of its own. */
    fprintf(
        out,
        difference->vague[OLD] || difference->vague[NEW] ? ": was %s, is %s" : ": from %s to %s",
        words_side(comparison, difference, OLD).text, words_side(comparison, difference, NEW).text);
    for (size_t i = 0; i < change->labels; i++)
        fprintf(out, "%s%s", i ? " " : ", in ", change->frames[i].name);
    fprintf(out, "%s%s%s\n", change->example->off_cpu ? ", off the CPU" : "",
            change->example->scanned.is_inferred ? STACK_IS_INFERRED : "",
            !change->loose                ? ""
            : change->example_side == OLD ? "; matched loosely, shown as in the old build"
                                          : "; matched loosely");
    catalog_calls(catalog, change->example->stack, &calls);
    if (comparison->inputs[NEW].selection->view == VIEW_HOLDERS)
        calls_print_path(out, catalog, &calls);
    else
        calls_print(out, printer->palette, catalog, &calls,
                    calls_form_of(comparison->inputs[NEW].profile->metric, top));
    calls_print_ending(out, change->example->stack);
    array_free(&calls.list);
}

/* Returns how many stacks have this kind. */
static size_t print_section(const struct printer *printer, enum change_kind kind, unsigned top)
{
    static const char *const titles[CHANGE_KIND_COUNT] = {[CHANGE_GREW] = "Grew",
                                                          [CHANGE_SHRANK] = "Shrank",
                                                          [CHANGE_NEW] = "New",
                                                          [CHANGE_GONE] = "Gone"};
    const struct comparison *comparison = printer->comparison;
    enum side lesser = kind == CHANGE_GREW || kind == CHANGE_NEW ? OLD : NEW;
    bool may_be_unseen = side_may_lack(comparison, lesser);
    struct side_amounts rest = {0};
    size_t count = 0;

    array_each (change, &comparison->changes.list) {
        if (change->difference.kind != kind)
            continue;
        if (!count++)
            fprintf(printer->out, "\n%s%s%s:%s\n", printer->palette->heading, titles[kind],
                    may_be_unseen ? ", or only unseen" : "", printer->palette->plain);
        if (!top || count <= top)
            print_change(printer, change, top);
        for (int side = OLD; top && count > top && side < SIDE_COUNT; side++)
            quantity_add(&rest.amounts[side], change->sides.amounts[side], 1);
    }
    if (top && count > top) {
        struct difference difference = difference_of(comparison->inputs, &rest, NULL);

        fprintf(printer->out, "  and %s more, together ",
                words_number((int64_t)(count - top)).text);
        print_difference(printer, &difference);
        fputc('\n', printer->out);
    }
    return count;
}

void diff_write_text(FILE *out, const struct comparison *comparison, unsigned top)
{
    static const enum change_kind order[] = {CHANGE_GREW, CHANGE_NEW, CHANGE_SHRANK, CHANGE_GONE};
    struct printer printer = {out, comparison, palette_for(out)};
    bool incomplete = comparison_is_incomplete(comparison);
    size_t changed = 0;

    print_heading(&printer);
    for (size_t i = 0; i < COUNT_OF(order); i++)
        changed += print_section(&printer, order[i], top);
    fprintf(out, "\n%s changed, and %s did not%s%s.\n", words_count((int64_t)changed, "stack").text,
            words_number((int64_t)(comparison->changes.list.count - changed)).text,
            incomplete ? ", as far as was seen: " : "",
            incomplete ? profile_unseen(comparison->inputs[NEW].profile) : "");
}

#include "base/terminal.h"
#include "report/diff/formats.h"
#include "report/text/calls.h"

#include <stdlib.h>

#define LABEL "  %-8s"

struct printer {
    FILE *out;
    const struct comparison *comparison;
    const struct palette *palette;
};

static void print_difference(const struct printer *printer, const struct verdict *verdict)
{
    const struct palette *palette = printer->palette;
    const char *colour = verdict->within_range || !verdict->difference ? palette->faint
                         : verdict->difference > 0                     ? palette->more
                                                                       : palette->less;

    fprintf(printer->out, "%s%s%s%s", colour, words_difference(printer->comparison, verdict).text,
            verdict->within_range ? ", " WITHIN_RANGE : "", palette->plain);
}

static void print_heading(const struct printer *printer)
{
    const struct comparison *comparison = printer->comparison;
    const struct profile *profile = comparison->answers[NEW].profile;
    const struct palette *palette = printer->palette;
    FILE *out = printer->out;

    fprintf(out, "%s%s%s, compared%s\n", palette->heading, comparison_title(comparison),
            profile->weight == WEIGHT_REQUESTED && profile->source == SOURCE_HEAP
                ? " in requested bytes"
                : "",
            palette->plain);
    for (int side = OLD; side < SIDE_COUNT; side++) {
        char *description = side_describe(comparison, side);

        fprintf(out, LABEL "%s%s%s: %s\n", side == OLD ? "old" : "new", palette->figure,
                words_side(comparison, &comparison->total, side).text, palette->plain, description);
        free(description);
    }
    fprintf(out, LABEL, "change");
    print_difference(printer, &comparison->total);
    fputc('\n', out);
    array_each (caveat, &comparison->caveats)
        fprintf(out, "%s" LABEL "%s%s\n", caveat->warning ? palette->warning : "",
                caveat->warning ? "WARNING" : "note", caveat->text,
                caveat->warning ? palette->plain : "");
}

static void print_change(const struct printer *printer, const struct change *change)
{
    const struct comparison *comparison = printer->comparison;
    const struct catalog *catalog = comparison->answers[change->example_side].profile->catalog;
    const struct verdict *verdict = &change->verdict;
    struct calls calls = {0};
    FILE *out = printer->out;

    fputs("  ", out);
    print_difference(printer, verdict);
    /* A range has a "to" of its own. */
    fprintf(out, verdict->vague[OLD] || verdict->vague[NEW] ? ": was %s, is %s" : ": from %s to %s",
            words_side(comparison, verdict, OLD).text, words_side(comparison, verdict, NEW).text);
    for (size_t i = 0; i < change->labels; i++)
        fprintf(out, "%s%s", i ? " " : ", in ", change->frames[i].name);
    fprintf(out, "%s%s\n", change->example->off_cpu ? ", off the CPU" : "",
            !change->loose                ? ""
            : change->example_side == OLD ? "; matched loosely, shown as in the old build"
                                          : "; matched loosely");
    catalog_calls(catalog, change->example->stack, &calls);
    calls_print(out, printer->palette, catalog, &calls);
    calls_print_ending(out, change->example->stack);
    array_free(&calls.list);
}

/* Returns how many stacks have this fate. */
static size_t print_section(const struct printer *printer, enum fate fate, unsigned top)
{
    static const char *const titles[FATE_COUNT] = {
        [FATE_GREW] = "Grew", [FATE_SHRANK] = "Shrank", [FATE_NEW] = "New", [FATE_GONE] = "Gone"};
    const struct comparison *comparison = printer->comparison;
    enum side lesser = fate == FATE_GREW || fate == FATE_NEW ? OLD : NEW;
    bool may_be_unseen = side_may_lack(comparison, lesser);
    struct flame_sides rest = {0};
    size_t count = 0;

    array_each (change, &comparison->changes) {
        if (change->verdict.fate != fate)
            continue;
        if (!count++)
            fprintf(printer->out, "\n%s%s%s:%s\n", printer->palette->heading, titles[fate],
                    may_be_unseen ? ", or only unseen" : "", printer->palette->plain);
        if (!top || count <= top)
            print_change(printer, change);
        for (int side = OLD; top && count > top && side < SIDE_COUNT; side++)
            quantity_add(&rest.amounts[side], change->sides.amounts[side], 1);
    }
    if (top && count > top) {
        struct verdict verdict = verdict_of(comparison, &rest, NULL);

        fprintf(printer->out, "  and %s more, together ",
                words_number((int64_t)(count - top)).text);
        print_difference(printer, &verdict);
        fputc('\n', printer->out);
    }
    return count;
}

void diff_write_text(FILE *out, const struct comparison *comparison, unsigned top)
{
    static const enum fate order[] = {FATE_GREW, FATE_NEW, FATE_SHRANK, FATE_GONE};
    struct printer printer = {out, comparison, palette_for(out)};
    size_t changed = 0;

    print_heading(&printer);
    for (size_t i = 0; i < COUNT_OF(order); i++)
        changed += print_section(&printer, order[i], top);
    fprintf(out, "\n%s changed, and %s did not%s.\n", words_count((int64_t)changed, "stack").text,
            words_number((int64_t)(comparison->changes.count - changed)).text,
            comparison_is_incomplete(comparison) ? ", as far as was seen: " CALLS_UNSEEN : "");
}

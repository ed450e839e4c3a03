#include "report/text/scan_lists.h"
#include "analysis/profile/frame_groups.h"
#include "model/scan_words.h"

#include <string.h>

/* A list of at most N entries leaves out those with less than one part in 5 N of its total. */
#define SMALLEST_PART 5
/* A holder has a path for each so many entries of the list. */
#define ENTRIES_PER_PATH 3
/* The steps at each end of a long path that are shown, and the bytes from which a path or a name
 * is long. */
#define STEPS_AT_EACH_END 2
#define LONGEST_PATH 80
#define LONGEST_NAME 60

static bool is_listed(const struct report *report, size_t place, size_t most,
                      struct quantity amount, const struct profile *profile)
{
    return !report->top || !place ||
           (place < most &&
            (double)amount.actual * SMALLEST_PART * report->top >= (double)profile->total.actual);
}

static void print_name(const struct report *report, const char *name)
{
    size_t length = report->top ? strnlen(name, LONGEST_NAME) : strlen(name);

    while (length && (name[length] & 0xc0) == 0x80)
        length--;
    fprintf(report->out, "%.*s%s", (int)length, name, name[length] ? "..." : "");
}

static void print_figures(const struct report *report, const char *colour, struct quantity amount,
                          const struct profile *profile)
{
    fprintf(report->out, "  %s%9s%s %6s %11s  ", colour, words_bytes((double)amount.actual).text,
            report->palette->plain,
            words_share((double)amount.actual, (double)profile->total.actual).text,
            words_number(amount.blocks).text);
}

static void print_heading(const struct report *report, const char *title, const char *column)
{
    report_title(report, title);
    fprintf(report->out, "\n%s  %9s %6s %11s  %s%s\n", report->palette->faint, "bytes", "share",
            "blocks", column, report->palette->plain);
}

static void print_rest(const struct report *report, const struct frame_groups *groups, size_t shown,
                       const struct profile *profile)
{
    struct quantity rest = {0};

    for (size_t i = shown; i < groups->list.count; i++)
        quantity_add(&rest, groups->list.items[i].amount, 1);
    if (shown < groups->list.count) {
        print_figures(report, "", rest, profile);
        fprintf(report->out, "%zu more (-T 0 shows all)\n", groups->list.count - shown);
    }
    if (profile->suppressed_stacks)
        fprintf(report->out, "  Suppressed: %s in %s\n",
                words_bytes((double)profile->suppressed.actual).text,
                words_count(profile->suppressed.blocks, "block").text);
}

/* From the step below the root down to the blocks. */
static void print_path(const struct report *report, const struct calls *calls)
{
    const struct catalog *catalog = report->aggregator->catalog;
    size_t steps = calls->list.count - 1, length = 0;

    for (size_t i = 0; i < steps; i++)
        length +=
            strlen(" > ") + strlen(catalog_name(catalog, calls->list.items[i].source.function));

    bool is_cut = report->top && steps > 2 * (size_t)STEPS_AT_EACH_END && length > LONGEST_PATH;
    for (size_t step = 0; step < steps; step++) {
        const struct call *call = &calls->list.items[steps - 1 - step];

        if (is_cut && step == STEPS_AT_EACH_END)
            fputs(" > ...", report->out);
        if (is_cut && step >= STEPS_AT_EACH_END && step < steps - STEPS_AT_EACH_END)
            continue;
        fputs(" > ", report->out);
        print_name(report, catalog_name(catalog, call->source.function));
    }
}

static void print_paths(const struct report *report, const struct frame_group *root,
                        const struct profile *profile)
{
    struct calls calls = {0};

    for (size_t i = 0; i < root->entries.count; i++) {
        const struct profile_entry *entry = root->entries.items[i];

        if (!is_listed(report, i, report->top / ENTRIES_PER_PATH, entry->amount, profile))
            break;
        catalog_calls(profile->catalog, entry->stack, &calls);
        if (calls.list.count < 2)
            continue;
        /* An only path has the figures of its root, and shares its line. */
        if (root->entries.count > 1) {
            fputc('\n', report->out);
            print_figures(report, report->palette->faint, entry->amount, profile);
            fputc(' ', report->out);
        }
        print_path(report, &calls);
    }
    array_free(&calls.list);
}

static void print_certainty(const struct report *report, const struct frame_group *group,
                            const struct profile *profile)
{
    struct block_total certain = group->scanned.certain;

    (void)profile;
    if (!certain.blocks)
        fputs(" (likely)", report->out);
    else if (certain.blocks < (uint64_t)group->amount.blocks)
        fprintf(report->out, " (likely; %s certainly)", words_bytes((double)certain.bytes).text);
}

static void print_symbol_advice(const struct report *report, const struct frame_group *largest)
{
    if (*largest->name == '[' && strstr(largest->name, "+0x"))
        fprintf(report->out,
                "  The largest holder is a global without a symbol. To name it, install its file's "
                "debug symbols%s.\n",
                report->selection && !report->selection->has_debug_directory
                    ? " or give --debug-dir"
                    : "");
}

struct list_form {
    enum view view;
    enum stack_end end;
    const char *title;
    const char *column;
    /* Follows a group's name, and leaves its last line open. It may be NULL. */
    void (*print_detail)(const struct report *report, const struct frame_group *group,
                         const struct profile *profile);
};

static void print_list(const struct report *report, const struct scan_findings *findings,
                       struct list_form form)
{
    struct profile profile;
    size_t shown = 0;

    scan_findings_profile(findings, form.view, &profile);

    struct frame_groups groups = frame_groups_of(&profile, form.end);
    if (groups.list.count)
        print_heading(report, form.title, form.column);
    array_each (group, &groups.list) {
        if (!is_listed(report, shown, report->top, group->amount, &profile))
            break;
        shown++;
        print_figures(report, report->palette->figure, group->amount, &profile);
        print_name(report, group->name);
        if (form.print_detail)
            form.print_detail(report, group, &profile);
        fputc('\n', report->out);
    }
    if (groups.list.count)
        print_rest(report, &groups, shown, &profile);
    if (groups.list.count && form.view == VIEW_HOLDERS)
        print_symbol_advice(report, groups.list.items);
    frame_groups_free(&groups);
    profile_free(&profile);
}

void scan_lists_print_lost(const struct report *report, const struct scan_findings *findings)
{
    print_list(report, findings,
               (struct list_form){VIEW_LOST, AT_LEAF, "Lost blocks, which nothing points to",
                                  "type or size", print_certainty});
}

void scan_lists_print_holders(const struct report *report, const struct scan_findings *findings)
{
    print_list(report, findings,
               (struct list_form){VIEW_HOLDERS, AT_ROOT, "Reachable blocks, by what holds them",
                                  "holder > path", print_paths});
}

void scan_lists_print_types(const struct report *report, const struct scan_findings *findings)
{
    print_list(report, findings,
               (struct list_form){VIEW_HEAP, AT_LEAF, "All blocks in use", "type or size", NULL});
}

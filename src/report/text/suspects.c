#include "report/text/suspects.h"
#include "analysis/leaks/culprits.h"
#include "model/words.h"
#include "report/text/activity.h"
#include "report/text/brief.h"

#include <stdlib.h>

#define SUSPECT_INDENT "      "
/* The columns before the calls of a suspect in a short report. */
#define SHORT_MARGIN 14

void suspects_print_verdict(FILE *out, const struct profile *profile)
{
    const struct leak_search *search = &profile->search;

    if (profile->entries.count)
        fprintf(out, "%s\n", words_count((int64_t)profile->entries.count, "stack").text);
    else if (!search->judged)
        fputs(search->stopped     ? "too little was recorded between starts and stops to tell\n"
              : search->too_short ? "the run is too short to tell\n"
                                  : "no heap was traced\n",
              out);
    else if (profile->incomplete)
        fputs("no verdict, since " CALLS_UNSEEN "\n"
              "  Those that were seen show no leak, but the others could hide one of any size.\n",
              out);
    else
        fputs("no suspect\n", out);
    if (search->judged && search->too_short)
        fprintf(out, "  Too %s to tell for %u of the %u processes.\n",
                search->stopped ? "little unbroken recording" : "short a time", search->too_short,
                search->too_short + search->judged);
}

static struct words words_rate(const struct suspicion *suspicion)
{
    return suspicion->estimate ? words_of("~%s/s", words_rough_bytes(suspicion->rate).text)
                               : words_of("+%s/s", words_bytes(suspicion->rate).text);
}

static void print_cause(const struct report *report, const struct profile_entry *entry)
{
    static const char *const adjectives[CONFIDENCE_COUNT] = {"Possible", "Likely", "Certain"};
    static const char *const adverbs[CONFIDENCE_COUNT] = {"Possibly", "Likely", "Certainly"};
    const struct suspicion *suspicion = &entry->suspicion;
    const char *adjective = adjectives[suspicion->confidence],
               *adverb = adverbs[suspicion->confidence];
    char *holder = culprit_holder(report->aggregator->catalog, entry);
    FILE *out = report->out;

    if (suspicion->cause == CAUSE_LOST)
        fprintf(out, "%s leak: nothing %s to its blocks", adjective,
                suspicion->confidence == CONFIDENCE_CERTAIN ? "points" : "seems to point");
    else if (suspicion->cause == CAUSE_RETAINED)
        fprintf(out, "%s retained: its blocks are still held%s%s", adverb,
                holder ? " through " : "", holder ?: "");
    else if (suspicion->cause == CAUSE_MAPPINGS)
        fprintf(out, "%s growth of mappings, which lie outside the allocator", adjective);
    else
        fprintf(out, "%s leak: %s", adjective, evidence_terms[suspicion->evidence].meaning);
    free(holder);
    if (suspicion->is_slowing)
        fputs("; the growth is slowing", out);
    if (suspicion->was_freed)
        fputs("; all was freed as the process exited", out);
}

void suspect_print_short(struct report *report, const struct profile_entry *entry)
{
    char *calls =
        brief_stack(report, entry->stack, entry->suspicion.site, report->width - SHORT_MARGIN);

    fprintf(report->out, "  %s%-*s%s %s\n" SUSPECT_INDENT, report->palette->more, SHORT_MARGIN - 3,
            words_rate(&entry->suspicion).text, report->palette->plain, calls);
    free(calls);
    print_cause(report, entry);
    if (report->aggregator->all.processes > 1 || report->aggregator->sampling.whole_machine) {
        fputs(". It is", report->out);
        activity_print_process(report->out, report->aggregator, entry->stack->process);
    }
    fputs(".\n", report->out);
}

void suspect_print_growth(FILE *out, const struct profile_entry *entry)
{
    const struct suspicion *suspicion = &entry->suspicion;
    struct words range = words_byte_range(suspicion->range);

    if (!suspicion->estimate)
        fprintf(out, "+%s/s", words_bytes(suspicion->rate).text);
    else if (quantity_is_vague(entry->amount) && !suspicion->from_memory)
        fprintf(out, "grows by %s/s", range.text);
    else
        fprintf(out, "about +%s/s (%s/s)", words_rough_bytes(suspicion->rate).text, range.text);
    fprintf(out, "; %s %s%s", suspicion->was_freed ? "held" : "holds",
            entry->estimate && !entry->amount.samples ? "about " : "",
            words_quantity(entry->amount, entry->amount.actual).text);
    if (!entry->amount.samples && entry->amount.blocks && suspicion->cause != CAUSE_MAPPINGS)
        fprintf(out, " in %s", words_count(entry->amount.blocks, "block").text);
}

static void print_basis(FILE *out, const struct profile_entry *entry)
{
    const struct suspicion *suspicion = &entry->suspicion;

    if (suspicion->since_ns)
        fprintf(out, SUSPECT_INDENT "It began about %s into the run.\n",
                words_rough_seconds((double)suspicion->since_ns / NS_PER_S).text);
    /* Scans measure no ages. */
    if (suspicion->evidence >= EVIDENCE_SCANNED) {
        fprintf(out, SUSPECT_INDENT "Evidence: %s.\n", evidence_terms[suspicion->evidence].meaning);
        return;
    }
    fprintf(out, SUSPECT_INDENT "Its oldest blocks are %s %s old, and half are over %s old",
            suspicion->ages_cut ? "over" : "about",
            words_rough_seconds(suspicion->oldest_seconds).text,
            words_rough_seconds(suspicion->median_seconds).text);
    if (entry->amount.samples)
        fprintf(out, ", of %s seen", words_count(entry->amount.samples, "block").text);
    fputs(".\n", out);
}

void suspect_print_evidence(const struct report *report, const struct profile_entry *entry,
                            size_t stacks)
{
    const struct suspicion *suspicion = &entry->suspicion;
    FILE *out = report->out;

    fputs(SUSPECT_INDENT, out);
    print_cause(report, entry);
    fputs(".\n", out);
    print_basis(out, entry);
    if (!suspicion->group.number)
        return;
    fprintf(out, "      %s of %s that share their first %s%s\n", stacks > 1 ? "the sum" : "one",
            words_count(stacks > 1 ? (int64_t)stacks : suspicion->group.stacks, "stack").text,
            words_count(suspicion->group.shared_calls, "call").text,
            stacks > 1 ? " (-T 0 lists them); the fastest:" : ", and show this only together");
}

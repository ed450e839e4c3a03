#include "analysis/leaks/statement.h"
#include "analysis/leaks/culprits.h"
#include "analysis/leaks/java_words.h"
#include "analysis/leaks/next_step.h"
#include "analysis/leaks/same_size.h"
#include "analysis/leaks/thresholds.h"
#include "model/own_frames.h"
#include "model/scan_words.h"
#include "model/words.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_OTHERS_NAMED 2

struct statement {
    const struct statement_input *input;
    const struct verdict *verdict;
    const struct catalog *catalog;
    struct culprits culprits;
    enum cause cause;           /* as `verdict_cause` gives it */
    const struct culprit *lead; /* the fastest of that cause, or NULL */
    bool names_caller;          /* that most of that cause's culprits lie under */
    enum confidence confidence;
    FILE *out;
};

static struct words rate_words(double rate)
{
    return words_of("%s/s", words_rough_bytes(rate).text);
}

static void print_owned(FILE *out, char *text)
{
    fputs(text, out);
    free(text);
}

/* The subject of the first sentence. */
static void print_memory(const struct statement *statement)
{
    const struct leak_search *search = statement->input->search;
    const struct process_definition *process =
        catalog_process(statement->catalog, statement->verdict->process);

    if (search->judged + search->too_short > 1 && statement->cause != CAUSE_NONE)
        fprintf(statement->out, "The memory of %s (%d)", process->name, process->pid);
    else
        fputs("Memory", statement->out);
}

static void print_growth(const struct statement *statement)
{
    const struct process_heap *heap =
        table_find(&statement->input->aggregator->heaps, statement->verdict->process);

    print_memory(statement);
    fprintf(statement->out, " %s by %s", heap->ended_in ? "grew" : "grows",
            rate_words(statement->verdict->growth).text);
}

/* The lead's blocks, and the function that they and most of the others lie under. */
static void print_lead(struct statement *statement)
{
    const struct culprit *lead = statement->lead;
    struct call caller;

    if (!lead) {
        fputs(statement->cause == CAUSE_MAPPINGS ? "mappings" : "blocks", statement->out);
        return;
    }
    print_owned(statement->out, culprit_text(statement->catalog, lead->lead));
    statement->names_caller =
        lead->rate < (1 - NOTABLE_SHARE) * statement->verdict->by_cause[statement->cause] &&
        sites_common_caller(statement->input->aggregator, statement->input->suspects, lead->lead,
                            &caller);
    if (!statement->names_caller) {
        char *own = culprit_caller(statement->catalog, lead->lead);

        fprintf(statement->out, "%s%s", own ? " under " : "", own ?: "");
        free(own);
        return;
    }

    char *name = call_short_name(statement->catalog, &caller);
    char *site = culprit_text(statement->catalog, lead->lead);
    if (strstr(site, name))
        statement->names_caller = false;
    else
        fprintf(statement->out, " and others under %s", name);
    free(site);
    free(name);
}

static void print_pace(const struct statement *statement)
{
    const struct suspicion *suspicion = statement->lead ? &statement->lead->lead->suspicion : NULL;

    if (suspicion ? suspicion->is_slowing : statement->verdict->memory.is_slowing)
        fputs(" The growth is slowing, as it does when a cache fills.", statement->out);
    else if (statement->verdict->seconds < SETTLED_SECONDS)
        fprintf(statement->out, " After only %s, this may be a cache that is still filling.",
                words_rough_seconds(statement->verdict->seconds).text);
    else
        fputs(" The growth is not slowing.", statement->out);
}

/* A scan of a large heap can be long ago, and the leak has gone on since. */
static void print_lost(struct statement *statement)
{
    const struct verdict *verdict = statement->verdict;
    const struct process_heap *heap =
        table_find(&statement->input->aggregator->heaps, verdict->process);
    double found = (double)verdict->whole->summary.lost.bytes;
    double since = verdict->by_cause[CAUSE_LOST] *
                   ((double)heap->span.end_ns / NS_PER_S - verdict->whole->seconds);

    print_growth(statement);
    fprintf(statement->out, ", and it is a %s leak: ", confidence_names[statement->confidence]);
    print_lead(statement);
    fprintf(statement->out, " are never freed, and nothing %s to them.",
            statement->confidence == CONFIDENCE_CERTAIN ? "points" : "seems to point");
    if (since > SCAN_ERROR * found)
        fprintf(statement->out, " About %s are lost so far.",
                words_rough_bytes(found + since).text);
    else
        fprintf(statement->out, " %s are lost so far.", words_bytes(found).text);
}

static void print_retained(struct statement *statement)
{
    const struct profile_entry *lead = statement->lead ? statement->lead->lead : NULL;

    print_growth(statement);
    fprintf(statement->out, ", %s because the program keeps what it allocates: ",
            statement->confidence == CONFIDENCE_POSSIBLE ? "possibly" : "most likely");
    print_lead(statement);
    if (lead && lead->suspicion.was_freed) {
        fprintf(statement->out, " were freed only as it exited, and by then held %s.",
                words_bytes((double)lead->amount.actual).text);
        return;
    }

    char *holder = lead ? culprit_holder(statement->catalog, lead) : NULL;
    fprintf(statement->out, " are still held%s%s.", holder ? " through " : "", holder ?: "");
    if (lead && catalog_holder_may_be_stale(statement->catalog, lead->suspicion.holder))
        fputs(" That pointer may be left over from earlier use, and then they are lost.",
              statement->out);
    print_pace(statement);
    free(holder);
}

static void print_no_scans(const struct statement *statement, const char *consequence)
{
    const struct scan_reading *scan = statement->verdict->scan;

    if (statement->verdict->is_measured)
        fprintf(statement->out, " No scan has followed the pointers to them yet, so %s.",
                consequence);
    else if (!statement->input->aggregator->sampling.scans)
        fprintf(statement->out, " The heap was not scanned, so %s.", consequence);
    else
        fprintf(statement->out, " The heap has %s, so %s.",
                scan ? "been scanned only once" : "not been scanned yet", consequence);
}

static void print_unfreed(struct statement *statement)
{
    print_growth(statement);
    fputs(", and it is a possible leak: ", statement->out);
    print_lead(statement);
    fputs(" are not freed.", statement->out);
    print_no_scans(statement, "they may be lost or still held");
}

static void print_fragmentation(const struct statement *statement)
{
    const struct scan_summary *summary = &statement->verdict->scan->summary;

    print_growth(statement);
    fprintf(statement->out,
            ", and the %s cause is fragmentation: the allocator keeps %s that the program has "
            "freed, while the blocks in use take %s.",
            confidence_names[statement->confidence],
            words_bytes((double)summary->parts[PART_FREE]).text,
            words_bytes((double)summary->parts[PART_IN_USE]).text);
}

static void print_mappings(struct statement *statement)
{
    const struct verdict *verdict = statement->verdict;
    const struct scan_summary *summary = &verdict->scan->summary;
    bool is_filled = !statement->lead ||
                     statement->lead->lead->suspicion.evidence == EVIDENCE_TOUCHED ||
                     !culprit_is_of_mappings(statement->catalog, statement->lead->lead);

    print_growth(statement);
    fprintf(statement->out, ", %s outside the allocator: ",
            statement->confidence == CONFIDENCE_POSSIBLE ? "possibly" : "most likely");
    print_lead(statement);
    fputs(is_filled ? " take more and more of it." : " are never unmapped.", statement->out);
    if (verdict->by_part[PART_STACKS] < verdict->by_cause[CAUSE_MAPPINGS] / 2)
        return;
    if (summary->stacks > summary->threads + FEWEST_SEEN)
        fprintf(statement->out,
                " They are the stacks of %s that ended, and were neither joined nor detached.",
                words_count(summary->stacks - summary->threads, "thread").text);
    else
        fprintf(statement->out, " They are the stacks of its %s.",
                words_count(summary->threads, "thread").text);
}

static bool is_in_jvm(const struct statement *statement)
{
    return statement->cause == CAUSE_MAPPINGS &&
           part_is_of_jvm(verdict_jvm_part(statement->verdict));
}

static void print_jvm(const struct statement *statement)
{
    enum memory_part part = verdict_jvm_part(statement->verdict);

    print_growth(statement);
    fprintf(statement->out, ", mostly in %s, which has reached %s.",
            memory_part_terms[part].meaning,
            words_bytes((double)statement->verdict->scan->summary.parts[part]).text);
    java_print_meaning(statement->out, part);
}

static void print_unexplained(const struct statement *statement)
{
    print_growth(statement);
    fprintf(statement->out, ", and this run cannot explain %s.",
            statement->verdict->by_cause[CAUSE_UNEXPLAINED] < statement->verdict->growth
                ? "most of that"
                : "why");
    if (!statement->verdict->is_measured)
        print_no_scans(statement, "it may be blocks in use, free memory or mappings");
    else if (!statement->culprits.list.count)
        fputs(" No part of it has grown steadily from scan to scan.", statement->out);
    if (statement->input->incomplete)
        fputs(" Some calls went unseen.", statement->out);
}

static void print_none(const struct statement *statement)
{
    const struct verdict *verdict = statement->verdict;
    const struct leak_search *search = statement->input->search;
    bool is_in_steps = verdict->memory.grew && !verdict->memory.grows &&
                       !verdict->memory.has_stopped && verdict->memory.rises < FEWEST_RISES &&
                       verdict->memory.fall < NOTABLE_SHARE * verdict->memory.gain;

    print_memory(statement);
    if (verdict->memory.grew && !verdict->memory.grows && verdict->memory.has_stopped)
        fprintf(statement->out, " grew by %s, but not in the last %s",
                words_rough_bytes(verdict->memory.gain).text,
                words_rough_seconds(verdict->memory.quiet_seconds).text);
    else if (is_in_steps)
        fprintf(statement->out,
                " grew by %s in steps, which are too few to tell whether it goes on",
                words_rough_bytes(verdict->memory.gain).text);
    else if (verdict->memory.grew && !verdict->memory.grows)
        fprintf(statement->out, " grew by %s, but does not go on growing",
                words_rough_bytes(verdict->memory.gain).text);
    else if (verdict->memory.grows && verdict->upkeep_rate > verdict->memory.rate / 2)
        fprintf(statement->out, " has grown by %s, and the JVM's own blocks explain that",
                words_rough_bytes(verdict->memory.gain).text);
    else if (verdict->memory.grows)
        fprintf(statement->out, " has grown by only %s, which is too little to judge",
                words_rough_bytes(verdict->memory.gain).text);
    else
        fputs(" does not grow", statement->out);
    if (search->too_short)
        fprintf(statement->out, " in the %u of %u processes that could be judged", search->judged,
                search->judged + search->too_short);
    else if (search->judged > 1)
        fprintf(statement->out, " in any of %u processes", search->judged);
    if (is_in_steps)
        fputs(". A buffer that doubles looks like this, and a longer trace would tell.",
              statement->out);
    else
        fprintf(statement->out,
                ". A leak of less than about %s could have gone unseen in these %s.",
                rate_words(search->rate).text, words_rough_seconds(search->seconds).text);
}

static void print_other(const struct statement *statement, const struct culprit *culprit,
                        bool is_first)
{
    const struct suspicion *suspicion = &culprit->lead->suspicion;
    char *text = culprit_text(statement->catalog, culprit->lead);
    char *holder = culprit_holder(statement->catalog, culprit->lead);
    bool pins = statement->cause == CAUSE_FRAGMENTATION && suspicion->cause != CAUSE_MAPPINGS;

    fprintf(statement->out, " %s %s ",
            pins       ? "That memory may be pinned by"
            : is_first ? "Besides,"
                       : "Also,",
            text);
    fprintf(statement->out, "%s%s by %s", pins ? "that " : "",
            suspicion->cause == CAUSE_LOST ? "leak" : "grow", rate_words(culprit->rate).text);
    fprintf(statement->out, "%s%s.", holder ? ", held through " : "", holder ?: "");
    if (is_first && !statement->lead)
        java_print_allocator(statement->out, statement->catalog, culprit->lead);
    free(text);
    free(holder);
}

/* A leak is worth a sentence however small it is. */
static void print_others(const struct statement *statement)
{
    const struct verdict *verdict = statement->verdict;
    unsigned named = 0, causes = 1U << statement->cause;

    array_each (culprit, &statement->culprits.list) {
        enum cause cause = culprit->lead->suspicion.cause;
        bool is_new = !(causes >> cause & 1);
        bool is_notable =
            (is_new ? verdict->by_cause[cause] : culprit->rate) >= NOTABLE_SHARE * verdict->growth;

        if (culprit == statement->lead || (statement->names_caller && cause == statement->cause) ||
            !(is_notable || (is_new && (cause == CAUSE_LOST || !statement->lead))))
            continue;
        if (named++ < MOST_OTHERS_NAMED)
            print_other(statement, culprit, named == 1);
        causes |= 1U << cause;
    }
    if (!is_in_jvm(statement) && part_is_of_jvm(verdict_jvm_part(verdict)) &&
        verdict_jvm_rate(verdict) > NOTABLE_SHARE * verdict->growth) {
        fprintf(statement->out, " %s of the growth are in %s.",
                rate_words(verdict->by_part[verdict_jvm_part(verdict)]).text,
                memory_part_terms[verdict_jvm_part(verdict)].meaning);
        causes |= 1U << CAUSE_MAPPINGS;
    }
    for (enum cause cause = CAUSE_LOST; cause < CAUSE_COUNT; cause++)
        if (!(causes >> cause & 1) &&
            verdict->by_cause[cause] > (cause == CAUSE_LOST ? 0 : NOTABLE_SHARE * verdict->growth))
            fprintf(statement->out, " %s of the growth are %s.",
                    rate_words(verdict->by_cause[cause]).text, cause_terms[cause].meaning);
    if (statement->input->search->growing > 1)
        fprintf(statement->out, " %u of the processes grow.", statement->input->search->growing);
}

/* Whoever compares the figures with RSS needs to know why that is less. */
static void print_unwritten(const struct statement *statement)
{
    const struct verdict *verdict = statement->verdict;
    double rate = verdict->memory.grows ? verdict->memory.rate : 0;

    if ((statement->cause != CAUSE_LOST && statement->cause != CAUSE_RETAINED) ||
        GROWTH_SLACK * rate >= verdict->growth ||
        verdict->unwritten_rate < (verdict->growth - rate) / 2)
        return;
    fputs(" Much of that has never been written to, so RSS ", statement->out);
    if (rate > 0)
        fprintf(statement->out, "grows by only %s.", rate_words(rate).text);
    else
        fputs("does not show it.", statement->out);
}

/* For growth that has stopped, or that has no other explanation. */
static void print_java_heap(const struct statement *statement)
{
    const struct verdict *verdict = statement->verdict;

    if ((statement->cause == CAUSE_NONE || statement->cause == CAUSE_UNEXPLAINED) &&
        verdict->memory.grew &&
        verdict->java_heap_gain >= fmax(verdict->memory.gain / 2, GROWTH_STEP))
        fprintf(statement->out, " The Java heap has gained %s.",
                words_rough_bytes(verdict->java_heap_gain).text);
}

static void print_upkeep(const struct statement *statement)
{
    const struct verdict *verdict = statement->verdict;

    if (verdict->upkeep_rate * verdict->seconds >= LEAST_GAIN &&
        verdict->upkeep_rate >= NOTABLE_SHARE * verdict->growth)
        fprintf(statement->out,
                " The JVM's own blocks grow by %s, which is no more than warming up explains.",
                rate_words(verdict->upkeep_rate).text);
}

static void print_same_size(const struct statement *statement)
{
    const struct suspicion *lead = statement->lead ? &statement->lead->lead->suspicion : NULL;
    char *caller = lead && lead->evidence == EVIDENCE_NO_STACK
                       ? same_size_caller(statement->input->aggregator, statement->verdict->process,
                                          lead->block_size)
                       : NULL;

    if (caller)
        fprintf(statement->out, " Other blocks of that size come from %s, so look there first.",
                caller);
    free(caller);
}

/* What was lost before the trace, or too seldom to be growth. */
static void print_earlier_losses(const struct statement *statement)
{
    const struct scan_reading *scan = statement->verdict->whole;

    if (scan && scan->summary.certainly_lost.bytes >= LEAST_GAIN &&
        statement->verdict->by_cause[CAUSE_LOST] <= 0)
        fprintf(statement->out, " A scan found %s that nothing points to%s.",
                words_bytes((double)scan->summary.certainly_lost.bytes).text,
                statement->verdict->lost_is_level ? ", but no more is being lost" : "");
}

static enum confidence confidence_of(const struct statement *statement)
{
    const struct verdict *verdict = statement->verdict;

    if (statement->lead)
        return statement->lead->lead->suspicion.was_freed
                   ? CONFIDENCE_LIKELY
                   : statement->lead->lead->suspicion.confidence;
    if (statement->cause == CAUSE_LOST)
        return CONFIDENCE_LIKELY;
    return verdict->seconds >= SETTLED_SECONDS && statement->cause != CAUSE_UNKNOWN &&
                   statement->cause != CAUSE_UNEXPLAINED
               ? CONFIDENCE_LIKELY
               : CONFIDENCE_POSSIBLE;
}

static void print_statement(struct statement *statement)
{
    switch (statement->cause) {
    case CAUSE_LOST:
        print_lost(statement);
        break;
    case CAUSE_RETAINED:
        print_retained(statement);
        break;
    case CAUSE_UNKNOWN:
        print_unfreed(statement);
        break;
    case CAUSE_FRAGMENTATION:
        print_fragmentation(statement);
        break;
    case CAUSE_MAPPINGS:
        if (is_in_jvm(statement))
            print_jvm(statement);
        else
            print_mappings(statement);
        break;
    case CAUSE_UNEXPLAINED:
        print_unexplained(statement);
        break;
    default:
        print_none(statement);
        break;
    }
    if (statement->lead)
        java_print_allocator(statement->out, statement->catalog, statement->lead->lead);
    print_java_heap(statement);
    print_unwritten(statement);
    print_same_size(statement);
    print_others(statement);
    print_upkeep(statement);
    print_earlier_losses(statement);
}

/* A stack says more than a size, if stacks are known for a good part of the cause. */
static const struct culprit *choose_lead(const struct statement *statement)
{
    const struct culprit *fastest = NULL, *with_stack = NULL;
    double of_stacks = 0;

    array_each (culprit, &statement->culprits.list) {
        if (culprit->lead->suspicion.cause != statement->cause)
            continue;
        fastest = fastest ?: culprit;
        if (culprit->lead->suspicion.evidence == EVIDENCE_NO_STACK)
            continue;
        with_stack = with_stack ?: culprit;
        of_stacks += culprit->rate;
    }
    return 3 * of_stacks >= statement->verdict->by_cause[statement->cause] ? with_stack : fastest;
}

static bool lacks_calls(const struct statement_input *input)
{
    return input->verdict->process && input->incomplete && !input->verdict->is_measured;
}

/* That no growth was seen. The process that grows can be one that has yet to be judged. */
static bool proves_nothing(const struct statement_input *input)
{
    return lacks_calls(input) ||
           (input->search->too_short && input->verdict->seconds < SETTLED_SECONDS);
}

static struct diagnosis no_verdict(const struct statement_input *input)
{
    const struct leak_search *search = input->search;
    const char *text =
        lacks_calls(input) ? "Some calls went unseen, so there is no verdict. Those that were seen "
                             "show no leak, but the others could hide one."
        : search->stopped  ? "Too little was recorded between starts and stops to tell whether "
                             "memory grows."
        : search->too_short ? "The run is too short to tell whether memory grows."
                            : "No heap was traced, so there is no verdict on leaks.";

    return (struct diagnosis){.summary = text_copy(text)};
}

struct diagnosis statement_of(const struct statement_input *input)
{
    const struct verdict *verdict = input->verdict;
    struct statement statement = {input, verdict, input->aggregator->catalog,
                                  .cause = verdict_cause(verdict)};
    struct diagnosis diagnosis = {.growth = verdict->growth};
    size_t size;

    if (!verdict->process || (statement.cause == CAUSE_NONE && proves_nothing(input)))
        return no_verdict(input);
    statement.out = open_memstream(&diagnosis.summary, &size);
    if (!statement.out)
        return no_verdict(input);
    statement.culprits = culprits_of(statement.catalog, input->suspects, verdict->process);
    statement.lead = is_in_jvm(&statement) ? NULL : choose_lead(&statement);
    statement.confidence = confidence_of(&statement);
    print_statement(&statement);

    struct next_step step =
        next_step_of(input->aggregator, verdict, statement.lead ? statement.lead->lead : NULL);
    diagnosis.finding_length = (size_t)ftell(statement.out);
    diagnosis.next_view = step.view;
    if (step.purpose)
        fprintf(statement.out, " %s", step.purpose);
    fclose(statement.out);
    array_free(&statement.culprits.list);
    /* Blocks that are not freed are retained for all that is known. */
    diagnosis.cause = statement.cause == CAUSE_UNKNOWN ? CAUSE_RETAINED : statement.cause;
    diagnosis.confidence = statement.confidence;
    diagnosis.pid = catalog_process(statement.catalog, verdict->process)->pid;
    diagnosis.next = step.command;
    return diagnosis;
}

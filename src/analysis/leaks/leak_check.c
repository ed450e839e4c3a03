/* --fail-on-leak. All that it says goes to stderr, since a report may be off or be JSON. */
#include "analysis/leaks/runtime_blocks.h"
#include "analysis/suppress/suppressions.h"
#include "model/words.h"
#include "report/text/calls.h"

#include <math.h>
#include <stdlib.h>

#define SHOWN_STACKS 10

struct leak {
    struct profile_entry entry;
    bool at_exit; /* otherwise it is a suspect */
};

struct verdict {
    const struct aggregator *aggregator;
    struct profile_request request;
    struct suppressor suppressor;
    struct kept kept;
    ARRAY(struct leak) leaks;
    struct quantity leaked;
    struct quantity suppressed;
    struct quantity runtime;
    struct quantity undecided; /* of threads that may have been joined */
    unsigned counted;          /* processes that were traced exactly from start to exit */
    unsigned judged;           /* others */
    unsigned too_short;
    unsigned untraced;    /* processes whose heap never was */
    bool short_estimated; /* one of those would have been counted, had it been traced exactly */
    double unseen;        /* the bytes that estimates could hide; INFINITY if they saw too little */
    bool stopped;
    bool unexplained;
    bool unattributed;
    bool doubted;
};

/* A forked child starts at the fork: what it inherited is its parent's. */
static bool is_traced_for_life(const struct aggregator *aggregator,
                               const struct process_totals *totals)
{
    const struct process_definition *process =
        catalog_process(aggregator->catalog, totals->process);

    return process && (process->from_start || process->parent) && totals->ended;
}

bool leaks_are_counted(const struct aggregator *aggregator, const struct process_totals *totals)
{
    return is_traced_for_life(aggregator, totals) &&
           heap_modes_with(totals->over[PERIOD_RUN].modes, MODE_COUNTS_CALLS) &&
           !figures_are_estimates(&totals->over[PERIOD_RUN]);
}

/* How large a leak the search of one process could have missed for want of samples. */
static double most_unseen(const struct aggregator *aggregator, const struct process_totals *totals,
                          const struct leak_search *search)
{
    double allocated = quantity_range(totals->over[PERIOD_SELECTED].allocated).high;
    double bytes = search->bytes;

    if (search->windowed)
        bytes = fmax(bytes, search->one_in > 0 ? allocated / search->one_in : INFINITY);
    /* What it held at its exit has leaked, however unsteadily it grew. */
    if (is_traced_for_life(aggregator, totals))
        bytes = fmax(bytes, quantity_range(totals_live(totals)).high);
    return bytes;
}

static void add_entry(struct verdict *verdict, const struct profile_entry *entry, bool at_exit)
{
    enum excuse excuse = at_exit ? kept_excuse(&verdict->kept, entry->stack) : EXCUSE_NONE;

    if (excuse == EXCUSE_CERTAIN) {
        quantity_add(&verdict->runtime, entry->amount, 1);
    } else if (suppressor_match(&verdict->suppressor, entry->stack)) {
        quantity_add(&verdict->suppressed, entry->amount, 1);
    } else if (excuse == EXCUSE_POSSIBLE) {
        quantity_add(&verdict->undecided, entry->amount, 1);
    } else {
        quantity_add(&verdict->leaked, entry->amount, 1);
        *array_add(&verdict->leaks) = (struct leak){*entry, at_exit};
    }
}

static void judge_process(struct verdict *verdict, const struct process_totals *totals)
{
    struct profile_request request = verdict->request;
    bool at_exit = leaks_are_counted(verdict->aggregator, totals);
    struct profile profile;

    request.pid = totals->pid;
    request.view = at_exit ? VIEW_LIVE : VIEW_LEAKS;
    profile_build(verdict->aggregator, &request, &profile);
    array_each (entry, &profile.entries) {
        /* In a scope, that view is of what its calls kept, whether it was freed later or not. */
        if (profile.has_freed_later)
            quantity_add(&entry->amount, entry->freed_later, -1);
        if (entry->amount.blocks > 0 || entry->amount.actual > 0)
            add_entry(verdict, entry, at_exit);
    }
    if (at_exit) {
        verdict->counted++;
    } else if (profile.search.judged) {
        verdict->judged++;
        verdict->unseen += most_unseen(verdict->aggregator, totals, &profile.search);
    } else {
        verdict->too_short++;
        verdict->short_estimated |= is_traced_for_life(verdict->aggregator, totals);
    }
    verdict->stopped |= totals->over[PERIOD_SELECTED].stopped_ns > 0;
    verdict->unexplained |= profile.search.unexplained_rate > 0;
    verdict->unattributed |= !at_exit && profile.search.unattributed_rate > 0;
    profile_free(&profile);
}

static int largest_first(const void *left, const void *right)
{
    const struct profile_entry *one = left, *other = right;

    if (one->amount.actual != other->amount.actual)
        return one->amount.actual < other->amount.actual ? 1 : -1;
    return (one->stack->id > other->stack->id) - (one->stack->id < other->stack->id);
}

/* Exact to the byte where it can be, since a limit is. */
static struct words words_amount(struct quantity amount)
{
    struct words words;

    if (amount.samples)
        return words_quantity(amount, amount.actual);
    snprintf(words.text, sizeof(words.text), "%.40s in %.40s",
             words_count(amount.actual, "byte").text, words_count(amount.blocks, "block").text);
    return words;
}

/* Says why the blocks count, if they are a runtime's own. */
static void tell_keeping(const struct verdict *verdict, const struct stack *stack)
{
    enum keeping keeping = runtime_keeping(verdict->aggregator->catalog, stack);

    if (keeping == KEEPS_THREADS)
        fputs("; each is of a thread that was never joined or never ended", stderr);
    else if (keeping)
        fputs("; the runtime keeps these, and repeated calls have added up", stderr);
}

static void tell_leaks(struct verdict *verdict)
{
    const struct catalog *catalog = verdict->aggregator->catalog;
    size_t count = verdict->leaks.count;
    struct calls calls = {0};
    bool hidden = false;

    if (count)
        qsort(verdict->leaks.items, count, sizeof(struct leak), largest_first);
    for (size_t i = 0; i < count && i < SHOWN_STACKS; i++) {
        const struct leak *leak = &verdict->leaks.items[i];
        const struct process_definition *process =
            catalog_process(catalog, leak->entry.stack->process);

        fprintf(stderr, "  %s %s %s (pid %d)", words_amount(leak->entry.amount).text,
                leak->at_exit ? "never freed by" : "old and still growing in", process->name,
                process->pid);
        if (leak->at_exit)
            tell_keeping(verdict, leak->entry.stack);
        else
            fprintf(stderr, "; %s", grounds_terms[leak->entry.suspicion.grounds].meaning);
        fputc('\n', stderr);
        catalog_calls(catalog, leak->entry.stack, &calls);
        calls_print(stderr, palette_for(stderr), catalog, &calls);
        calls_print_ending(stderr, leak->entry.stack);
        hidden |= leak->at_exit && runtime_hides(catalog, leak->entry.stack);
    }
    array_free(&calls.list);
    if (count > SHOWN_STACKS)
        fprintf(stderr, "  and %s\n",
                words_count((int64_t)(count - SHOWN_STACKS), "smaller stack").text);
    if (hidden)
        notice("some of these may be libc's own: with its debug symbols (libc6-dbg) installed, "
               "those are left out");
}

static void tell_basis(const struct verdict *verdict)
{
    if (verdict->judged)
        notice("only leak suspects count for a process that was not traced exactly from its start "
               "to its exit: a leak that is not steady can be missed");
    if (verdict->suppressed.blocks || verdict->suppressed.actual)
        notice("not counted: %s that are suppressed", words_amount(verdict->suppressed).text);
    if (verdict->runtime.blocks)
        notice("not counted: %s that the C and C++ runtimes keep for themselves",
               words_amount(verdict->runtime).text);
    if (verdict->undecided.blocks)
        notice("not counted: %s of threads that may have been joined",
               words_amount(verdict->undecided).text);
}

/* Frees the reason. Scripts look for the words before it. */
static void doubt(struct verdict *verdict, char *reason)
{
    notice("leak check incomplete: %s", reason);
    free(reason);
    verdict->doubted = true;
}

static void doubt_marks(struct verdict *verdict)
{
    const struct aggregator *aggregator = verdict->aggregator;
    const unsigned switches =
        1U << MARK_START | 1U << MARK_STOP | 1U << MARK_PAUSE | 1U << MARK_RESUME;
    struct mark_list selected = aggregator_marks(aggregator, PERIOD_SELECTED);
    bool has_child = false;

    /* Stopped time is counted in whole epochs, and a switch can come within one. */
    array_each (noted, &selected)
        verdict->stopped |= switches >> noted->mark.kind & 1;
    if (verdict->stopped)
        doubt(verdict, text_copy("recording was stopped for a time, or never started; check a "
                                 "run that is recorded throughout"));
    if (verdict->request.pid)
        return;
    array_each (noted, &aggregator->marks)
        has_child |= noted->mark.kind == MARK_CHILD;
    if (has_child)
        doubt(verdict, text_copy("a child process was not traced; run each program under "
                                 "memtrace itself, or add --follow"));
    else if (aggregator->dropped_marks)
        doubt(verdict, text_copy("old marks were dropped, which may have told of an untraced "
                                 "child; record without --keep, and check with `memtrace report`"));
}

static void doubt_selection(struct verdict *verdict)
{
    struct profile_request request = verdict->request;
    struct profile profile;

    if (!request.focus && !request.thread && !request.scope)
        return;
    request.view = VIEW_ALLOC;
    profile_build(verdict->aggregator, &request, &profile);
    if (!profile.entries.count)
        doubt(verdict, text_copy("no stack that allocated matches --focus, --thread or --scope; "
                                 "see the names in --view alloc"));
    profile_free(&profile);
}

static void doubt_losses(struct verdict *verdict)
{
    const struct aggregator *aggregator = verdict->aggregator;

    for (int loss = 0; loss < LOSS_COUNT; loss++) {
        const char *remedy = loss == LOSS_LATE && aggregator->by_pid.count > 1
                                 ? "a child's first moments can be missed under --follow, so run "
                                   "each test program under memtrace itself"
                                 : loss_terms[loss].remedy;

        /* Mappings matter only to `doubt_threads`. */
        if (aggregator->losses[loss] && loss != LOSS_MAPPINGS)
            doubt(verdict,
                  text_format("%s; %s", words_loss(loss, aggregator->losses[loss]).text, remedy));
    }
}

static void doubt_threads(struct verdict *verdict, uint64_t limit)
{
    int64_t most = verdict->leaked.actual + verdict->undecided.actual;

    if (verdict->undecided.blocks && most > 0 && (uint64_t)most > limit)
        doubt(verdict, text_format("cannot tell whether threads were joined, since %s",
                                   verdict->aggregator->sampling.mappings
                                       ? "some mappings of --mmap were lost; record again"
                                       : "their stacks were not recorded; record with --mmap"));
}

static void doubt_deaths(struct verdict *verdict)
{
    const struct deaths *deaths = &verdict->aggregator->deaths;

    for (size_t i = 0; i < words_death_count(deaths); i++)
        doubt(verdict,
              text_format("%s; check a run that ends by itself", words_death(deaths, i).text));
}

static void doubt_recording(struct verdict *verdict, const struct recording_facts *facts)
{
    if (facts->base_epoch)
        doubt(verdict, text_copy("--keep dropped the start of the recording, which may have told "
                                 "of an untraced child or stopped time; record without it"));
    if (!facts->finished)
        doubt(verdict, text_copy("the recording is unfinished: memtrace is still writing it, or "
                                 "was cut short"));
}

static void tell_doubts(struct verdict *verdict, uint64_t limit)
{
    const struct aggregator *aggregator = verdict->aggregator;
    unsigned processes = verdict->counted + verdict->judged + verdict->too_short;

    if (!processes)
        doubt(verdict, text_copy("no heap was traced"));
    else if (verdict->untraced)
        doubt(verdict, text_format("the heaps of %u of %u processes were not traced; choose the "
                                   "others with --pid",
                                   verdict->untraced, processes + verdict->untraced));
    if (verdict->too_short)
        doubt(verdict,
              text_format(
                  "too short a time to tell for %u of %u processes; %s", verdict->too_short,
                  processes,
                  verdict->short_estimated
                      ? "use --heap exact"
                      : "launch the program, or trace it for longer or with a shorter --interval"));
    if (isinf(verdict->unseen))
        doubt(verdict, text_copy("the windows saw too few allocations; use --heap exact"));
    else if (verdict->unseen > (double)limit)
        doubt(verdict, text_format("estimates could hide a leak of about %s, which is above the "
                                   "limit; use --heap exact",
                                   words_rough_bytes(verdict->unseen).text));
    if (verdict->unexplained)
        doubt(verdict, text_format("RSS grows, and %s; see --view leaks",
                                   aggregator_is_incomplete(aggregator, METRIC_ALLOC)
                                       ? "that may be the calls that went unseen"
                                       : "the traced heap does not"));
    if (verdict->unattributed)
        doubt(verdict, text_copy("the heap grows, but no stack steadily enough; see --view live"));
    if (aggregator->sampling.min_size || aggregator->sampling.max_size)
        doubt(verdict, text_copy("--min-size or --max-size left out some requests"));
    if (aggregator->reset_epoch)
        doubt(verdict, text_copy("prof.reset dropped the blocks from before it"));
    if (aggregator->forgotten_until_ns && aggregator->all.processes > 1)
        doubt(verdict, text_copy("--keep forgets the processes that ended, and their leaks"));
    doubt_marks(verdict);
    doubt_selection(verdict);
    doubt_threads(verdict, limit);
    doubt_losses(verdict);
    doubt_deaths(verdict);
}

enum leak_outcome leaks_check(const struct aggregator *aggregator,
                              const struct profile_request *request, uint64_t limit,
                              const struct recording_facts *facts)
{
    struct verdict verdict = {.aggregator = aggregator, .request = *request};

    verdict.request.weight = WEIGHT_ACTUAL;
    verdict.request.suppressions = NULL;
    suppressor_init(&verdict.suppressor, request->suppressions, aggregator->catalog);
    kept_init(&verdict.kept, aggregator);
    table_each (slot, &aggregator->by_pid) {
        const struct process_totals *totals = table_value(&aggregator->by_pid, slot);

        if (request->pid && request->pid != totals->pid)
            continue;
        if (heap_modes_with(totals->over[PERIOD_RUN].modes, MODE_TRACES_HEAP))
            judge_process(&verdict, totals);
        else
            verdict.untraced++;
    }

    bool exceeds = verdict.leaked.actual > 0 && (uint64_t)verdict.leaked.actual > limit;
    if (facts)
        doubt_recording(&verdict, facts);
    tell_doubts(&verdict, limit);
    notice("leak check %s: %s %s; the limit is %s",
           exceeds           ? "failed"
           : verdict.doubted ? "inconclusive"
                             : "passed",
           words_amount(verdict.leaked).text,
           !exceeds && aggregator_is_incomplete(aggregator, METRIC_ALLOC)
               ? "seen to leak, but " CALLS_UNSEEN
               : "leaked",
           words_count(limit > INT64_MAX ? INT64_MAX : (int64_t)limit, "byte").text);
    if (exceeds)
        tell_leaks(&verdict);
    tell_basis(&verdict);
    array_free(&verdict.leaks);
    suppressor_free(&verdict.suppressor);
    kept_free(&verdict.kept);
    if (exceeds)
        return LEAKS_FAILED;
    return verdict.doubted ? LEAKS_INCONCLUSIVE : LEAKS_PASSED;
}

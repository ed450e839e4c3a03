#include "analysis/leak_check/leak_check.h"
#include "analysis/leak_check/runtime_blocks.h"
#include "analysis/leaks/child_growth.h"
#include "model/words.h"

#include <math.h>
#include <stdlib.h>

struct checker {
    const struct aggregator *aggregator;
    struct profile_request request;
    struct suppressor suppressor;
    struct runtime_blocks runtime_blocks;
    struct leak_check *result;
    unsigned counted; /* processes that were traced exactly from start to exit */
    unsigned too_short;
    unsigned untraced;    /* processes whose heap never was */
    bool short_estimated; /* one that is too short would have been counted, if traced exactly */
    double unseen;        /* the bytes that estimates could hide; INFINITY if they saw too little */
    bool stopped;
    bool unexplained;
    bool unattributed;
};

/* How large a leak the search of one process could have missed for want of samples. */
static double most_unseen(const struct aggregator *aggregator, const struct process_totals *totals,
                          const struct leak_search *search)
{
    double allocated = quantity_range(totals->over[PERIOD_SELECTED].allocated).high;
    double bytes = search->bytes;

    if (search->windowed)
        bytes = fmax(bytes, search->one_in > 0 ? allocated / search->one_in : INFINITY);
    /* What it held at its exit has leaked, however unsteadily it grew. */
    if (process_is_traced_for_life(aggregator, totals))
        bytes = fmax(bytes, quantity_range(totals_live(totals)).high);
    return bytes;
}

static void add_entry(struct checker *checker, const struct profile_entry *entry, bool at_exit)
{
    enum exemption exemption =
        at_exit ? runtime_blocks_exemption(&checker->runtime_blocks, entry->stack) : EXEMPTION_NONE;
    const struct stack *holder = entry->suspicion.holder;

    if (exemption == EXEMPTION_CERTAIN) {
        quantity_add(&checker->result->runtime, entry->amount, 1);
    } else if (suppressor_match(&checker->suppressor, entry->stack) ||
               (holder && suppressor_match(&checker->suppressor, holder))) {
        quantity_add(&checker->result->suppressed, entry->amount, 1);
    } else if (exemption == EXEMPTION_POSSIBLE) {
        quantity_add(&checker->result->undecided, entry->amount, 1);
    } else {
        quantity_add(&checker->result->leaked, entry->amount, 1);
        *array_add(&checker->result->leaks) = (struct leak){*entry, at_exit};
    }
}

static void judge_process(struct checker *checker, const struct process_totals *totals)
{
    struct profile_request request = checker->request;
    bool at_exit = process_is_counted_for_life(checker->aggregator, totals);
    struct profile profile;

    request.pid = totals->pid;
    request.view = at_exit ? VIEW_LIVE : VIEW_LEAKS;
    profile_build(checker->aggregator, &request, &profile);
    array_each (entry, &profile.entries) {
        /* In a scope, that view is of what its calls kept, whether it was freed later or not. */
        if (profile.has_freed_later)
            quantity_add(&entry->amount, entry->freed_later, -1);
        if ((entry->amount.blocks > 0 || entry->amount.actual > 0) && !entry->suspicion.was_freed)
            add_entry(checker, entry, at_exit);
    }
    if (at_exit) {
        checker->counted++;
    } else if (profile.search.judged) {
        checker->result->judged++;
        checker->unseen += most_unseen(checker->aggregator, totals, &profile.search);
    } else {
        checker->too_short++;
        checker->short_estimated |= process_is_traced_for_life(checker->aggregator, totals);
    }
    checker->stopped |= totals->over[PERIOD_SELECTED].stopped_ns > 0;
    checker->unexplained |= profile.search.unexplained_rate > 0;
    checker->unattributed |= !at_exit && profile.search.unattributed_rate > 0;
    profile_free(&profile);
}

static int largest_first(const void *left, const void *right)
{
    const struct profile_entry *one = left, *other = right;

    if (one->amount.actual != other->amount.actual)
        return one->amount.actual < other->amount.actual ? 1 : -1;
    return (one->stack->id > other->stack->id) - (one->stack->id < other->stack->id);
}

/* Takes over the reason. */
static void doubt(struct checker *checker, char *reason)
{
    *array_add(&checker->result->doubts) = reason;
}

static void doubt_marks(struct checker *checker)
{
    const struct aggregator *aggregator = checker->aggregator;
    const unsigned switches =
        1U << MARK_START | 1U << MARK_STOP | 1U << MARK_PAUSE | 1U << MARK_RESUME;
    struct mark_list selected = aggregator_marks(aggregator, PERIOD_SELECTED);
    bool has_child = child_growth_of(aggregator, 0).growing;

    /* Stopped time is counted in whole epochs, and a switch can come within one. */
    array_each (noted, &selected)
        checker->stopped |= switches >> noted->mark.kind & 1;
    if (checker->stopped)
        doubt(checker, text_copy("recording was stopped for a time, or never started; check a "
                                 "run that is recorded throughout"));
    if (checker->request.pid)
        return;
    array_each (noted, &aggregator->marks)
        has_child |= noted->mark.kind == MARK_CHILD;
    if (has_child)
        doubt(checker, text_copy("a child process was not traced; run each program under "
                                 "memtrace itself, or add --follow"));
    else if (aggregator->marks.dropped)
        doubt(checker, text_copy("old marks were dropped, which may have told of an untraced "
                                 "child; record without --keep, and check with `memtrace report`"));
}

static void doubt_selection(struct checker *checker)
{
    struct profile_request request = checker->request;
    struct profile profile;

    if (!request.focus && !request.thread && !request.scope)
        return;
    request.view = VIEW_ALLOC;
    profile_build(checker->aggregator, &request, &profile);
    if (!profile.entries.count)
        doubt(checker, text_copy("no stack that allocated matches --focus, --thread or --scope; "
                                 "see the names in --view alloc"));
    profile_free(&profile);
}

static void doubt_losses(struct checker *checker)
{
    const struct aggregator *aggregator = checker->aggregator;

    for (int loss = 0; loss < LOSS_COUNT; loss++) {
        const char *remedy = loss == LOSS_LATE && aggregator->by_pid.count > 1
                                 ? "a child's first moments can be missed under --follow, so run "
                                   "each test program under memtrace itself"
                                 : loss_terms[loss].remedy;

        /* Mappings matter only to `doubt_threads`. */
        if (aggregator->losses[loss] && loss != LOSS_MAPPINGS)
            doubt(checker,
                  text_format("%s; %s", words_loss(loss, aggregator->losses[loss]).text, remedy));
    }
}

static void doubt_threads(struct checker *checker, uint64_t limit)
{
    int64_t most = checker->result->leaked.actual + checker->result->undecided.actual;

    if (checker->result->undecided.blocks && most > 0 && (uint64_t)most > limit)
        doubt(checker, text_format("cannot tell whether threads were joined, since %s",
                                   checker->aggregator->sampling.mappings
                                       ? "some calls of mmap were missed; record again"
                                       : "their stacks were not recorded; record with --mmap"));
}

static void doubt_deaths(struct checker *checker)
{
    const struct deaths *deaths = &checker->aggregator->deaths;

    for (size_t i = 0; i < words_death_count(deaths); i++)
        doubt(checker,
              text_format("%s; check a run that ends by itself", words_death(deaths, i).text));
}

static void doubt_recording(struct checker *checker, const struct recording_facts *facts)
{
    if (facts->base_epoch)
        doubt(checker, text_copy("--keep dropped the start of the recording, which may have told "
                                 "of an untraced child or stopped time; record without it"));
    if (!facts->finished)
        doubt(checker, text_copy("the recording is unfinished: memtrace is still writing it, or "
                                 "was cut short"));
}

static void add_doubts(struct checker *checker, uint64_t limit)
{
    const struct aggregator *aggregator = checker->aggregator;
    unsigned processes = checker->counted + checker->result->judged + checker->too_short;

    if (!processes)
        doubt(checker, text_copy("no heap was traced"));
    else if (checker->untraced)
        doubt(checker, text_format("the heaps of %u of %u processes were not traced; choose the "
                                   "others with --pid",
                                   checker->untraced, processes + checker->untraced));
    if (checker->too_short)
        doubt(checker,
              text_format(
                  "too short a time to tell for %u of %u processes; %s", checker->too_short,
                  processes,
                  checker->short_estimated
                      ? "use --heap exact"
                      : "launch the program, or trace it for longer or with a shorter --interval"));
    if (isinf(checker->unseen))
        doubt(checker, text_copy("the windows saw too few allocations; use --heap exact"));
    else if (checker->unseen > (double)limit)
        doubt(checker, text_format("estimates could hide a leak of about %s, which is above the "
                                   "limit; use --heap exact",
                                   words_rough_bytes(checker->unseen).text));
    if (checker->unexplained)
        doubt(checker, text_format("RSS grows, and %s; the diagnosis says what is known",
                                   aggregator_is_incomplete(aggregator, METRIC_ALLOC)
                                       ? "that may be the calls that went unseen"
                                       : "the traced heap does not"));
    if (checker->unattributed)
        doubt(checker, text_copy("the heap grows, but no stack steadily enough; trace for longer"));
    if (aggregator->sampling.min_size || aggregator->sampling.max_size)
        doubt(checker, text_copy("--min-size or --max-size left out some requests"));
    if (aggregator->reset_epoch)
        doubt(checker, text_copy("prof.reset dropped the blocks from before it"));
    if (aggregator->forgotten_until_ns && aggregator->all.processes > 1)
        doubt(checker, text_copy("--keep forgets the processes that ended, and their leaks"));
    doubt_marks(checker);
    doubt_selection(checker);
    doubt_threads(checker, limit);
    doubt_losses(checker);
    doubt_deaths(checker);
}

void leak_check_run(const struct aggregator *aggregator, const struct profile_request *request,
                    uint64_t limit, const struct recording_facts *facts, struct leak_check *out)
{
    struct checker checker = {.aggregator = aggregator, .request = *request, .result = out};

    *out = (struct leak_check){0};
    checker.request.weight = WEIGHT_ACTUAL;
    checker.request.suppressions = NULL;
    suppressor_init(&checker.suppressor, request->suppressions, aggregator->catalog);
    runtime_blocks_init(&checker.runtime_blocks, aggregator);
    table_each (slot, &aggregator->by_pid) {
        const struct process_totals *totals = table_value(&aggregator->by_pid, slot);

        if (request->pid && request->pid != totals->pid)
            continue;
        if (heap_modes_with(totals->over[PERIOD_RUN].modes, MODE_TRACES_HEAP))
            judge_process(&checker, totals);
        else
            checker.untraced++;
    }
    if (out->leaks.count)
        qsort(out->leaks.items, out->leaks.count, sizeof(struct leak), largest_first);
    if (facts)
        doubt_recording(&checker, facts);
    add_doubts(&checker, limit);
    if (out->leaked.actual > 0 && (uint64_t)out->leaked.actual > limit)
        out->outcome = LEAKS_FAILED;
    else
        out->outcome = out->doubts.count ? LEAKS_INCONCLUSIVE : LEAKS_PASSED;
    suppressor_free(&checker.suppressor);
    runtime_blocks_free(&checker.runtime_blocks);
}

void leak_check_free(struct leak_check *check)
{
    array_each (reason, &check->doubts)
        free(*reason);
    array_free(&check->doubts);
    array_free(&check->leaks);
}

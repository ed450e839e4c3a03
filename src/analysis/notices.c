#include "analysis/notices.h"
#include "model/words.h"

#include <string.h>

static void add_heap(struct notices *out, const struct aggregator *aggregator, enum period period)
{
    const struct sampling *sampling = &aggregator->sampling;

    if (aggregator->attached)
        notices_add(out, NOTICE_ATTACHED, NULL, "blocks from before the trace are in RSS only%s",
                    scans_depths(&aggregator->scans) >> SCAN_CENSUS ? ", and in what scans found"
                                                                    : "");
    if (figures_have_windows(&aggregator->all.over[period]))
        notices_add(out, NOTICE_WINDOWS, NULL,
                    "the heap was traced in windows, which give no peak and no frees (--heap exact "
                    "does); live blocks are those that pass checks");
    if (totals_is_unmeasured(&aggregator->all))
        notices_add(out, NOTICE_UNMEASURED, NULL,
                    "the live heap is not measured yet, since no window has ended");
    if (sampling->min_size)
        notices_add(out, NOTICE_SIZE_LIMIT, NULL, "requests below %s are left out (--min-size)",
                    words_bytes((double)sampling->min_size).text);
    if (sampling->max_size)
        notices_add(out, NOTICE_SIZE_LIMIT, NULL, "requests above %s are left out (--max-size)",
                    words_bytes((double)sampling->max_size).text);
    if (aggregator->inexact)
        notices_add(out, NOTICE_INEXACT, NULL, "requested sizes stand in for some actual sizes");
}

static void add_missing_frames(struct notices *out, const struct catalog *catalog)
{
    struct table told = TABLE_OF(bool);

    table_each (slot, &catalog->processes) {
        const struct process_definition *process = table_value(&catalog->processes, slot);
        const char *text = process->missing_frames;
        bool *was_told = table_put(&told, hash_bytes(text, strlen(text), 0));

        if (*text && !*was_told)
            notices_add(out, NOTICE_RUNTIME, NULL, "%s", text);
        *was_told = true;
    }
    table_free(&told);
}

void notices_add_run(struct notices *out, const struct aggregator *aggregator, enum period period,
                     bool of_heap)
{
    uint64_t stopped_ns = aggregator->all.over[period].stopped_ns;

    if (stopped_ns)
        notices_add(out, NOTICE_STOPPED, NULL,
                    "recording was stopped for %s of this time, which rates leave out",
                    words_duration(stopped_ns).text);
    if (aggregator->reset_epoch && aggregator->reset_epoch + 1 == aggregator->filter.epochs.first &&
        period == PERIOD_SELECTED)
        notices_add(out, NOTICE_RESET, NULL, "the figures start at the last prof.reset");
    if (aggregator->forgotten_until_ns && period != PERIOD_INTERVAL)
        notices_add(out, NOTICE_TRIMMED, NULL,
                    "--keep: stacks that were last seen before %s may be in the totals only",
                    words_duration(aggregator->forgotten_until_ns).text);
    if (of_heap)
        add_heap(out, aggregator, period);
    add_missing_frames(out, aggregator->catalog);
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (aggregator->losses[loss])
            notices_add(out, NOTICE_LOST, loss_terms[loss].remedy, "%s",
                        words_loss(loss, aggregator->losses[loss]).text);
    for (size_t i = 0; i < words_death_count(&aggregator->deaths); i++)
        notices_add(out, NOTICE_KILLED, NULL, "%s", words_death(&aggregator->deaths, i).text);
}

void notices_add_selection(struct notices *out, const struct report_input *input)
{
    const struct selection *selection = input->selection;
    const struct noted_mark *snapshot = aggregator_snapshot(input->aggregator, selection->snapshot);

    if (snapshot && snapshot->mark.merged)
        notices_add(
            out, NOTICE_MERGED, NULL,
            "the snapshot is merged: there was no room for a cut, so it holds later calls too");
    if (snapshot && snapshot->estimate)
        notices_add(out, NOTICE_ESTIMATED_SNAPSHOT, "--heap exact gives exact ones",
                    "the snapshot is an estimate");
    if (!input->facts.finished)
        notices_add(out, NOTICE_UNFINISHED, NULL,
                    "the recording is unfinished: memtrace is still writing it, or was cut short");
    if (input->facts.base_epoch)
        notices_add(out, NOTICE_TRIMMED, NULL,
                    "--keep has dropped the earlier time; what was still live from it counts");
    if (selection->thread)
        notices_add(out, NOTICE_FILTER, NULL,
                    "only stacks of thread %s; the totals of a process are of all its threads",
                    selection->thread);
    if (selection->older_ns)
        notices_add(out, NOTICE_FILTER, NULL,
                    "only blocks from the epochs that ended at least %s before the end",
                    words_duration(selection->older_ns).text);
    if (selection->focus)
        notices_add(out, NOTICE_FILTER, NULL, "only stacks with a function that matches %s",
                    selection->focus);
    if (selection->scope)
        notices_add(out, NOTICE_FILTER, NULL, "only stacks in the scope %s", selection->scope);
}

static void add_verdict(struct notices *out, const struct profile *profile)
{
    const char *more = "`memtrace report --view leaks` says what could have been seen";

    if (profile_lacks_verdict(profile))
        notices_add(out, NOTICE_NO_VERDICT, more,
                    "no verdict on leaks%s: too little was recorded to tell",
                    profile->search.judged ? " for some processes" : "");
    else if (!profile->entries.count && profile->incomplete)
        notices_add(out, NOTICE_NO_VERDICT, more, "no verdict on leaks, since " CALLS_UNSEEN);
    else if (!profile->entries.count && !profile->search.judged)
        notices_add(out, NOTICE_NO_VERDICT, more, "no verdict on leaks");
    else if (!profile->entries.count)
        notices_add(out, NOTICE_NO_SUSPECT, more, "no leak suspect");
}

static void add_scan_time(struct notices *out, const struct profile *profile,
                          const struct aggregator *aggregator, const struct scan_total *total)
{
    struct scan_total last;

    scans_total(&aggregator->scans, profile->request.pid, SCAN_PROC, &last);

    const char *why = last.latest_ns > total->latest_ns ? "; later ones did not get as far" : "";
    /* A scan that keeps to a budget can take long, and its census is from its start. */
    bool is_slow = total->processes == 1 && total->summary.duration_ns >= NS_PER_S;
    if (total->oldest_ns == total->latest_ns)
        notices_add(out, NOTICE_SCAN_TIME, NULL,
                    "the figures are from the scan that ended at %s%s%s%s",
                    words_duration(total->latest_ns).text, is_slow ? " and took " : "",
                    is_slow ? words_duration(total->summary.duration_ns).text : "", why);
    else
        notices_add(out, NOTICE_SCAN_TIME, NULL, "the figures are from scans between %s and %s%s",
                    words_duration(total->oldest_ns).text, words_duration(total->latest_ns).text,
                    why);
    scan_summary_clear(&last.summary);
}

/* Where a pid has no scan that is deep enough, the notes of its last one say why. */
static void add_reasons(struct notices *out, const struct profile *profile,
                        const struct table *scans)
{
    struct scan_summary reasons = {0};

    table_each (slot, scans) {
        int32_t pid = (int32_t)table_key(scans, slot);
        const struct kept_scan *kept =
            scans_last(scans, pid, views[profile->request.view].scan_depth);

        if (!profile->request.pid || profile->request.pid == pid)
            scan_summary_add(&reasons,
                             &(kept ? kept : scans_last(scans, pid, SCAN_PROC))->scan.summary);
    }

    /* A doubt bears on what counts as lost, and so on what is left for the holders. */
    bool doubts =
        profile->request.view != VIEW_HEAP && reasons.certainly_lost.blocks < reasons.lost.blocks;
    array_each (note, &reasons.notes)
        if (note->kind == SCAN_NOTE_GAP)
            notices_add(out, NOTICE_SCAN_GAP, NULL, "%s", note->text);
        else if (note->kind == SCAN_NOTE_DOUBT && doubts)
            notices_add(out, NOTICE_SCAN_DOUBT, NULL,
                        "some blocks that count as lost may be alive: %s", note->text);
    scan_summary_clear(&reasons);
}

static void add_scan(struct notices *out, const struct profile *profile,
                     const struct aggregator *aggregator)
{
    const struct profile_request *request = &profile->request;
    enum scan_depth depth = views[request->view].scan_depth;
    size_t pids = request->pid ? 1 : aggregator->by_pid.count;
    struct scan_total total;

    if (scans_total(&aggregator->scans, request->pid, depth, &total) &&
        !aggregator->sampling.only_scans)
        add_scan_time(out, profile, aggregator, &total);
    if (total.processes < pids)
        notices_add(out, NOTICE_UNSCANNED, NULL, "no scan %s of %s",
                    depth == SCAN_WHOLE ? "followed the pointers" : "walked the heap",
                    pids == 1
                        ? "the process"
                        : words_of("%zu of the %zu processes", pids - total.processes, pids).text);
    add_reasons(out, profile, &aggregator->scans);
    if (profile->scanned.is_inferred)
        notices_add(out, NOTICE_INFERRED, NULL,
                    "a stack under " INFERRED_FRAME " is that of traced blocks with the same size, "
                    "shape and holder");
    if (request->weight == WEIGHT_REQUESTED)
        notices_add(out, NOTICE_ACTUAL_ONLY, NULL,
                    "a scan knows no requested sizes, so these are actual");
    scan_summary_clear(&total.summary);
}

void notices_add_profile(struct notices *out, const struct report_input *input)
{
    const struct profile *profile = input->profile;
    const struct metric_definition *metric = &metrics[profile->metric];

    if (profile->suppressed_stacks)
        notices_add(out, NOTICE_SUPPRESSED, NULL, "%s from %s",
                    words_quantity(profile->suppressed, profile->suppressed.actual).text,
                    words_count((int64_t)profile->suppressed_stacks, "stack").text);
    if (profile->estimate && metric->is_time)
        notices_add(out, NOTICE_SAMPLED_TIME, NULL, "time on the CPU is sampled");
    else if (profile->estimate)
        notices_add(out, NOTICE_ESTIMATES, "`memtrace report` marks which",
                    "not every figure is an exact count");
    if (profile->estimate && !metric->is_activity && !profile->total.samples &&
        !figures_are_estimates(&input->aggregator->all.over[PERIOD_SELECTED]))
        notices_add(out, NOTICE_SPLIT_COHORT, NULL,
                    "\"about\" marks an estimate: the selection cuts through old blocks that were "
                    "counted together");
    if (profile_has_only_shares(profile))
        notices_add(out, NOTICE_SHARES_ONLY, NULL,
                    "windows give only the shares of these stacks: do not rely on the sizes");
    if (profile->request.view == VIEW_LEAKS)
        add_verdict(out, profile);
    if (view_is_of_scan(profile->request.view))
        add_scan(out, profile, input->aggregator);
}

void notices_add_all(struct notices *out, const struct report_input *input, enum period period)
{
    notices_add_selection(out, input);
    notices_add_profile(out, input);
    notices_add_run(out, input->aggregator, period, metrics[input->profile->metric].is_heap);
}

void notices_add_for_profiler(struct notices *out, struct report_input input, bool estimate)
{
    struct profile shown = *input.profile;

    shown.estimate = estimate;
    input.profile = &shown;
    notices_add_all(out, &input, PERIOD_SELECTED);
    /* The profile's own total says nothing of the other columns. */
    const struct process_totals *all = &input.aggregator->all;
    if (metrics[shown.metric].is_heap && !quantity_is_vague(shown.total) &&
        (quantity_is_vague(all->over[PERIOD_SELECTED].allocated) ||
         quantity_is_vague(totals_live(all))))
        notices_add(out, NOTICE_SHARES_ONLY, NULL,
                    "windows give the shares of stacks, but only a range for their sizes");
}

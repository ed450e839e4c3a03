/* Stacks with the same innermost calls are judged as one. Any allocator's wrapper makes such a
 * group, so one counts only if it is a good part of a notable growth of memory. */
#include "analysis/leaks/traced/groups.h"
#include "analysis/leaks/traced/candidate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define COMPARED_CALLS 24

struct member {
    struct candidate *candidate;
    struct seen_amount gain;
    uint32_t calls[COMPARED_CALLS]; /* hashes, innermost first; 0 past the root */
};

/* Members that lie side by side. */
struct run {
    struct member *first;
    struct member *end;
};

static struct member member_of(const struct leak_analysis *analysis, struct candidate *candidate,
                               struct calls *calls)
{
    struct member member = {.candidate = candidate, .gain = candidate_gain(analysis, candidate)};

    if (member.gain.bytes <= 0 || member.gain.seen <= 0)
        member.gain = (struct seen_amount){0};
    catalog_calls(analysis->aggregator->catalog, candidate->entry->stack, calls);
    for (size_t i = 0; i < calls->list.count && i < COMPARED_CALLS; i++)
        member.calls[i] =
            (uint32_t)hash_bytes(&calls->list.items[i].source, sizeof(struct source_line), 0) | 1;
    return member;
}

static int by_calls(const void *left, const void *right)
{
    const struct member *one = left, *other = right;

    return memcmp(one->calls, other->calls, sizeof(one->calls));
}

static struct seen_amount gain_of(struct run run)
{
    struct seen_amount gain = {0};

    for (const struct member *member = run.first; member < run.end; member++)
        seen_amount_add(&gain, member->gain, 1);
    return gain;
}

/* The members from `first` on that have its call at `depth`. */
static struct run run_from(struct member *first, const struct member *end, size_t depth)
{
    struct run run = {first, first};

    while (run.end < end && run.end->calls[depth] == first->calls[depth])
        run.end++;
    return run;
}

/* The most that those behind one call at `depth` have gained. */
static double most_behind_one_call(struct run run, size_t depth)
{
    double most = 0;

    for (struct run part = {.end = run.first}; part.end < run.end && depth < COMPARED_CALLS;) {
        part = run_from(part.end, run.end, depth);
        most = fmax(most, part.first->calls[depth] ? gain_of(part).seen : 0);
    }
    return most;
}

static void add_member(struct candidate *group, const struct candidate *member)
{
    history_add(&group->history, &member->history);
    quantity_add(&group->entry->amount, member->entry->amount, 1);
    quantity_add(&group->held, member->held, 1);
    quantity_add(&group->later, member->later, 1);
    for (size_t i = 0; i < EVIDENCE_COUNT; i++)
        group->by_evidence[i] += member->by_evidence[i];
}

/* If the members are a suspect together, each that has gained becomes one, with its share. */
static bool judge_together(struct leak_analysis *analysis, struct run run, size_t depth,
                           struct seen_amount gain)
{
    struct profile_entry entry = {0};
    struct candidate group = {.entry = &entry};

    for (const struct member *member = run.first; member < run.end; member++)
        add_member(&group, member->candidate);
    candidate_judge(analysis, &group);

    const struct suspicion *whole = &entry.suspicion;
    if (!whole->evidence || whole->evidence == EVIDENCE_WEAK || whole->was_freed ||
        whole->range.high < NOTABLE_SHARE * analysis->memory.resident)
        return false;
    candidate_find_ages(analysis, &group);
    entry.suspicion.group =
        (struct leak_group){.number = ++analysis->groups, .shared_calls = (uint32_t)depth};
    for (const struct member *member = run.first; member < run.end; member++) {
        struct suspicion *own = &member->candidate->entry->suspicion;
        double share = member->gain.bytes / gain.bytes;

        if (share <= 0)
            continue;
        member->candidate->later_blocks = share * group.later_blocks;
        *own = *whole;
        own->rate *= share;
        own->range = (struct range){share * whole->range.low, share * whole->range.high};
    }
    return true;
}

/* The members share `depth` calls. Returns whether it found a group among them. */
/* NOLINTNEXTLINE(misc-no-recursion): at most COMPARED_CALLS deep */
static bool search(struct leak_analysis *analysis, struct run run, size_t depth)
{
    struct seen_amount gain = gain_of(run);
    bool found = false;

    if (run.end - run.first < 2 || gain.seen < FEWEST_SEEN)
        return false;

    double most = most_behind_one_call(run, depth);
    if (depth && most < MOST_OF_IT * gain.seen && judge_together(analysis, run, depth, gain))
        return true;
    for (struct run part = {.end = run.first}; part.end < run.end && depth < COMPARED_CALLS;) {
        part = run_from(part.end, run.end, depth);
        found |= part.first->calls[depth] && search(analysis, part, depth + 1);
    }
    return found || (depth && most >= MOST_OF_IT * gain.seen && most < gain.seen &&
                     judge_together(analysis, run, depth, gain));
}

void groups_judge(struct leak_analysis *analysis)
{
    if (analysis->memory.resident * analysis->later_seconds < GROWTH_STEP)
        return;

    struct member *members = memory_new(analysis->candidates.count + 1, sizeof(*members));
    struct run all = {members, members};
    struct calls calls = {0};
    array_each (candidate, &analysis->candidates)
        if (!candidate->entry->suspicion.evidence)
            *all.end++ = member_of(analysis, candidate, &calls);
    qsort(members, (size_t)(all.end - members), sizeof(*members), by_calls);
    search(analysis, all, 0);
    array_free(&calls.list);
    free(members);
}

void groups_total(struct leak_analysis *analysis)
{
    struct table totals = TABLE_OF(struct leak_group);

    array_each (candidate, &analysis->candidates) {
        const struct suspicion *own = &candidate->entry->suspicion;
        struct leak_group *total = own->group.number ? table_put(&totals, own->group.number) : NULL;

        if (total)
            *total = (struct leak_group){
                .number = own->group.number,
                .stacks = total->stacks + 1,
                .shared_calls = own->group.shared_calls,
                .rate = total->rate + own->rate,
                .range = {total->range.low + own->range.low, total->range.high + own->range.high},
            };
    }
    array_each (candidate, &analysis->candidates) {
        struct suspicion *own = &candidate->entry->suspicion;

        if (!own->group.number)
            continue;
        own->group = *(const struct leak_group *)table_find(&totals, own->group.number);
        if (heap_mode_has(analysis->mode, MODE_USES_WINDOWS))
            own->group.range.high = fmax(
                fmin(own->group.range.high, leak_analysis_growth_limit(analysis)), own->group.rate);
        /* A few samples say next to nothing of one stack's part. */
        if (heap_mode_has(analysis->mode, MODE_ESTIMATES))
            own->range = (struct range){0, own->group.range.high};
    }
    table_free(&totals);
}

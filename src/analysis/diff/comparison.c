#include "analysis/diff/comparison.h"
#include "analysis/diff/frame_match.h"
#include "analysis/labels.h"
#include "model/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Sides whose lengths differ by more than this factor get a warning. */
#define SIMILAR_LENGTH 1.1

struct matcher {
    struct comparison *comparison;
    enum side side;
    bool by_process;
    struct table builds[SIDE_COUNT]; /* hashes of the modules' build ids */
    struct table renamed;            /* of this side: a name's number to the frame's name */
    struct table indexes;            /* hash of a change's frames to 1 plus its index */
    struct calls calls;
    ARRAY(struct flame_frame) frames;
};

static const struct catalog *catalog_of(const struct comparison *comparison, enum side side)
{
    return comparison->answers[side].profile->catalog;
}

/* ---- Builds and processes ---- */

static uint64_t build_of(const struct catalog_module *module)
{
    const char *text = *module->build_id ? module->build_id : module->path;

    return hash_bytes(text, strlen(text), 0);
}

static void note_builds(struct matcher *matcher)
{
    struct comparison *comparison = matcher->comparison;
    bool lacks[SIDE_COUNT] = {false, false};

    for (int side = OLD; side < SIDE_COUNT; side++) {
        const struct table *modules = &catalog_of(comparison, side)->modules;

        matcher->builds[side] = TABLE_OF(bool);
        table_each (slot, modules)
            table_put(&matcher->builds[side], build_of(table_value(modules, slot)));
    }
    for (int side = OLD; side < SIDE_COUNT; side++)
        table_each (slot, &matcher->builds[side])
            lacks[!side] |=
                !table_find(&matcher->builds[!side], table_key(&matcher->builds[side], slot));
    comparison->other_build = lacks[OLD] && lacks[NEW];
}

/* One program is compared with one program, whatever the two are called. */
static bool has_several_programs(const struct profile *profile)
{
    const char *first = NULL;

    array_each (entry, &profile->entries) {
        const char *name = catalog_process(profile->catalog, entry->stack->process)->name;

        if (first && strcmp(first, name))
            return true;
        first = name;
    }
    return false;
}

/* ---- Frames ---- */

static const char *shared_name(struct matcher *matcher, const char *name)
{
    struct catalog *names = &matcher->comparison->names;

    return catalog_name(names, catalog_add_name(names, name));
}

static void add_frame(struct matcher *matcher, const char *name, enum flame_kind kind)
{
    *array_add(&matcher->frames) = (struct flame_frame){shared_name(matcher, name), kind};
}

static void add_call(struct matcher *matcher, const struct call *call)
{
    const struct catalog *catalog = catalog_of(matcher->comparison, matcher->side);
    const struct catalog_module *module = catalog_module_of(catalog, call);
    bool is_address = !catalog->locations.items[call->location - 1].named;
    /* An address means the same only in the same build. */
    bool vague =
        is_address && !(module && table_find(&matcher->builds[!matcher->side], build_of(module)));
    const char **name = table_put(&matcher->renamed, (uint64_t)vague << 32 | call->source.function);
    enum flame_kind kind = flame_kind_of(catalog, call);

    if (!*name) {
        const char *own = catalog_name(catalog, call->source.function);
        char *text = vague ? name_without_address(own) : name_without_tier(own);

        *name = shared_name(matcher, text);
        free(text);
    }
    /* How many such frames come in a row depends on what was inlined. */
    if (!vague || !matcher->frames.count ||
        matcher->frames.items[matcher->frames.count - 1].name != *name)
        *array_add(&matcher->frames) =
            (struct flame_frame){*name, kind == FLAME_INLINED ? FLAME_FUNCTION : kind};
}

/* Returns how many of the frames are labels. They leave out ids, which differ from run to run. */
static size_t read_frames(struct matcher *matcher, const struct profile_entry *entry)
{
    const struct profile *profile = matcher->comparison->answers[matcher->side].profile;
    const struct catalog *catalog = profile->catalog;
    const struct stack *stack = entry->stack;

    matcher->frames.count = 0;
    if (matcher->by_process)
        add_frame(matcher, catalog_process(catalog, stack->process)->name, FLAME_LABEL);
    if (profile->split_threads && stack->thread) {
        char *label = text_format("[thread %s]", catalog_thread_name(catalog, stack));

        add_frame(matcher, label, FLAME_LABEL);
        free(label);
    }

    size_t labels = matcher->frames.count;
    catalog_calls(catalog, stack, &matcher->calls);
    if (label_of_root(stack))
        add_frame(matcher, label_of_root(stack), flame_kind_of_root(stack));
    for (size_t i = matcher->calls.list.count; i-- > 0;)
        add_call(matcher, &matcher->calls.list.items[i]);
    if (entry->off_cpu)
        add_frame(matcher, OFF_CPU_FRAME, FLAME_MARK);
    return labels;
}

/* ---- Changes ---- */

static bool has_frames(const struct change *change, const struct flame_frame *frames, size_t depth)
{
    for (size_t i = 0; change->depth == depth && i < depth; i++)
        if (change->frames[i].name != frames[i].name)
            return false;
    return change->depth == depth;
}

static struct change *change_of(struct matcher *matcher, const struct profile_entry *entry)
{
    struct comparison *comparison = matcher->comparison;
    size_t labels = read_frames(matcher, entry), depth = matcher->frames.count;
    const struct flame_frame *frames = matcher->frames.items;
    uint64_t key = 0;

    for (size_t i = 0; i < depth; i++)
        key = hash_bytes(&frames[i].name, sizeof(frames[i].name), key);
    for (;; key++) {
        size_t *index = table_put(&matcher->indexes, key);

        if (!*index) {
            *array_add(&comparison->changes.list) =
                (struct change){.frames = memory_copy(frames, depth * sizeof(*frames)),
                                .depth = depth,
                                .labels = labels,
                                .example = entry,
                                .example_side = matcher->side};
            *index = comparison->changes.list.count;
        }
        if (has_frames(&comparison->changes.list.items[*index - 1], frames, depth))
            return &comparison->changes.list.items[*index - 1];
    }
}

static void add_side(struct matcher *matcher, enum side side)
{
    struct comparison *comparison = matcher->comparison;
    const struct profile *profile = comparison->answers[side].profile;

    matcher->side = side;
    array_each (entry, &profile->entries) {
        if (entry->value <= 0)
            continue;

        struct change *change = change_of(matcher, entry);
        quantity_add(&change->sides.amounts[side], entry->amount, 1);
        change->estimates[side] |= entry->estimate;
    }
    comparison->totals.amounts[side] = profile->total;
    table_free(&matcher->renamed);
}

static void measure_changes(struct comparison *comparison)
{
    array_each (change, &comparison->changes.list)
        change->difference = difference_of(comparison->answers, &change->sides, change->estimates);
}

/* A difference that is certain comes before any that may be none. */
static int largest_first(const void *left, const void *right)
{
    const struct change *one = left, *other = right;
    int64_t ours = llabs(one->difference.delta), theirs = llabs(other->difference.delta);

    if (one->difference.within_range != other->difference.within_range)
        return one->difference.within_range ? 1 : -1;
    if (ours != theirs)
        return ours < theirs ? 1 : -1;
    for (size_t i = 0; i < one->depth && i < other->depth; i++)
        if (one->frames[i].name != other->frames[i].name)
            return strcmp(one->frames[i].name, other->frames[i].name);
    return (one->depth > other->depth) - (one->depth < other->depth);
}

/* ---- Caveats ---- */

/* Takes over `text`. */
static void add_caveat(struct comparison *comparison, bool warning, char *text)
{
    *array_add(&comparison->caveats) = (struct caveat){text_printable(text), warning};
    free(text);
}

static void add_side_caveats(struct comparison *comparison, enum side side)
{
    const struct answer *answer = &comparison->answers[side];
    const char *name = side == OLD ? "old" : "new";
    uint32_t number = answer->selection->snapshot;
    const struct noted_mark *snapshot =
        number ? aggregator_snapshot(answer->aggregator, number) : NULL;

    if (snapshot && snapshot->mark.merged)
        add_caveat(comparison, true, text_format("On the %s side, " SNAPSHOT_IS_MERGED ".", name));
    if (profile_lacks_verdict(answer->profile))
        add_caveat(
            comparison, true,
            text_format("On the %s side, too little was recorded to tell what leaks.", name));
    if (answer->aggregator->all.over[PERIOD_SELECTED].stopped_ns)
        add_caveat(
            comparison, true,
            text_format(
                "On the %s side, recording was stopped for %s.", name,
                words_duration(answer->aggregator->all.over[PERIOD_SELECTED].stopped_ns).text));
    if (!answer->facts.finished)
        add_caveat(comparison, true, text_format("The %s recording is unfinished.", name));
    if (metrics[answer->profile->metric].is_heap && quantity_is_vague(answer->profile->total))
        add_caveat(comparison, true,
                   text_format("On the %s side, windows give the shares but not the sizes.", name));
    if (answer->profile->suppressed_stacks)
        add_caveat(
            comparison, false,
            text_format("Suppressed on the %s side: %s.", name,
                        words_count((int64_t)answer->profile->suppressed_stacks, "stack").text));
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (answer->aggregator->losses[loss])
            add_caveat(comparison, true,
                       text_format("Lost on the %s side: %s; %s", name,
                                   words_loss(loss, answer->aggregator->losses[loss]).text,
                                   loss_terms[loss].remedy));
    for (size_t i = 0; i < words_death_count(&answer->aggregator->deaths); i++)
        add_caveat(comparison, true,
                   text_format("On the %s side, %s.", name,
                               words_death(&answer->aggregator->deaths, i).text));
}

static void add_unfair_caveats(struct comparison *comparison)
{
    const struct aggregator *old = comparison->answers[OLD].aggregator;
    const struct aggregator *new = comparison->answers[NEW].aggregator;
    const struct answer *answer = &comparison->answers[NEW];
    double before =
        figures_recorded_seconds(&old->all.over[PERIOD_SELECTED], old->spans[PERIOD_SELECTED]);
    double after =
        figures_recorded_seconds(&new->all.over[PERIOD_SELECTED], new->spans[PERIOD_SELECTED]);
    bool heap = metrics[answer->profile->metric].is_heap;

    if (!views[answer->selection->view].at_a_moment &&
        fmax(before, after) > SIMILAR_LENGTH * fmin(before, after))
        add_caveat(comparison, false,
                   text_copy("The sides differ in length, and this view adds up over time."));
    if (heap && old->attached != new->attached)
        add_caveat(comparison, true,
                   text_format("Only the %s side has the blocks from the program's start.",
                               old->attached ? "new" : "old"));
    if (heap && (old->sampling.min_size != new->sampling.min_size ||
                 old->sampling.max_size != new->sampling.max_size))
        add_caveat(comparison, true, text_copy("The sides have different size limits."));
    if (heap && answer->profile->weight == WEIGHT_ACTUAL && (old->inexact || new->inexact))
        add_caveat(comparison, false, text_copy("Requested sizes stand in for some actual sizes."));
}

static void add_caveats(struct comparison *comparison)
{
    const struct selection *selection = comparison->answers[NEW].selection;
    int64_t loose = 0;

    array_each (change, &comparison->changes.list)
        loose += change->loose;
    if (selection->focus)
        add_caveat(comparison, false,
                   text_format("Only stacks with a function that matches %s", selection->focus));
    if (selection->thread)
        add_caveat(comparison, false, text_format("Only the thread %s", selection->thread));
    if (selection->scope)
        add_caveat(comparison, false, text_format("Only the scope %s", selection->scope));
    if (selection->older_ns)
        add_caveat(
            comparison, false,
            text_format("Only blocks at least %s old", words_duration(selection->older_ns).text));
    if (loose)
        add_caveat(
            comparison, false,
            text_format("Matched loosely, since the builds name or inline calls differently: %s.",
                        words_count(loose, "stack").text));
    add_unfair_caveats(comparison);
    add_side_caveats(comparison, OLD);
    add_side_caveats(comparison, NEW);
}

void comparison_make(struct comparison *comparison)
{
    const struct profile *old = comparison->answers[OLD].profile;
    const struct profile *new = comparison->answers[NEW].profile;
    struct matcher matcher = {.comparison = comparison,
                              .by_process = has_several_programs(old) || has_several_programs(new),
                              .renamed = TABLE_OF(const char *),
                              .indexes = TABLE_OF(size_t)};

    catalog_init(&comparison->names);
    note_builds(&matcher);
    add_side(&matcher, NEW);
    add_side(&matcher, OLD);
    measure_changes(comparison);
    if (comparison->other_build) {
        changes_pair_loosely(&comparison->changes, comparison->answers);
        measure_changes(comparison);
    }
    if (comparison->changes.list.count)
        qsort(comparison->changes.list.items, comparison->changes.list.count,
              sizeof(*comparison->changes.list.items), largest_first);
    comparison->total = difference_of(comparison->answers, &comparison->totals,
                                      (const bool[]){old->estimate, new->estimate});
    add_caveats(comparison);

    table_free(&matcher.builds[OLD]);
    table_free(&matcher.builds[NEW]);
    table_free(&matcher.indexes);
    array_free(&matcher.calls.list);
    array_free(&matcher.frames);
}

void comparison_free(struct comparison *comparison)
{
    array_each (change, &comparison->changes.list)
        free(change->frames);
    array_each (caveat, &comparison->caveats)
        free(caveat->text);
    array_free(&comparison->changes.list);
    array_free(&comparison->caveats);
    catalog_free(&comparison->names);
}

#include "analysis/diff/comparison.h"
#include "analysis/diff/frame_match.h"
#include "analysis/labels.h"
#include "base/units.h"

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
    return comparison->inputs[side].profile->catalog;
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
    const struct profile *profile = matcher->comparison->inputs[matcher->side].profile;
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
    for (size_t i = matcher->calls.list.count; i-- > 0;) {
        const struct call *call = &matcher->calls.list.items[i];

        if (catalog_call_is_label(catalog, call))
            add_frame(matcher, catalog_name(catalog, call->source.function),
                      flame_kind_of(catalog, call));
        else
            add_call(matcher, call);
    }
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
    const struct profile *profile = comparison->inputs[side].profile;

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
        change->difference = difference_of(comparison->inputs, &change->sides, change->estimates);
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

/* ---- Notices ---- */

static bool has_notice(const struct notices *notices, const struct notice *wanted)
{
    array_each (item, &notices->list)
        if (item->kind == wanted->kind && !strcmp(item->text, wanted->text))
            return true;
    return false;
}

static void add_notices_of_sides(struct comparison *comparison)
{
    struct notices sides[SIDE_COUNT];

    for (int side = OLD; side < SIDE_COUNT; side++) {
        /* Each figure says whether it is an estimate, and each side when it was scanned. */
        sides[side] = (struct notices){.except = NOTICE_BIT(NOTICE_ESTIMATES) |
                                                 NOTICE_BIT(NOTICE_SAMPLED_TIME) |
                                                 NOTICE_BIT(NOTICE_SCAN_TIME)};
        notices_add_all(&sides[side], &comparison->inputs[side], PERIOD_SELECTED);
    }
    for (int side = OLD; side < SIDE_COUNT; side++) {
        array_each (item, &sides[side].list) {
            bool shared =
                notice_kinds[item->kind].level <= LEVEL_CONTEXT && has_notice(&sides[!side], item);

            if (!shared || side == OLD)
                *array_add(&comparison->notices.list) =
                    (struct notice){item->kind, text_copy(item->text), item->remedy,
                                    shared        ? NULL
                                    : side == OLD ? "on the old side"
                                                  : "on the new side"};
        }
    }
    notices_free(&sides[OLD]);
    notices_free(&sides[NEW]);
}

static bool has_stacks(const struct profile *profile)
{
    array_each (entry, &profile->entries)
        for (uint32_t i = 0; i < entry->stack->depth; i++)
            if (profile->catalog->locations.items[entry->stack->locations[i] - 1].kind !=
                FRAME_LABEL)
                return true;
    return false;
}

/* The same blocks have other frames where a scan knew more of them. */
static void add_notices_of_scans(struct comparison *comparison)
{
    struct scan_total scans[SIDE_COUNT];
    bool stacks[SIDE_COUNT];

    for (int side = OLD; side < SIDE_COUNT; side++) {
        comparison_scans(comparison, side, &scans[side]);
        stacks[side] = has_stacks(comparison->inputs[side].profile);
    }
    if (scans[OLD].summary.depth != scans[NEW].summary.depth)
        notices_add(
            &comparison->notices, NOTICE_UNLIKE_SIDES, NULL,
            "only the %s side has all its types, so blocks may have moved from a size to a type",
            scans[OLD].summary.depth == SCAN_WHOLE ? "old" : "new");
    if (stacks[OLD] != stacks[NEW] &&
        comparison->inputs[stacks[OLD] ? NEW : OLD].profile->entries.count)
        notices_add(&comparison->notices, NOTICE_UNLIKE_SIDES,
                    "--view holders does not depend on stacks",
                    "only the %s side knows stacks, so blocks may have moved to or "
                    "from " UNKNOWN_STACK_FRAME,
                    stacks[OLD] ? "old" : "new");
    scan_summary_clear(&scans[OLD].summary);
    scan_summary_clear(&scans[NEW].summary);
}

static void add_notices(struct comparison *comparison)
{
    const struct aggregator *old = comparison->inputs[OLD].aggregator;
    const struct aggregator *new = comparison->inputs[NEW].aggregator;
    const struct report_input *input = &comparison->inputs[NEW];
    double before =
        figures_recorded_seconds(&old->all.over[PERIOD_SELECTED], old->spans[PERIOD_SELECTED]);
    double after =
        figures_recorded_seconds(&new->all.over[PERIOD_SELECTED], new->spans[PERIOD_SELECTED]);
    bool heap = metrics[input->profile->metric].is_heap;
    struct notices *out = &comparison->notices;
    int64_t loose = 0;

    array_each (change, &comparison->changes.list)
        loose += change->loose;
    if (loose)
        notices_add(out, NOTICE_COMPARISON, NULL,
                    "matched loosely, since the builds name or inline calls differently: %s",
                    words_count(loose, "stack").text);
    if (!views[input->selection->view].at_a_moment &&
        fmax(before, after) > SIMILAR_LENGTH * fmin(before, after))
        notices_add(out, NOTICE_COMPARISON, NULL,
                    "the sides differ in length, and this view adds up over time");
    if (heap && old->attached != new->attached)
        notices_add(out, NOTICE_UNLIKE_SIDES, NULL,
                    "only the %s side has the blocks from the program's start",
                    old->attached ? "new" : "old");
    if (heap && (old->sampling.min_size != new->sampling.min_size ||
                 old->sampling.max_size != new->sampling.max_size))
        notices_add(out, NOTICE_UNLIKE_SIDES, NULL, "the sides have different size limits");
    if (view_is_of_scan(input->selection->view))
        add_notices_of_scans(comparison);
}

void comparison_make(struct comparison *comparison)
{
    const struct profile *old = comparison->inputs[OLD].profile;
    const struct profile *new = comparison->inputs[NEW].profile;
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
        changes_pair_loosely(&comparison->changes, comparison->inputs);
        measure_changes(comparison);
    }
    if (comparison->changes.list.count)
        qsort(comparison->changes.list.items, comparison->changes.list.count,
              sizeof(*comparison->changes.list.items), largest_first);
    comparison->total = difference_of(comparison->inputs, &comparison->totals,
                                      (const bool[]){old->estimate, new->estimate});
    add_notices(comparison);
    add_notices_of_sides(comparison);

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
    array_free(&comparison->changes.list);
    notices_free(&comparison->notices);
    catalog_free(&comparison->names);
}

/* Follows every path from a starting point while tracking the frame. The result stands only if
 * nothing contradicts it: paths that meet agree, and each return finds the frame empty. A start
 * that nothing vouches for, such as a case of a jump table, also needs a witness: a return, or a
 * meeting with code whose frame is established. */
#include "binary/arch/x86_64/derive.h"

#include <stdlib.h>
#include <string.h>

#define UNKNOWN INT32_MIN
#define MAX_PADDING_STEPS 16
#define MAX_CALL_DEPTH 64
#define VISITS_PER_STEP 32 /* bounds the work that a crafted file can cause */

/* Distances in bytes below the return address. */
struct frame {
    int32_t sp;
    int32_t bp;                /* where it is a frame pointer */
    int32_t saved[KEPT_COUNT]; /* 0 while the register holds the caller's value */
    int32_t is_root;
};

static const struct frame empty_frame = {.bp = UNKNOWN};

struct node {
    struct frame frame;
    uint32_t attempt; /* that set the frame, or 0 */
    bool is_start;
    bool is_label;
    bool tried;
    bool never_returns;
};

struct analysis {
    const struct step *steps;
    struct node *nodes;
    size_t count;
    uint32_t attempts;
    size_t visits_left;
};

struct attempt {
    uint32_t id;
    ARRAY(size_t) pending;
    ARRAY(size_t) claimed;
    bool vouched;
    bool contradicted;
    bool witnessed;
    bool returns;
};

/* The step at `address`, or `count`. */
static size_t index_of(const struct analysis *analysis, uint64_t address)
{
    size_t low = 0, high = analysis->count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (analysis->steps[middle].address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < analysis->count && analysis->steps[low].address == address ? low : analysis->count;
}

static int32_t moved(int32_t distance, int32_t by)
{
    int64_t sum = (int64_t)distance + by;

    return distance == UNKNOWN || sum < 0 || sum > INT32_MAX / 2 ? UNKNOWN : (int32_t)sum;
}

static struct frame after(struct frame frame, const struct step *step)
{
    int32_t top = step->effect == EFFECT_LEAVE ? frame.bp : frame.sp;

    /* The ABI marks the outermost frame by a zero in bp, which a callee would have saved first. */
    if (frame.is_root || (step->effect == EFFECT_ZERO_BP && !frame.saved[KEPT_BP]))
        return (struct frame){.is_root = true};
    if (step->effect == EFFECT_GROW)
        frame.sp = moved(frame.sp, step->amount);
    else if (step->effect == EFFECT_SP_FROM_BP)
        frame.sp = moved(frame.bp, -step->amount);
    else if (step->effect == EFFECT_LEAVE)
        frame.sp = moved(frame.bp, -8);
    else if (step->effect == EFFECT_LOSE_SP)
        frame.sp = UNKNOWN;
    if (step->written & 1U << KEPT_BP)
        frame.bp = step->effect == EFFECT_SET_BP ? frame.sp : UNKNOWN;

    for (unsigned i = 0; i < KEPT_COUNT; i++) {
        if (step->pushed >> i & 1 && !frame.saved[i])
            frame.saved[i] = frame.sp;
        else if (step->popped >> i & 1 && top > 0 && frame.saved[i] == top)
            frame.saved[i] = 0;
        else if (step->written >> i & 1 && !frame.saved[i])
            frame.saved[i] = UNKNOWN;
    }
    return frame;
}

static int32_t common(int32_t a, int32_t b)
{
    return a == b ? a : UNKNOWN;
}

static void reach(struct analysis *analysis, struct attempt *attempt, size_t index,
                  struct frame frame)
{
    struct node *node = &analysis->nodes[index];
    const struct frame *known = node->attempt ? &node->frame : &frame;
    struct frame met = {common(known->sp, frame.sp),
                        common(known->bp, frame.bp),
                        {common(known->saved[KEPT_BP], frame.saved[KEPT_BP]),
                         common(known->saved[KEPT_BX], frame.saved[KEPT_BX])},
                        frame.is_root};

    if (known->is_root != frame.is_root || (met.sp == UNKNOWN && met.bp == UNKNOWN)) {
        attempt->contradicted = true;
    } else if (node->attempt && node->attempt != attempt->id) {
        attempt->witnessed = true;
        attempt->returns |= !node->never_returns;
    } else if (!node->attempt || memcmp(&met, known, sizeof(met)) != 0) {
        if (!node->attempt)
            *array_add(&attempt->claimed) = index;
        node->attempt = attempt->id;
        node->frame = met;
        *array_add(&attempt->pending) = index;
    }
}

static void try_start(struct analysis *analysis, size_t index, unsigned depth);

// NOLINTBEGIN(misc-no-recursion): MAX_CALL_DEPTH bounds it.
static bool may_return(struct analysis *analysis, size_t index, unsigned depth)
{
    if (index == analysis->count)
        return true;
    if (depth < MAX_CALL_DEPTH)
        try_start(analysis, index, depth + 1);
    return !analysis->nodes[index].never_returns;
}

static void visit(struct analysis *analysis, struct attempt *attempt, size_t index, unsigned depth)
{
    const struct step *step = &analysis->steps[index];
    struct frame frame = after(analysis->nodes[index].frame, step);
    size_t target = step->flow == STEP_NEXT ? analysis->count : index_of(analysis, step->target);

    /* Exposes a path that has run from a call that never returns into an unknown function, and
     * a guess that began amid one. A compiler may skip the alignment only for a callee that it
     * knows. */
    if (step->flow == STEP_CALL && (target == analysis->count || !attempt->vouched) &&
        !frame.is_root && frame.sp != UNKNOWN)
        attempt->contradicted |= frame.sp % 16 != 8;
    if (step->flow == STEP_RETURN) {
        attempt->contradicted |= frame.sp != 0 || frame.is_root;
        attempt->witnessed = attempt->returns = true;
    } else if (step->flow == STEP_JUMP || step->flow == STEP_BRANCH) {
        if (target == analysis->count) {
            attempt->returns = true;
        } else if (analysis->nodes[target].is_start && !frame.sp) {
            attempt->witnessed = true;
            attempt->returns |= may_return(analysis, target, depth);
        } else {
            reach(analysis, attempt, target, frame);
        }
    }
    if (step->flow == STEP_RETURN || step->flow == STEP_JUMP || step->flow == STEP_STOP ||
        step->flow == STEP_SIGRETURN ||
        (step->flow == STEP_CALL && !may_return(analysis, target, depth)))
        return;
    /* A callee outside the steps may not return, and the label after it be another function's. */
    if (step->flow == STEP_CALL && step->target && target == analysis->count &&
        analysis->nodes[index + 1].is_label)
        return;
    /* Code runs into the next function only after a call or system call that does not return. */
    if (index + 1 < analysis->count && step[1].address == step->address + step->size &&
        !analysis->nodes[index + 1].is_start)
        reach(analysis, attempt, index + 1, frame);
}

static bool try_frame(struct analysis *analysis, size_t index, struct frame frame, bool vouched,
                      unsigned depth)
{
    struct attempt attempt = {.id = ++analysis->attempts, .vouched = vouched};

    reach(analysis, &attempt, index, frame);
    while (attempt.pending.count && !attempt.contradicted) {
        if (!analysis->visits_left) {
            attempt.contradicted = true;
            break;
        }
        analysis->visits_left--;
        visit(analysis, &attempt, attempt.pending.items[--attempt.pending.count], depth);
    }

    bool stands = !attempt.contradicted && (vouched || attempt.witnessed);
    array_each (claimed, &attempt.claimed) {
        if (stands)
            analysis->nodes[*claimed].never_returns = !attempt.returns;
        else
            analysis->nodes[*claimed].attempt = 0;
    }
    array_free(&attempt.pending);
    array_free(&attempt.claimed);
    return stands;
}

static void try_start(struct analysis *analysis, size_t index, unsigned depth)
{
    if (analysis->nodes[index].tried)
        return;
    analysis->nodes[index].tried = true;
    try_frame(analysis, index, empty_frame, true, depth);
}
// NOLINTEND(misc-no-recursion)

/* What no direct path reaches is a case of the last jump through a table, or a function. */
static void try_the_rest(struct analysis *analysis)
{
    struct frame at_jump = empty_frame;

    for (size_t i = 0; i < analysis->count; i++) {
        const struct step *step = &analysis->steps[i];
        struct node *node = &analysis->nodes[i];

        if (node->is_start)
            at_jump = empty_frame;
        if (!node->attempt && step->flow != STEP_PADDING &&
            !(at_jump.sp && try_frame(analysis, i, at_jump, false, 0)))
            node->is_start |=
                try_frame(analysis, i, empty_frame, false, 0) && (!i || step[-1].flow != STEP_NEXT);
        if (node->attempt && step->flow == STEP_JUMP && !step->target && node->frame.sp)
            at_jump = node->frame;
    }
}

/* Whether the code before a step runs into it, which makes it a label. */
static bool follows_plain_code(const struct analysis *analysis, size_t index)
{
    for (int i = 0;
         i < MAX_PADDING_STEPS && index && analysis->steps[index - 1].flow == STEP_PADDING; i++)
        index--;
    return index && (analysis->steps[index - 1].flow == STEP_NEXT ||
                     analysis->steps[index - 1].flow == STEP_BRANCH);
}

/* The targets of calls are functions, and so is code whose address is taken. */
static void analyse(struct analysis *analysis, uint64_t entry)
{
    struct node *nodes = analysis->nodes;

    nodes[index_of(analysis, entry)].is_start = true;
    for (size_t i = 0; i < analysis->count; i++) {
        const struct step *step = &analysis->steps[i];
        size_t target = step->target ? index_of(analysis, step->target) : analysis->count;

        if (step->flow == STEP_CALL || (step->flow == STEP_NEXT && target < analysis->count &&
                                        !follows_plain_code(analysis, target)))
            nodes[target].is_start = true;
        if (step->flow == STEP_BRANCH || step->flow == STEP_JUMP)
            nodes[target].is_label = true;
        if (step->flow == STEP_SIGRETURN && i && step[-1].flow == STEP_PADDING)
            nodes[i - 1].is_start = true;
    }
    for (size_t i = 0; i < analysis->count; i++)
        if (nodes[i].is_start)
            try_start(analysis, i, 0);
    try_the_rest(analysis);
}

static enum saved_kind place_of(int32_t saved, __s16 *offset)
{
    if (!saved)
        return SAVED_SAME;
    if (saved == UNKNOWN || saved >= INT16_MAX - 8)
        return SAVED_LOST;
    *offset = (__s16)(-8 - saved);
    return SAVED_AT_CFA;
}

static struct unwind_row row_of(const struct node *node, const struct step *step)
{
    const struct frame *frame = &node->frame;
    struct unwind_row row = {.kind = ROW_OFFSET, .return_saved = SAVED_AT_CFA, .return_offset = -8};

    if (step->flow == STEP_SIGRETURN)
        return (struct unwind_row){.kind = ROW_SIGNAL};
    if (!node->attempt || frame->is_root)
        return (struct unwind_row){.kind = node->attempt ? ROW_ROOT : ROW_UNSUPPORTED};
    row.cfa_register = frame->sp == UNKNOWN ? DWARF_BP : DWARF_SP;
    row.cfa_offset = (frame->sp == UNKNOWN ? frame->bp : frame->sp) + 8;
    row.fp_saved = place_of(frame->saved[KEPT_BP], &row.fp_offset);
    row.extra_saved = place_of(frame->saved[KEPT_BX], &row.extra_offset);
    return row;
}

static void write_rows(const struct analysis *analysis, struct derived_rows *out)
{
    struct derived_row *range = NULL;
    uint64_t function = 0;

    for (size_t i = 0; i < analysis->count; i++) {
        const struct step *step = &analysis->steps[i];
        /* The kernel's return address for a handler is looked up less one, like any other. */
        size_t ruling =
            i + 1 < analysis->count && step->flow == STEP_PADDING && step[1].flow == STEP_SIGRETURN
                ? i + 1
                : i;
        struct unwind_row row = row_of(&analysis->nodes[ruling], &analysis->steps[ruling]);
        bool adjoins = range && range->end == step->address;

        if (analysis->nodes[i].is_start)
            function = step->address;
        else if (!adjoins)
            function = 0;
        if (!adjoins || range->function != function ||
            memcmp(&row, &range->row, sizeof(row)) != 0) {
            range = array_add(&out->list);
            *range = (struct derived_row){.start = step->address, .function = function, .row = row};
        }
        range->end = step->address + step->size;
    }
    for (size_t i = out->list.count; i--;) {
        range = &out->list.items[i];
        bool continues = i + 1 < out->list.count && range[1].function == range->function;
        range->function_end = continues ? range[1].function_end : range->end;
    }
}

void derive_rows(const struct steps *steps, uint64_t entry, struct derived_rows *out)
{
    struct analysis analysis = {
        .steps = steps->list.items,
        /* The extra one stands for every address outside the steps. */
        .nodes = memory_new(steps->list.count + 1, sizeof(struct node)),
        .count = steps->list.count,
        .visits_left = steps->list.count * VISITS_PER_STEP,
    };

    analyse(&analysis, entry);
    write_rows(&analysis, out);
    free(analysis.nodes);
}

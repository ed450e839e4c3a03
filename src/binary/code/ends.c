/* On x86-64 the kernel single-steps a return, at four times the cost of an emulated branch. But a
 * call's result is mostly in a register well before the return. So this works backwards from each
 * exit over the instructions that leave the result alone, and then picks the cheapest set of them
 * that no path to the exit can avoid. A path may pass several sites; the first ends its call. */
#include "binary/code/ends.h"

/* A cost weighs the time of a trap against the number of sites. A branch with one undecided side
 * also traps for the calls that go on. */
#define COST_EMULATED 4
#define COST_ONE_SIDED 5
/* Doubled in a hot function, and again for a site that can be reached without a call. */
#define COST_STEPPED 13
/* Bounds the sites, and the work, that a crafted file can cause. */
#define MAX_MOVED_RETURNS 128
/* Nine paths meet at the return of malloc in glibc 2.41. */
#define MAX_CUT 12
/* glibc keeps a chunk's size this far after the chunk's start, and as far before the block. */
#define HEADER_OFFSET 8

/* Where a call's result and its entry's stack pointer are, before an instruction has run. */
struct outcome {
    enum end_kind kind;
    uint8_t result; /* the register, or 0 */
    uint8_t frame_register;
    int64_t frame_offset;
};

static const struct outcome undecided = {.kind = END_NOT_YET};

/* Sites of which every path to some instruction passes one. */
struct cut {
    bool exists;
    unsigned count;
    uint64_t sites[MAX_CUT];
};

struct decided {
    struct outcome outcome;
    struct cut cut;
};

/* The instructions that lead to one. */
struct predecessors {
    ARRAY(uint64_t) list;
};

struct choice {
    const struct exits *exits;
    const struct end_search *search;
    struct table predecessors; /* of struct predecessors, by address */
    struct table decided;      /* of struct decided, by address */
    ARRAY(uint64_t) order;     /* the decided instructions, each after those that it leads to */
};

static const struct reached *reached_at(const struct choice *choice, uint64_t address)
{
    return table_find(&choice->exits->reached, address);
}

static void add_predecessor(struct choice *choice, uint64_t to, uint64_t from)
{
    struct predecessors *predecessors = table_put(&choice->predecessors, to);

    *array_add(&predecessors->list) = from;
}

static void find_predecessors(struct choice *choice)
{
    table_each (slot, &choice->exits->reached) {
        const struct reached *reached = table_value(&choice->exits->reached, slot);
        const struct instruction *from = reached->instruction;

        if (reached->runs_on)
            add_predecessor(choice, from->address + from->size, from->address);
        if (reached->jumps)
            add_predecessor(choice, from->target, from->address);
    }
}

static struct outcome outcome_at(const struct choice *choice, uint64_t address)
{
    const struct decided *decided = table_find(&choice->decided, address);

    return decided ? decided->outcome : undecided;
}

static struct outcome outcome_after(const struct choice *choice, const struct reached *reached,
                                    bool by_jump)
{
    const struct instruction *instruction = reached->instruction;

    if (by_jump)
        return reached->jumps ? outcome_at(choice, instruction->target) : undecided;
    return reached->runs_on ? outcome_at(choice, instruction->address + instruction->size)
                            : undecided;
}

static bool same_frame(struct outcome a, struct outcome b)
{
    return a.frame_register == b.frame_register && a.frame_offset == b.frame_offset;
}

/* Whether the instruction may store something that is read at the call's end. */
static bool stores_result(const struct choice *choice, const struct instruction *instruction)
{
    const struct effect *effect = &instruction->effect;
    int32_t offset = (int32_t)instruction->displacement;

    if (choice->search->result_is_stored)
        return effect->stored;
    return !choice->search->has_no_headers && !effect->gives_zero &&
           (instruction->stores_unseen_offset ||
            (effect->stored == sizeof(uint64_t) &&
             (offset == HEADER_OFFSET || offset == -HEADER_OFFSET)));
}

static struct outcome undo(const struct choice *choice, const struct instruction *instruction,
                           struct outcome outcome)
{
    const struct effect *effect = &instruction->effect;

    if (outcome.kind == END_NOT_YET || !effect->is_known || stores_result(choice, instruction))
        return undecided;
    if (outcome.frame_register == REGISTER_SP) {
        outcome.frame_register = effect->sp_register;
        outcome.frame_offset += effect->sp_addend;
    } else if (effect->clobbered & REGISTER_BIT(outcome.frame_register)) {
        return undecided;
    }
    if (outcome.kind != END_IN_REGISTER || !(effect->clobbered & REGISTER_BIT(outcome.result)))
        return outcome;
    if (outcome.result != effect->written)
        return undecided;
    if (effect->gives_zero)
        return (struct outcome){END_ZERO, 0, outcome.frame_register, outcome.frame_offset};
    if (effect->copied == NO_REGISTER || effect->copied == REGISTER_SP ||
        (effect->only_low_half && !choice->search->result_is_int))
        return undecided;
    outcome.result = effect->copied;
    return outcome;
}

static struct outcome outcome_before(const struct choice *choice, const struct reached *reached)
{
    struct outcome next = outcome_after(choice, reached, false);
    struct outcome target = outcome_after(choice, reached, true);

    switch (reached->instruction->flow) {
    case FLOW_NEXT:
        return undo(choice, reached->instruction, next);
    case FLOW_JUMP:
        return target;
    case FLOW_BRANCH:
        /* A branch that the kernel does not emulate may change a register. */
        return reached->instruction->probing == PROBING_EMULATED && next.kind == target.kind &&
                       next.result == target.result && same_frame(next, target)
                   ? next
                   : undecided;
    default:
        return undecided;
    }
}

/* A call has not begun before its entry site, and a site has only one cookie. */
static bool is_entry(const struct choice *choice, uint64_t address)
{
    return table_find(choice->search->entries, address);
}

static void decide(struct choice *choice, uint64_t address, struct outcome outcome)
{
    if (outcome.kind == END_NOT_YET || is_entry(choice, address) ||
        table_find(&choice->decided, address))
        return;
    ((struct decided *)table_put(&choice->decided, address))->outcome = outcome;
    *array_add(&choice->order) = address;
}

static void decide_backwards(struct choice *choice)
{
    for (size_t i = 0; i < choice->order.count; i++) {
        const struct predecessors *predecessors =
            table_find(&choice->predecessors, choice->order.items[i]);

        for (size_t at = 0; predecessors && at < predecessors->list.count; at++) {
            uint64_t from = predecessors->list.items[at];

            decide(choice, from, outcome_before(choice, reached_at(choice, from)));
        }
    }
}

/* Returns false if the instruction cannot be a site. */
static bool describe_site(const struct choice *choice, uint64_t address, struct end_site *site)
{
    const struct reached *reached = reached_at(choice, address);
    const struct instruction *instruction = reached->instruction;
    struct outcome next = outcome_at(choice, address), target = next;

    if (instruction->has_condition) {
        next = outcome_after(choice, reached, false);
        target = outcome_after(choice, reached, true);
    }

    struct outcome frame = next.kind == END_NOT_YET ? target : next;
    uint8_t result = next.kind == END_IN_REGISTER ? next.result : target.result;
    *site = (struct end_site){
        .address = address,
        .end = {.condition = instruction->condition,
                .if_false = next.kind,
                .if_true = target.kind,
                .result = result,
                .frame_words = frame.frame_offset / 8 & MAX_FRAME_WORDS,
                .from_fp = frame.frame_register == REGISTER_FP},
        .stepped = instruction->probing != PROBING_EMULATED,
    };
    return frame.kind != END_NOT_YET && frame.frame_offset == 8LL * site->end.frame_words &&
           (target.kind == END_NOT_YET || same_frame(frame, target)) &&
           (target.kind != END_IN_REGISTER || target.result == result) &&
           site->end.result == result && instruction->probing != PROBING_REFUSED &&
           !is_entry(choice, address);
}

static bool is_one_sided(const struct end_site *site)
{
    return site->end.if_false == END_NOT_YET || site->end.if_true == END_NOT_YET;
}

static bool gives_register(const struct end_site *site)
{
    return site->end.if_false == END_IN_REGISTER || site->end.if_true == END_IN_REGISTER;
}

/* A branch that decides only a failure is no site, since the calls that succeed pass it too. */
static struct cut cut_at(const struct choice *choice, uint64_t address)
{
    struct end_site site;
    bool exists =
        describe_site(choice, address, &site) && (!is_one_sided(&site) || gives_register(&site));

    return (struct cut){exists, 1, {address}};
}

static unsigned cost_of(const struct choice *choice, const struct cut *cut)
{
    unsigned cost = 0;

    for (unsigned i = 0; i < cut->count; i++) {
        struct end_site site;

        describe_site(choice, cut->sites[i], &site);
        if (table_find(choice->search->placed, site.address))
            continue;
        if (!site.stepped)
            cost += is_one_sided(&site) ? COST_ONE_SIDED : COST_EMULATED;
        else if (!gives_register(&site))
            cost += COST_ONE_SIDED; /* only failures pay for it */
        else
            cost += COST_STEPPED << (choice->search->is_hot +
                                     reached_at(choice, site.address)->before_call);
    }
    return cost;
}

static void merge(struct cut *into, const struct cut *other)
{
    into->exists &= other->exists;
    for (unsigned i = 0; into->exists && i < other->count; i++) {
        unsigned at = 0;

        while (at < into->count && into->sites[at] != other->sites[i])
            at++;
        if (at == MAX_CUT)
            into->exists = false;
        else if (at == into->count)
            into->sites[into->count++] = other->sites[i];
    }
}

/* The cut that is made of those of the instructions before this one. */
static struct cut cut_before(const struct choice *choice, uint64_t address)
{
    const struct reached *reached = reached_at(choice, address);
    const struct predecessors *predecessors = table_find(&choice->predecessors, address);
    /* Nothing leads to the padding before a label. */
    struct cut cut = {.exists =
                          !reached->is_start && (predecessors || reached->instruction->is_nop)};

    for (size_t i = 0; predecessors && i < predecessors->list.count; i++) {
        const struct decided *decided = table_find(&choice->decided, predecessors->list.items[i]);
        struct cut part = decided ? decided->cut : cut_at(choice, predecessors->list.items[i]);

        merge(&cut, &part);
    }
    return cut;
}

/* Of two cuts that cost the same, an earlier emulated one may serve other paths too. A stepped one
 * is better late, where other functions that share the exit will find it. So is an emulated return,
 * at which the return address can be checked. */
static void cut_forwards(struct choice *choice)
{
    for (size_t i = choice->order.count; i--;) {
        uint64_t address = choice->order.items[i];
        struct cut here = cut_at(choice, address), before = cut_before(choice, address);
        const struct instruction *instruction = reached_at(choice, address)->instruction;
        bool is_emulated =
            instruction->probing == PROBING_EMULATED && instruction->flow != FLOW_RETURN;
        bool takes_before =
            before.exists &&
            (!here.exists || cost_of(choice, &before) < cost_of(choice, &here) + is_emulated);

        ((struct decided *)table_find(&choice->decided, address))->cut =
            takes_before ? before : here;
    }
}

static void add_cut(const struct choice *choice, const struct cut *cut, struct end_sites *out)
{
    for (unsigned i = 0; i < cut->count; i++) {
        bool is_known = false;

        array_each (site, &out->list)
            is_known |= site->address == cut->sites[i];
        if (!is_known)
            describe_site(choice, cut->sites[i], array_add(&out->list));
    }
}

/* The fast path makes no call, succeeds, and ends at an emulated site, as far as any path does. */
static int speed_of(const struct choice *choice, const struct end_site *site)
{
    return 4 * gives_register(site) + 2 * reached_at(choice, site->address)->before_call +
           !site->stepped;
}

static void mark_fast(const struct choice *choice, struct end_sites *sites)
{
    int best = 0;

    array_each (site, &sites->list)
        best = speed_of(choice, site) > best ? speed_of(choice, site) : best;
    array_each (site, &sites->list)
        site->is_fast = gives_register(site) && speed_of(choice, site) == best;
}

/* Lest the entry, when it is hit again, take the call for one that has escaped. */
static void add_restarts(const struct choice *choice, struct end_sites *sites)
{
    array_each (jump, &choice->exits->restarts) {
        bool is_emulated = (*jump)->probing == PROBING_EMULATED;
        bool may_run_on = (*jump)->has_condition;

        if ((*jump)->probing == PROBING_REFUSED || is_entry(choice, (*jump)->address))
            continue;
        *array_add(&sites->list) = (struct end_site){
            .address = (*jump)->address,
            .end = {.condition = (*jump)->condition,
                    .if_false = may_run_on ? END_NOT_YET : END_RESTARTS,
                    .if_true = END_RESTARTS},
            .stepped = !is_emulated,
        };
    }
}

struct end_sites ends_choose(const struct exits *exits, const struct end_search *search)
{
    struct choice choice = {
        exits, search, TABLE_OF(struct predecessors), TABLE_OF(struct decided), {0}};
    struct end_sites sites = {0};

    /* Code that could not be read may jump to anywhere. */
    if (!search->no_moves && !exits->has_unread_code && exits->returns.count <= MAX_MOVED_RETURNS)
        find_predecessors(&choice);
    array_each (point, &exits->returns)
        if (point->result != NO_REGISTER)
            decide(
                &choice, point->address,
                (struct outcome){END_IN_REGISTER, point->result, REGISTER_SP, point->frame_bytes});
    decide_backwards(&choice);
    cut_forwards(&choice);
    array_each (point, &exits->returns) {
        const struct decided *decided = table_find(&choice.decided, point->address);

        if (point->result == NO_REGISTER || (decided && !decided->cut.exists))
            sites.gap = UNPROBED_RETURN;
        else if (!decided)
            sites.gap = "it begins and ends at the same instruction";
        else
            add_cut(&choice, &decided->cut, &sites);
    }
    mark_fast(&choice, &sites);
    if (exits->gap)
        add_restarts(&choice, &sites);

    table_each (slot, &choice.predecessors)
        array_free(&((struct predecessors *)table_value(&choice.predecessors, slot))->list);
    table_free(&choice.predecessors);
    table_free(&choice.decided);
    array_free(&choice.order);
    return sites;
}

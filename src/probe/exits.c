/* A breakpoint inside an instruction, or in data, corrupts the target. So the descent from the
 * entry steps only on instructions that a linear sweep of their FDE found as well, and gives a path
 * up where the two disagree. */
#include "exits.h"

#define MAX_RETURNS 2048

struct descent {
    struct code *code;
    const struct takeovers *takeovers;
    uint64_t entry;
    ARRAY(uint64_t) pending;
    struct table seen;    /* instructions, by address */
    struct table opened;  /* functions, by start */
    struct table entered; /* likewise */
    ARRAY(const struct function *) to_open;
    bool guessing; /* the pending instructions were reached by no direct branch */
    struct exits exits;
};

static void reach(struct descent *descent, uint64_t address)
{
    if (table_find(&descent->seen, address))
        return;
    table_put(&descent->seen, address);
    *array_add(&descent->pending) = address;
}

/* Jump tables, and the landing pads of exceptions, lead to anywhere in their function. */
static void open_function(struct descent *descent, const struct function *function)
{
    if (table_find(&descent->opened, function->start))
        return;
    table_put(&descent->opened, function->start);
    *array_add(&descent->to_open) = function;
}

static void open_parts(struct descent *descent)
{
    const struct table *parts = descent->takeovers->parts;
    if (!parts)
        return;
    table_each (slot, parts) {
        const struct function *part = code_function_at(descent->code, table_key(parts, slot));
        if (part)
            open_function(descent, part);
    }
}

static void add_return(struct descent *descent, const struct instruction *instruction,
                       uint8_t result)
{
    /* Where only the sweep vouches for a return, the unwind data must do so too. */
    if (descent->guessing && !code_has_no_frame(descent->code, instruction->address))
        descent->exits.gap = "its code and its unwind data disagree";
    else if (instruction->probing == PROBING_REFUSED)
        descent->exits.gap = "the kernel cannot probe one of its returns";
    else if (descent->exits.returns.count == MAX_RETURNS)
        descent->exits.gap = "it has too many returns";
    else
        *array_add(&descent->exits.returns) = (struct exit_point){
            instruction->address, result, instruction->probing != PROBING_EMULATED};
}

static void follow_jump(struct descent *descent, const struct instruction *jump)
{
    const struct slot *slot = code_slot_of(descent->code, jump);
    uint64_t target = jump->flow == FLOW_SLOT ? 0 : jump->target;
    if (slot)
        target = slot->address;

    if ((slot && table_find(descent->takeovers->names, slot->name)) ||
        (target != descent->entry && table_find(descent->takeovers->addresses, target)))
        descent->exits.taken_over = true;
    /* calloc ends in memset, whose own returns the whole program would trap on. */
    else if (slot && slot->returns_argument && jump->flow != FLOW_BRANCH)
        add_return(descent, jump, argument_register(0));
    else if (target)
        reach(descent, target);
    else
        descent->exits.gap = "it can jump to another file";
}

static void follow_computed_jump(struct descent *descent, const struct function *function,
                                 const struct instruction *jump)
{
    open_function(descent, function);
    open_parts(descent);
    bool by_table =
        jump->indexes_table || (jump != function->instructions.items && jump[-1].indexes_table);
    if (by_table || !code_has_no_frame(descent->code, jump->address))
        return;
    const struct table *handlers = descent->takeovers->handlers;
    table_each (slot, handlers)
        reach(descent, table_key(handlers, slot));
    if (!handlers->count)
        descent->exits.gap = "it can jump through a function pointer";
}

static void visit(struct descent *descent, uint64_t address)
{
    const struct function *function = code_function_at(descent->code, address);
    if (!function) {
        descent->exits.gap = "some of its code has no unwind data";
        return;
    }
    const struct instruction *instruction = function_instruction_at(function, address);
    if (!function->sound || !instruction) {
        descent->exits.gap = "some of its code cannot be decoded with certainty";
        return;
    }
    if (!table_find(&descent->entered, function->start)) {
        table_put(&descent->entered, function->start);
        *array_add(&descent->exits.functions) = function;
    }
    switch (instruction->flow) {
    case FLOW_RETURN:
        add_return(descent, instruction, result_register());
        return;
    case FLOW_JUMP:
    case FLOW_SLOT:
        follow_jump(descent, instruction);
        return;
    case FLOW_INDIRECT:
        follow_computed_jump(descent, function, instruction);
        return;
    case FLOW_STOP:
        return;
    case FLOW_BRANCH:
        follow_jump(descent, instruction);
        break;
    case FLOW_CALL:
        open_function(descent, function);
        break;
    case FLOW_NEXT:
        break;
    }
    /* A function ends like this after a call that never returns. What follows is another's code. */
    if (address + instruction->size < function->end)
        reach(descent, address + instruction->size);
    else if (instruction->flow != FLOW_CALL && !descent->guessing)
        descent->exits.gap = "its code runs past its unwind data";
}

struct exits exits_find(struct code *code, uint64_t entry, const struct takeovers *takeovers)
{
    struct descent descent = {
        .code = code,
        .takeovers = takeovers,
        .entry = entry,
        .seen = TABLE_OF(bool),
        .opened = TABLE_OF(bool),
        .entered = TABLE_OF(bool),
    };
    reach(&descent, entry);
    for (;;) {
        while (descent.pending.count)
            visit(&descent, descent.pending.items[--descent.pending.count]);
        if (!descent.to_open.count)
            break;
        descent.guessing = true;
        const struct function *function = descent.to_open.items[--descent.to_open.count];
        array_each (instruction, &function->instructions)
            reach(&descent, instruction->address);
    }
    descent.exits.visited = descent.seen.count;
    array_free(&descent.pending);
    array_free(&descent.to_open);
    table_free(&descent.seen);
    table_free(&descent.opened);
    table_free(&descent.entered);
    return descent.exits;
}

void exits_free(struct exits *exits)
{
    array_free(&exits->returns);
    array_free(&exits->functions);
}

/* An instruction that the kernel emulates costs a quarter of one that it single-steps, so a probe
 * moves forward to the first such. It moves only along straight code that stores nothing: the stack
 * stays as the call left it, and a freed block cannot yet have reached another thread. */
#include "entry.h"

#define MAX_MOVED_INSTRUCTIONS 32

/* For each register, the one whose value at the entry it holds now, or NO_REGISTER. */
struct origins {
    uint8_t of[DWARF_REGISTERS];
};

static bool relocate(const struct origins *origins, __u8 *argument)
{
    if (*argument == NO_ARGUMENT || origins->of[*argument] == *argument)
        return true;
    /* Cookies name only the registers that enum dwarf_register does. */
    for (unsigned holder = 0; holder <= DWARF_R9; holder++) {
        if (origins->of[holder] == *argument) {
            *argument = holder;
            return true;
        }
    }
    return false;
}

static bool relocate_arguments(const struct origins *origins, struct probe_cookie *cookie)
{
    return relocate(origins, &cookie->size) && relocate(origins, &cookie->count) &&
           relocate(origins, &cookie->align) && relocate(origins, &cookie->pointer);
}

static bool jumps_into(const struct function *function, uint64_t first, uint64_t last)
{
    array_each (instruction, &function->instructions)
        if ((instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH) &&
            instruction->target >= first && instruction->target <= last)
            return true;
    return false;
}

static bool has_computed_jump(const struct function *function)
{
    array_each (instruction, &function->instructions)
        if (instruction->flow == FLOW_INDIRECT)
            return true;
    return false;
}

static bool neighbour_jumps_into(struct code *code, uint64_t first, uint64_t last)
{
    uint64_t at = first > NEAR_BRANCH_REACH ? first - NEAR_BRANCH_REACH : 0;
    while (at < last + NEAR_BRANCH_REACH) {
        const struct function *neighbour = code_function_at(code, at);
        if (neighbour && (!neighbour->sound || jumps_into(neighbour, first, last)))
            return true;
        at = neighbour ? neighbour->end : at + 1;
    }
    return false;
}

/* Whether `site` runs once for each call of `entry` and never otherwise. */
static bool only_reached_from(struct code *code, const struct table *entries, uint64_t entry,
                              uint64_t site)
{
    const struct function *function = code_function_at(code, entry);
    if (!function || !function->sound || function->start != entry || site >= function->end)
        return false;
    for (uint64_t at = entry + 1; at <= site; at++)
        if (table_find(entries, at))
            return false;
    return !has_computed_jump(function) && !jumps_into(function, entry, site) &&
           !neighbour_jumps_into(code, entry + 1, site) &&
           !code_has_far_branch_into(code, entry + 1, site);
}

/* Finds the first instruction that is probed at least as well as `wanted`. */
static bool move_to(struct code *code, const struct table *entries, enum probing wanted,
                    uint64_t *address, struct probe_cookie *cookie)
{
    struct origins origins;
    for (unsigned i = 0; i < DWARF_REGISTERS; i++)
        origins.of[i] = i;

    struct instruction next;
    uint64_t at = *address;
    for (unsigned passed = 0;; passed++, at += next.size) {
        if (passed > MAX_MOVED_INSTRUCTIONS || !code_decode(code, at, &next))
            return false;
        if (next.probing >= wanted)
            break;
        if (!next.plain)
            return false;
        if (next.written != NO_REGISTER)
            origins.of[next.written] =
                next.copied == NO_REGISTER ? NO_REGISTER : origins.of[next.copied];
    }

    struct probe_cookie moved = *cookie;
    if (!relocate_arguments(&origins, &moved) ||
        (at != *address && !only_reached_from(code, entries, *address, at)))
        return false;
    if (next.probing != PROBING_EMULATED)
        moved.flags |= PROBE_SINGLE_STEPPED;
    *cookie = moved;
    *address = at;
    return true;
}

bool entry_choose(struct code *code, const struct table *entries, bool cheapest, uint64_t *address,
                  struct probe_cookie *cookie)
{
    return (cheapest && move_to(code, entries, PROBING_EMULATED, address, cookie)) ||
           move_to(code, entries, PROBING_STEPPED, address, cookie);
}

/* docs/reference/scans.md gives these rules as a table. */
#include "trace/estimate/identity.h"

/* The more likely a block was freed, the less of it may have changed. A new owner writes a block
 * from its start, and may leave the rest as it was. */
static bool is_sound(const struct fingerprint *print, bool stays, enum window_aim aim)
{
    uint16_t kept = print->own & ~print->changed;
    bool keeps_its_start = kept && (kept & -kept) < print->changed;

    if (!print->changed || (stays && !aim))
        return true;
    return keeps_its_start && (stays || !aim);
}

/* For a block that no word proves, of a stack whose blocks stay. An aimed window sees no frees, so
 * the fingerprint may be that of a freed block. */
static enum identity by_address(const struct fingerprint *print, const struct stack_standing *stack,
                                enum window_aim aim)
{
    if (aim && print->changed)
        return is_sound(print, true, aim) && print->own & ~print->changed & stack->trusted
                   ? IDENTITY_GUESSED
                   : IDENTITY_NONE;
    if (stack->moves)
        return IDENTITY_GUESSED;
    return print->changed || (aim && !(print->own & stack->trusted)) ? IDENTITY_ADDRESS
                                                                     : IDENTITY_PROVED;
}

/* The same for a stack whose blocks are often freed. */
static enum identity by_contents(const struct fingerprint *print,
                                 const struct stack_standing *stack, enum window_aim aim)
{
    if (print->changed)
        return IDENTITY_NONE;
    if (aim)
        return print->own & stack->trusted ? IDENTITY_GUESSED : IDENTITY_NONE;
    if (stack->dies)
        return stack->shows_frees && print->own & stack->trusted ? IDENTITY_PROVED
                                                                 : IDENTITY_GUESSED;
    return stack->moves ? IDENTITY_GUESSED : IDENTITY_PROVED;
}

enum identity identity_of(const struct fingerprint *print, const struct stack_standing *stack,
                          enum window_aim aim)
{
    uint16_t kept = print->own & ~print->changed & stack->peculiar, proof = kept & stack->trusted;
    bool stays = !stack->dies && !stack->ends_early;

    /* Another entry point may have handed the address out again before it was read. */
    if (aim == AIM_AT_RARE_ENTRIES)
        return stays && (kept || !print->changed) ? IDENTITY_ADDRESS : IDENTITY_NONE;
    if (proof && is_sound(print, stays, aim))
        return IDENTITY_PROVED;

    enum identity identity = stays ? by_address(print, stack, aim) : by_contents(print, stack, aim);
    return identity == IDENTITY_NONE && kept ? IDENTITY_GUESSED : identity;
}

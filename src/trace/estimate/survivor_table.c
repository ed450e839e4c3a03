#include "trace/estimate/survivor_table.h"

#include <math.h>

/* One in so many is more than a few strays. */
#define SOME_ONE_IN 16
#define REPEATS_ONE_IN 8
#define MOVES_ONE_IN 32

/* Windows have missed as great a share of the deaths as of the calls. */
double unseen_deaths(const struct survivors *survivors, uint32_t caught)
{
    return caught * survivors->unseen_calls / fmax(survivors->seen_calls, 1);
}

bool hides_frees(const struct stack_record *record)
{
    return 2 * record->unchanged > record->rechecked;
}

struct stack_standing survivor_standing(const struct survivors *survivors,
                                        const struct stack_record *record)
{
    double deaths = record->gone + record->caught + unseen_deaths(survivors, record->caught);
    struct stack_standing standing = {
        .trusted = UINT16_MAX,
        .ends_early =
            (record->ended + unseen_deaths(survivors, record->reused)) * MANY_ONE_IN > record->made,
        .dies = deaths * SOME_ONE_IN > record->checked,
        .shows_frees = record->rechecked && !hides_frees(record),
        /* A leak's newest block can still be held by its thread. */
        .moves = record->moved > 1 && (uint64_t)record->moved * MOVES_ONE_IN > record->found_again,
    };

    for (unsigned i = 0; i < FINGERPRINT_WORDS; i++)
        if (record->read > 1 && (uint64_t)record->repeats[i] * REPEATS_ONE_IN < record->read)
            standing.peculiar |= (uint16_t)(1U << i);
    return standing;
}

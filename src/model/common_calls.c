#include "model/common_calls.h"

#include <string.h>

/* Without lines, only the address tells two call sites in a function apart. */
static bool is_same_site(const struct call *one, const struct call *other)
{
    return one->location == other->location ||
           (one->source.line && !memcmp(&one->source, &other->source, sizeof(one->source)));
}

/* How many calls from the root two stacks have in common. The last of them is the function in which
 * they part, and may be at another line in each. */
static size_t count_common(const struct calls *one, const struct calls *other)
{
    size_t common = 0;

    while (common < one->list.count && common < other->list.count) {
        const struct call *own = &one->list.items[one->list.count - 1 - common];
        const struct call *others = &other->list.items[other->list.count - 1 - common];

        if (own->source.function != others->source.function)
            break;
        common++;
        if (!is_same_site(own, others))
            break;
    }
    return common;
}

/* The `count` outermost of a stack's calls. If there are none, the other may be to blame. */
static struct stack outer_part(const struct catalog *catalog, const struct stack *stack,
                               const struct calls *calls, const struct stack *other, size_t count)
{
    struct stack part = *stack;
    size_t lines = 0;

    for (part.depth = 0; lines < count; part.depth++) {
        uint32_t location = stack->locations[stack->depth - 1 - part.depth];

        /* An interpreter's frame has no calls. */
        if (calls->list.items[calls->list.count - 1 - lines].location == location)
            lines += catalog->locations.items[location - 1].line_count;
    }
    part.locations += stack->depth - part.depth;
    part.skipped = (uint8_t)(lines - count);
    part.is_part = true;
    if (!count && part.ending == STACK_WHOLE)
        part.ending = other->ending;
    return part;
}

struct stack catalog_common_part(const struct catalog *catalog, const struct stack *freeing,
                                 const struct stack *origin)
{
    struct calls own = {0}, others = {0};

    catalog_calls(catalog, origin, &own);
    catalog_calls(catalog, freeing, &others);

    struct stack part = outer_part(catalog, origin, &own, freeing, count_common(&own, &others));
    array_free(&own.list);
    array_free(&others.list);
    return part;
}

uint64_t catalog_part_hash(const struct catalog *catalog, const struct stack *part,
                           bool split_threads, struct calls *scratch)
{
    const uint32_t identity[] = {part->process, part->scope, part->ending,
                                 split_threads ? (uint32_t)part->thread : 0};
    uint64_t hash = hash_bytes(identity, sizeof(identity), 0);

    catalog_calls(catalog, part, scratch);
    array_each (call, &scratch->list)
        hash = hash_bytes(&call->source, sizeof(call->source), hash);
    return hash;
}

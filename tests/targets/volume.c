/* Many stacks or many blocks. AMOUNT in the environment says how many. */
#include "target.h"

#include <time.h>

#define DIGITS 7
#define ROUND 50000

static long amount;

/* A number's octal digits choose the functions on the way, so each number has a stack of its own.
 */
typedef void *step(long number, int digits);
static step d0, d1, d2, d3, d4, d5, d6, d7;
static step *const steps[] = {d0, d1, d2, d3, d4, d5, d6, d7};

// NOLINTBEGIN(bugprone-macro-parentheses): the macro defines a function.
#define DIGIT(name)                                                             \
    SITE void *name(long number, int digits)                                    \
    {                                                                           \
        return digits ? steps[number % 8](number / 8, digits - 1) : malloc(24); \
    }
// NOLINTEND(bugprone-macro-parentheses)

DIGIT(d0)
DIGIT(d1)
DIGIT(d2)
DIGIT(d3)
DIGIT(d4)
DIGIT(d5)
DIGIT(d6)
DIGIT(d7)

SITE void many_stacks(void)
{
    for (long i = 0; i < amount; i++)
        REQUIRE(d0(i, DIGITS));
}

SITE void long_lived(void)
{
    REQUIRE(malloc(4000));
}

SITE void freed_last(void **block)
{
    *block = malloc(5000);
}

/* No stack comes twice, and none keeps a block. Two blocks live through it all. */
SITE void changing_stacks(void)
{
    void *block;

    long_lived();
    freed_last(&block);
    for (long i = 0; i < amount; i++) {
        free(d0(i, DIGITS));
        if ((i + 1) % ROUND == 0)
            await_test();
    }
    free(block);
}

static long microseconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

SITE void many_blocks(void)
{
    for (long i = 0; i < amount; i++)
        NOTE(malloc(24), 24);
}

/* Rests three times as long as it works, and then frees every eighth block. */
SITE void slow_blocks(void)
{
    static struct block eighths[1 << 16];
    long batch = 256, began = microseconds();

    REQUIRE(amount / 8 < (long)(sizeof(eighths) / sizeof(*eighths)));
    for (long i = 0; i < amount + amount / 8; i++) {
        if (i < amount)
            eighths[i / 8] = NOTE(malloc(24), 24);
        else
            free(forget(eighths[i - amount]));
        if (i % batch == 0) {
            usleep(3 * (microseconds() - began));
            began = microseconds();
        }
    }
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {SCENARIO(many_stacks), SCENARIO(changing_stacks),
                                                SCENARIO(many_blocks), SCENARIO(slow_blocks),
                                                END_OF_SCENARIOS};
    const char *text = getenv("AMOUNT");

    (void)count;
    REQUIRE(text);
    amount = strtol(text, NULL, 10);
    return play(arguments, scenarios);
}

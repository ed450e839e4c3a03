/* The unwinder, on stacks that are built frame by frame from the root down. */
#include "model/epoch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define WORDS (1U << 16)
#define BOTTOM 0x7000000ULL
#define TOP (BOTTOM + WORDS * 8ULL)
#define FUNCTIONS (MAX_FRAMES + 1)
/* Function N, the Nth frame from the root, has the code from CODE + 16 * N. */
#define CODE 0x1000ULL

typedef struct {
    uint64_t words[WORDS];
    struct unwind_row rows[FUNCTIONS];
    uint64_t frames[FUNCTIONS];
    size_t depth;
    uint64_t sp, bp, ip;
    uint64_t missing; /* an address whose row is not loaded */
    uint64_t seed;
} walk_context;

#include "bpf/unwind/walk.h"

SHARED_INLINE bool walk_read(walk_context *context, __u64 address, __u64 *word)
{
    if (address & 7 || address < BOTTOM || address >= TOP)
        return false;
    *word = context->words[(address - BOTTOM) / 8];
    return true;
}

SHARED_INLINE enum walk_lookup walk_row(walk_context *context, __u64 address,
                                        const struct unwind_row **row)
{
    if (address == context->missing)
        return WALK_NOT_LOADED;
    if ((address - CODE) / 16 >= context->depth)
        return WALK_NOT_CODE;
    *row = &context->rows[(address - CODE) / 16];
    return WALK_FOUND;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the unwinder sets the signature.
SHARED_INLINE bool walk_real_return(walk_context *context, __u64 slot, __u64 *address)
{
    (void)context;
    (void)slot;
    (void)address;
    return false;
}

static void push(walk_context *stack, uint64_t word)
{
    stack->sp -= 8;
    stack->words[(stack->sp - BOTTOM) / 8] = word;
}

static void push_locals(walk_context *stack)
{
    int count = (int)(random_next(&stack->seed) % 8);

    for (int i = 0; i < count; i++)
        push(stack, random_next(&stack->seed));
}

/* The function stands in a call that is its last instruction. */
static void enter(walk_context *stack, struct unwind_row row)
{
    stack->rows[stack->depth] = row;
    stack->ip = CODE + 16 * (stack->depth + 1);
    stack->frames[stack->depth++] = stack->ip - 1;
}

#include "tests/support/arch/frames.h"

static void build(walk_context *stack, struct walk *walk, size_t depth)
{
    stack->sp = TOP;
    stack->depth = stack->missing = 0;
    enter(stack, (struct unwind_row){.kind = ROW_ROOT});
    while (stack->depth < depth) {
        enum shape shape = random_next(&stack->seed) % SHAPES;

        if (shape == SIGNAL)
            take_signal(stack);
        else
            call(stack, shape);
    }
    *walk = (struct walk){.ip = stack->ip, .known = CALLER_REGISTERS};
    walk->registers[REGISTER_SP] = stack->sp;
    walk->registers[REGISTER_FP] = stack->bp;
}

static uint32_t run(walk_context *stack, struct walk *walk)
{
    for (int steps = 0; walk_step(stack, walk); steps++)
        assert_true(steps < WALK_MAX_STEPS);
    return walk->ending;
}

static void assert_frames(const walk_context *stack, const struct walk *walk, size_t depth)
{
    assert_int_equal(walk->depth, depth);
    for (size_t i = 0; i < depth; i++)
        assert_int_equal(walk->frames[i], stack->frames[stack->depth - 1 - i]);
}

static void any_mix_of_frames_is_walked_to_its_root(void **state)
{
    walk_context *stack = *state;
    struct walk walk;

    for (size_t depth = 1; depth <= MAX_FRAMES; depth++) {
        build(stack, &walk, depth);
        assert_int_equal(run(stack, &walk), STACK_WHOLE);
        assert_frames(stack, &walk, depth);
    }
    build(stack, &walk, MAX_FRAMES + 1);
    assert_int_equal(run(stack, &walk), STACK_TOO_DEEP);
    assert_frames(stack, &walk, MAX_FRAMES);
}

static void a_walk_goes_on_once_its_row_is_loaded(void **state)
{
    walk_context *stack = *state;

    for (size_t round = 0; round < 1000; round++) {
        struct walk walk, unbroken;

        build(stack, &walk, 50);
        unbroken = walk;
        run(stack, &unbroken);
        stack->missing = stack->frames[round % 50];
        assert_int_equal(run(stack, &walk), WALK_UNFINISHED);
        assert_frames(stack, &walk, 49 - round % 50);
        stack->missing = 0;
        assert_int_equal(run(stack, &walk), STACK_WHOLE);
        assert_frames(stack, &walk, 50);
        assert_int_equal(walk.hash, unbroken.hash);
    }
}

static void a_smashed_stack_is_whole_only_if_its_frames_are_right(void **state)
{
    walk_context *stack = *state;
    size_t cut = 0;

    for (int round = 0; round < 3000; round++) {
        struct walk walk;

        build(stack, &walk, 30);
        stack->words[WORDS - 1 - random_next(&stack->seed) % ((TOP - stack->sp) / 8)] =
            random_next(&stack->seed);
        bool whole = run(stack, &walk) == STACK_WHOLE;
        assert_frames(stack, &walk, whole ? 30 : walk.depth);
        cut += !whole;
    }
    assert_true(cut > 0);
}

static int set_up(void **state)
{
    *state = memory_new(1, sizeof(walk_context));
    return 0;
}

static int tear_down(void **state)
{
    free(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_mix_of_frames_is_walked_to_its_root),
        cmocka_unit_test(a_walk_goes_on_once_its_row_is_loaded),
        cmocka_unit_test(a_smashed_stack_is_whole_only_if_its_frames_are_right),
    };

    return cmocka_run_group_tests(tests, set_up, tear_down);
}

/* The unwinder's short cut for plain frames, against its general step. */
#include "model/epoch.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#define SP 0x7000000ULL
#define FP (SP + 0x140)
#define EXTRA (SP + 0x2c0)

typedef struct unwind_row walk_context;

#include "bpf/arch/plain_rule.h"
#include "bpf/unwind/walk.h"

/* Each word of the stack is the complement of its address. */
SHARED_INLINE bool walk_read(walk_context *context, __u64 address, __u64 *word)
{
    (void)context;
    *word = ~address;
    return true;
}

SHARED_INLINE enum walk_lookup walk_row(walk_context *context, __u64 address,
                                        const struct unwind_row **row)
{
    (void)address;
    *row = context;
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

static void start(struct walk *walk)
{
    memset(walk, 0, offsetof(struct walk, frames));
    walk->registers[REGISTER_SP] = SP;
    walk->registers[REGISTER_EXTRA] = EXTRA;
    walk->registers[REGISTER_FP] = FP;
    walk->ip = 0x1000;
    walk->known = CALLER_REGISTERS;
}

/* Returns whether the row has a rule. */
static bool check_row(struct unwind_row row)
{
    struct walk general, plain;
    __u64 rule = plain_rule_of(&row), saved[PLAIN_SAVED_WORDS];

    if (!rule)
        return false;
    assert_true(rule <= UINT16_MAX);
    start(&general);
    start(&plain);
    assert_true(walk_step(&row, &general));

    __u64 cfa = plain_rule_cfa(rule, &plain);
    for (size_t i = 0; i < PLAIN_SAVED_WORDS; i++)
        saved[i] = ~(plain_rule_saves_end(rule, cfa) - 8 * (PLAIN_SAVED_WORDS - i));
    plain.ip = plain_rule_apply(rule, &plain, cfa, saved);
    assert_memory_equal(&plain, &general, WALK_POSITION_BYTES);
    return true;
}

/* Mostly the usual value, so that many rows are plain in all but one field. */
static int64_t draw(uint64_t *seed, int64_t usual, int64_t least, int64_t most)
{
    return random_next(seed) % 4 ? usual
                                 : least + (int64_t)(random_next(seed) % (most - least + 1));
}

static int64_t draw_words(uint64_t *seed, int64_t least, int64_t most)
{
    return 8 * (least + (int64_t)(random_next(seed) % (most - least + 1))) + draw(seed, 0, 0, 7);
}

static void a_rule_takes_the_same_step_as_its_row(void **state)
{
    uint64_t seed = 1;
    size_t with_rules = 0;

    (void)state;
    for (size_t i = 0; i < 200000; i++) {
        int64_t returns = i % 3 ? draw(&seed, -8, -16, 8) : draw_words(&seed, -140, 1);

        with_rules += check_row((struct unwind_row){
            .kind = draw(&seed, ROW_OFFSET, ROW_NONE, ROW_SIGNAL),
            .cfa_register = draw(&seed, i % 2 ? REGISTER_SP : REGISTER_FP, 0, DWARF_REGISTERS - 1),
            .cfa_offset = (int32_t)draw_words(&seed, -2, i % 5 ? 260 : 520),
            .return_saved = draw(&seed, SAVED_AT_CFA, SAVED_SAME, SAVED_LOST),
            .return_offset = (int16_t)returns,
            .fp_saved = draw(&seed, SAVED_AT_CFA, SAVED_SAME, SAVED_LOST),
            .fp_offset =
                (int16_t)(i % 7 < 3 ? returns - 8 : draw_words(&seed, -PLAIN_SAVED_WORDS - 2, 1)),
            .extra_saved = draw(&seed, SAVED_AT_CFA, SAVED_SAME, SAVED_LOST),
            .extra_offset = (int16_t)draw_words(&seed, -PLAIN_SAVED_WORDS - 2, 1),
        });
    }
    assert_true(with_rules > 5000);
}

static void a_frame_that_saves_every_register_is_plain(void **state)
{
    (void)state;
    assert_true(check_row((struct unwind_row){.kind = ROW_OFFSET,
                                              .cfa_register = REGISTER_SP,
                                              .cfa_offset = 1024,
                                              .return_saved = SAVED_AT_CFA,
                                              .return_offset = -8,
                                              .fp_saved = SAVED_AT_CFA,
                                              .fp_offset = -16,
                                              .extra_saved = SAVED_AT_CFA,
                                              .extra_offset = -56}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_takes_the_same_step_as_its_row),
        cmocka_unit_test(a_frame_that_saves_every_register_is_plain),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

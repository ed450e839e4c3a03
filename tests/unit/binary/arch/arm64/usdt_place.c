/* How the arguments of USDT probes are read on arm64. */
#include "tests/support/usdt_operands.h"

static void operands_are_read_or_unknown(void **state)
{
    static const struct operand_row rows[] = {
        {"-4@x1", "", {0, OPERAND_REGISTER, 1, 4, true, 0}},
        {"2@w30", "", {0, OPERAND_REGISTER, DWARF_LR, 2, false, 0}},
        {"sp", "", {0, OPERAND_REGISTER, DWARF_SP, 8, false, 0}},
        {"8@[sp, 24]", "", {24, OPERAND_MEMORY, DWARF_SP, 8, false, 0}},
        {"-8@[x29, #-0x10]", "", {-16, OPERAND_MEMORY, DWARF_FP, 8, true, 0}},
        {"4@[x0]", "", {0, OPERAND_MEMORY, DWARF_X0, 4, false, 0}},
        {"-4@-5", "", {-5, OPERAND_CONSTANT, 0, 4, true, 0}},
        {"1@#7", "", {7, OPERAND_CONSTANT, 0, 1, false, 0}},
        {"8@xzr", "", {0, OPERAND_CONSTANT, 0, 8, false, 0}},
        {"-4@[x5, #:lo12:count]", "count", {0, OPERAND_MEMORY, BASE_SITE, 4, true, 0}},
        {"8@[x8, :lo12:table+16]", "table", {16, OPERAND_MEMORY, BASE_SITE, 8, false, 0}},
        {"8@[x1, x2]", "", {0}},
        {"8@[x1, w2, sxtw 3]", "", {0}},
        {"8@[x1, 8]!", "", {0}},
        {"8@[x1], 8]", "", {0}},
        {"8@[x0, #:got_lo12:table]", "", {0}},
        {"8@[x0, #:lo12:8]", "", {0}},
        {"8@[w1]", "", {0}},
        {"8@[x1, ]", "", {0}},
        {"8@[]", "", {0}},
        {"8@[", "", {0}},
        {"8@x31", "", {0}},
        {"8@table", "", {0}},
        {"8f@x22", "", {0}},
        {"8@", "", {0}},
    };

    (void)state;
    assert_operands(rows, COUNT_OF(rows));
}

static void a_random_list_is_read_as_it_was_written(void **state)
{
    uint64_t seed = 1;

    (void)state;
    for (int round = 0; round < 500; round++) {
        struct operand written[6] = {0};
        char list[256], *at = list;

        for (size_t i = 0; i < COUNT_OF(written); i++) {
            struct operand *operand = &written[i];
            unsigned base = random_next(&seed) % DWARF_SP;
            int value = (int32_t)random_next(&seed);

            operand->size = 1 << random_next(&seed) % 4;
            operand->is_signed = random_next(&seed) % 2;
            operand->kind = OPERAND_CONSTANT + random_next(&seed) % 3;
            operand->base = operand->kind == OPERAND_CONSTANT ? 0 : base;
            operand->value = operand->kind == OPERAND_REGISTER ? 0 : value;
            at += sprintf(at, "%d@", operand->is_signed ? -operand->size : operand->size);
            at += operand->kind == OPERAND_CONSTANT   ? sprintf(at, "%d ", value)
                  : operand->kind == OPERAND_REGISTER ? sprintf(at, "x%u ", base)
                                                      : sprintf(at, "[x%u, %d] ", base, value);
        }
        at = list;
        for (size_t i = 0; i < COUNT_OF(written); i++) {
            struct operand_row row = {at, "", written[i]};

            at += usdt_operand_length(at);
            *at++ = 0;
            assert_operands(&row, 1);
        }
        assert_string_equal(at, "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operands_are_read_or_unknown),
        cmocka_unit_test(a_random_list_is_read_as_it_was_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* How the arguments of USDT probes are read on x86-64. */
#include "tests/support/usdt_operands.h"

static void operands_are_read_or_unknown(void **state)
{
    static const struct operand_row rows[] = {
        {"-4@%r13d", "", {0, OPERAND_REGISTER, 13, 4, true, 0}},
        {"%rsi", "", {0, OPERAND_REGISTER, DWARF_SI, 8, false, 0}},
        {"2@-0x18(%rbp)", "", {-24, OPERAND_MEMORY, DWARF_BP, 2, false, 0}},
        {"8@(%rax)", "", {0, OPERAND_MEMORY, DWARF_AX, 8, false, 0}},
        {"-1@$-5", "", {-5, OPERAND_CONSTANT, 0, 1, true, 0}},
        {"8@16+table(%rip)", "table", {16, OPERAND_MEMORY, BASE_SITE, 8, false, 0}},
        {"1@%ah", "", {0}},
        {"8f@%xmm0", "", {0}},
        {"4@(%rax,%rbx,4)", "", {0}},
        {"4@table(%rbx)", "", {0}},
        {"8@%fs:16", "", {0}},
        {"8@16(%rip)", "", {0}},
        {"8@$table", "", {0}},
        {"8@(", "", {0}},
    };

    (void)state;
    assert_operands(rows, COUNT_OF(rows));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operands_are_read_or_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

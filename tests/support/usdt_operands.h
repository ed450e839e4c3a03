/* Checks how the arguments of USDT probes are read. */
#pragma once

#include "binary/arch/usdt_operand.h"
#include "tests/support/scratch.h"

struct operand_row {
    const char *text, *symbol;
    struct operand operand;
};

static inline void assert_operands(const struct operand_row *rows, size_t count)
{
    for (const struct operand_row *row = rows; row < rows + count; row++) {
        char *symbol;
        struct operand operand = usdt_operand_parse(row->text, &symbol);

        if (memcmp(&operand, &row->operand, sizeof(operand)) != 0)
            fail_msg("%s is misread", row->text);
        assert_string_equal(symbol ? symbol : "", row->symbol);
        free(symbol);
    }
}

/* A SYM, and after a zero byte a symbol to hold it against and an operand of a USDT probe. */
#include "binary/arch/usdt_operand.h"
#include "tests/fuzz/fuzz.h"
#include "trace/trigger/name_pattern.h"
#include "trace/trigger/syntax.h"

static void check_path(const struct value_path *path)
{
    REQUIRE(path->argument < MAX_OPERANDS && path->loads <= MAX_LOADS && path->size <= 8);
}

static void check_sym(const char *text, const char *symbol)
{
    struct triggers triggers = {0};
    struct error error;

    if (triggers_add(&triggers, TRIGGER_SCOPE, text, &error) &&
        triggers_add(&triggers, TRIGGER_EVENT, text, &error)) {
        REQUIRE(!triggers.list.count && error.cause[0]);
        return;
    }

    const struct trigger *trigger = triggers.list.items;
    struct name_pattern pattern = name_pattern_of(trigger->name);

    REQUIRE(*trigger->name && !trigger->spec.text[TEXT_BYTES - 2]);
    REQUIRE(strncmp(text, trigger->label, strlen(trigger->label)) == 0);
    check_path(&trigger->spec.match);
    check_path(&trigger->spec.split);
    REQUIRE(name_pattern_fit(&pattern, trigger->name) == FIT_EXACT);
    name_pattern_fit(&pattern, symbol);
    name_pattern_free(&pattern);
    triggers_free(&triggers);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = input_text(data, size), *variable;
    const char *rest = text + strlen(text) + (strlen(text) < size);
    struct operand operand = usdt_operand_parse(rest, &variable);

    REQUIRE(operand.base <= BASE_SITE && (operand.base == BASE_SITE) == (variable != NULL));
    check_sym(text, rest);
    free(variable);
    free(text);
    return 0;
}

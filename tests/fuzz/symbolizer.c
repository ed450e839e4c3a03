/* Symbol tables, DWARF and demangling. */
#include "binary/symbol/symbolizer.h"
#include "binary/symbol/variables.h"
#include "tests/fuzz/fuzz.h"

#define LOOKUPS 128

static void check_variables(const struct object *object)
{
    struct variables *variables = variables_read(object, NULL);

    for (uint64_t address = 0; address < UINT64_MAX;) {
        struct variable variable = variables_at(variables, address);

        REQUIRE(variable.start == address && variable.end > address);
        REQUIRE(!variable.symbol || strlen(variable.symbol));
        address = variable.end;
    }
    variables_free(variables);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct object *object = input_object(data, size);
    struct symbol_line lines[SYMBOL_MAX_INLINED];
    uint64_t start, end;

    if (!object)
        return 0;

    struct symbolizer *symbolizer = symbolizer_new(NULL);
    object_code_range(object, &start, &end);
    for (uint64_t i = 0; i < LOOKUPS; i++) {
        size_t count =
            symbolizer_lookup(symbolizer, object, start + (end - start) / LOOKUPS * i, lines);

        REQUIRE(count <= SYMBOL_MAX_INLINED);
        while (count--) {
            free(text_printable(lines[count].function));
            free(text_printable(lines[count].file ? lines[count].file : ""));
        }
    }
    symbolizer_free(symbolizer);
    check_variables(object);
    object_release(object);
    return 0;
}

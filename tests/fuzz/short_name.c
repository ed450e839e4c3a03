/* The name of a class, variable or function. One that is not mangled reaches the shortening as it
 * is. */
#include "binary/symbol/data_names.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = input_text(data, size);
    char *variable = short_name_of_variable(text), *type = short_name_of_class(text);
    char *function = short_name_of_function(text);

    REQUIRE(strlen(variable) <= SHORT_NAME_MAX_BYTES);
    REQUIRE(!type || strlen(type) <= SHORT_NAME_MAX_BYTES);
    REQUIRE(strlen(function) <= SHORT_NAME_MAX_BYTES);
    free(function);
    free(type);
    free(variable);
    free(text);
    return 0;
}

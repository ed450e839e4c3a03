/* The values of options. */
#include "app/cli/values.h"
#include "tests/fuzz/fuzz.h"

#define UNTOUCHED 0x5eed

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int (*const parsers[])(const char *, uint64_t *) = {
        parse_number, parse_count, parse_percent, parse_size, parse_time};
    char *text = input_text(data, size);
    struct moment moment;
    uint64_t value;

    for (size_t i = 0; i < COUNT_OF(parsers); i++) {
        value = UNTOUCHED;
        REQUIRE(!parsers[i](text, &value) || value == UNTOUCHED);
    }
    if (!parse_number(text, &value))
        REQUIRE(value == strtoull(text, NULL, 10));
    if (!parse_time(text, &value))
        REQUIRE(value <= MAX_TIME_NS);
    parse_moment(text, &moment);
    free(text);
    return 0;
}

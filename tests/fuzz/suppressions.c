/* Suppression files, and their patterns against their own text. */
#include "analysis/suppress/suppressions.h"
#include "analysis/suppress/pattern.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = input_text(data, size);
    struct suppressions *suppressions = NULL;
    struct error error;

    REQUIRE(!suppressions_parse("input", data, size, &suppressions, &error) == !!suppressions);
    suppressions_free(suppressions);

    /* Without anchors a pattern matches itself, since a star also stands for a star. */
    bool anchored = *text && (*text == '^' || text[strlen(text) - 1] == '$');
    REQUIRE(pattern_matches(text, text) || anchored);
    free(text);
    return 0;
}

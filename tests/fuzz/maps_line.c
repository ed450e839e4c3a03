/* A line of /proc/PID/maps. */
#include "process/target.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *line = input_text(data, size);
    struct region region;

    if (region_parse(line, &region))
        REQUIRE(region.start < region.end && !strchr(region.path, '\n'));
    free(line);
    return 0;
}

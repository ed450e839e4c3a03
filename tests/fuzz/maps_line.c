/* A line of /proc/PID/maps. */
#include "process/maps.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *line = input_text(data, size);
    struct maps_entry entry;

    if (maps_entry_parse(line, &entry))
        REQUIRE(entry.start < entry.end && !strchr(entry.path, '\n'));
    free(line);
    return 0;
}

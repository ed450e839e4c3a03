/* A perf map gives the same names whether it is read whole or as it grows. */
#include "runtime/perf_map.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t cut = size ? hash_bytes(data, size, 0) % size : 0;
    int fd = input_file(data, cut);
    struct perf_map *whole = perf_map_from(input_file(data, size)), *grown = perf_map_from(fd);
    char *text = input_text(data, size);

    perf_map_update(whole);
    perf_map_update(grown);
    REQUIRE(write(fd, data + cut, size - cut) == (ssize_t)(size - cut));
    perf_map_update(grown);
    REQUIRE(perf_map_count(whole) == perf_map_count(grown));
    for (const char *line = text; line; line = strchr(line, '\n')) {
        uint64_t address = strtoull(line += *line == '\n', NULL, 16);
        const char *name = perf_map_name_at(whole, address);
        const char *again = perf_map_name_at(grown, address);

        REQUIRE(name ? again && !strcmp(name, again) && !strchr(name, '\n') : !again);
    }
    free(text);
    perf_map_release(whole);
    perf_map_release(grown);
    return 0;
}

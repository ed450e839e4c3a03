/* The blobs of a recording. */
#include "store/codec.h"
#include "tests/fuzz/fuzz.h"

#define EPOCH 1000

static void try_counts(const uint8_t *data, size_t size)
{
    struct process_epoch part = {0};

    if (!counts_decode(data, size, EPOCH, ~0U, &part)) {
        array_each (count, &part.counts)
            REQUIRE(count->born_first <= count->born_last);
    }
    array_free(&part.counts);
}

static void try_frames(const uint8_t *data, size_t size)
{
    struct stack stack = {0}, again = {0};
    struct blob blob = {0};

    if (frames_decode(data, size, &stack))
        return;
    frames_encode(&stack, &blob);
    REQUIRE(!frames_decode(blob.bytes.items, blob.bytes.count, &again));
    REQUIRE(again.depth == stack.depth);
    for (uint32_t i = 0; i < stack.depth; i++)
        REQUIRE(again.locations[i] == stack.locations[i]);
    array_free(&blob.bytes);
    free(stack.locations);
    free(again.locations);
}

static void try_sums(const uint8_t *data, size_t size)
{
    struct scan scan = {0}, again = {0};
    struct blob blob = {0};
    uint64_t difference = 0;

    if (!sums_decode(data, size, &scan)) {
        sums_encode(&scan, &blob);
        REQUIRE(!sums_decode(blob.bytes.items, blob.bytes.count, &again));
        REQUIRE(again.named.count == scan.named.count);
        for (size_t i = 0; i < scan.named.count; i++) {
            REQUIRE(scan.named.items[i].stack);
            difference += scan.named.items[i].total.bytes - again.named.items[i].total.bytes;
        }
        REQUIRE(!difference);
    }
    if (!witnesses_decode(data, size, &scan)) {
        witnesses_encode(&scan, &blob);
        REQUIRE(!witnesses_decode(blob.bytes.items, blob.bytes.count, &again));
        REQUIRE(again.named_witnesses.count == scan.named_witnesses.count);
    }
    array_free(&blob.bytes);
    scan_clear(&scan);
    scan_clear(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct size_histogram sizes = {0};

    sizes_decode(data, size, &sizes);
    try_counts(data, size);
    try_frames(data, size);
    try_sums(data, size);
    return 0;
}

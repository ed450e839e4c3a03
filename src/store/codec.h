/* The blobs in a recording: an epoch's counts and sizes, a scan's sums, and a stack's frames. */
#pragma once

#include "model/catalog.h"

#define CODEC_MAX_DEPTH 4096
/* Far more than a scan has. It bounds the memory that a damaged file can take. */
#define CODEC_MAX_SUMS (1U << 20)

struct blob {
    ARRAY(unsigned char) bytes;
};

/* Encoders replace the blob's contents. Decoders return 0 or -EINVAL. */
void counts_encode(const struct process_epoch *part, uint32_t epoch, struct blob *out);
/* Appends the counts of the wanted metrics. It skips metrics and fields that it does not know. */
int counts_decode(const void *bytes, size_t size, uint32_t epoch, unsigned wanted,
                  struct process_epoch *part);

/* NULL gives an empty blob. */
void sizes_encode(const struct size_histogram *sizes, struct blob *out);
int sizes_decode(const void *bytes, size_t size, struct size_histogram *out);

/* Of the scan's `named`. They come back in the order of their stacks. */
void sums_encode(const struct scan *scan, struct blob *out);
int sums_decode(const void *bytes, size_t size, struct scan *scan);

/* Of the scan's `named_witnesses`. */
void witnesses_encode(const struct scan *scan, struct blob *out);
int witnesses_decode(const void *bytes, size_t size, struct scan *scan);

void frames_encode(const struct stack *stack, struct blob *out);
/* Sets `depth` and `locations`, which the caller frees after a success. */
int frames_decode(const void *bytes, size_t size, struct stack *stack);

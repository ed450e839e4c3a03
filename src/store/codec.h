/* The blobs in a recording: an epoch's counts and sizes, and a stack's frames. */
#pragma once

#include "model/catalog.h"

#define CODEC_MAX_DEPTH 4096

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

void frames_encode(const struct stack *stack, struct blob *out);
/* Sets `depth` and `locations`, which the caller frees after a success. */
int frames_decode(const void *bytes, size_t size, struct stack *stack);

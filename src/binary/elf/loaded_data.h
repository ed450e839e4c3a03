/* A file's data as it is when loaded, at link-time addresses: with its pointers relocated. */
#pragma once

#include "binary/elf/object.h"

struct pointer {
    uint64_t address;
    uint64_t value;
};

struct image {
    const struct object *object;    /* borrowed */
    ARRAY(struct pointer) pointers; /* sorted; those whose value the file need not hold in place */
};

struct image image_open(const struct object *object);
void image_close(struct image *image);
bool image_read_words(const struct image *image, uint64_t address, uint64_t *words, size_t count);
/* Fails unless the string and its terminator fit. */
bool image_read_text(const struct image *image, uint64_t address, char *text, size_t size);

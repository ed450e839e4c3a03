/* A file's data as it is when loaded, at link-time addresses: with its pointers relocated. */
#pragma once

#include "binary/elf/object.h"

struct relocated_pointer {
    uint64_t address;
    uint64_t value;
};

struct loaded_data {
    const struct object *object; /* borrowed */
    /* Those whose value the file need not hold in place, by address. */
    ARRAY(struct relocated_pointer) pointers;
};

struct loaded_data loaded_data_open(const struct object *object);
void loaded_data_close(struct loaded_data *data);
bool loaded_data_read_words(const struct loaded_data *data, uint64_t address, uint64_t *words,
                            size_t count);
/* Fails unless the string and its terminator fit. */
bool loaded_data_read_text(const struct loaded_data *data, uint64_t address, char *text,
                           size_t size);

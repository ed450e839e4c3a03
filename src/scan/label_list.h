/* The names that a scan gives to blocks and roots, each with a small number. */
#pragma once

#include "base/base.h"

/* Every list starts with these. */
enum fixed_label {
    LABEL_OTHER, /* also what any name gets once the list is full */
    LABEL_ARRAY,
    LABEL_LINKED,
};

#define DIRECT_SIZES 8192

struct label_list {
    ARRAY(char *) texts;
    ARRAY(bool) is_size;
    ARRAY(uint8_t) layouts;         /* enum object_layout */
    struct table numbers;           /* by a hash of the text */
    struct table large_sizes;       /* the numbers of those beyond the next */
    uint16_t of_size[DIRECT_SIZES]; /* 0 until it is asked for */
};

void label_list_init(struct label_list *labels);
void label_list_free(struct label_list *labels);
uint16_t label_list_add(struct label_list *labels, const char *format, ...) PRINTF_LIKE(2, 3);
uint16_t label_list_of_size(struct label_list *labels, uint64_t size);

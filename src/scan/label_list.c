#include "scan/label_list.h"

#include "base/format.h"
#include "base/units.h"
#include "model/scan.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_LABEL 512
/* Larger sizes are rounded to three digits, so they have few labels. */
#define LARGEST_EXACT_SIZE (64U << 10)

void label_list_init(struct label_list *labels)
{
    *labels = (struct label_list){.numbers = TABLE_OF(uint16_t), .large_sizes = TABLE_OF(uint16_t)};
    label_list_add(labels, OTHER_LABEL);
    label_list_add(labels, "[array]");
    label_list_add(labels, "[linked blocks]");
}

void label_list_free(struct label_list *labels)
{
    array_each (text, &labels->texts)
        free(*text);
    array_free(&labels->texts);
    array_free(&labels->is_size);
    array_free(&labels->layouts);
    table_free(&labels->numbers);
    table_free(&labels->large_sizes);
}

uint16_t label_list_add(struct label_list *labels, const char *format, ...)
{
    char text[LONGEST_LABEL];

    FORMAT_INTO(text, format);

    uint64_t key = hash_bytes(text, strlen(text), 0);
    const uint16_t *known;
    while ((known = table_find(&labels->numbers, key)) && strcmp(labels->texts.items[*known], text))
        key++;
    if (known || labels->texts.count > UINT16_MAX)
        return known ? *known : LABEL_OTHER;
    *(uint16_t *)table_put(&labels->numbers, key) = (uint16_t)labels->texts.count;
    *array_add(&labels->texts) = text_copy(text);
    array_add(&labels->is_size);
    array_add(&labels->layouts);
    return (uint16_t)(labels->texts.count - 1);
}

uint16_t label_list_of_size(struct label_list *labels, uint64_t size)
{
    uint16_t *number =
        size < DIRECT_SIZES ? &labels->of_size[size] : table_put(&labels->large_sizes, size);

    if (!*number) {
        *number = size <= LARGEST_EXACT_SIZE
                      ? label_list_add(labels, "[%u B]", (unsigned)size)
                      : label_list_add(labels, "[%s]", words_bytes((double)size).text);
        labels->is_size.items[*number] = true;
    }
    return *number;
}

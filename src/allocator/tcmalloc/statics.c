#include "allocator/tcmalloc/statics.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define CENTRAL_SIZE sizeof(struct tcmalloc_central_list)
#define CENTRAL_WORDS (CENTRAL_SIZE / 8)
/* The lists of the classes in use take more than this, so one of the samples lies among them. */
#define SAMPLE_STRIDE (64 << 10)
#define MAX_DATA (1ULL << 30)
/* The linker keeps the variables of one library together. */
#define NEIGHBOURHOOD (4 << 20)
#define FEWEST_CLASSES 32
#define CHECKED_LISTS 8

/* Class 0 has no blocks, so the heads of its rings point to themselves. */
static bool is_first_central_list(struct process_image *image, uint64_t address)
{
    uint64_t ring = address + offsetof(struct tcmalloc_central_list, spans);
    struct tcmalloc_central_list list;

    return !image_read(image, address, &list, sizeof(list)) && !list.class &&
           list.spans[0].next == ring && list.spans[0].previous == ring &&
           list.spans[1].next == ring + sizeof(struct tcmalloc_span) &&
           list.batch_limits[1] == TRANSFER_SLOTS;
}

static uint64_t find_in_sample(struct process_image *image, uint64_t address)
{
    uint64_t words[2 * CENTRAL_WORDS];

    if (image_read(image, address, words, sizeof(words)))
        return 0;
    for (size_t i = 0; i < CENTRAL_WORDS; i++) {
        uint64_t first = address + 8 * i - offsetof(struct tcmalloc_central_list, class) -
                         words[i] * CENTRAL_SIZE;

        if (words[i] < MAX_CLASSES && words[i + CENTRAL_WORDS] == words[i] + 1 && words[i + 3] &&
            is_first_central_list(image, first))
            return first;
    }
    return 0;
}

uint64_t tcmalloc_find_central_lists(struct process_image *image, const struct image_file *file)
{
    struct code_range data = file_data_range(image, file);
    uint64_t end = MIN(data.end, data.start + MAX_DATA), found = 0;

    if (data.end - data.start < ROOT_BYTES + CLASS_CACHE_BYTES)
        return 0;
    for (uint64_t at = data.start; !found && at < end; at += SAMPLE_STRIDE)
        found = find_in_sample(image, at);
    return found >= data.start && found < data.end ? found : 0;
}

/* `table` is where the bytes that give each size its class would start. */
static bool take_classes(const uint8_t *table, struct tcmalloc_statics *statics)
{
    struct tcmalloc_classes *classes = &statics->classes;
    size_t last = (TCMALLOC_LARGEST_CLASS + TCMALLOC_COARSE_BIAS) >> 7;
    uint32_t count = table[last] + 1;

    if (table[0] != 1 || table[1] != 1 || count < FEWEST_CLASSES || count > MAX_CLASSES)
        return false;
    memcpy(classes, table + TCMALLOC_CLASS_SIZES - sizeof(classes->batches), sizeof(*classes));
    for (uint32_t i = 1; i < count; i++)
        if (classes->sizes[i] <= classes->sizes[i - 1] || classes->sizes[i] % 8)
            return false;
    statics->class_count = count;
    return !classes->sizes[0] && classes->sizes[count - 1] == TCMALLOC_LARGEST_CLASS;
}

static bool find_classes(const struct data_copy *data, struct tcmalloc_statics *statics)
{
    size_t table_words = TCMALLOC_CLASS_SIZES / 8 + 1 + MAX_CLASSES / 2;

    for (size_t i = 0; i + table_words <= data->count; i++)
        if (take_classes((const uint8_t *)&data->words[i], statics))
            return true;
    return false;
}

/* The root has the leaf that leads back to the span, and a function's address follows it. */
static uint64_t find_root_by_span(struct process_image *image, const struct image_file *file,
                                  const struct data_copy *data, uint64_t record)
{
    uint64_t page = image_word(image, record), index = page / LEAF_ENTRIES;

    if (!page || index >= ROOT_ENTRIES)
        return 0;
    for (size_t i = CLASS_CACHE_BYTES / 8; i + ROOT_ENTRIES < data->count; i++) {
        uint64_t leaf = data->words[i + index], function = data->words[i + ROOT_ENTRIES];

        if (leaf && function >= file->start && function < file->end &&
            image_word(image, leaf + 8 * (page % LEAF_ENTRIES)) == record)
            return data->start + 8 * i;
    }
    return 0;
}

/* A span may be freed at any moment, so several are tried. */
static uint64_t find_root(struct process_image *image, const struct image_file *file,
                          const struct data_copy *data, const struct tcmalloc_statics *statics)
{
    uint64_t root = 0;

    for (uint32_t class = 1, tries = 0; !root && class < statics->class_count && tries < 8;
         class ++) {
        uint64_t address = statics->central_lists + class * CENTRAL_SIZE;
        struct tcmalloc_central_list list;

        image_read(image, address, &list, sizeof(list));
        for (size_t i = 0; !root && i < COUNT_OF(list.spans); i++)
            if (list.spans[i].previous - address >= CENTRAL_SIZE) {
                root = find_root_by_span(image, file, data, list.spans[i].previous);
                tries++;
            }
    }
    return root;
}

bool tcmalloc_is_thread_cache(const struct tcmalloc_statics *statics,
                              const struct tcmalloc_thread_list *lists)
{
    for (size_t class = 0; class < CHECKED_LISTS; class ++)
        if (lists[class].size != statics->classes.sizes[class])
            return false;
    return true;
}

static void find_thread_caches(struct process_image *image, const struct data_copy *data,
                               struct tcmalloc_statics *statics)
{
    for (size_t i = 0; i < data->count; i++) {
        uint64_t word = data->words[i], address = data->start + 8 * i;
        struct tcmalloc_thread_list lists[CHECKED_LISTS];

        if (!word || word % 64 || word >= ADDRESS_LIMIT ||
            address - statics->central_lists < MAX_CLASSES * CENTRAL_SIZE ||
            address - (statics->root - CLASS_CACHE_BYTES) < CLASS_CACHE_BYTES + ROOT_BYTES ||
            image_file_at(image, word))
            continue;
        if (!image_read(image, word, lists, sizeof(lists)) &&
            tcmalloc_is_thread_cache(statics, lists))
            *array_add(&statics->thread_caches) = word;
    }
}

bool tcmalloc_find_statics(struct process_image *image, struct tcmalloc_statics *statics)
{
    const struct image_file *file = statics->file;
    struct code_range range = file_data_range(image, file);
    uint64_t centre = statics->central_lists;
    struct data_copy data = data_copy_read(image, centre - MIN(centre - range.start, NEIGHBOURHOOD),
                                           MIN(range.end, centre + NEIGHBOURHOOD));

    if (find_classes(&data, statics))
        statics->root = find_root(image, file, &data, statics);
    if (statics->root)
        find_thread_caches(image, &data, statics);
    free(data.words);
    return statics->root;
}

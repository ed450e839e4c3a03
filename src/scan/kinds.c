#include "scan/kinds.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct kind_keys kind_keys_new(const struct holders *holders)
{
    return (struct kind_keys){holders,
                              memory_new(holders->graph->labels.texts.count, sizeof(uint64_t)),
                              memory_new(holders->steps.count + 1, sizeof(uint64_t))};
}

void kind_keys_free(struct kind_keys *keys)
{
    free(keys->of_labels);
    free(keys->of_steps);
}

static uint64_t below(struct kind_keys *keys, uint64_t path, uint32_t label)
{
    const char *text = keys->holders->graph->labels.texts.items[label];

    if (!keys->of_labels[label])
        keys->of_labels[label] = hash_bytes(text, strlen(text), 0);
    return random_next(&path) ^ keys->of_labels[label];
}

static uint64_t path_to(struct kind_keys *keys, uint32_t number)
{
    if (number && !keys->of_steps[number]) {
        const struct step *step = &keys->holders->steps.items[number];

        keys->of_steps[number] =
            below(keys, path_to(keys, step->parent), step->is_mixed ? LABEL_LINKED : step->label);
    }
    return keys->of_steps[number];
}

/* Lost blocks have no holder. */
static uint32_t key_of(struct kind_keys *keys, uint32_t label, uint32_t holder)
{
    uint32_t key = (uint32_t)below(keys, path_to(keys, holder), label);

    return MAX(key, FIRST_KIND_KEY);
}

uint32_t kind_key_of_block(struct kind_keys *keys, uint32_t block)
{
    const struct graph_node *node = &keys->holders->graph->nodes[block];

    return key_of(keys, node->label, node->flags & BLOCK_HELD ? node->step : 0);
}

void kinds_list(struct kind_keys *keys, const struct scan_sums *sums, struct traced_blocks *out)
{
    struct table places = TABLE_OF(size_t); /* plus one */

    array_each (sum, &sums->list) {
        uint32_t key = key_of(keys, sum->label, sum->holder);
        size_t *place = table_put(&places, key);

        if (!*place) {
            *array_add(&out->kinds) = (struct found_kind){
                .key = key,
                .is_lost = sum->is_lost,
                .layout = keys->holders->graph->labels.layouts.items[sum->label],
                .smallest = UINT64_MAX};
            *place = out->kinds.count;
        }

        struct found_kind *kind = &out->kinds.items[*place - 1];
        kind->total.blocks += sum->total.blocks;
        kind->total.bytes += sum->total.bytes;
        kind->smallest = MIN(kind->smallest, sum->smallest);
        kind->largest = MAX(kind->largest, sum->largest);
    }
    array_each (block, &out->list) {
        const size_t *place = block->stack && !block->is_guess && block->found >= FIRST_KIND_KEY
                                  ? table_find(&places, block->found)
                                  : NULL;

        if (place)
            out->kinds.items[*place - 1].witnesses[block->kind]++;
    }
    table_free(&places);
}

/* Open addressing with linear probing. */
#include "base/base.h"

#include <stdlib.h>
#include <string.h>

/* The capacity is mixed in so that copying one table into another in slot order does not pile the
 * keys up in one run. */
static size_t home_of(const struct table *table, uint64_t key)
{
    key ^= table->capacity;
    return random_next(&key) & (table->capacity - 1);
}

/* The slot that holds `key`, or the empty one where it belongs. */
static size_t slot_of(const struct table *table, uint64_t key)
{
    size_t slot = home_of(table, key);

    while (table->used[slot] && table->keys[slot] != key)
        slot = (slot + 1) & (table->capacity - 1);
    return slot;
}

static void *fill(struct table *table, size_t slot, uint64_t key)
{
    table->used[slot] = 1;
    table->keys[slot] = key;
    table->count++;
    return table_value(table, slot);
}

/* Moves the entries into fresh storage with room for `count` of them. */
static void rebuild(struct table *table, size_t count)
{
    struct table old = *table;

    for (table->capacity = 8; table->capacity * 3 < count * 4;)
        table->capacity *= 2;
    table->count = 0;
    table->used = memory_new(table->capacity, 1);
    table->keys = memory_new(table->capacity, sizeof(uint64_t));
    table->values = memory_new(table->capacity, table->value_size);
    table_each (slot, &old) {
        uint64_t key = old.keys[slot];

        memcpy(fill(table, slot_of(table, key), key), table_value(&old, slot), old.value_size);
    }
    table_free(&old);
}

void *table_find(const struct table *table, uint64_t key)
{
    if (!table->count)
        return NULL;

    size_t slot = slot_of(table, key);
    return table->used[slot] ? table_value(table, slot) : NULL;
}

void *table_put(struct table *table, uint64_t key)
{
    void *value = table_find(table, key);

    if (value)
        return value;
    if (!table->capacity || (table->count + 1) * 4 > table->capacity * 3)
        rebuild(table, table->count + 1);
    return memset(fill(table, slot_of(table, key), key), 0, table->value_size);
}

bool table_remove(struct table *table, uint64_t key)
{
    if (!table_find(table, key))
        return false;

    size_t mask = table->capacity - 1;
    size_t hole = slot_of(table, key);
    for (size_t slot = (hole + 1) & mask; table->used[slot]; slot = (slot + 1) & mask) {
        if (((slot - home_of(table, table->keys[slot])) & mask) < ((slot - hole) & mask))
            continue;
        table->keys[hole] = table->keys[slot];
        memcpy(table_value(table, hole), table_value(table, slot), table->value_size);
        hole = slot;
    }
    table->used[hole] = 0;
    table->count--;
    return true;
}

void table_filter(struct table *table, bool (*keep)(uint64_t key, void *value, void *context),
                  void *context)
{
    size_t kept = 0;

    table_each (slot, table) {
        table->used[slot] = keep(table->keys[slot], table_value(table, slot), context);
        kept += table->used[slot];
    }
    if (kept != table->count)
        rebuild(table, kept);
}

size_t table_next(const struct table *table, size_t slot)
{
    while (slot < table->capacity && !table->used[slot])
        slot++;
    return slot;
}

uint64_t table_key(const struct table *table, size_t slot)
{
    return table->keys[slot];
}

void *table_value(const struct table *table, size_t slot)
{
    return table->values + slot * table->value_size;
}

void table_free(struct table *table)
{
    free(table->used);
    free(table->keys);
    free(table->values);
    *table = (struct table){.value_size = table->value_size};
}

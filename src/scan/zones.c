#include "scan/zones.h"

#include <stdlib.h>
#include <sys/param.h>

void zones_add(struct zones *zones, struct zone zone)
{
    struct zone *last = zones->list.count ? &zones->list.items[zones->list.count - 1] : NULL;

    if (zone.start >= zone.end)
        return;
    if (last && last->end == zone.start && last->kind == zone.kind && last->owner == zone.owner &&
        last->is_shared == zone.is_shared)
        last->end = zone.end;
    else
        *array_add(&zones->list) = zone;
}

static int by_start(const void *left, const void *right)
{
    const struct zone *one = left, *other = right;

    if (one->start != other->start)
        return one->start < other->start ? -1 : 1;
    return (one->end > other->end) - (one->end < other->end);
}

void zones_overlay(struct zones *base, struct zones *layer)
{
    struct zones result = {0};
    size_t next = 0;

    if (!layer->list.count)
        return;
    qsort(layer->list.items, layer->list.count, sizeof(*layer->list.items), by_start);
    array_each (under, &base->list) {
        for (uint64_t at = under->start; at < under->end;) {
            struct zone part = *under;

            while (next < layer->list.count && layer->list.items[next].end <= at)
                next++;

            const struct zone *over = next < layer->list.count ? &layer->list.items[next] : NULL;
            if (over && over->start <= at) {
                part.kind = over->kind;
                part.owner = over->owner;
                part.end = MIN(part.end, over->end);
            } else if (over) {
                part.end = MIN(part.end, over->start);
            }
            part.start = at;
            at = part.end;
            zones_add(&result, part);
        }
    }
    array_free(&base->list);
    *base = result;
}

const struct zone *zones_find(const struct zones *zones, uint64_t address)
{
    size_t before = array_count_while(zone, &zones->list, zone->end <= address);

    return before < zones->list.count && zones->list.items[before].start <= address
               ? &zones->list.items[before]
               : NULL;
}

enum memory_part zone_part(const struct zone *zone)
{
    switch (zone->kind) {
    case ZONE_HEAP:
        return PART_FREE;
    case ZONE_UNREAD:
        return PART_UNREAD;
    case ZONE_METADATA:
        return PART_METADATA;
    case ZONE_JVM:
        return zone->owner;
    case ZONE_MAPPING:
    case ZONE_YOUNG:
    case ZONE_GLOBALS:
        return PART_MAPPINGS;
    default:
        return PART_STACKS;
    }
}

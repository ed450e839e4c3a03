#include "trace/estimate/watched_objects.h"

#include <sys/param.h>

#define MOST_KEPT 1024
#define PRINTED_BYTES 128
/* With so many, half of a kind is known to within a fifth of itself 19 times in 20. Later ones come
 * slowly, to notice a stack that begins to make that kind too. */
#define WANTED_WITNESSES 100
#define SECONDS_PER_LATER_WITNESS 10
/* Of the growth in pools; a kind with less gets no watchpoints. */
#define LEAST_SHARE 0.01
/* A kind with few witnesses comes first, whatever its size. */
#define ASSUMED_WITNESSES 2
#define EARLY_SCANS 8
#define LEAST_EARLY_GAIN (32 << 10)

uint64_t watched_object_print(const struct runtime_memory *memory,
                              const struct watched_object *object)
{
    uint64_t start = object->layout ? layout_offset(object->layout) + sizeof(uint64_t) : 0;
    size_t size = MIN(object->size - start, PRINTED_BYTES);
    uint8_t bytes[PRINTED_BYTES];

    return memory->read(memory, object->address + start, bytes, size)
               ? hash_bytes(bytes, size, 0) | 1
               : 0;
}

void watched_objects_add(struct watched_objects *objects, struct watched_list *more)
{
    __typeof__(&objects->kept.list) kept = &objects->kept.list;

    array_each (object, &more->list) {
        struct watched_object *place = NULL;

        array_each (known, kept)
            place = known->address == object->address ? known : place;
        if (!place && kept->count == MOST_KEPT)
            place = &kept->items[random_next(&objects->random) % MOST_KEPT];
        *(place ?: array_add(kept)) = *object;
    }
    array_free(&more->list);
}

/* What grows soon takes a freed block, such as one of collected garbage. So an object that has
 * changed counts only if a scan saw it unchanged first, and while it is still of that kind. */
static bool may_be_successor(const struct watched_object *object)
{
    return object->has_changed && !object->kind;
}

/* Each class's objects stand for what that class has gained. */
void watched_objects_offer(struct watched_objects *objects, const struct runtime_memory *memory,
                           enum scan_depth depth, uint64_t before_ns, struct traced_blocks *out)
{
    unsigned counts[POOLED_CLASSES] = {0};

    array_each (object, &objects->kept.list) {
        if (object->born_ns >= before_ns)
            continue;
        object->has_changed = watched_object_print(memory, object) != object->print;
        counts[pooled_class_of(object->size)] += !may_be_successor(object);
    }
    array_each (object, &objects->kept.list) {
        unsigned size_class = pooled_class_of(object->size);

        if (object->born_ns >= before_ns || may_be_successor(object))
            continue;
        *array_add(&out->list) = (struct traced_block){
            .address = object->address,
            .size = object->size,
            .stack = object->stack,
            .weight = MAX((float)objects->gains[size_class] / (float)counts[size_class], 1),
            .kind = WITNESS_BLOCK,
            .kind_if_changed = object->has_changed && depth == SCAN_WHOLE ? object->kind : 0};
    }
}

static void take_findings(struct watched_objects *objects, const struct traced_blocks *scanned,
                          enum scan_depth depth)
{
    struct table found = TABLE_OF(uint32_t);
    size_t kept = 0;

    array_each (block, &scanned->list)
        if (!block->is_survivor && block->size && block->size <= LARGEST_POOLED)
            *(uint32_t *)table_put(&found, block->address) = block->found;
    array_each (object, &objects->kept.list) {
        uint32_t kind = *(uint32_t *)table_put(&found, object->address);

        if (depth == SCAN_WHOLE && kind >= FIRST_KIND_KEY && !object->has_changed)
            object->kind = kind;
        if (kind != FOUND_FREED && !may_be_successor(object))
            objects->kept.list.items[kept++] = *object;
    }
    objects->kept.list.count = kept;
    table_free(&found);
}

/* A kind's growth lies in its classes as their gains do. A census does not know the layouts. */
static void aim_at_kind(const struct watched_objects *objects, const struct found_kind *kind,
                        struct kind_growth growth, enum scan_depth depth, struct watch_aims *aims)
{
    unsigned first = pooled_class_of(MAX(kind->smallest, POOLED_STEP));
    unsigned last = pooled_class_of(MIN(kind->largest, LARGEST_POOLED));
    double gain = 0;

    for (unsigned size_class = first; size_class <= last; size_class++)
        gain += (double)((objects->gains[size_class] + 1) * pooled_size_of(size_class));
    for (unsigned size_class = first; size_class <= last; size_class++) {
        double rate = growth.rate *
                      (double)((objects->gains[size_class] + 1) * pooled_size_of(size_class)) /
                      gain;

        aims->rates[size_class] += (float)rate;
        for (enum object_layout layout = 0; layout < LAYOUT_COUNT; layout++)
            if (depth == SCAN_WHOLE
                    ? layout == kind->layout
                    : layout_offset(layout) + POOLED_STEP <= pooled_size_of(size_class))
                aims->weights[size_class][layout] +=
                    (float)(rate / (double)(growth.witnesses + ASSUMED_WITNESSES));
    }
    aims->is_wanted = true;
}

/* A trend takes four scans of one depth, which can be a long time to wait. */
static void aim_early(const struct watched_objects *objects, uint64_t time_ns,
                      struct watch_aims *aims)
{
    const struct found_kind all = {.smallest = POOLED_STEP, .largest = LARGEST_POOLED};
    double gain = 0;

    for (unsigned size_class = 0; size_class < POOLED_CLASSES; size_class++)
        gain += (double)(objects->gains[size_class] * pooled_size_of(size_class));
    if (objects->scans <= EARLY_SCANS && gain >= LEAST_EARLY_GAIN)
        aim_at_kind(objects, &all,
                    (struct kind_growth){.rate = gain * NS_PER_S /
                                                 (double)(time_ns - objects->first_ns + 1)},
                    SCAN_CENSUS, aims);
}

bool watched_objects_update(struct watched_objects *objects, const struct traced_blocks *scanned,
                            const struct growing_kinds *growing, enum scan_depth depth,
                            uint64_t time_ns, struct watch_aims *aims)
{
    double whole_rate = 0;

    *aims = (struct watch_aims){.roots = scanned->pooled.roots};
    if (!aims->roots.arenas)
        return false;
    take_findings(objects, scanned, depth);
    objects->scans++;
    objects->first_ns = objects->first_ns ?: time_ns;
    for (unsigned size_class = 0; size_class < POOLED_CLASSES; size_class++) {
        uint64_t blocks = scanned->pooled.blocks[size_class] + 1;

        objects->fewest[size_class] = MIN(objects->fewest[size_class] ?: blocks, blocks);
        objects->gains[size_class] = blocks - objects->fewest[size_class];
    }

    uint64_t wanted =
        WANTED_WITNESSES + (time_ns - objects->first_ns) / NS_PER_S / SECONDS_PER_LATER_WITNESS;
    array_each (kind, &scanned->kinds)
        if (kind_may_be_pooled(kind, &scanned->pooled))
            whole_rate += growing_kinds_growth(growing, kind).rate;
    array_each (kind, &scanned->kinds) {
        struct kind_growth growth = growing_kinds_growth(growing, kind);

        if (kind_may_be_pooled(kind, &scanned->pooled) && growth.rate > LEAST_SHARE * whole_rate &&
            growth.witnesses < MIN(wanted, MOST_KEPT / 4))
            aim_at_kind(objects, kind, growth, depth, aims);
    }
    if (whole_rate <= 0)
        aim_early(objects, time_ns, aims);
    if (depth == SCAN_WHOLE)
        objects->has_whole_aims = whole_rate > 0;
    return depth == SCAN_WHOLE || !objects->has_whole_aims;
}

void watched_objects_free(struct watched_objects *objects)
{
    array_free(&objects->kept.list);
}

#include "allocator/jemalloc/instances.h"

#include "allocator/jemalloc/resident.h"

#include <sys/param.h>

#define MAX_INSTANCES 16
/* A linker keeps jemalloc's variables together, and they take little more than the tree's root. */
#define VARIABLES_REACH (8ULL << 20)
#define SMALLEST_ROOT RTREE_NODE_SIZE_FOR(16)
/* Reading this much data costs as much as looking for one base block. */
#define BYTES_PER_PROBE 8192
#define MAX_RING_CANDIDATES 65536
#define RING_SEARCH_STEP 16384
#define MAX_BROKEN_RINGS 16
#define MAX_TABLE_CANDIDATES 64
#define FILTER_SIZE 16384
#define RING_ATTEMPTS 4

struct ring_search {
    struct jemalloc_instance *instance;
    struct process_image *image;
    const struct base_blocks *blocks;
    struct thread_states *states;
    unsigned candidates;
    unsigned broken_rings;
    bool is_found;
};

/* The start of a file's writable data, or its end if it has none. */
static uint64_t data_start(const struct process_image *image, const struct image_file *file)
{
    size_t i = array_count_while(mapping, &image->mappings, mapping->end <= file->start);

    for (; i < image->mappings.count && image->mappings.items[i].start < file->end; i++)
        if (image->mappings.items[i].is_writable)
            return image->mappings.items[i].start;
    return file->end;
}

/* Spares the search of a file's data where it is cheaper to show that no base block exists. */
static bool lacks_base_blocks(struct process_image *image, uint64_t data_size)
{
    uint64_t probes = 0;

    for (int is_probing = 0; is_probing < 2; is_probing++)
        array_each (mapping, &image->mappings) {
            uint64_t address = roundup(mapping->start, BASE_BLOCK_ALIGNMENT);

            if (!mapping->is_writable || !mapping_is_anonymous(mapping))
                continue;
            for (; address < mapping->end; address += BASE_BLOCK_ALIGNMENT)
                if (is_probing ? base_block_is_at(image, address)
                               : ++probes > data_size / BYTES_PER_PROBE)
                    return false;
        }
    return true;
}

static void add_instance(struct jemalloc_instances *instances, struct jemalloc_instance added)
{
    array_each (instance, &instances->list)
        if (instance->base == added.base)
            return;
    if (instances->list.count < MAX_INSTANCES)
        *array_add(&instances->list) = added;
}

static void search_file(struct jemalloc_instances *instances, struct process_image *image,
                        const struct image_file *file)
{
    uint64_t start = data_start(image, file), end = file->end & -8ULL;
    struct resident_reader reader = resident_reader_of(image, start, end);

    if (end < start + SMALLEST_ROOT || lacks_base_blocks(image, end - start))
        return;
    while (resident_next(&reader))
        for (size_t i = 0; i < reader.count; i++) {
            uint64_t variable = reader.address + i * 8;

            if (base_is_first(image, reader.words[i]))
                add_instance(instances,
                             (struct jemalloc_instance){
                                 .base_variable = variable,
                                 .base = reader.words[i],
                                 .data_start = variable - MIN(variable - start, VARIABLES_REACH),
                                 .data_end = MIN(end, variable + VARIABLES_REACH)});
        }
}

void instances_update(struct jemalloc_instances *instances, struct process_image *image)
{
    bool is_current = instances->list.count > 0;
    uint64_t hash = 0;

    array_each (file, &image->files)
        hash = hash_bytes(&file->start, sizeof(file->start), hash);
    array_each (instance, &instances->list)
        is_current &=
            instance->layout && image_word(image, instance->base_variable) == instance->base;
    if (is_current && hash == instances->files_hash)
        return;
    instances->list.count = 0;
    instances->files_hash = hash;
    array_each (file, &image->files)
        search_file(instances, image, file);
}

/* A thread's state names a leaf and the pages that it stands for. So the variable that points to
 * that leaf is a known entry of the root. */
static uint64_t find_root(const struct jemalloc_instance *instance,
                          const struct jemalloc_layout *layout, struct process_image *image,
                          const struct base_blocks *blocks, const struct thread_states *states)
{
    struct resident_reader reader =
        resident_reader_of(image, instance->data_start, instance->data_end);
    const struct thread_state *user = NULL;
    uint64_t found = 0;

    array_each (state, &states->list)
        if (state->leaf_first_page < JEMALLOC_ADDRESS_END && base_blocks_find(blocks, state->leaf))
            user = state;
    while (user && resident_next(&reader))
        for (size_t i = 0; i < reader.count; i++) {
            uint64_t root =
                reader.address + (i - user->leaf_first_page / layout_leaf_span(layout)) * 8;

            if (reader.words[i] == user->leaf && root >= instance->data_start &&
                root <= instance->data_end - layout_node_size(layout))
                found = root;
        }
    return found;
}

/* A thread that starts or ends meanwhile can break the ring. */
static bool read_ring(struct process_image *image, const struct jemalloc_layout *layout,
                      uint64_t variable, struct thread_states *out)
{
    for (int attempt = 0; attempt < RING_ATTEMPTS; attempt++)
        if (thread_states_read(image, layout, image_word(image, variable), out))
            return true;
    return false;
}

static bool ring_search_goes_on(const struct ring_search *search)
{
    return !search->is_found && search->candidates < MAX_RING_CANDIDATES &&
           search->broken_rings < MAX_BROKEN_RINGS;
}

/* The head of the ring will do, and so will a mutex's note of its last owner. */
static void try_ring_variable(struct ring_search *search, uint64_t variable, uint64_t value)
{
    const struct maps_entry *mapping = image_mapping_at(search->image, value);

    if (!mapping || !mapping->is_writable)
        return;
    search->candidates++;

    const struct jemalloc_layout *layout =
        thread_state_layout(search->image, value, base_page_shift(search->instance->base));
    uint64_t root =
        layout && read_ring(search->image, layout, variable, search->states)
            ? find_root(search->instance, layout, search->image, search->blocks, search->states)
            : 0;
    search->broken_rings += layout && !root;
    if (!root)
        return;
    search->is_found = true;
    search->instance->layout = layout;
    search->instance->ring_variable = variable;
    search->instance->rtree_root = root;
}

static void search_for_ring(struct ring_search *search, uint64_t start, uint64_t end)
{
    struct resident_reader reader = resident_reader_of(search->image, start, end);

    while (resident_next(&reader))
        for (size_t i = 0; i < reader.count && ring_search_goes_on(search); i++)
            if (reader.words[i] && reader.words[i] % 8 == 0)
                try_ring_variable(search, reader.address + i * 8, reader.words[i]);
}

/* Each pointer costs a read, so the nearest variables come first. The two directions share the
 * reads evenly, since one may lead into a large array of the program's own. */
static bool find_ring(struct jemalloc_instance *instance, struct process_image *image,
                      const struct base_blocks *blocks, struct thread_states *out)
{
    struct ring_search search = {
        .instance = instance, .image = image, .blocks = blocks, .states = out};
    uint64_t low = instance->base_variable, high = low;
    unsigned upward = 0;

    while (ring_search_goes_on(&search) &&
           (low > instance->data_start || high < instance->data_end)) {
        unsigned earlier = search.candidates;

        if (low == instance->data_start || (high < instance->data_end && 2 * upward <= earlier)) {
            uint64_t step = MIN(instance->data_end - high, RING_SEARCH_STEP);

            search_for_ring(&search, high, high + step);
            high += step;
            upward += search.candidates - earlier;
        } else {
            uint64_t step = MIN(low - instance->data_start, RING_SEARCH_STEP);

            search_for_ring(&search, low - step, low);
            low -= step;
        }
    }
    return search.is_found;
}

bool instance_read_threads(struct jemalloc_instance *instance, struct process_image *image,
                           const struct base_blocks *blocks, struct thread_states *out)
{
    if (instance->layout && read_ring(image, instance->layout, instance->ring_variable, out))
        return true;
    if (find_ring(instance, image, blocks, out))
        return true;
    out->list.count = 0;
    return instance->layout && read_ring(image, instance->layout, instance->ring_variable, out);
}

/* Their table is in a base block. Its variable stays 0 until the program makes the first one, so it
 * is looked for each time. */
void instance_read_explicit_caches(const struct jemalloc_instance *instance,
                                   struct process_image *image, const struct base_blocks *blocks,
                                   struct cache_contents *contents)
{
    const uint64_t parts[][2] = {
        {instance->data_start, instance->rtree_root},
        {instance->rtree_root + layout_node_size(instance->layout), instance->data_end}};
    bool may_be_base[FILTER_SIZE] = {0};
    unsigned candidates = 0;

    /* The program's own data may be full of pointers, and this spares a search for most. */
    array_each (block, &blocks->list)
        for (uint64_t at = block->start; at < block->end; at += BASE_BLOCK_ALIGNMENT)
            may_be_base[at / BASE_BLOCK_ALIGNMENT % FILTER_SIZE] = true;
    for (size_t part = 0; part < COUNT_OF(parts); part++) {
        struct resident_reader reader = resident_reader_of(image, parts[part][0], parts[part][1]);

        while (resident_next(&reader))
            for (size_t i = 0; i < reader.count; i++) {
                uint64_t value = reader.words[i];

                if (may_be_base[value / BASE_BLOCK_ALIGNMENT % FILTER_SIZE] && value % 64 == 0 &&
                    base_blocks_find(blocks, value) && candidates++ < MAX_TABLE_CANDIDATES)
                    cache_table_read(image, instance->layout, value, contents);
            }
    }
}

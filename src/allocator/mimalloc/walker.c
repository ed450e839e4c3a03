#include "allocator/mimalloc/walker.h"

#include "allocator/mimalloc/page_map.h"
#include "allocator/mimalloc/segments.h"
#include "base/units.h"

/* Returns the major version, or 0. The number has had three formats: 209, 3010 and 30302. */
static unsigned set_title(struct heap_walk *walk, const struct image_file *file)
{
    unsigned number = function_constant(file, "mi_version", 100, 99999);
    unsigned patches = number < 1000 ? 10 : 100, minors = number < 10000 ? 10 : 100;

    if (number)
        snprintf(walk->title, sizeof(walk->title), "mimalloc %u.%u.%u", number / patches / minors,
                 number / patches % minors, number % patches);
    else
        snprintf(walk->title, sizeof(walk->title), "mimalloc");
    return number / patches / minors;
}

static void explain_free_memory(struct heap_walk *walk, const struct slots *slots,
                                uint64_t in_free_slices, const char *setting)
{
    uint64_t in_pages = slots->listed_bytes + slots->cached_bytes;

    if (in_pages > in_free_slices)
        snprintf(
            walk->free_meaning, sizeof(walk->free_meaning),
            "up to %.20s of it is between blocks in use, where "
            "only blocks of the same size can use it. No setting of mimalloc returns that, not "
            "even %s",
            words_bytes((double)in_pages).text, setting);
    else
        snprintf(
            walk->free_meaning, sizeof(walk->free_meaning),
            "%.20s of it is in whole pages that mimalloc keeps "
            "for later. It returns those only while the program calls it, or at once with %s=0",
            words_bytes((double)in_free_slices).text, setting);
}

static void refuse_build(struct heap_walk *walk)
{
    snprintf(walk->gap, sizeof(walk->gap),
             "the records of %s could not be read; memtrace knows those of 2.0.9 to 3.4, but not "
             "those of secure or debugging builds",
             walk->title);
}

static void walk_heap(struct heap_walk *walk, const struct mimalloc_page_map *map,
                      const struct mimalloc_segments *segments)
{
    struct slots *slots = slots_open(walk);

    walk->is_found = true;
    if (map->is_known)
        explain_free_memory(walk, slots, mimalloc_walk_page_map(map, slots),
                            "MIMALLOC_PURGE_DELAY");
    else
        explain_free_memory(walk, slots, mimalloc_walk_segments(segments, slots),
                            mimalloc_segments_setting(segments));
    if (map->file && (map->other_maps || segments->list.count))
        snprintf(walk->gap, sizeof(walk->gap),
                 "the process has several copies of mimalloc, and only one was walked");
    slots_close(slots);
}

static void walk_mimalloc(struct heap_walk *walk)
{
    struct mimalloc_page_map map = mimalloc_find_page_map(walk->image);
    struct mimalloc_segments segments = mimalloc_find_segments(walk->image);
    const struct image_file *named = file_defining(walk->image, "libmimalloc", "mi_malloc");

    if (!named && segments.list.count)
        named = file_defining(walk->image, NULL, "mi_malloc");
    if (map.file || segments.list.count || named) {
        unsigned major = set_title(walk, map.file ? map.file : named);
        /* Version 2 has no segment until it is first called, which it need never be beside malloc.
         */
        bool is_unused = major == 2 && !map.file && !segments.list.count &&
                         file_defining(walk->image, "libmimalloc", "malloc") != named;

        if (map.is_known || segments.layout)
            walk_heap(walk, &map, &segments);
        else if (!is_unused)
            refuse_build(walk);
    }
    mimalloc_segments_free(&segments);
}

const struct heap_walker mimalloc_walker = {.walk = walk_mimalloc};

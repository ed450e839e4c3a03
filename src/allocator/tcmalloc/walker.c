#include "allocator/tcmalloc/walker.h"

#include "allocator/allocator.h"
#include "allocator/tcmalloc/caches.h"
#include "allocator/tcmalloc/spans.h"
#include "base/units.h"
#include "binary/code/constants.h"

static void set_title(struct heap_walk *walk, const struct image_file *file)
{
    /* tc_version stores the major number, which is 2, and the minor one. */
    uint32_t minor = function_constant(file, "tc_version", 3, 99);

    if (minor)
        snprintf(walk->title, sizeof(walk->title), "tcmalloc 2.%u", minor);
    else
        snprintf(walk->title, sizeof(walk->title), "tcmalloc");
}

static void explain_free_memory(struct heap_walk *walk, const struct slots *slots,
                                uint64_t in_free_spans)
{
    uint64_t most = slots->cached_bytes;
    const char *meaning = "in the caches that tcmalloc keeps for its threads. "
                          "TCMALLOC_MAX_TOTAL_THREAD_CACHE_BYTES limits those";

    if (slots->listed_bytes > most) {
        most = slots->listed_bytes;
        meaning =
            "between blocks in use, where only blocks of the same size can use it. No setting "
            "of tcmalloc returns that, not even TCMALLOC_RELEASE_RATE";
    }
    if (in_free_spans > most) {
        most = in_free_spans;
        meaning =
            "in whole pages that tcmalloc keeps for later. It returns those sooner with a "
            "higher TCMALLOC_RELEASE_RATE, and at once with TCMALLOC_AGGRESSIVE_DECOMMIT=true";
    }
    snprintf(walk->free_meaning, sizeof(walk->free_meaning), "up to %.20s of it is %s",
             words_bytes((double)most).text, meaning);
}

static void walk_heap(struct heap_walk *walk, const struct tcmalloc_statics *statics)
{
    struct tcmalloc_metadata metadata = EMPTY_TCMALLOC_METADATA;
    struct slots *slots = slots_open(walk);

    walk->is_found = true;
    walk->add_range(walk, HEAP_RANGE_METADATA, statics->central_lists,
                    statics->central_lists +
                        statics->class_count * sizeof(struct tcmalloc_central_list));
    walk->add_range(walk, HEAP_RANGE_METADATA, statics->root - CLASS_CACHE_BYTES,
                    statics->root + ROOT_BYTES);
    tcmalloc_read_caches(statics, slots, &metadata);

    uint64_t in_free_spans = tcmalloc_walk_spans(statics, slots, &metadata);
    tcmalloc_metadata_report(&metadata, walk);
    explain_free_memory(walk, slots, in_free_spans);
    slots_close(slots);
}

static void refuse_build(struct heap_walk *walk, const struct image_file *file)
{
    set_title(walk, file);
    snprintf(walk->gap, sizeof(walk->gap),
             "the records of %s could not be read; memtrace knows those of 2.9 to 2.18 with pages "
             "of 8 KiB",
             walk->title);
}

static void walk_file(struct heap_walk *walk, const struct image_file *file, uint64_t central_lists)
{
    struct tcmalloc_statics statics = {.file = file, .central_lists = central_lists};

    set_title(walk, file);
    if (rodata_holds(file->module->object, TEXTS("memory stomping bug")))
        snprintf(walk->gap, sizeof(walk->gap),
                 "memtrace cannot walk the debugging build of %s, which wraps each block and holds "
                 "freed ones back",
                 walk->title);
    else if (tcmalloc_find_statics(walk->image, &statics))
        walk_heap(walk, &statics);
    else
        refuse_build(walk, file);
    array_free(&statics.thread_caches);
}

static void walk_tcmalloc(struct heap_walk *walk)
{
    const struct image_file *named;
    size_t copies = 0;

    array_each (file, &walk->image->files) {
        uint64_t central_lists = tcmalloc_find_central_lists(walk->image, file);

        if (central_lists && !copies++)
            walk_file(walk, file, central_lists);
    }
    if (copies > 1 && !*walk->gap)
        snprintf(walk->gap, sizeof(walk->gap),
                 "the process has several copies of tcmalloc, and only one was walked");
    if (copies)
        return;
    if (file_defining(walk->image, "libtcmalloc", "TCMallocInternalMalloc")) {
        snprintf(walk->title, sizeof(walk->title), "TCMalloc");
        snprintf(walk->gap, sizeof(walk->gap),
                 "memtrace can walk the tcmalloc of gperftools, but not Google's TCMalloc");
    } else if ((named = file_defining(walk->image, "libtcmalloc", "tc_malloc"))) {
        refuse_build(walk, named);
    }
}

const struct heap_walker tcmalloc_walker = {.walk = walk_tcmalloc};

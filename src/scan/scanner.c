#include "scan/scanner.h"

#include "base/units.h"
#include "process/live_image.h"
#include "process/proc.h"
#include "process/spare_memory.h"
#include "scan/census.h"
#include "scan/doubts.h"
#include "scan/origins.h"
#include "scan/other_allocators.h"
#include "scan/page_witnesses.h"
#include "scan/reach.h"
#include "scan/residency.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* A scan takes no more than this share of the spare memory, since the target may be growing. */
#define SPARE_DIVISOR 2
#define MEMORY_CHECK_BYTES (2U << 20)
/* Work that reads nothing, such as listing the blocks that seem lost, takes memory too. */
#define BYTES_FOR_NO_READ (MEMORY_CHECK_BYTES / 32)
/* A walk, the pointers, a second look, a second walk and a third look. */
#define USUAL_READS 5

struct scanner {
    struct modules modules;
    struct process_image image;
    struct walks walks;
    struct file_facts facts;
    struct scan_names *names;
    struct block_ages ages;
};

struct run {
    struct scanner *scanner;
    const struct scan_options *options;
    struct scan *out;
    struct scan_progress progress;
    uint64_t memory_limit;
    uint64_t memory_before;
    uint64_t unchecked_bytes; /* read since memory was last checked */
    bool checks_memory;
    bool lacks_memory;
    bool was_stopped;
    bool is_decided; /* only the sums are left, so the scan keeps its pace but is not stopped */
    struct heap_reading reading;
};

int scanner_open(pid_t pid, const struct debug_search *search, struct scanner **out,
                 struct error *error)
{
    struct scanner *scanner = memory_new(1, sizeof(*scanner));

    /* glibc would raise this after the first scan, and keep the later ones' arrays in its heap. */
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    modules_init(&scanner->modules);

    int result = image_open(pid, &scanner->modules, &scanner->image, error);
    if (result) {
        modules_free(&scanner->modules);
        free(scanner);
        return result;
    }
    scanner->names = scan_names_new(search);
    *out = scanner;
    return 0;
}

void scanner_close(struct scanner *scanner)
{
    if (!scanner)
        return;
    scan_names_free(scanner->names);
    block_ages_free(&scanner->ages);
    file_facts_free(&scanner->facts);
    walks_free(&scanner->walks);
    image_close(&scanner->image);
    modules_free(&scanner->modules);
    free(scanner);
}

static uint64_t own_memory(void)
{
    struct process_status status;

    proc_status(getpid(), &status);
    return status.memory.anonymous + status.memory.swapped;
}

static bool proceed(void *context, uint64_t bytes_read)
{
    struct run *run = context;

    run->unchecked_bytes += bytes_read - run->progress.bytes_read ?: BYTES_FOR_NO_READ;
    if (run->checks_memory && run->unchecked_bytes >= MEMORY_CHECK_BYTES) {
        run->unchecked_bytes = 0;
        run->lacks_memory = own_memory() > run->memory_before + run->memory_limit;
    }
    run->progress.bytes_read = bytes_read;
    run->progress.bytes_expected = MAX(run->progress.bytes_expected, bytes_read + bytes_read / 16);
    run->was_stopped =
        run->options->proceed && !run->options->proceed(run->options->context, &run->progress);
    return run->is_decided || (!run->was_stopped && !run->lacks_memory);
}

static void add_to(struct block_total *total, uint64_t bytes)
{
    total->blocks++;
    total->bytes += bytes;
}

static void add_blocks(struct run *run, struct traced_blocks *traced, struct scan_sums *sums)
{
    const struct graph *graph = &run->reading.graph;
    struct scan_summary *summary = &run->out->summary;
    struct residency residency = {.image = &run->scanner->image};
    struct kind_keys keys = kind_keys_new(&run->reading.holders);
    struct origins origins;

    origins_look_up(&keys, &run->reading.layout.zones, traced);
    origins_init(&origins, graph, traced);
    origins_add_witnesses(&origins, &sums->witnesses);
    summary->in_use = (struct block_total){0};
    for (uint32_t block = 0; block < block_count(&graph->blocks); block++) {
        uint64_t start = block_start(&graph->blocks, block),
                 size = block_size(&graph->blocks, block);
        struct origin origin = origins_next(&origins, block);
        bool is_lost = !(graph->nodes[block].flags & BLOCK_HELD);
        struct scan_sum term = {.label = graph->nodes[block].label,
                                .holder = is_lost ? 0 : graph->nodes[block].step,
                                .stack = origin.stack,
                                .is_inferred = origin.is_inferred,
                                .is_lost = is_lost,
                                .is_certain =
                                    is_lost && !(graph->nodes[block].flags & BLOCK_DOUBTFUL),
                                .total = {1, size},
                                .resident = residency_count(&residency, start, start + size),
                                .smallest = size,
                                .largest = size};

        image_proceed_at(&run->scanner->image, block);
        scan_sums_add(sums, &term);
        add_to(&summary->in_use, size);
        if (term.is_lost)
            add_to(&summary->lost, size);
        if (term.is_certain)
            add_to(&summary->certainly_lost, size);
    }
    kinds_list(&keys, sums, traced);
    kind_keys_free(&keys);
    origins_free(&origins);
}

static bool has_lost_blocks(const struct graph *graph)
{
    for (uint32_t block = 0; block < block_count(&graph->blocks); block++)
        if (!(graph->nodes[block].flags & BLOCK_HELD))
            return true;
    return false;
}

/* `traced` is NULL unless the graph has the blocks. */
static void add_pages(struct run *run, uint64_t started_ns, struct traced_blocks *traced,
                      struct scan_sums *sums)
{
    struct scanner *scanner = run->scanner;
    struct heap_reading *reading = &run->reading;
    struct scanned_memory memory = {&scanner->image, &reading->layout.zones,
                                    traced ? &reading->graph : NULL, &scanner->ages};
    struct traced_pages pages = {0};

    if (!run->options->pages || image_has_ended(&scanner->image))
        return;
    run->options->pages(run->options->context, started_ns, &pages);
    if (traced)
        block_ages_update(&scanner->ages, &reading->graph.blocks, started_ns,
                          run->progress.counted_ns);
    else if (pages.touches.count || pages.mappings.count)
        scan_layout_build(&reading->layout, &scanner->image, &scanner->walks, NULL);
    page_witnesses_add(&memory, &pages, traced, &sums->witnesses);
    array_free(&pages.touches);
    array_free(&pages.mappings);
}

static void hand_back(struct run *run, struct traced_blocks *traced)
{
    const struct python_heap *python = walks_python(&run->scanner->walks);

    if (python)
        traced->pooled = python->pooled;
    if (run->options->found && !run->scanner->image.is_gone)
        run->options->found(run->options->context, traced);
    array_free(&traced->list);
    array_free(&traced->kinds);
}

/* Gives a census its witnesses. Its blocks count as held, by no holder. */
static void add_census_witnesses(struct run *run, uint64_t started_ns, struct scan_sums *sums)
{
    struct scanner *scanner = run->scanner;
    struct heap_reading *reading = &run->reading;
    struct graph *graph = &reading->graph;
    struct traced_blocks traced = {0};
    struct origins origins;

    graph_prepare(graph);
    for (uint32_t block = 0; block < block_count(&graph->blocks); block++) {
        graph->nodes[block].flags = BLOCK_HELD;
        graph->nodes[block].label =
            label_list_of_size(&graph->labels, block_size(&graph->blocks, block));
        image_proceed_at(&scanner->image, block);
    }
    scan_layout_build(&reading->layout, &scanner->image, &scanner->walks, NULL);
    run->options->traced(run->options->context, started_ns, &traced);
    add_pages(run, started_ns, &traced, sums);

    struct kind_keys keys = kind_keys_new(&reading->holders);
    origins_look_up(&keys, &reading->layout.zones, &traced);
    origins_init(&origins, graph, &traced);
    origins_add_witnesses(&origins, &sums->witnesses);
    origins_free(&origins);
    kinds_list(&keys, sums, &traced);
    kind_keys_free(&keys);
    hand_back(run, &traced);
}

/* Replaces the sums of the census, unless the scan ends early. */
static void go_whole(struct run *run, uint64_t started_ns, uint64_t cpu_ns, struct scan_sums *sums)
{
    struct scanner *scanner = run->scanner;
    struct heap_reading *reading = &run->reading;
    struct traced_blocks traced = {0};

    run->checks_memory = true;
    if (walks_python(&scanner->walks))
        reading->python = walks_python(&scanner->walks)->python;
    graph_prepare(&reading->graph);
    reach_decide(reading, cpu_ns, &run->progress.stage);
    if (image_has_ended(&scanner->image))
        return;
    run->is_decided = true;
    if (has_lost_blocks(&reading->graph))
        doubts_apply(reading, image_runtime(&scanner->image), &run->out->summary);
    if (run->options->traced)
        run->options->traced(run->options->context, started_ns, &traced);
    scan_sums_free(sums);
    add_pages(run, started_ns, &traced, sums);
    add_blocks(run, &traced, sums);
    hand_back(run, &traced);
    if (scanner->image.is_gone)
        scan_add_note(&run->out->summary, SCAN_NOTE_GAP,
                      "the process ended as the scan did, so too few of its blocks count as "
                      "resident");
    run->out->summary.depth = SCAN_WHOLE;
}

static void note_ending(const struct run *run)
{
    struct scan_summary *summary = &run->out->summary;
    const char *missing = summary->depth == SCAN_PROC
                              ? "the heap was walked"
                              : "it was known what is lost and what is held";

    if (summary->depth == SCAN_WHOLE)
        return;
    if (run->was_stopped)
        scan_add_note(summary, SCAN_NOTE_GAP, "the scan was stopped before %s", missing);
    else if (run->scanner->image.is_gone)
        scan_add_note(summary, SCAN_NOTE_GAP, "the process exited or ran another program before %s",
                      missing);
    else if (summary->depth == SCAN_CENSUS && run->options->depth == SCAN_WHOLE)
        scan_add_note(summary, SCAN_NOTE_GAP,
                      "only a census was taken: following the pointers of %s needs more than the "
                      "%s of memory that can be spared",
                      words_count((int64_t)summary->in_use.blocks, "block").text,
                      words_bytes((double)run->memory_limit).text);
}

static void begin(struct run *run)
{
    struct scanner *scanner = run->scanner;
    struct process_image *image = &scanner->image;
    struct heap_reading *reading = &run->reading;
    struct process_status status;

    image->is_stopped = false;
    image->bytes_read = 0;
    image_refresh(image);
    image->proceed = proceed;
    image->proceed_context = run;
    if (!image->is_gone && !proc_status(image->thread, &status)) {
        run->out->summary.memory = status.memory;
        run->out->summary.threads = status.threads;
    }
    run->memory_limit = run->options->memory_limit ?: memory_spare() / SPARE_DIVISOR;
    run->memory_before = own_memory();
    run->progress = (struct scan_progress){
        .stage = "walking the heap",
        .bytes_expected = run->out->summary.memory.anonymous *
                          (run->options->depth == SCAN_WHOLE ? USUAL_READS : 1)};
    reading->image = image;
    reading->walks = &scanner->walks;
    scan_layout_begin(&reading->layout, image);
    graph_init(&reading->graph);
    holders_init(&reading->holders, &reading->graph);
    reading->holders.image = image;
    reading->roots = (struct roots){&reading->holders, image, .names = scanner->names};
}

static void ignore_module(struct loaded_module *module, void *context)
{
    (void)module;
    (void)context;
}

static void end(struct run *run)
{
    struct heap_reading *reading = &run->reading;

    run->scanner->image.proceed = NULL;
    young_free(&reading->young);
    python_contents_free(&reading->contents);
    holders_free(&reading->holders);
    graph_free(&reading->graph);
    register_search_free(&reading->registers);
    scan_layout_free(&reading->layout);
    walks_end(reading->walks);
    modules_drop_unused(&run->scanner->modules, ignore_module, NULL);
}

int scanner_run(struct scanner *scanner, const struct scan_options *options, struct scan *out)
{
    uint64_t started_ns = clock_now_ns(), own_cpu_ns = clock_thread_ns();
    uint64_t cpu_ns = proc_cpu_ns(scanner->image.pid);
    struct run *run = memory_new(1, sizeof(*run));
    struct scan_summary *summary = &out->summary;
    struct scan_sums sums = {0};

    *out = (struct scan){0};
    run->scanner = scanner;
    run->options = options;
    run->out = out;
    begin(run);

    uint64_t most_blocks = options->depth == SCAN_WHOLE || options->traced
                               ? run->memory_limit / GRAPH_BYTES_PER_BLOCK
                               : 0;
    uint64_t census_ns = clock_now_ns();
    bool has_blocks = census_take(&scanner->image, &scanner->walks, &run->reading.graph,
                                  most_blocks, &sums, summary);
    run->progress.counted_ns = clock_now_ns();
    out->taken_ns = (census_ns + run->progress.counted_ns) / 2 - options->start_ns;
    if (!image_has_ended(&scanner->image))
        other_allocators_note(&scanner->facts, &scanner->image, &scanner->walks, summary);
    has_blocks &= summary->depth == SCAN_CENSUS;
    if (has_blocks && options->depth == SCAN_WHOLE)
        go_whole(run, started_ns, cpu_ns, &sums);
    if (has_blocks && options->depth == SCAN_CENSUS && options->traced)
        add_census_witnesses(run, started_ns, &sums);
    else if (summary->depth < SCAN_WHOLE)
        add_pages(run, started_ns, NULL, &sums);
    scan_sums_finish(&sums, &run->reading.graph.labels, &run->reading.holders, out);
    note_ending(run);

    int result = summary->depth == SCAN_WHOLE ? 0
                 : run->was_stopped           ? -EINTR
                 : scanner->image.is_gone     ? -ESRCH
                                              : 0;
    scan_sums_free(&sums);
    end(run);
    free(run);
    malloc_trim(0);
    summary->duration_ns = clock_now_ns() - started_ns;
    summary->cpu_ns = clock_thread_ns() - own_cpu_ns;
    return result;
}

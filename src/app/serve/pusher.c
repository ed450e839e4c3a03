#include "app/serve/pusher.h"
#include "app/serve/pprof_builder.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const struct push_queue_limits queue_limits = {16 << 20, 250 * NS_PER_MS};
/* Pyroscope's defaults are 16,000 samples, and bursts of 2 MiB uncompressed. A part that needs the
 * whole burst would get in only when nobody else has pushed for a while. */
static const struct part_limits part_limits = {16000, 1 << 20};

struct pusher {
    struct watcher watcher;
    const struct push_options *options;
    struct push_queue *queue;
    uint64_t start_unix_ns;
    char *subject; /* fixed at the first push */
    struct pprof_builder cpu;
    struct pprof_builder heap;
};

/* The host, or the first process as it is called after its execs so far. */
static char *name_subject(const struct aggregator *aggregator)
{
    const struct table *processes = &aggregator->catalog->processes;
    const struct process_definition *first = NULL;
    char host[HOST_NAME_MAX + 1] = "";

    table_each (slot, processes) {
        const struct process_definition *process = table_value(processes, slot);

        if (!first || process->id < first->id)
            first = process;
    }
    if (aggregator->sampling.whole_machine || !first) {
        gethostname(host, sizeof(host) - 1);
        return text_copy(host);
    }

    const struct process_totals *totals = table_find(&aggregator->by_pid, (uint32_t)first->pid);
    const struct process_definition *latest =
        totals ? catalog_process(aggregator->catalog, totals->process) : NULL;
    return text_copy((latest ? latest : first)->name);
}

/* Of profiles with the same labels and time, Pyroscope keeps one. So the parts differ in a label.
 * They keep the one time, at which a query then adds them up. */
static void push(struct pusher *pusher, const struct pprof_builder *builder,
                 const struct aggregator *aggregator)
{
    struct pprof_parts parts =
        pprof_builder_encode_parts(builder, aggregator, pusher->start_unix_ns, part_limits);
    uint64_t from = (pusher->start_unix_ns + builder->span.start_ns) / NS_PER_S;
    uint64_t until = (pusher->start_unix_ns + builder->span.end_ns) / NS_PER_S;

    if (!pusher->subject)
        pusher->subject = name_subject(aggregator);
    for (size_t i = 0; i < parts.list.count; i++) {
        char *series = destination_series(pusher->options, pusher->subject, i + 1);

        bytes_gzip(&parts.list.items[i]);
        push_queue_add(pusher->queue,
                       text_format("name=%s&from=%" PRIu64 "&until=%" PRIu64
                                   "&format=pprof&spyName=memtrace",
                                   series, from, until),
                       parts.list.items[i]);
        free(series);
    }
    array_free(&parts.list);
}

static int pusher_add(struct watcher *watcher, const struct aggregator *aggregator,
                      const struct epoch *epoch, struct error *error)
{
    struct pusher *pusher = (struct pusher *)watcher;

    (void)error;
    pprof_builder_add_epoch(&pusher->cpu, aggregator, epoch);
    pprof_builder_add_epoch(&pusher->heap, aggregator, epoch);
    if (!epoch->ends_interval)
        return 0;
    if (sampling_has(&aggregator->sampling, METRIC_CPU))
        push(pusher, &pusher->cpu, aggregator);
    if (aggregator_has_heap(aggregator)) {
        pprof_builder_add_live(&pusher->heap, aggregator, 1);
        push(pusher, &pusher->heap, aggregator);
    }
    pprof_builder_clear(&pusher->cpu);
    pprof_builder_clear(&pusher->heap);
    return 0;
}

static int pusher_start(struct watcher *watcher, const struct live *live, struct error *error)
{
    (void)error;
    ((struct pusher *)watcher)->start_unix_ns = live->start_unix_ns;
    return 0;
}

static void pusher_close(struct watcher *watcher)
{
    struct pusher *pusher = (struct pusher *)watcher;

    push_queue_close(pusher->queue);
    pprof_builder_clear(&pusher->cpu);
    pprof_builder_clear(&pusher->heap);
    free(pusher->subject);
    free(pusher);
}

struct push_stats pusher_stats(struct watcher *pusher)
{
    return push_queue_stats(((struct pusher *)pusher)->queue);
}

int pusher_open(const struct push_options *options, struct watcher **out, struct error *error)
{
    struct push_queue *queue;
    int result = push_queue_open(options, queue_limits, &queue, error);

    if (result)
        return result;

    struct pusher *pusher = memory_new(1, sizeof(*pusher));
    *pusher = (struct pusher){.watcher = {pusher_start, pusher_add, pusher_close},
                              .options = options,
                              .queue = queue,
                              .cpu = pprof_builder_new(VIEW_CPU),
                              .heap = pprof_builder_new(VIEW_LIVE)};
    *out = &pusher->watcher;
    return 0;
}

#include "report/pprof/notes.h"
#include "model/words.h"

#include <inttypes.h>
#include <stdlib.h>

struct sink {
    void (*put)(void *context, const char *note);
    void *context;
};

static void put_and_free(struct sink sink, char *note)
{
    sink.put(sink.context, note);
    free(note);
}

static void note_heap(const struct aggregator *aggregator, struct sink sink)
{
    const struct sampling *sampling = &aggregator->sampling;

    if (figures_have_windows(&aggregator->all.over[PERIOD_SELECTED]))
        sink.put(sink.context, "estimates: the heap was traced in windows, which give the shares "
                               "of stacks but only a range for their sizes");
    if (totals_is_unmeasured(&aggregator->all))
        sink.put(sink.context, "left out: the live heap, since no window has ended yet");
    if (aggregator->attached)
        sink.put(sink.context, "left out: blocks from before the trace");
    if (sampling->min_size)
        put_and_free(sink,
                     text_format("left out: requests below %" PRIu64 " bytes", sampling->min_size));
    if (sampling->max_size)
        put_and_free(sink,
                     text_format("left out: requests above %" PRIu64 " bytes", sampling->max_size));
    if (aggregator->inexact)
        sink.put(sink.context, "estimates: requested sizes stand in for some actual sizes");
}

void notes_each(const struct aggregator *aggregator, enum metric metric, bool estimate,
                void (*put)(void *context, const char *note), void *context)
{
    struct sink sink = {put, context};

    if (estimate)
        put(context, metrics[metric].is_time ? "estimates: time on the CPU is sampled"
                                             : "estimates: not every figure is an exact count");
    if (metrics[metric].is_heap)
        note_heap(aggregator, sink);
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (aggregator->losses[loss])
            put_and_free(sink, text_format("lost: %s; %s",
                                           words_loss(loss, aggregator->losses[loss]).text,
                                           loss_terms[loss].remedy));
    for (size_t i = 0; i < words_death_count(&aggregator->deaths); i++)
        put_and_free(sink, text_format("killed: %s", words_death(&aggregator->deaths, i).text));
}

#include "notes.h"
#include "units.h"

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

static void note_heap(const struct ledger *ledger, struct sink sink)
{
    const struct sampling *sampling = &ledger->sampling;

    if (figures_have_windows(&ledger->all.over[PERIOD_SELECTED]))
        sink.put(sink.context, "estimates: the heap was traced in windows, which give the shares "
                               "of stacks but only a range for their sizes");
    if (tally_is_unmeasured(&ledger->all))
        sink.put(sink.context, "left out: the live heap, since no window has ended yet");
    if (ledger->attached)
        sink.put(sink.context, "left out: blocks from before the trace");
    if (sampling->min_size)
        put_and_free(sink,
                     text_format("left out: requests below %" PRIu64 " bytes", sampling->min_size));
    if (sampling->max_size)
        put_and_free(sink,
                     text_format("left out: requests above %" PRIu64 " bytes", sampling->max_size));
    if (ledger->inexact)
        sink.put(sink.context, "estimates: requested sizes stand in for some actual sizes");
}

void notes_each(const struct ledger *ledger, enum source source, bool estimate,
                void (*put)(void *context, const char *note), void *context)
{
    struct sink sink = {put, context};

    if (estimate)
        put(context, sources[source].is_time ? "estimates: time on the CPU is sampled"
                                             : "estimates: not every figure is an exact count");
    if (source == SOURCE_HEAP)
        note_heap(ledger, sink);
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (ledger->losses[loss])
            put_and_free(sink,
                         text_format("lost: %s; %s", words_loss(loss, ledger->losses[loss]).text,
                                     loss_terms[loss].remedy));
    for (size_t i = 0; i < words_death_count(&ledger->deaths); i++)
        put_and_free(sink, text_format("killed: %s", words_death(&ledger->deaths, i).text));
}

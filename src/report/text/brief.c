#include "report/text/brief.h"
#include "model/own_frames.h"
#include "model/words.h"
#include "report/text/wrap.h"

#include <stdlib.h>
#include <string.h>

/* Stacks are one place if they agree in so many calls. */
#define PLACE_CALLS 3
#define MOST_CALLS 8
/* A short report lists no place but the first with less than this share. */
#define LEAST_SHARE 0.01

struct chain {
    struct call label; /* the type or size of scanned blocks, if it has a location */
    struct call calls[MOST_CALLS];
    size_t count;
};

/* Which calls a chain is made of. Each is tried if the one before finds too little. */
enum choice {
    OWN_AND_NAMED,
    OWN,
    ANY
};

static const char *name_of(const struct report *report, const struct call *call)
{
    return catalog_name(report->aggregator->catalog, call->source.function);
}

static bool is_chosen(struct report *report, const struct call *call, enum choice choice)
{
    const struct catalog *catalog = report->aggregator->catalog;
    uint64_t key = (uint64_t)call->location << 32 | call->source.function;

    if (choice == ANY)
        return true;
    if (choice == OWN_AND_NAMED && !catalog->locations.items[call->location - 1].named)
        return false;

    const bool *is_own = table_find(&report->own, key);
    return is_own ? *is_own : (*(bool *)table_put(&report->own, key) = call_is_own(catalog, call));
}

static struct chain chain_of(struct report *report, const struct stack *stack, size_t site,
                             bool from_leaf)
{
    const struct catalog *catalog = report->aggregator->catalog;
    struct calls *calls = &report->calls;
    struct chain chain = {0};
    size_t first = 0;

    catalog_calls(catalog, stack, calls);
    if (calls->list.count && catalog_call_is_label(catalog, calls->list.items))
        chain.label = calls->list.items[first++];
    else if (calls->list.count && from_leaf)
        chain.calls[chain.count++] = calls->list.items[first++];
    if (site > first && site < calls->list.count)
        first = site;

    size_t fixed = chain.count;
    for (enum choice choice = OWN_AND_NAMED; choice <= ANY; choice++) {
        chain.count = fixed;
        for (size_t i = first; i < calls->list.count && chain.count < MOST_CALLS; i++) {
            const struct call *call = &calls->list.items[i];

            if ((!chain.count ||
                 call->source.function != chain.calls[chain.count - 1].source.function) &&
                is_chosen(report, call, choice))
                chain.calls[chain.count++] = *call;
        }
        /* That it was called from `main` says less than an address does. */
        if (choice == OWN
                ? chain.count
                : chain.count > fixed && strcmp(name_of(report, &chain.calls[fixed]), "main") != 0)
            break;
    }
    return chain;
}

static char *chain_text(const struct report *report, const struct chain *chain, bool with_line,
                        size_t room)
{
    const struct catalog *catalog = report->aggregator->catalog;
    char *text = text_copy(chain->label.location ? name_of(report, &chain->label) : "");

    for (size_t i = 0; i < chain->count; i++) {
        const char *joint = i ? " < " : *text ? " from " : "";
        char *name = !i && with_line ? call_short_text(catalog, &chain->calls[i])
                                     : call_short_name(catalog, &chain->calls[i]);
        char *longer = text_format("%s%s%s", text, joint, name);

        free(name);
        if (i && wrap_columns(longer) > room) {
            free(longer);
            break;
        }
        free(text);
        text = longer;
    }
    if (*text)
        return text;
    free(text);
    return text_copy(TRUNCATED_FRAME);
}

char *brief_stack(struct report *report, const struct stack *stack, size_t site, size_t room)
{
    struct chain chain = chain_of(report, stack, site, false);

    return chain_text(report, &chain, true, room);
}

struct place {
    const struct profile_entry *entry; /* the heaviest */
    struct chain chain;                /* as far as its stacks agree */
    double share;
    double bytes;
    bool is_estimate;
};

struct places {
    ARRAY(struct place) list;
};

static uint64_t key_of(const struct profile_entry *entry, struct chain chain, bool from_leaf)
{
    uint32_t key[PLACE_CALLS + 4] = {entry->stack->process, entry->off_cpu,
                                     chain.label.source.function,
                                     from_leaf ? 0 : chain.calls->source.line};

    for (size_t i = 0; i < chain.count && i < PLACE_CALLS; i++)
        key[4 + i] = chain.calls[i].source.function;
    return hash_bytes(key, sizeof(key), 0);
}

static int largest_first(const void *left, const void *right)
{
    const struct place *one = left, *other = right;

    if (one->share != other->share)
        return one->share < other->share ? 1 : -1;
    return (one->entry > other->entry) - (one->entry < other->entry);
}

static void keep_common_calls(struct chain *chain, const struct chain *other)
{
    size_t common = 0;

    while (common < chain->count && common < other->count &&
           chain->calls[common].source.function == other->calls[common].source.function)
        common++;
    chain->count = common;
}

static struct places places_of(struct report *report, const struct profile *profile)
{
    struct table numbers = TABLE_OF(size_t);
    struct places places = {0};
    bool from_leaf = metrics[profile->metric].is_time;

    array_each (entry, &profile->entries) {
        struct chain chain = chain_of(report, entry->stack, 0, from_leaf);
        size_t *number = table_put(&numbers, key_of(entry, chain, from_leaf));

        if (!*number || *number > places.list.count) {
            *array_add(&places.list) = (struct place){.entry = entry, .chain = chain};
            *number = places.list.count;
        }

        struct place *place = &places.list.items[*number - 1];
        keep_common_calls(&place->chain, &chain);
        place->share += profile_share(profile, entry);
        place->bytes += (double)entry->amount.actual;
        place->is_estimate |= entry->estimate || entry->amount.samples;
    }
    table_free(&numbers);
    if (places.list.count)
        qsort(places.list.items, places.list.count, sizeof(struct place), largest_first);
    return places;
}

static struct words words_size(const struct profile *profile, const struct place *place)
{
    if (metrics[profile->metric].is_time || quantity_is_vague(profile->total))
        return (struct words){""};
    if (quantity_is_vague(place->entry->amount))
        return words_of("%9s  ", "?");
    if (place->is_estimate)
        return words_of("%9s  ", words_of("~%s", words_rough_bytes(place->bytes).text).text);
    return words_of("%9s  ", words_bytes(place->bytes).text);
}

static void print_place(struct report *report, const struct profile *profile,
                        const struct place *place, double share)
{
    const struct profile_entry *entry = place->entry;
    const struct process_definition *process =
        catalog_process(report->aggregator->catalog, entry->stack->process);
    const char *state = profile->metric != METRIC_OFF_CPU ? "" : entry->off_cpu ? "off  " : "on   ";
    char *owner = report->aggregator->all.processes > 1
                      ? text_format("%s (%d): ", process->name, process->pid)
                      : text_copy("");
    char *start = text_format("  %6s  %s%s%s", words_share(share, 1).text,
                              words_size(profile, place).text, state, owner);
    char *calls = chain_text(report, &place->chain, !metrics[profile->metric].is_time,
                             bounded_minus(report->width, wrap_columns(start)));

    fprintf(report->out, "%s%s\n", start, calls);
    free(calls);
    free(start);
    free(owner);
}

void brief_print_places(struct report *report, const struct profile *profile, unsigned top,
                        enum rank rank)
{
    struct places places = places_of(report, profile);

    for (size_t i = 0; i < places.list.count && (!top || i < top); i++) {
        const struct place *place = &places.list.items[i];

        if (i && report->excerpt && place->share < LEAST_SHARE)
            break;
        report_next_piece(report, rank, i);
        print_place(report, profile, place, places.list.count > 1 ? place->share : 1);
    }
    array_free(&places.list);
}

#include "report/diff/formats.h"
#include "report/json/fields.h"

#define DOCUMENT_VERSION 1

static const char *const side_names[SIDE_COUNT] = {"old", "new"};

static void set_verdict(json_t *object, const struct verdict *verdict)
{
    bool estimate = verdict->estimates[OLD] || verdict->estimates[NEW];
    json_t *ranges = estimate ? json_object() : NULL;

    for (int side = OLD; side < SIDE_COUNT; side++) {
        set_number(object, side_names[side], (uint64_t)verdict->values[side]);
        if (ranges)
            set_range(ranges, side_names[side], verdict->ranges[side]);
    }
    set_number(object, "difference", (uint64_t)verdict->difference);
    set_text(object, "change", fate_names[verdict->fate]);
    set_flag(object, "estimate", estimate);
    set_flag(object, "vague", verdict->vague[OLD] || verdict->vague[NEW]);
    set_flag(object, "within_range", verdict->within_range);
    if (ranges)
        json_object_set_new(object, "ranges", ranges);
}

static void set_side(json_t *object, const struct comparison *comparison, enum side side)
{
    const struct answer *answer = &comparison->answers[side];
    const struct aggregator *aggregator = answer->aggregator;
    json_t *modes = json_array();

    set_text(object, "source", comparison->texts[side]);
    set_number(object, "recording_start_unix_ms", answer->facts.start_unix_ns / NS_PER_MS);
    set_number(object, "start_ns", aggregator->spans[PERIOD_SELECTED].start_ns);
    set_number(object, "end_ns", aggregator->spans[PERIOD_SELECTED].end_ns);
    set_flag(object, "finished", answer->facts.finished);
    set_flag(object, "estimate", answer->profile->estimate);
    set_flag(object, "incomplete", answer->profile->incomplete);
    for (int mode = 0; mode < HEAP_MODE_COUNT; mode++)
        if (aggregator->all.over[PERIOD_SELECTED].modes >> mode & 1)
            json_array_append_new(modes, json_string(heap_mode_name(mode)));
    json_object_set_new(object, "heap_modes", modes);

    json_t *losses = add_object(object, "losses");
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (aggregator->losses[loss])
            set_number(losses, loss_terms[loss].name, aggregator->losses[loss]);
}

static json_t *stack_of(const struct change *change)
{
    json_t *object = json_object(), *frames = json_array();

    set_verdict(object, &change->verdict);
    set_flag(object, "loose", change->loose);
    for (size_t i = change->depth; i-- > 0;)
        json_array_append_new(frames, json_string(change->frames[i].name));
    json_object_set_new(object, "frames", frames);
    return object;
}

static const char *unit_of(const struct profile *profile)
{
    if (profile->weight == WEIGHT_BLOCKS)
        return "count";
    return sources[profile->source].is_time ? "ns" : "bytes";
}

void diff_write_json(FILE *out, const struct comparison *comparison, unsigned top)
{
    const struct answer *answer = &comparison->answers[NEW];
    json_t *document = json_object(), *notes = json_array(), *stacks = json_array();
    size_t counts[FATE_COUNT] = {0};

    set_number(document, "version", DOCUMENT_VERSION);
    set_text(document, "view", view_name(answer->selection->view));
    set_text(document, "weight", weight_name(answer->profile->weight));
    set_text(document, "unit", unit_of(answer->profile));
    for (int side = OLD; side < SIDE_COUNT; side++)
        set_side(add_object(document, side_names[side]), comparison, side);
    set_flag(document, "different_builds", comparison->other_build);
    array_each (caveat, &comparison->caveats)
        json_array_append_new(notes, json_string(caveat->text));
    json_object_set_new(document, "notes", notes);
    set_verdict(add_object(document, "total"), &comparison->total);

    array_each (change, &comparison->changes)
        if (++counts[change->verdict.fate] <= top || !top)
            json_array_append_new(stacks, stack_of(change));

    json_t *totals = add_object(document, "stack_counts");
    for (int fate = 0; fate < FATE_COUNT; fate++)
        set_number(totals, fate_names[fate], counts[fate]);
    json_object_set_new(document, "stacks", stacks);
    json_dumpf(document, out, JSON_COMPACT);
    fputc('\n', out);
    json_decref(document);
}

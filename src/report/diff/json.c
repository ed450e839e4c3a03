#include "report/diff/writers.h"
#include "report/json/fields.h"

#define DOCUMENT_VERSION 1

static const char *const side_names[SIDE_COUNT] = {"old", "new"};

static void put_difference(struct json *json, const struct difference *difference)
{
    bool estimate = difference->estimates[OLD] || difference->estimates[NEW];

    for (int side = OLD; side < SIDE_COUNT; side++) {
        json_put_int(json, side_names[side], difference->values[side]);
        if (estimate)
            json_put_range(json, side_names[side], difference->ranges[side], false);
    }
    json_put_int(json, "difference", difference->delta);
    json_put_text(json, "change", change_names[difference->kind]);
    json_put_flag(json, "estimate", estimate);
    json_put_flag(json, "vague", difference->vague[OLD] || difference->vague[NEW]);
    json_put_flag(json, "within_range", difference->within_range);
}

static void put_scan_time(struct json *json, const struct comparison *comparison, enum side side)
{
    struct scan_total scans;

    if (!view_is_of_scan(comparison->inputs[side].selection->view))
        return;
    comparison_scans(comparison, side, &scans);
    json_put_int(json, "scan_ns", scans.latest_ns);
    scan_summary_clear(&scans.summary);
}

static void put_side(struct json *json, const struct comparison *comparison, enum side side)
{
    const struct report_input *input = &comparison->inputs[side];
    const struct aggregator *aggregator = input->aggregator;

    json_begin(json, side_names[side], '{');
    json_put_text(json, "source", comparison->texts[side]);
    json_put_int(json, "recording_start_unix_ms", input->facts.start_unix_ns / NS_PER_MS);
    json_put_int(json, "start_ns", aggregator->spans[PERIOD_SELECTED].start_ns);
    json_put_int(json, "end_ns", aggregator->spans[PERIOD_SELECTED].end_ns);
    put_scan_time(json, comparison, side);
    json_put_flag(json, "finished", input->facts.finished);
    json_put_flag(json, "estimate", input->profile->estimate);
    json_put_flag(json, "incomplete", input->profile->incomplete);
    json_put_heap_modes(json, aggregator->all.over[PERIOD_SELECTED].modes);
    json_put_losses(json, aggregator->losses);
    json_end(json, '}');
}

static void put_stack(struct json *json, const struct change *change)
{
    json_begin(json, NULL, '{');
    put_difference(json, &change->difference);
    json_put_flag(json, "loose", change->loose);
    json_begin(json, "frames", '[');
    for (size_t i = change->depth; i-- > 0;)
        json_put_text(json, NULL, change->frames[i].name);
    json_end(json, ']');
    json_end(json, '}');
}

static const char *unit_of(const struct profile *profile)
{
    if (profile->weight == WEIGHT_BLOCKS)
        return "count";
    return metrics[profile->metric].is_time ? "ns" : "bytes";
}

void diff_write_json(FILE *out, const struct comparison *comparison, unsigned top)
{
    const struct report_input *input = &comparison->inputs[NEW];
    struct json *json = &(struct json){.out = out};
    size_t counts[CHANGE_KIND_COUNT] = {0};

    json_begin(json, NULL, '{');
    json_put_int(json, "version", DOCUMENT_VERSION);
    json_put_text(json, "view", view_name(input->selection->view));
    json_put_text(json, "weight", weight_name(input->profile->request.weight));
    json_put_text(json, "unit", unit_of(input->profile));
    for (int side = OLD; side < SIDE_COUNT; side++)
        put_side(json, comparison, side);
    json_put_flag(json, "different_builds", comparison->other_build);
    json_begin(json, "notes", '[');
    array_each (item, &comparison->notices.list)
        json_put_text(json, NULL, notice_line(item, true).text);
    json_end(json, ']');
    json_begin(json, "total", '{');
    put_difference(json, &comparison->total);
    json_end(json, '}');
    json_begin(json, "stacks", '[');
    array_each (change, &comparison->changes.list)
        if (++counts[change->difference.kind] <= top || !top)
            put_stack(json, change);
    json_end(json, ']');
    json_begin(json, "stack_counts", '{');
    for (int kind = 0; kind < CHANGE_KIND_COUNT; kind++)
        json_put_int(json, change_names[kind], counts[kind]);
    json_end(json, '}');
    json_end(json, '}');
    fputc('\n', out);
}

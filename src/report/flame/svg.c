#include "report/flame/svg.h"
#include "analysis/notices.h"
#include "model/words.h"
#include "report/flame/svg_canvas.h"

#include <stdlib.h>
#include <string.h>

static const struct look {
    const char *class, *words;
    struct colour colour;
} looks[FLAME_KIND_COUNT] = {
#define AS_LOOK(id, class, words, ...) [id] = {class, words, {__VA_ARGS__}},
    FLAME_KINDS(AS_LOOK)};

struct picture {
    const struct report_input *input;
    enum period period;
    struct flame_tree tree;
    struct canvas canvas;
};

static void paint_flame(const void *context, const struct flame *flame, struct paint *out)
{
    const struct picture *picture = context;
    const struct look *look = &looks[flame->kind];
    const struct profile *profile = picture->input->profile;
    bool sized = !metrics[profile->metric].is_heap || !quantity_is_vague(profile->total);
    bool special = flame->depth && flame->kind != FLAME_FUNCTION;
    /* It tells neighbours of one kind apart. */
    uint64_t shade = hash_bytes(flame->name, strlen(flame->name), 0);

    out->class = look->class;
    out->colour = look->colour;
    out->colour.hue += (int)(shade % 17) - 8;
    out->colour.lightness += (int)(shade / 17 % 9) - 4;
    snprintf(out->figures, sizeof(out->figures), "%s%s%s%s%s%s%s", flame->estimate ? "about " : "",
             sized ? words_weighed(profile->metric, profile->weight, (double)flame->value,
                                   flame->estimate)
                         .text
                   : "",
             sized ? ", " : "",
             words_share((double)flame->value, (double)picture->tree.flames.items->value).text,
             special ? " (" : "", special ? look->words : "", special ? ")" : "");
}

static char *title_of(const struct report_input *input)
{
    const struct aggregator *aggregator = input->aggregator;
    const struct process_definition *process =
        catalog_process(aggregator->catalog, aggregator->all.process);
    const char *view = view_title(input->selection->view, input->selection->scope);

    if (aggregator->by_pid.count > 1)
        return text_format("%s: %zu processes", view, aggregator->by_pid.count);
    return process ? text_format("%s: %s (pid %d)", view, process->name, process->pid)
                   : text_copy(view);
}

static struct words describe_mode(const struct picture *picture)
{
    const struct sampling *sampling = &picture->input->aggregator->sampling;
    enum metric metric = picture->input->profile->metric;
    unsigned modes = picture->input->aggregator->all.over[picture->period].modes;

    if (metrics[metric].is_time)
        return words_of("CPU mode %s at %u Hz", cpu_mode_terms[sampling->cpu].name,
                        sampling->frequency);
    if (metric == METRIC_FAULT && sampling->fault_period > 1)
        return words_of("one fault in %u is seen", sampling->fault_period);
    if (metrics[metric].is_scan)
        return words_of("read by a scan");
    if (!metrics[metric].is_heap)
        return words_of("every %s is seen", metrics[metric].noun);
    return words_of("heap mode%s%s", modes ? " " : "", words_heap_modes(modes, " and ").text);
}

static void write_summary(struct picture *picture)
{
    const struct report_input *input = picture->input;
    const struct profile *profile = input->profile;
    struct span span = input->aggregator->spans[picture->period];
    uint64_t total = picture->tree.flames.items->value;
    bool ranged = profile->total.samples && profile->weight != WEIGHT_BLOCKS &&
                  !metrics[profile->metric].is_time;

    canvas_note(
        &picture->canvas, "%s%s%s from %s; %s for %s; %s",
        profile->estimate && !ranged ? "about " : "",
        ranged ? words_quantity(profile->total, (int64_t)total).text
               : words_weighed(profile->metric, profile->weight, (double)total, profile->estimate)
                     .text,
        profile->weight == WEIGHT_REQUESTED ? " requested" : "",
        words_count((int64_t)profile->entries.count, "stack").text,
        words_time(input->facts.start_unix_ns + span.start_ns, true).text,
        words_duration(figures_recorded_ns(&input->aggregator->all.over[picture->period], span))
            .text,
        describe_mode(picture).text);
}

static void write_snapshot(struct picture *picture)
{
    uint32_t number = picture->input->selection->snapshot;
    const struct noted_mark *noted = aggregator_snapshot(picture->input->aggregator, number);

    if (noted)
        canvas_note(&picture->canvas, "At snapshot %u: %s %s", number,
                    mark_terms[noted->mark.kind].meaning, noted->mark.label);
}

static void write_legend(struct picture *picture)
{
    unsigned kinds = 0;

    array_each (flame, &picture->tree.flames)
        kinds |= flame->depth ? 1U << flame->kind : 0;
    for (int kind = 0; kind < FLAME_KIND_COUNT; kind++)
        if (kinds >> kind & 1)
            canvas_key(&picture->canvas, looks[kind].colour, looks[kind].words);
}

void svg_write_period(FILE *out, const struct report_input *input, enum period period)
{
    struct picture picture = {.input = input, .period = period};
    struct notices notices = {0};
    char *title = title_of(input);

    flame_tree_build(input, &picture.tree);
    canvas_open(&picture.canvas, title, &picture.tree, paint_flame, &picture);
    write_summary(&picture);
    write_snapshot(&picture);
    notices_add_all(&notices, input, period);
    canvas_notices(&picture.canvas, &notices);
    write_legend(&picture);
    canvas_write(&picture.canvas, out);
    flame_tree_free(&picture.tree);
    notices_free(&notices);
    free(title);
}

void svg_write(FILE *out, const struct report_input *input)
{
    svg_write_period(out, input, PERIOD_SELECTED);
}

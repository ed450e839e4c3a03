#include "app/top/header.h"
#include "model/words.h"

#include <math.h>

struct header {
    struct screen *screen;
    const struct data_source *source;
    const struct view_model *model;
    const struct view_process *process;
};

static void label(const struct header *header, const char *name)
{
    screen_print(header->screen, STYLE_FAINT, "%s%s ", header->screen->x ? "  " : "", name);
}

static void draw_state(const struct header *header)
{
    const struct data_source *source = header->source;
    const struct deaths *deaths = &header->model->deaths;
    struct screen *screen = header->screen;

    screen_print(screen, STYLE_PLAIN, " %s  ", words_duration(header->model->span.end_ns).text);
    if (source->paused)
        screen_print(screen, STYLE_WARNING, "PAUSED  ");
    if (source->ended)
        screen_print(screen, STYLE_WARNING, "ENDED  ");
    if (deaths->count)
        screen_print(screen, STYLE_WARNING, "%sKILLED by %s  ",
                     header->model->processes.count > 1 ? "last " : "",
                     words_signal(deaths->items[deaths->count - 1].signal).text);
    if (source->path && !source->finished)
        screen_print(screen, STYLE_WARNING, "UNFINISHED  ");
    if (source->selection.snapshot)
        screen_print(screen, STYLE_STRONG, "snapshot %u  ", source->selection.snapshot);
    else if (source->snapshots.count)
        screen_print(screen, STYLE_PLAIN, "end, after %s  ",
                     words_count((int64_t)source->snapshots.count, "snapshot").text);
}

static void draw_subject(const struct header *header)
{
    const struct data_source *source = header->source;
    const struct view_model *model = header->model;
    const struct view_process *process =
        model->processes.count == 1 ? model->processes.items : header->process;
    const char *recording = source->path ? source->path : source->live.recording;
    struct screen *screen = header->screen;
    size_t ended = 0;

    array_each (each, &model->processes)
        ended += each->ended;
    screen_print(screen, STYLE_STRONG, "memtrace:");
    draw_state(header);
    if (process->pid)
        screen_print(screen, STYLE_STRONG, "%s (pid %d)", process->name, process->pid);
    else if (model->processes.count)
        screen_print(screen, STYLE_STRONG, "%zu processes", model->processes.count);
    if (!process->pid && ended)
        screen_print(screen, STYLE_PLAIN, " (%zu ended)", ended);
    if (source->selection.snapshot)
        screen_print(screen, STYLE_PLAIN, "  %s", data_source_snapshot_words(source));
    if (recording)
        screen_print(screen, STYLE_FAINT, "  %s", recording);
}

static void draw_reliability(const struct header *header)
{
    const struct view_model *model = header->model;
    double percent = 100 * header->process->overhead;
    struct screen *screen = header->screen;
    unsigned modes = heap_modes_with(model->all.figures.modes, MODE_TRACES_HEAP);
    uint64_t missed = 0;

    label(header, "mode");
    screen_print(screen, STYLE_PLAIN, "%s", modes ? words_heap_modes(modes, "+").text : "heap off");
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        missed += model->losses[loss];
    label(header, "missed");
    if (missed)
        screen_print(screen, STYLE_WARNING, "%s (press m)", words_number((int64_t)missed).text);
    else
        screen_print(screen, STYLE_PLAIN, "0");
    label(header, model->sampling.whole_machine ? "probes" : "overhead");
    if (isnan(percent))
        screen_print(screen, STYLE_PLAIN, "not measured");
    else if (percent < 0.1)
        screen_print(screen, STYLE_PLAIN, "<0.1%%");
    else
        screen_print(screen, STYLE_PLAIN, "~%.*f%%", percent < 9.95, percent);
    if (model->sampling.whole_machine && !isnan(percent))
        screen_print(screen, STYLE_PLAIN, " of a CPU");
}

static bool may_be_unseen(const struct header *header)
{
    return header->model->heap_incomplete || figures_are_estimates(&header->process->figures);
}

/* `scale` turns the amount into a rate, or is 1. */
static void draw_bytes(const struct header *header, struct quantity amount, double scale)
{
    struct range range = quantity_range(amount);
    double bytes = (double)amount.actual * scale;

    if (quantity_is_vague(amount))
        screen_print(header->screen, STYLE_STRONG, "%s",
                     words_byte_range((struct range){range.low * scale, range.high * scale}).text);
    else if (!amount.blocks && may_be_unseen(header))
        screen_print(header->screen, STYLE_PLAIN, "none seen");
    else if (amount.samples || figures_are_estimates(&header->process->figures))
        screen_print(header->screen, STYLE_STRONG, "~%s", words_rough_bytes(bytes).text);
    else
        screen_print(header->screen, STYLE_STRONG, "%s", words_bytes(bytes).text);
}

struct words header_cpu_share(const struct view_model *model, const struct view_process *process)
{
    return words_of("~%.0f%%",
                    100 * (double)figures_activity(&process->figures, METRIC_CPU).value /
                        fmax((double)figures_recorded_ns(&process->figures, model->span), 1));
}

static void draw_levels(const struct header *header)
{
    const struct view_process *process = header->process;
    const struct view_model *model = header->model;
    struct screen *screen = header->screen;

    if (model->has_heap) {
        label(header, model->attached ? "traced heap" : "heap");
        draw_bytes(header, process->live, 1);
    }
    if (process->rss) {
        label(header, "RSS");
        screen_print(screen, STYLE_STRONG, "%s", words_bytes((double)process->rss).text);
    }
    if (sampling_has(&model->sampling, METRIC_CPU)) {
        label(header, "CPU");
        screen_print(screen, STYLE_STRONG, "%s", header_cpu_share(model, process).text);
    }
    if (model->has_heap && process->has_peak) {
        label(header, !process->pid && model->processes.count > 1 ? "peak at most" : "peak");
        draw_bytes(header, process->peak, 1);
    }
}

static double recorded_seconds(const struct header *header)
{
    return fmax(figures_recorded_seconds(&header->process->figures, header->model->span), 1e-9);
}

static void draw_flow(const struct header *header, const char *name, struct quantity amount)
{
    bool estimate = figures_are_estimates(&header->process->figures);
    double scale = 1 / recorded_seconds(header);
    double calls = (double)amount.blocks * scale;

    label(header, name);
    if (!amount.blocks && may_be_unseen(header)) {
        screen_print(header->screen, STYLE_PLAIN, "none seen");
        return;
    }
    draw_bytes(header, amount, scale);
    screen_print(header->screen, STYLE_PLAIN, "/s");
    if (!quantity_is_vague(amount))
        screen_print(header->screen, STYLE_PLAIN, ", %s%s calls/s", estimate ? "~" : "",
                     estimate ? words_rough_number(calls).text
                              : words_number(whole_number(calls)).text);
}

static void draw_rates(const struct header *header)
{
    const struct period_figures *figures = &header->process->figures;
    const struct view_model *model = header->model;

    if (figures->stopped_ns) {
        label(header, "stopped for");
        screen_print(header->screen, STYLE_PLAIN, "%s", words_duration(figures->stopped_ns).text);
        if (!figures_recorded_ns(figures, model->span))
            return;
    }
    if (model->has_heap)
        draw_flow(header, "alloc", figures->allocated);
    /* A window sees the frees of its own blocks only. */
    if (model->has_heap && !figures_have_windows(figures))
        draw_flow(header, "free", figures_recorded_frees(figures));
    if (sampling_has(&model->sampling, METRIC_FAULT)) {
        double faults = (double)figures_activity(figures, METRIC_FAULT).count;

        label(header, "faults");
        screen_print(header->screen, STYLE_PLAIN, "%s%s/s",
                     model->sampling.fault_period > 1 ? "~" : "",
                     words_number(whole_number(faults / recorded_seconds(header))).text);
    }
}

static void draw_parts(const struct header *header)
{
    const struct view_process *process = header->process;

    label(header, header->model->sampling.only_scans ? "parts" : "scan");
    screen_print(header->screen, STYLE_PLAIN, "%s",
                 *process->parts.text ? process->parts.text : "none of this process");
}

static void draw_lost(const struct header *header)
{
    const struct view_process *process = header->process;

    if (!*process->parts.text)
        return;
    screen_print(header->screen, process->has_lost ? STYLE_WARNING : STYLE_PLAIN, "%s",
                 process->lost.text);
    if (header->model->sampling.only_scans)
        return;
    label(header, "last scan");
    screen_print(header->screen, STYLE_PLAIN, "at %s", words_duration(process->scan_ns).text);
}

int header_scan_lines(const struct view_model *model)
{
    return *model->all.parts.text && !model->sampling.only_scans ? SCAN_LINES : 0;
}

void header_draw(const struct browser *browser, struct screen *screen, int lines)
{
    static const struct header_line {
        void (*draw)(const struct header *header);
        int needs; /* so many lines */
    } of_trace[] = {{draw_subject, 1},
                    {draw_levels, 3},
                    {draw_rates, 4},
                    {draw_reliability, 2},
                    {draw_parts, 5},
                    {draw_lost, 6},
                    {0}},
      of_scan[] = {{draw_subject, 1}, {draw_levels, 4}, {draw_parts, 3}, {draw_lost, 2}, {0}};
    const struct view_model *model = browser->model;
    const struct view_process *chosen = view_model_process(model, browser->listing.pid);
    struct header header = {screen, browser->source, model, chosen ? chosen : &model->all};
    const struct header_line *parts = model->sampling.only_scans ? of_scan : of_trace;
    int y = 0;

    for (int i = 0; parts[i].draw && (!i || model->processes.count); i++) {
        if (parts[i].needs <= lines) {
            screen_start_line(screen, y++);
            parts[i].draw(&header);
        }
    }
}

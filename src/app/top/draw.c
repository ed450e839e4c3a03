#include "app/top/draw.h"
#include "app/top/header.h"
#include "app/top/pages.h"
#include "model/words.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_ROWS 2
#define LEAST_ROWS_BESIDE_DIAGNOSIS 8
#define LEAST_NAME_COLUMNS 16

/* ---- Figures ---- */

static struct words marked(bool estimate, struct words words)
{
    return words_of("%s%s", estimate ? "~" : "", words.text);
}

static int64_t value_of(const struct browser *browser, const struct stack_sum *sum)
{
    return quantity_weigh(sum->amount, view_weight(browser->view, browser->listing.weight));
}

static struct words words_size(double bytes, bool estimate)
{
    return marked(estimate, estimate ? words_rough_bytes(bytes) : words_bytes(bytes));
}

static struct words words_value(const struct browser *browser, const struct stack_sum *sum)
{
    enum metric metric = views[browser->view].metric;
    double value = (double)value_of(browser, sum);

    if (!sum->evidence || browser->model->vague)
        return (struct words){"-"};
    if (browser->listing.weight != WEIGHT_BLOCKS)
        return marked(sum->estimate, words_weighed(metric, WEIGHT_ACTUAL, value, sum->estimate));
    return marked(sum->estimate, sum->estimate && !metrics[metric].is_time
                                     ? words_rough_number(value)
                                     : words_number(value_of(browser, sum)));
}

static struct words words_part(const struct browser *browser, const struct stack_sum *sum)
{
    const struct stack_sum *whole = &browser->rows.whole;

    if (!sum->evidence)
        return (struct words){""};
    return marked(browser->model->vague,
                  words_share((double)value_of(browser, sum), (double)value_of(browser, whole)));
}

/* With its unit, and its range if it has one. */
static void print_in_full(const struct browser *browser, struct screen *screen,
                          const struct stack_sum *sum)
{
    const struct metric_definition *metric = &metrics[views[browser->view].metric];
    struct range range = quantity_range_of(sum->amount, value_of(browser, sum));
    bool count = browser->listing.weight == WEIGHT_BLOCKS, vague = browser->model->vague;
    bool ranged = sum->amount.samples && !(count && metric->is_time);

    if (!sum->evidence) {
        screen_print(screen, STYLE_PLAIN,
                     browser->model->incomplete ? "nothing that was seen" : "nothing");
        return;
    }
    if (!vague)
        screen_print(screen, STYLE_PLAIN, "%s%s", words_value(browser, sum).text,
                     ranged ? " (" : "");
    if (ranged && metric->is_time)
        screen_print(screen, STYLE_PLAIN, "%s to %s", words_thread_time(range.low).text,
                     words_thread_time(range.high).text);
    else if (ranged || vague)
        screen_print(screen, STYLE_PLAIN, "%s",
                     count ? words_number_range(range).text : words_byte_range(range).text);
    screen_print(screen, STYLE_PLAIN, "%s", ranged && !vague ? ")" : "");
    if (count)
        screen_print(screen, STYLE_PLAIN, " %s%s", metric->noun,
                     value_of(browser, sum) == 1 ? "" : "s");
}

/* ---- Columns ---- */

enum column {
    COLUMN_PID,
    COLUMN_OWN,
    COLUMN_OWN_SHARE,
    COLUMN_TOTAL,
    COLUMN_TOTAL_SHARE,
    COLUMN_RATE,
    COLUMN_CPU,
    COLUMN_RSS,
    COLUMN_HEAP,
    COLUMN_COUNT
};

static const struct column_definition {
    const char *title;
    int width;
    enum sorting sorting; /* SORT_COUNT for none */
} columns[COLUMN_COUNT] = {
    [COLUMN_PID] = {"PID", 7, SORT_COUNT},       [COLUMN_OWN] = {"OWN", 11, SORT_OWN},
    [COLUMN_OWN_SHARE] = {"%", 6, SORT_COUNT},   [COLUMN_TOTAL] = {"TOTAL", 11, SORT_TOTAL},
    [COLUMN_TOTAL_SHARE] = {"%", 6, SORT_COUNT}, [COLUMN_RATE] = {"GROWTH/s", 10, SORT_COUNT},
    [COLUMN_CPU] = {"CPU", 6, SORT_CPU},         [COLUMN_RSS] = {"RSS", 9, SORT_RSS},
    [COLUMN_HEAP] = {"HEAP", 9, SORT_COUNT},
};

static bool applies(const struct browser *browser, enum column cell)
{
    bool processes = browser->listing.processes;

    switch (cell) {
    case COLUMN_PID:
    case COLUMN_RSS:
        return processes;
    case COLUMN_TOTAL:
    case COLUMN_TOTAL_SHARE:
        return !processes;
    case COLUMN_RATE:
        return browser->view == VIEW_LEAKS;
    case COLUMN_CPU:
        return processes && sampling_has(&browser->model->sampling, METRIC_CPU);
    case COLUMN_HEAP:
        return processes && browser->model->has_heap && browser->view != VIEW_LIVE;
    default:
        return true;
    }
}

/* Gives a bit for each cell that there is room for. The one that is sorted by comes first. */
static unsigned choose_cells(const struct browser *browser, int width)
{
    static const enum column by_worth[] = {COLUMN_PID,  COLUMN_OWN,       COLUMN_TOTAL,
                                           COLUMN_RATE, COLUMN_OWN_SHARE, COLUMN_TOTAL_SHARE,
                                           COLUMN_CPU,  COLUMN_RSS,       COLUMN_HEAP};
    int room = width - LEAST_NAME_COLUMNS;
    unsigned cells = 0;

    for (int sorted = 1; sorted >= 0; sorted--) {
        for (const enum column *cell = by_worth; cell < by_worth + COUNT_OF(by_worth); cell++) {
            const struct column_definition *column = &columns[*cell];

            if ((column->sorting == browser->listing.sorting) != sorted ||
                !applies(browser, *cell) || (cells && column->width >= room))
                continue;
            cells |= 1U << *cell;
            room -= column->width + 1;
        }
    }
    return cells;
}

static struct words words_cell(const struct browser *browser, const struct listing_row *row,
                               enum column cell)
{
    const struct view_process *process = row->process;

    if (cell == COLUMN_OWN || cell == COLUMN_TOTAL)
        return words_value(browser, cell == COLUMN_OWN ? &row->own : &row->total);
    if (cell == COLUMN_OWN_SHARE || cell == COLUMN_TOTAL_SHARE)
        return words_part(browser, cell == COLUMN_OWN_SHARE ? &row->own : &row->total);
    if (cell == COLUMN_RATE)
        return words_of("%s%s", words_size(row->total.rate, true).text,
                        row->total.evidence == 1U << EVIDENCE_WEAK ? "?" : "");
    if (cell == COLUMN_PID)
        return words_of("%d", process->pid);
    if (cell == COLUMN_CPU)
        return header_cpu_share(browser->model, process);
    if (cell == COLUMN_RSS && process->rss)
        return words_bytes((double)process->rss);
    if (cell == COLUMN_HEAP && !quantity_is_vague(process->live))
        return words_size((double)process->live.actual, process->live.samples);
    return (struct words){""};
}

static void draw_column_titles(const struct browser *browser, struct screen *screen, unsigned cells)
{
    const struct listing *listing = &browser->listing;
    const char *mark = listing->reversed ? "^" : "v";

    for (int cell = 0; cell < COLUMN_COUNT; cell++) {
        const struct column_definition *column = &columns[cell];
        struct words title = column->sorting == listing->sorting
                                 ? words_of("%s %s", mark, column->title)
                                 : words_of("%s", column->title);

        if (cells >> cell & 1)
            screen_print(screen, STYLE_HEADING, "%*s ", column->width, title.text);
    }
    screen_print(screen, STYLE_HEADING, " %s %s",
                 listing->processes ? "PROCESS"
                 : listing->chain.names.count
                     ? (browser->view == VIEW_HOLDERS ? "HELD BY" : "CALLER")
                 : view_is_of_scan(browser->view) ? "NAME"
                                                  : "FUNCTION",
                 listing->sorting == SORT_NAME ? mark : "");
    screen_fill(screen, STYLE_HEADING);
}

static void draw_row(const struct browser *browser, struct screen *screen, size_t index,
                     unsigned cells)
{
    const struct listing_row *row = &browser->rows.list.items[index];
    enum style style = index == browser->cursor ? STYLE_CHOSEN : STYLE_PLAIN;

    for (int cell = 0; cell < COLUMN_COUNT; cell++)
        if (cells >> cell & 1)
            screen_print(screen, style, "%*s ", columns[cell].width,
                         words_cell(browser, row, cell).text);
    screen_print(screen, style, " %s", row->name);
    if (row->process && *row->process->container)
        screen_print(screen, style, " [container %.12s]", row->process->container);
    if (row->process && row->process->ended)
        screen_print(screen, style, " [ended]");
    screen_fill(screen, style);
}

/* ---- The parts of the screen ---- */

static void draw_tabs(struct browser *browser, struct screen *screen)
{
    int first = (int)browser->view, used = (int)strlen(view_name(first)) + 2;

    while (first && (used += (int)strlen(view_name(first - 1)) + 1) <= screen->width)
        first--;
    for (int view = first; view < VIEW_COUNT; view++) {
        bool shown = view == (int)browser->view;
        enum style style = browser->model->has_view[view] ? STYLE_STRONG : STYLE_FAINT;

        screen_print(screen, shown ? STYLE_CHOSEN : style, shown ? "[%s]" : "%s", view_name(view));
        screen_add(screen, STYLE_PLAIN, " ");
    }
}

static void draw_title(struct browser *browser, struct screen *screen)
{
    const struct selection *selection = &browser->source->selection;
    const struct chain *chain = &browser->listing.chain;
    const struct view_model *model = browser->model;
    bool of_interval = browser_shows_interval(browser);

    screen_print(screen, STYLE_STRONG, "%s", view_title(browser->view, selection->scope));
    if (!model->taken || *model->refusal.cause)
        return;
    if (of_interval)
        screen_print(screen, STYLE_STRONG, ", %slast %s",
                     views[browser->view].has_ages ? "growth in the " : "",
                     words_duration(model->covered.end_ns - model->covered.start_ns).text);
    screen_print(screen, STYLE_PLAIN, ": ");
    print_in_full(browser, screen, &browser->rows.whole);
    if (browser->listing.weight == WEIGHT_REQUESTED && view_is_of_heap(browser->view) &&
        model->stacks.count)
        screen_print(screen, STYLE_PLAIN, " requested");
    if (model->vague)
        screen_print(screen, STYLE_PLAIN, "; only shares are known");
    for (size_t i = 0; i < chain->names.count; i++) {
        /* The far end is what the rows call. */
        if (i == 1 && chain->names.count > 3)
            screen_print(screen, STYLE_STRONG, " < ...");
        if (!i || chain->names.count <= 3 || i + 1 == chain->names.count)
            screen_print(screen, STYLE_STRONG, "%s%.*s", i ? " < " : " in ",
                         (int)screen_fitting(chain->names.items[i], screen->width / 3),
                         chain->names.items[i]);
    }
    if (*browser->filter)
        screen_print(screen, STYLE_WARNING, "; filter %s", browser->filter);
    if (model->suppressed_stacks)
        screen_print(screen, STYLE_PLAIN, "; %s suppressed",
                     words_count((int64_t)model->suppressed_stacks, "stack").text);
    if (selection->scope)
        screen_print(screen, STYLE_PLAIN, "; scope %s", selection->scope);
    if (selection->focus)
        screen_print(screen, STYLE_PLAIN, "; focus %s", selection->focus);
    if (selection->thread)
        screen_print(screen, STYLE_PLAIN, "; thread %s", selection->thread);
    if (selection->older_ns)
        screen_print(screen, STYLE_PLAIN, "; older than %s",
                     words_duration(selection->older_ns).text);
}

static const char *why_no_suspect(const struct leak_search *search)
{
    if (!search->judged)
        return "Too little time has been traced to judge leaks.";
    return search->too_short ? "No leak suspect so far, but some processes are too new to judge."
                             : "No leak suspect so far.";
}

static const char *why_empty(const struct browser *browser)
{
    const struct view_model *model = browser->model;

    if (!model->taken)
        return browser->source->ended ? "Nothing was traced." : "Waiting for the first interval...";
    if (*browser->filter)
        return "No name matches the filter.";
    if (browser->listing.chain.names.count)
        return "No stack of this view has these calls.";
    if (view_is_of_scan(browser->view))
        return "The last scan found no block for this view.";
    if (model->incomplete)
        return browser->view == VIEW_LEAKS
                   ? "No verdict on leaks, since " CALLS_UNSEEN " (press m)."
                   : "Nothing was seen in this view, but " CALLS_UNSEEN " (press m).";
    if (browser->view == VIEW_LEAKS)
        return why_no_suspect(&model->search);
    if (model->estimate)
        return "Nothing has been seen in this view.";
    return "No stack has any weight in this view.";
}

static void draw_list(struct browser *browser, struct screen *screen, int y, int end)
{
    const struct error *refusal = &browser->model->refusal;
    unsigned cells = choose_cells(browser, screen->width);
    size_t count = browser->rows.list.count, *first = &browser->first_shown;

    if (*refusal->cause) {
        char *why = text_format("This view cannot be shown: %s.", refusal->cause);

        y = paragraph_draw(screen, STYLE_WARNING, why, y, end);
        paragraph_draw(screen, STYLE_PLAIN, refusal->remedy, y, end);
        free(why);
        return;
    }
    if (end - y > 1) {
        screen_start_line(screen, y++);
        draw_column_titles(browser, screen, cells);
    }
    if (!count)
        paragraph_draw(screen, STYLE_PLAIN, why_empty(browser), y, end);

    size_t room = browser->room = (size_t)(end - y);
    if (*first + room > count)
        *first = count > room ? count - room : 0;
    if (*first > browser->cursor)
        *first = browser->cursor;
    if (*first + room <= browser->cursor)
        *first = browser->cursor + 1 - room;
    for (size_t index = *first; index < count && y < end; index++) {
        screen_start_line(screen, y++);
        draw_row(browser, screen, index, cells);
    }
}

static void draw_detail(struct browser *browser, struct screen *screen)
{
    if (!browser->rows.list.count || *browser->model->refusal.cause)
        return;

    const struct listing_row *row = &browser->rows.list.items[browser->cursor];
    screen_print(screen, STYLE_FAINT, "%zu/%zu  total ", browser->cursor + 1,
                 browser->rows.list.count);
    print_in_full(browser, screen, &row->total);
    for (int evidence = EVIDENCE_NONE + 1; evidence < EVIDENCE_COUNT; evidence++)
        if (row->total.evidence >> evidence & 1)
            screen_print(screen, STYLE_PLAIN, "; %s", evidence_terms[evidence].meaning);
    screen_print(screen, STYLE_FAINT, "  %s", row->place);
}

static void draw_status(struct browser *browser, struct screen *screen)
{
    if (browser->typing)
        screen_print(screen, STYLE_STRONG, "Filter: %s_", browser->filter);
    else if (*browser->status)
        screen_print(screen, STYLE_STRONG, "%s", browser->status);
    else
        screen_print(screen, STYLE_FAINT,
                     "? help  q quit  Enter %s  Tab view  w weight  s sort  / filter  %s",
                     browser->listing.processes ? "open" : "callers",
                     browser->model->processes.count > 1 ? "p list"
                     : browser->source->path             ? "[ ] step"
                                                         : "S snap");
}

/* A screen that is too low gives up lines, the least needed first. */
void draw_screen(struct browser *browser, struct screen *screen)
{
    int spare = screen->height - 1 - LEAST_ROWS, end = screen->height;
    int y = spare < 3 ? 0 : spare - 2 > HEADER_LINES ? HEADER_LINES : spare - 2;

    if (spare > HEADER_LINES + 3 + SCAN_LINES)
        y += header_scan_lines(browser->model);
    screen_clear(screen);
    if (browser->page != PAGE_LIST) {
        page_draw(browser, screen);
        return;
    }
    header_draw(browser, screen, y);
    if (spare > HEADER_LINES + 2) {
        screen_start_line(screen, y++);
        draw_tabs(browser, screen);
    }
    if (spare > 0) {
        screen_start_line(screen, y++);
        draw_title(browser, screen);
    }
    if (spare > 1 || (end > 1 && browser->typing)) {
        screen_start_line(screen, --end);
        draw_status(browser, screen);
    }
    if (spare > HEADER_LINES + 3) {
        screen_start_line(screen, --end);
        draw_detail(browser, screen);
    }
    if (end - y > LEAST_ROWS_BESIDE_DIAGNOSIS)
        end = diagnosis_draw(screen, &browser->source->diagnosis, end,
                             end - y - LEAST_ROWS_BESIDE_DIAGNOSIS);
    draw_list(browser, screen, y, end);
}

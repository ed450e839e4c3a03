#include "app/top/browser.h"

#include "base/format.h"

#include <stdlib.h>
#include <string.h>

#define MESSAGE_NS (5 * NS_PER_S)
#define CONTROL(letter) ((letter)&0x1f)

PRINTF_LIKE(2, 3) static void set_status(struct browser *browser, const char *format, ...)
{
    FORMAT_INTO(browser->status, format);
    browser->status_until_ns = UINT64_MAX;
}

/* Takes over `name`. */
static void choose(struct browser *browser, char *name, int32_t pid)
{
    free(browser->chosen);
    browser->chosen = name;
    browser->chosen_pid = pid;
}

static void show_view(struct browser *browser, enum view view)
{
    browser->view = view;
    if (browser->any_weight)
        browser->listing.weight = views[view].weight;
}

bool browser_shows_interval(const struct browser *browser)
{
    return browser->of_interval[browser->view];
}

/* ---- Keys ---- */

static size_t moved(size_t at, enum key key, size_t page, size_t last)
{
    size_t distance = key == PRESS_PAGE_UP || key == PRESS_PAGE_DOWN ? page : 1;

    if (key == PRESS_HOME || key == PRESS_END)
        return key == PRESS_HOME ? 0 : last;
    if (key == PRESS_UP || key == PRESS_PAGE_UP || key == 'k')
        return at > distance ? at - distance : 0;
    return last - at > distance ? at + distance : last;
}

static void move_cursor(struct browser *browser, enum key key)
{
    if (!browser->rows.list.count)
        return;
    browser->cursor = moved(browser->cursor, key, browser->room, browser->rows.list.count - 1);

    const struct listing_row *row = &browser->rows.list.items[browser->cursor];
    choose(browser, browser->cursor ? text_copy(row->name) : NULL,
           row->process ? row->process->pid : 0);
}

static void open_row(struct browser *browser, enum key key)
{
    struct listing *listing = &browser->listing;
    const struct listing_row *row = browser->rows.list.items + browser->cursor;

    (void)key;
    if (!browser->rows.list.count || (!row->process && !strcmp(row->name, NO_CALLER)))
        return;

    struct previous_list *previous = array_add(&browser->previous_lists);
    *previous = (struct previous_list){listing->processes, listing->pid, listing->sorting, ""};
    memcpy(previous->filter, browser->filter, sizeof(previous->filter));
    if (row->process)
        listing->pid = row->process->pid;
    else
        *array_add(&listing->chain.names) = text_copy(row->name);
    listing->processes = false;
    listing->sorting = row->process ? SORT_OWN : SORT_TOTAL;
    browser->filter[0] = '\0';
    choose(browser, NULL, 0);
}

static void go_back(struct browser *browser, enum key key)
{
    struct listing *listing = &browser->listing;

    (void)key;
    if (browser->filter[0] || !browser->previous_lists.count) {
        browser->filter[0] = '\0';
        return;
    }

    const struct previous_list *previous =
        &browser->previous_lists.items[--browser->previous_lists.count];
    if (previous->processes)
        choose(browser, text_copy(""), listing->pid);
    else
        choose(browser, listing->chain.names.items[--listing->chain.names.count], 0);
    listing->processes = previous->processes;
    listing->pid = previous->pid;
    listing->sorting = previous->sorting;
    memcpy(browser->filter, previous->filter, sizeof(browser->filter));
}

static void start_over(struct browser *browser, bool processes)
{
    struct listing *listing = &browser->listing;

    array_each (name, &listing->chain.names)
        free(*name);
    array_free(&listing->chain.names);
    array_free(&browser->previous_lists);
    listing->processes = processes;
    listing->pid = 0;
    listing->sorting = SORT_OWN;
    browser->filter[0] = '\0';
    choose(browser, NULL, 0);
}

static void switch_list(struct browser *browser, enum key key)
{
    (void)key;
    start_over(browser, !browser->listing.processes);
}

static void switch_view(struct browser *browser, enum key key)
{
    int step = key == PRESS_BACK_TAB || key == 'V' ? VIEW_COUNT - 1 : 1;

    browser->any_view = false;
    show_view(browser, (browser->view + step) % VIEW_COUNT);
}

static void switch_weight(struct browser *browser, enum key key)
{
    enum weight *weight = &browser->listing.weight;

    (void)key;
    browser->any_weight = false;
    do
        *weight = (*weight + 1) % WEIGHT_COUNT;
    while (view_weight(browser->view, *weight) != *weight);
}

static void switch_sorting(struct browser *browser, enum key key)
{
    struct listing *listing = &browser->listing;
    unsigned absent = listing->processes ? 1U << SORT_TOTAL : 1U << SORT_CPU | 1U << SORT_RSS;

    choose(browser, NULL, 0);
    listing->reversed = key == 'r' && !listing->reversed;
    if (key == 'r')
        return;
    do
        listing->sorting = (listing->sorting + 1) % SORT_COUNT;
    while (absent >> listing->sorting & 1);
}

static void switch_period(struct browser *browser, enum key key)
{
    (void)key;
    if (browser->source->path)
        set_status(browser, "In a recording, choose the time with --from and --to, or [ and ].");
    else if (!views[browser->view].interval_title)
        set_status(browser, "The view %s has no figures for one interval.",
                   view_name(browser->view));
    else
        browser->of_interval[browser->view] = !browser->of_interval[browser->view];
}

static void start_typing(struct browser *browser, enum key key)
{
    (void)key;
    browser->typing = true;
}

static void switch_pause(struct browser *browser, enum key key)
{
    (void)key;
    if (browser->source->path)
        set_status(browser, "A recording stands still; [ and ] step through its snapshots.");
    else
        data_source_pause(browser->source, !browser->source->paused);
}

static void take_snapshot(struct browser *browser, enum key key)
{
    struct data_source *source = browser->source;

    (void)key;
    if (!source->path && !source->live.recording)
        set_status(browser, "No snapshot: no recording is kept. Run top with -o FILE to keep one.");
    else if (data_source_ask(source, capture_snapshot))
        set_status(browser, "Taking a snapshot...");
    else
        set_status(browser, "No snapshot: nothing is being traced.");
}

static void step_snapshots(struct browser *browser, enum key key)
{
    struct data_source *source = browser->source;

    if (!source->path)
        set_status(browser, "Snapshots are shown from a recording: memtrace top FILE");
    else if (!data_source_step(source, key == '[' ? -1 : 1))
        set_status(browser, !source->snapshots.count ? "This recording has no snapshots."
                            : key == '['             ? "This is the first snapshot."
                                                     : "This is the recording's end.");
}

static void turn_page(struct browser *browser, enum key key)
{
    enum page page = key == 'm' ? PAGE_MESSAGES : key == 'o' ? PAGE_OUTPUT : PAGE_HELP;

    browser->page = browser->page == page ? PAGE_LIST : page;
    browser->scroll = 0;
}

const struct key_binding key_bindings[] = {
    {"Up Down k j", "choose a row", move_cursor, {PRESS_UP, PRESS_DOWN, 'k', 'j'}},
    {"PgUp PgDn Home End",
     "move further",
     move_cursor,
     {PRESS_PAGE_UP, PRESS_PAGE_DOWN, PRESS_HOME, PRESS_END}},
    {"Enter Right",
     "open a function's callers, or a process's functions",
     open_row,
     {PRESS_ENTER, PRESS_RIGHT}},
    {"Left Esc", "drop the filter, or go back", go_back, {PRESS_LEFT, PRESS_ESCAPE, PRESS_ERASE}},
    {"Tab v, Shift-Tab V", "next or previous view", switch_view, {'\t', 'v', PRESS_BACK_TAB, 'V'}},
    {"w", "weigh by actual bytes, requested bytes or count", switch_weight, {'w'}},
    {"s, r", "sort by the next column; reverse the order", switch_sorting, {'s', 'r'}},
    {"i", "the whole run, or its latest interval", switch_period, {'i'}},
    {"/", "filter by a part of the name", start_typing, {'/'}},
    {"p", "processes, or the functions of them all", switch_list, {'p'}},
    {"Space", "pause the screen; tracing goes on", switch_pause, {' '}},
    {"S", "take a snapshot, in the recording of -o", take_snapshot, {'S'}},
    {"[ ]", "previous or next snapshot of a recording", step_snapshots, {'[', ']'}},
    {"m, o", "misses and messages; a launched command's output", turn_page, {'m', 'o'}},
    {"? h", "this help", turn_page, {'?', 'h'}},
    {"q", "quit", NULL, {0}},
};
const size_t key_binding_count = COUNT_OF(key_bindings);

static const struct key_binding *binding_of(enum key key)
{
    for (const struct key_binding *binding = key_bindings;
         binding < key_bindings + key_binding_count; binding++)
        for (const int *code = binding->codes; *code; code++)
            if (*code == (int)key)
                return binding;
    return NULL;
}

static void append_character(char *text, size_t size, uint32_t point)
{
    size_t length = strlen(text);
    int tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

    if (length + tail + 2 > size)
        return;
    text[length++] = (char)(tail ? 0xff80 >> tail | point >> 6 * tail : point);
    while (tail--)
        text[length++] = (char)(0x80 | (point >> 6 * tail & 0x3f));
    text[length] = '\0';
}

static void type(struct browser *browser, enum key key)
{
    char *filter = browser->filter;
    size_t length = strlen(filter);

    choose(browser, NULL, 0);
    browser->typing = key != PRESS_ENTER && key != PRESS_ESCAPE;
    if (key == PRESS_ESCAPE || key == CONTROL('u')) {
        filter[0] = '\0';
    } else if (key == PRESS_ERASE) {
        while (length && (filter[--length] & 0xc0) == 0x80)
            continue;
        filter[length] = '\0';
    } else if (key >= ' ' && key < PRESS_UP) {
        append_character(filter, sizeof(browser->filter), key);
    }
}

static void read_page(struct browser *browser, enum key key, const struct key_binding *binding)
{
    /* Drawing keeps it within the text. */
    const size_t far = SIZE_MAX / 2;

    if (binding && binding->act == turn_page)
        turn_page(browser, key);
    else if (!binding || binding->act != move_cursor)
        browser->page = PAGE_LIST;
    else if (browser->page == PAGE_HELP)
        browser->scroll = moved(browser->scroll, key, browser->room, far);
    else
        browser->scroll = far - moved(far - browser->scroll, key, browser->room, far);
}

bool browser_press(struct browser *browser, enum key key)
{
    const struct key_binding *binding = binding_of(key);

    browser->status[0] = '\0';
    browser->stale |= browser->typing || !binding || binding->act != move_cursor;
    if (browser->typing)
        type(browser, key);
    else if (browser->page != PAGE_LIST)
        read_page(browser, key, binding);
    else if (binding)
        binding->act(browser, key);
    else if (key == 'q')
        return false;
    return true;
}

/* ---- Updates ---- */

static void update_status(struct browser *browser)
{
    struct data_source *source = browser->source;
    off_t size = console_size(browser->console, SPOOL_MESSAGES);
    unsigned snapshot = source->snapshot;

    if (clock_now_ns() > browser->status_until_ns)
        browser->status[0] = '\0';
    if (size != browser->messages_seen) {
        char *text = console_tail(browser->console, SPOOL_MESSAGES), *end = text + strlen(text);

        if (end > text && end[-1] == '\n')
            *--end = '\0';

        const char *start = strrchr(text, '\n');
        set_status(browser, "%s%s", start ? "(m for more) " : "", start ? start + 1 : text);
        browser->status_until_ns = clock_now_ns() + MESSAGE_NS;
        browser->messages_seen = size;
        free(text);
    }
    if (snapshot != browser->snapshot_seen && source->live.recording)
        set_status(browser, "Snapshot %u is in %s", snapshot, source->live.recording);
    browser->snapshot_seen = snapshot;
    /* The last interval of a run is only a remnant. */
    if (source->ended && !source->paused && !browser->saw_end) {
        memset(browser->of_interval, 0, sizeof(browser->of_interval));
        browser->saw_end = browser->stale = true;
    }
}

static void fetch_model(struct browser *browser)
{
    browser->model =
        data_source_view_model(browser->source, browser->view, browser_shows_interval(browser));
}

static void settle_view(struct browser *browser)
{
    const struct view_model *first = browser->model;

    for (int view = 0; browser->any_view && view < VIEW_COUNT; view++)
        if (!first->has_view[browser->view] && first->has_view[view])
            show_view(browser, view);
    if (first->sampling.whole_machine && !browser->previous_lists.count)
        browser->listing.processes = true;
    browser->any_view = false;
    fetch_model(browser);
}

static void find_cursor(struct browser *browser)
{
    size_t count = browser->rows.list.count;

    if (!browser->chosen || browser->cursor >= count)
        browser->cursor = browser->chosen && count ? count - 1 : 0;
    for (size_t i = 0; browser->chosen && i < count; i++) {
        const struct listing_row *row = &browser->rows.list.items[i];

        if (row->process ? row->process->pid == browser->chosen_pid
                         : !strcmp(row->name, browser->chosen))
            browser->cursor = i;
    }
}

void browser_update(struct browser *browser)
{
    update_status(browser);
    if (!data_source_advance(browser->source) && !browser->stale)
        return;
    fetch_model(browser);
    if (browser->model->taken && !browser->settled) {
        browser->settled = true;
        settle_view(browser);
    }
    listing_find_rows(browser->model, &browser->listing, &browser->rows);
    find_cursor(browser);
    browser->stale = false;
}

void browser_init(struct browser *browser, struct data_source *source,
                  const struct console *console)
{
    const struct selection *selection = &source->selection;

    *browser = (struct browser){.source = source,
                                .console = console,
                                .any_view = selection->any_view,
                                .any_weight = selection->any_weight,
                                .listing = {.filter = browser->filter, .weight = selection->weight},
                                .stale = true};
    show_view(browser, selection->view);
    /* Who uses the CPU is a question about now. */
    for (int view = 0; !source->path && view < VIEW_COUNT; view++)
        browser->of_interval[view] =
            metrics[views[view].metric].is_time && views[view].interval_title;
}

void browser_free(struct browser *browser)
{
    start_over(browser, false);
    array_free(&browser->rows.list);
}

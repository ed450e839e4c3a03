#include "app/top/top.h"
#include "app/top/draw.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* How soon a message, or figures that had to wait, appear. */
#define TICK_MS 200
/* For the terminal to take the end of the screen. */
#define JOIN_TIMEOUT_S 1

struct top {
    struct watcher watcher;
    struct console console;
    struct screen screen;
    struct data_source source;
    bool drawing;
    pthread_t drawing_thread;
    atomic_bool must_quit;
};

static void update(struct browser *browser, struct screen *screen)
{
    if (data_source_must_read(browser->source, browser->view)) {
        screen_start_line(screen, screen->height - 1);
        screen_print(screen, STYLE_STRONG, "Reading the recording...");
        screen_fill(screen, STYLE_PLAIN);
        screen_show();
    }
    browser_update(browser);
}

static bool take_keys(struct browser *browser, struct screen *screen)
{
    for (enum key key; (key = screen_key(screen));) {
        update(browser, screen);
        if (!browser_press(browser, key))
            return false;
    }
    return true;
}

static void *draw(void *context)
{
    struct top *top = context;
    struct screen *screen = &top->screen;
    struct browser browser;

    if (screen_enter(screen)) {
        browser_init(&browser, &top->source, &top->console);
        do {
            update(&browser, screen);
            draw_screen(&browser, screen);
            screen_show();
        } while (screen_wait(screen, TICK_MS) && !top->must_quit && take_keys(&browser, screen));
        browser_free(&browser);
    } else {
        log_line("ncurses cannot start on this terminal");
    }
    /* The probes come out whether or not the terminal takes what follows. */
    top->must_quit = true;
    data_source_ask(&top->source, capture_stop);
    if (screen->curses)
        screen_leave(screen);
    return NULL;
}

static int start_drawing(struct top *top, struct error *error)
{
    int result = screen_open(&top->screen, &top->console, error);

    if (result)
        return result;
    result = pthread_create(&top->drawing_thread, NULL, draw, top);
    top->drawing = !result;
    if (!result)
        return 0;
    screen_close(&top->screen);
    return error_set(error, -result, "cannot start a thread: %s", strerror(result));
}

static bool has_drawing_ended(struct top *top)
{
    struct timespec limit;

    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += JOIN_TIMEOUT_S;
    return !pthread_timedjoin_np(top->drawing_thread, NULL, &limit);
}

void top_leave(struct top *top, bool await_quit)
{
    if (!top)
        return;
    if (top->drawing) {
        if (!await_quit)
            top->must_quit = true;
        screen_wake();
        for (bool due = top->must_quit || screen_is_told_to_quit(); !has_drawing_ended(top);
             due = top->must_quit || screen_is_told_to_quit())
            if (due)
                screen_abandon(&top->screen, top->drawing_thread);
        screen_close(&top->screen);
        top->drawing = false;
    }
    console_relay(&top->console);
}

static int watch_start(struct watcher *watcher, const struct live *live, struct error *error)
{
    struct top *top = (struct top *)watcher;

    top->source.live = *live;
    return start_drawing(top, error);
}

static int watch_add(struct watcher *watcher, const struct aggregator *aggregator,
                     const struct epoch *epoch, struct error *error)
{
    struct data_source *source = &((struct top *)watcher)->source;

    (void)aggregator, (void)error;
    array_each (mark, &epoch->marks)
        if (mark->snapshot)
            source->snapshot = mark->snapshot;
    source->epochs += epoch->ends_interval;
    screen_wake();
    return 0;
}

static void watch_close(struct watcher *watcher)
{
    data_source_end(&((struct top *)watcher)->source);
    screen_wake();
}

struct watcher *top_watcher(struct top *top)
{
    console_reclaim(&top->console);
    top->watcher = (struct watcher){watch_start, watch_add, watch_close};
    return &top->watcher;
}

static int open_top(const char *path, const struct selection *selection, struct top **out,
                    struct error *error)
{
    struct top *top = memory_new(1, sizeof(*top));

    /* For the widths of characters. It must be set before there are other threads. */
    setlocale(LC_CTYPE, "");

    int result = console_open(&top->console, error);
    if (!result && path)
        console_restore(&top->console);
    if (!result)
        result = data_source_open(&top->source, path, selection, error);
    if (result)
        top_close(top);
    else
        *out = top;
    return result;
}

int top_open(const struct selection *selection, struct top **out, struct error *error)
{
    return open_top(NULL, selection, out, error);
}

void top_close(struct top *top)
{
    if (!top)
        return;
    data_source_close(&top->source);
    console_close(&top->console);
    free(top);
}

int top_show_recording(const char *path, const struct selection *selection, struct error *error)
{
    struct top *top = NULL;
    int result = open_top(path, selection, &top, error);

    if (!top)
        return result;
    console_reclaim(&top->console);
    result = start_drawing(top, error);
    top_leave(top, true);
    top_close(top);
    return result;
}

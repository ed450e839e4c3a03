#include "app/top/top.h"
#include "app/top/browser.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* How soon a message, or figures that had to wait, appear. */
#define TICK_MS 200
/* For the terminal to take the end of the screen. */
#define PATIENCE_S 1

struct top {
    struct watcher watcher;
    struct console console;
    struct screen screen;
    struct feed feed;
    bool drawing;
    pthread_t drawer;
    atomic_bool dismissed;
};

static void update(struct browser *browser, struct screen *screen)
{
    if (feed_must_read(browser->feed, browser->view)) {
        screen_move(screen, screen->height - 1, 0);
        screen_print(screen, STYLE_STRONG, "Reading the recording...");
        screen_fill(screen, STYLE_PLAIN);
        screen_show(screen);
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
        browser_init(&browser, &top->feed, &top->console);
        do {
            update(&browser, screen);
            browser_draw(&browser, screen);
            screen_show(screen);
        } while (screen_wait(screen, TICK_MS) && !top->dismissed && take_keys(&browser, screen));
        browser_free(&browser);
    } else {
        notice("ncurses cannot start on this terminal");
    }
    /* The probes come out whether or not the terminal takes what follows. */
    top->dismissed = true;
    feed_ask(&top->feed, capture_stop);
    if (screen->curses)
        screen_leave(screen);
    return NULL;
}

static int start_drawing(struct top *top, struct error *error)
{
    int result = screen_open(&top->screen, &top->console, error);

    if (result)
        return result;
    result = pthread_create(&top->drawer, NULL, draw, top);
    top->drawing = !result;
    if (!result)
        return 0;
    screen_close(&top->screen);
    return error_set(error, -result, "cannot start a thread: %s", strerror(result));
}

static bool has_drawer_ended(struct top *top)
{
    struct timespec limit;

    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += PATIENCE_S;
    return !pthread_timedjoin_np(top->drawer, NULL, &limit);
}

void top_leave(struct top *top, bool linger)
{
    if (!top)
        return;
    if (top->drawing) {
        if (!linger)
            top->dismissed = true;
        screen_wake();
        for (bool due = top->dismissed || screen_is_told_to_quit(); !has_drawer_ended(top);
             due = top->dismissed || screen_is_told_to_quit())
            if (due)
                screen_abandon(&top->screen, top->drawer);
        screen_close(&top->screen);
        top->drawing = false;
    }
    console_relay(&top->console);
}

static int watch_start(struct watcher *watcher, const struct live *live, struct error *error)
{
    struct top *top = (struct top *)watcher;

    top->feed.live = *live;
    return start_drawing(top, error);
}

static int watch_add(struct watcher *watcher, const struct aggregator *aggregator,
                     const struct epoch *epoch, struct error *error)
{
    struct feed *feed = &((struct top *)watcher)->feed;

    (void)aggregator, (void)error;
    array_each (mark, &epoch->marks)
        if (mark->snapshot)
            feed->snapshot = mark->snapshot;
    feed->epochs += epoch->ends_interval;
    screen_wake();
    return 0;
}

static void watch_close(struct watcher *watcher)
{
    feed_end(&((struct top *)watcher)->feed);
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
        result = feed_open(&top->feed, path, selection, error);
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
    feed_close(&top->feed);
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

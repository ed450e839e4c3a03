/* The terminal as lines of text and a source of keys, on ncurses. One thread uses it. */
#pragma once

#include "app/top/console.h"

#include <stdio.h>

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_WARNING,
    STYLE_HEADING,
    STYLE_CHOSEN,
    STYLE_COUNT
};

/* Beside these, a key is the Unicode character that was typed. */
enum key {
    PRESS_NONE = 0,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACK_TAB,
    PRESS_ERASE,
    PRESS_ENTER,
    PRESS_ESCAPE,
};

struct screen {
    struct console *console;
    FILE *in, *out;
    void *curses;
    unsigned attributes[STYLE_COUNT];
    int width, height;
    int x, y;              /* where the next text goes */
    atomic_bool abandoned; /* the terminal was stuck, and nothing more reaches it */
};

/* Takes the signals that concern a screen, and passes on those that had a handler. */
int screen_open(struct screen *screen, struct console *console, struct error *error);
void screen_close(struct screen *screen);

/* These come first and last on the thread that draws. */
bool screen_enter(struct screen *screen);
void screen_leave(struct screen *screen);
/* Waits for a key, a signal, a `screen_wake` or the time. False once it is time to quit. */
bool screen_wait(struct screen *screen, int ms);
enum key screen_key(struct screen *screen);

/* For other threads. The second frees the drawing thread from a terminal that takes nothing. */
void screen_wake(void);
void screen_abandon(struct screen *screen, pthread_t drawing_thread);
bool screen_is_told_to_quit(void);

void screen_clear(struct screen *screen);
void screen_start_line(struct screen *screen, int y);
/* Adds printable UTF-8 to the line, as much as fits. */
void screen_add(struct screen *screen, enum style style, const char *text);
/* The same for any text. What does not fit ends in dots. */
void screen_print(struct screen *screen, enum style style, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Blanks the rest of the line. */
void screen_fill(struct screen *screen, enum style style);
void screen_show(void);

/* How many bytes of printable UTF-8 fit into so many columns. */
size_t screen_fitting(const char *text, int columns);

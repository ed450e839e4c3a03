#include "app/top/screen.h"

#include "base/format.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include <curses.h>

#define ESCAPE_DELAY_MS 25
#define DOTS "..."

/* ---- Signals. ncurses would handle some itself, on whichever thread they arrive. ---- */

static const int caught[] = {SIGINT,  SIGTERM, SIGHUP,  SIGWINCH, SIGTSTP,
                             SIGCONT, SIGQUIT, SIGABRT, SIGSEGV,  SIGBUS};

/* A handler has no other way to its state. The eventfd stays open, for one that still runs. */
static struct {
    struct console *console;
    int wakes;
    atomic_bool quit, suspend, repaint;
    struct sigaction earlier[NSIG];
} signals;

void screen_wake(void)
{
    if (signals.wakes > 0)
        eventfd_write(signals.wakes, 1);
}

bool screen_is_told_to_quit(void)
{
    return signals.quit;
}

static void on_signal(int number)
{
    const struct sigaction *earlier = &signals.earlier[number];
    int saved = errno;

    if (number == SIGINT || number == SIGTERM || number == SIGHUP) {
        signals.quit = true;
        if (earlier->sa_handler != SIG_DFL && earlier->sa_handler != SIG_IGN)
            earlier->sa_handler(number);
    } else if (number == SIGTSTP) {
        signals.suspend = true;
    } else if (number == SIGWINCH || number == SIGCONT) {
        signals.repaint = true;
    } else {
        console_reset_terminal(signals.console);
        sigaction(number, earlier, NULL);
        raise(number);
    }
    screen_wake();
    errno = saved;
}

static void catch_signals(struct console *console)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

    signals.console = console;
    for (size_t i = 0; i < COUNT_OF(caught); i++) {
        struct sigaction *earlier = &signals.earlier[caught[i]];

        sigaction(caught[i], NULL, earlier);
        if (earlier->sa_handler != SIG_IGN || caught[i] == SIGINT || caught[i] == SIGWINCH)
            sigaction(caught[i], &action, NULL);
    }
}

/* ---- Opening and closing ---- */

int screen_open(struct screen *screen, struct console *console, struct error *error)
{
    *screen = (struct screen){.console = console};
    if (signals.wakes <= 0)
        signals.wakes = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    screen->in = fdopen(fcntl(console->keyboard, F_DUPFD_CLOEXEC, 0), "r");
    screen->out = fdopen(fcntl(console->display, F_DUPFD_CLOEXEC, 0), "w");
    catch_signals(console);
    if (signals.wakes > 0 && screen->in && screen->out)
        return 0;
    error_set(error, -EIO, "cannot open the terminal: %s", strerror(errno));
    screen_close(screen);
    return -EIO;
}

void screen_close(struct screen *screen)
{
    for (size_t i = 0; i < COUNT_OF(caught); i++)
        sigaction(caught[i], &signals.earlier[caught[i]], NULL);
    if (screen->in)
        fclose(screen->in);
    if (screen->out)
        fclose(screen->out);
}

static void choose_styles(struct screen *screen)
{
    static const struct {
        attr_t attributes;
        short colour;
    } styles[STYLE_COUNT] = {
        [STYLE_STRONG] = {A_BOLD, 0},
        [STYLE_FAINT] = {A_DIM, 0},
        [STYLE_WARNING] = {A_BOLD, COLOR_RED},
        [STYLE_HEADING] = {A_REVERSE, COLOR_GREEN},
        [STYLE_CHOSEN] = {A_REVERSE, COLOR_CYAN},
    };
    const char *refusal = getenv("NO_COLOR");
    bool coloured =
        !(refusal && *refusal) && has_colors() && start_color() == OK && use_default_colors() == OK;

    for (int style = 0; style < STYLE_COUNT; style++) {
        screen->attributes[style] = styles[style].attributes;
        if (coloured && styles[style].colour &&
            init_pair((short)style, styles[style].colour, -1) == OK)
            screen->attributes[style] |= COLOR_PAIR(style);
    }
    if (!coloured)
        screen->attributes[STYLE_HEADING] = A_BOLD | A_UNDERLINE;
}

static void fit_terminal(struct screen *screen)
{
    struct winsize size;

    if (!ioctl(screen->console->display, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    screen->width = COLS;
    screen->height = LINES;
    clearok(curscr, TRUE);
}

bool screen_enter(struct screen *screen)
{
    screen->curses = newterm(NULL, screen->out, screen->in);
    if (!screen->curses)
        return false;
    screen->console->needs_reset = true;
    cbreak();
    noecho();
    nonl();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    typeahead(-1);
    curs_set(0);
    choose_styles(screen);
    fit_terminal(screen);
    return true;
}

static void restore_terminal(struct screen *screen)
{
    endwin();
    screen->console->needs_reset = screen->abandoned;
}

void screen_leave(struct screen *screen)
{
    restore_terminal(screen);
    delscreen(screen->curses);
}

void screen_abandon(struct screen *screen, pthread_t drawing_thread)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    /* The write that the signal interrupts starts again, on what the descriptor is now. */
    screen->abandoned = true;
    dup3(nothing, fileno(screen->out), O_CLOEXEC);
    close(nothing);
    pthread_kill(drawing_thread, SIGWINCH);
}

bool screen_wait(struct screen *screen, int ms)
{
    struct pollfd sources[] = {{fileno(screen->in), POLLIN, 0}, {signals.wakes, POLLIN, 0}};
    eventfd_t wakes;

    poll(sources, COUNT_OF(sources), ms);
    eventfd_read(signals.wakes, &wakes);
    if (atomic_exchange(&signals.suspend, false)) {
        restore_terminal(screen);
        raise(SIGSTOP);
        screen->console->needs_reset = true;
        signals.repaint = true;
    }
    if (atomic_exchange(&signals.repaint, false))
        fit_terminal(screen);
    return !signals.quit && !(sources[0].revents & (POLLHUP | POLLERR | POLLNVAL));
}

enum key screen_key(struct screen *screen)
{
    static const struct {
        int kind;
        wint_t code;
        enum key key;
    } names[] = {
        {KEY_CODE_YES, KEY_UP, PRESS_UP},
        {KEY_CODE_YES, KEY_DOWN, PRESS_DOWN},
        {KEY_CODE_YES, KEY_LEFT, PRESS_LEFT},
        {KEY_CODE_YES, KEY_RIGHT, PRESS_RIGHT},
        {KEY_CODE_YES, KEY_PPAGE, PRESS_PAGE_UP},
        {KEY_CODE_YES, KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_CODE_YES, KEY_HOME, PRESS_HOME},
        {KEY_CODE_YES, KEY_END, PRESS_END},
        {KEY_CODE_YES, KEY_BTAB, PRESS_BACK_TAB},
        {KEY_CODE_YES, KEY_BACKSPACE, PRESS_ERASE},
        {KEY_CODE_YES, KEY_ENTER, PRESS_ENTER},
        {OK, '\b', PRESS_ERASE},
        {OK, 0x7f, PRESS_ERASE},
        {OK, '\r', PRESS_ENTER},
        {OK, '\n', PRESS_ENTER},
        {OK, 0x1b, PRESS_ESCAPE},
    };
    wint_t code;

    for (int kind; (kind = get_wch(&code)) != ERR;) {
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (names[i].kind == kind && names[i].code == code)
                return names[i].key;
        if (kind == OK && code == '\f')
            fit_terminal(screen);
        else if (kind == OK && code && code < PRESS_UP)
            return (enum key)code;
    }
    return PRESS_NONE;
}

/* ---- Text ---- */

struct glyph {
    wchar_t character;
    int bytes;
    int columns;
};

/* Names are UTF-8 whatever the locale. What the locale lacks becomes a question mark. */
static struct glyph glyph_at(const char *text)
{
    unsigned first = (unsigned char)*text;
    int bytes = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : first >= 0xc0 ? 2 : 1;
    uint32_t point = bytes > 1 ? first & (0x7fU >> bytes) : first;

    for (int i = 1; i < bytes; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return (struct glyph){L'?', i, 1};
        point = point << 6 | (text[i] & 0x3f);
    }

    int columns = wcwidth((wchar_t)point);
    return columns < 0 ? (struct glyph){L'?', bytes, 1}
                       : (struct glyph){(wchar_t)point, bytes, columns};
}

size_t screen_fitting(const char *text, int columns)
{
    size_t bytes = 0;

    while (text[bytes]) {
        struct glyph glyph = glyph_at(text + bytes);

        if ((columns -= glyph.columns) < 0)
            break;
        bytes += glyph.bytes;
    }
    return bytes;
}

void screen_clear(struct screen *screen)
{
    erase();
    screen_start_line(screen, 0);
}

void screen_start_line(struct screen *screen, int y)
{
    screen->y = y;
    screen->x = 0;
}

void screen_add(struct screen *screen, enum style style, const char *text)
{
    const char *end = text + screen_fitting(text, screen->width - screen->x);

    attrset(screen->attributes[style]);
    while (text < end) {
        struct glyph glyph = glyph_at(text);

        /* A combining mark at either edge would land on another line. */
        if (glyph.columns || (screen->x && screen->x < screen->width))
            mvaddnwstr(screen->y, screen->x, &glyph.character, 1);
        screen->x += glyph.columns;
        text += glyph.bytes;
    }
}

void screen_print(struct screen *screen, enum style style, const char *format, ...)
{
    int room = screen->width - screen->x;
    char raw[4096];

    FORMAT_INTO(raw, format);

    char *text = text_printable(raw);
    bool cut = text[screen_fitting(text, room)];
    if (cut)
        text[screen_fitting(text, room - (int)strlen(DOTS))] = '\0';
    screen_add(screen, style, text);
    if (cut) {
        screen_add(screen, style, DOTS);
        screen_fill(screen, style);
    }
    free(text);
}

void screen_fill(struct screen *screen, enum style style)
{
    while (screen->x < screen->width)
        screen_add(screen, style, " ");
}

void screen_show(void)
{
    refresh();
}

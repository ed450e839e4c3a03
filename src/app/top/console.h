/* Keeps the standard streams off the terminal while it shows a screen, and passes on afterwards
 * what was written to them. */
#pragma once

#include "base/base.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>
#include <termios.h>

/* Files and not pipes: a writer never waits for us, and gets no SIGPIPE if we are killed. */
enum spool {
    SPOOL_MESSAGES, /* memtrace's own */
    SPOOL_OUTPUT,   /* a launched command's */
    SPOOL_COUNT
};

struct console {
    int keyboard;
    int display;
    struct termios modes;     /* as they were found */
    char reset_sequence[128]; /* takes the terminal from any screen back to its shell */
    int streams[3];           /* the standard ones that were the terminal, or -1 */
    int spools[SPOOL_COUNT];
    off_t passed[SPOOL_COUNT];
    atomic_bool needs_reset;
    atomic_bool closing;
    bool relaying;
    pthread_t relay;
};

/* Leaves the standard streams as a launched command is to have them. The caller closes it whatever
 * the result. */
int console_open(struct console *console, struct error *error);
/* These take them back, the second but for the messages on stderr. */
void console_restore(const struct console *console);
void console_reclaim(struct console *console);
off_t console_size(const struct console *console, enum spool spool);
/* The last lines, not yet safe to print. The caller frees them. */
char *console_tail(const struct console *console, enum spool spool);
/* The screen is gone: what was kept, and what follows, goes to the terminal. It does not wait. */
void console_relay(struct console *console);
/* Puts the terminal right without the screen's help. Safe in a signal handler. */
void console_reset_terminal(struct console *console);
void console_close(struct console *console);

#include "app/top/console.h"
#include "base/descriptors.h"
#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <curses.h>
#include <term.h>

#define TAIL_BYTES (64 << 10)
#define RELAY_PAUSE_MS 50

static int own_copy(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static int refuse(struct error *error, const char *cause)
{
    error_set(error, -ENOTTY, "top needs a terminal, and %s", cause);
    return error_remedy(error, -ENOTTY,
                        "run it on one (over ssh, with -t), or use `memtrace -p PID` or `memtrace "
                        "report FILE` for plain text");
}

static int read_capabilities(struct console *console, struct error *error)
{
    static const char *const endings[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    const char *name = getenv("TERM");
    int status;
    bool known = setupterm(NULL, console->display, &status) == OK;
    bool able = known && tigetstr("cup");

    for (size_t i = 0; able && i < COUNT_OF(endings); i++) {
        const char *code = tigetstr(endings[i]);
        size_t used = strlen(console->reset_sequence);

        /* What follows a $ is a delay. */
        if (code)
            snprintf(console->reset_sequence + used, sizeof(console->reset_sequence) - used, "%.*s",
                     (int)strcspn(code, "$"), code);
    }
    if (known)
        del_curterm(cur_term);
    if (able)
        return 0;
    error_set(error, -ENOTTY, "top cannot draw on a terminal of the type '%s'", name ? name : "");
    return error_remedy(error, -ENOTTY, "set TERM to one that terminfo knows, such as xterm");
}

static int find_terminal(struct console *console, struct error *error)
{
    if (!isatty(STDOUT_FILENO))
        return refuse(error, "stdout is none");
    console->display = own_copy(STDOUT_FILENO);
    console->keyboard =
        isatty(STDIN_FILENO) ? own_copy(STDIN_FILENO) : open("/dev/tty", O_RDONLY | O_CLOEXEC);
    if (console->keyboard < 0 || tcgetattr(console->display, &console->modes))
        return refuse(error, "has none to read keys from");

    pid_t foreground = tcgetpgrp(console->display);
    if (foreground > 0 && foreground != getpgrp())
        return refuse(error, "is in the background");
    return read_capabilities(console, error);
}

static int open_spools(struct console *console, struct error *error)
{
    const char *directory = getenv("TMPDIR");
    int *spools = console->spools;

    spools[SPOOL_MESSAGES] = memfd_create("messages", MFD_CLOEXEC);
    spools[SPOOL_OUTPUT] =
        open(directory && *directory ? directory : "/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (spools[SPOOL_OUTPUT] < 0)
        spools[SPOOL_OUTPUT] = memfd_create("output", MFD_CLOEXEC);
    for (int spool = 0; spool < SPOOL_COUNT; spool++) {
        if (spools[spool] < 0 || fcntl(spools[spool], F_SETFL, O_APPEND))
            return error_set(error, -EIO, "cannot keep messages for later: %s", strerror(errno));
    }
    /* The command may open /dev/stderr anew. */
    if (!geteuid())
        safe_path_give(spools[SPOOL_OUTPUT], "the command's output");
    return 0;
}

int console_open(struct console *console, struct error *error)
{
    *console = (struct console){
        .keyboard = -1, .display = -1, .streams = {-1, -1, -1}, .spools = {-1, -1}};

    int result = find_terminal(console, error);
    if (!result)
        result = open_spools(console, error);
    if (result)
        return result;

    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (nothing < 0)
        return error_set(error, -errno, "cannot open /dev/null: %s", strerror(errno));
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (isatty(fd) && (console->streams[fd] = own_copy(fd)) >= 0)
            dup2(fd == STDIN_FILENO ? nothing : console->spools[SPOOL_OUTPUT], fd);
    close(nothing);
    return 0;
}

void console_restore(const struct console *console)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (console->streams[fd] >= 0)
            dup2(console->streams[fd], fd);
}

void console_reclaim(struct console *console)
{
    console_restore(console);
    if (console->streams[STDERR_FILENO] >= 0)
        dup2(console->spools[SPOOL_MESSAGES], STDERR_FILENO);
}

off_t console_size(const struct console *console, enum spool spool)
{
    struct stat status;

    return fstat(console->spools[spool], &status) ? 0 : status.st_size;
}

char *console_tail(const struct console *console, enum spool spool)
{
    off_t size = console_size(console, spool), start = size > TAIL_BYTES ? size - TAIL_BYTES : 0;
    char *text = memory_new(TAIL_BYTES + 1, 1);
    ssize_t length = pread(console->spools[spool], text, TAIL_BYTES, start);

    for (ssize_t i = 0; i < length; i++)
        if (!text[i] || text[i] == '\t')
            text[i] = ' ';
    return text;
}

static void write_all(int fd, const char *bytes, size_t size)
{
    for (ssize_t written; size; bytes += written, size -= (size_t)written) {
        written = TEMP_FAILURE_RETRY(write(fd, bytes, size));
        if (written < 0)
            return;
    }
}

static void pass_on(struct console *console, enum spool spool)
{
    int to = spool == SPOOL_MESSAGES ? console->streams[STDERR_FILENO] : console->display;
    off_t size = console_size(console, spool), *passed = &console->passed[spool];
    char bytes[4096];

    /* Whoever opens /dev/stderr to write to it may empty it. */
    if (size < *passed)
        *passed = 0;
    while (*passed < size) {
        ssize_t length = pread(console->spools[spool], bytes, sizeof(bytes), *passed);

        if (length <= 0)
            return;
        *passed += length;
        write_all(to, bytes, (size_t)length);
    }
}

static void send_reset_sequence(struct console *console)
{
    if (atomic_exchange(&console->needs_reset, false)) {
        tcsetattr(console->display, TCSANOW, &console->modes);
        write_all(console->display, console->reset_sequence, strlen(console->reset_sequence));
    }
}

static void pass_all_on(struct console *console)
{
    send_reset_sequence(console);
    pass_on(console, SPOOL_OUTPUT);
    pass_on(console, SPOOL_MESSAGES);
}

static void *relay(void *context)
{
    struct console *console = context;

    for (off_t freed = 0; !console->closing; poll(NULL, 0, RELAY_PAUSE_MS)) {
        pass_all_on(console);
        /* The command may run for days yet. */
        if (freed != console->passed[SPOOL_OUTPUT] && (freed = console->passed[SPOOL_OUTPUT]))
            fallocate(console->spools[SPOOL_OUTPUT], FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                      freed);
    }
    return NULL;
}

void console_relay(struct console *console)
{
    console->relaying = !pthread_create(&console->relay, NULL, relay, console);
}

void console_reset_terminal(struct console *console)
{
    send_reset_sequence(console);
    pass_on(console, SPOOL_MESSAGES);
}

void console_close(struct console *console)
{
    console->closing = true;
    if (console->relaying)
        pthread_join(console->relay, NULL);
    console_restore(console);
    pass_all_on(console);
    close_if_open(console->keyboard);
    close_if_open(console->display);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        close_if_open(console->streams[fd]);
    for (int spool = 0; spool < SPOOL_COUNT; spool++)
        close_if_open(console->spools[spool]);
}

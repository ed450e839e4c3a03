/* usage: hoards [KIND COUNT]...
 * Makes libc keep something that many times, from one loop, and frees all that is its own. */
#include "site.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libintl.h>
#include <locale.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MOST 4096

static const char *program;
static pthread_t threads[MOST];
static int started;

static char *name_of(const char *prefix, int number, const char *suffix)
{
    static char names[MOST][32];

    snprintf(names[number], sizeof(names[number]), "%s%d%s", prefix, number, suffix);
    return names[number];
}

SITE void set_variable(int number)
{
    setenv(name_of("V", number, ""), "1", 1);
}

SITE void set_same_value(int number)
{
    setenv("V", number % 2 ? "odd" : "even", 1);
    unsetenv("V");
}

SITE void set_large_value(int number)
{
    static char value[65536];

    memset(value, 'x', sizeof(value) - 1);
    value[number] = '-';
    setenv("V", value, 1);
}

SITE void set_at_depth(int depth, int number) // NOLINT(misc-no-recursion)
{
    if (depth)
        set_at_depth(depth - 1, number);
    else
        setenv("V", name_of("", number, ""), 1);
}

SITE void set_ever_deeper(int number)
{
    set_at_depth(number, number);
}

SITE void put_variable(int number)
{
    putenv(name_of("V", number, "=1"));
}

static void *idle(void *nothing)
{
    return nothing;
}

SITE void start_thread_of(size_t size)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, size);
    if (pthread_create(&threads[started], &attributes, idle, NULL))
        abort();
    pthread_attr_destroy(&attributes);
}

SITE void abandon_thread(int number)
{
    (void)number;
    start_thread_of(8 << 20);
}

SITE void abandon_small_thread(int number)
{
    (void)number;
    start_thread_of(256 << 10);
}

static void *work_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

SITE void start_worker(int number)
{
    pthread_t worker;

    (void)number;
    if (pthread_create(&worker, NULL, work_for_ever, NULL))
        abort();
}

/* The child does the rest, once it is likely to have its probes. */
SITE void go_on_in_a_child(int number)
{
    (void)number;
    if (fork())
        _exit(wait(NULL) < 0);
    usleep(300000);
}

SITE void pool_thread(int number)
{
    abandon_thread(number);
    started++;
}

SITE void pool_small_thread(int number)
{
    abandon_small_thread(number);
    started++;
}

/* The copy stays open, so that the next has another name. */
SITE void load_copy(int number)
{
    char path[4096];
    int copy = memfd_create("copy", MFD_CLOEXEC);

    (void)number;
    snprintf(path, sizeof(path), "%.*s/libsuccessor.so", (int)(strrchr(program, '/') - program),
             program);

    int original = open(path, O_RDONLY | O_CLOEXEC);
    if (sendfile(copy, original, NULL, 1 << 30) <= 0 ||
        !dlopen(name_of("/proc/self/fd/", copy, ""), RTLD_NOW))
        abort();
    close(original);
}

SITE void load_same(int number)
{
    (void)number;
    if (!dlopen("libz.so.1", RTLD_NOW))
        abort();
}

SITE void switch_locale(int number)
{
    setlocale(LC_ALL, number % 2 ? "C" : "C.UTF-8");
}

SITE void try_locale(int number)
{
    setlocale(LC_ALL, name_of("xx_", number, ".UTF-8"));
}

SITE void bind_domain(int number)
{
    bindtextdomain(name_of("domain", number, ""), "/nowhere");
}

SITE void look_things_up(int number)
{
    struct passwd entry, *found;
    time_t now = time(NULL);
    char buffer[4096];

    (void)number;
    setlocale(LC_ALL, "C.UTF-8");
    setenv("LANGUAGE", "de", 1);
    if (!localtime(&now) || !dgettext("libc", "Success") || !getpwuid(0) ||
        getpwnam_r("root", &entry, buffer, sizeof(buffer), &found))
        abort();
}

SITE void set_zone(int number)
{
    static char variable[] = "TZ=ZAAA0";

    for (int i = 4; i < 7; i++, number /= 26)
        variable[i] = (char)('A' + number % 26);
    putenv(variable);
    tzset();
}

static void handle(void)
{
}

SITE void add_exit_handler(int number)
{
    (void)number;
    atexit(handle);
}

SITE void add_fork_handler(int number)
{
    (void)number;
    pthread_atfork(handle, NULL, NULL);
}

SITE void add_key(int number)
{
    pthread_key_t key;

    (void)number;
    if (!pthread_key_create(&key, NULL))
        pthread_setspecific(key, threads);
}

SITE void read_stream(int number)
{
    FILE *stream = fopen("/dev/zero", "re");

    (void)number;
    if (!stream || fgetc(stream))
        abort();
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(int number);
    } kinds[] = {
        {"variables", set_variable},
        {"same-values", set_same_value},
        {"large-values", set_large_value},
        {"deep-values", set_ever_deeper},
        {"putenv", put_variable},
        {"threads", abandon_thread},
        {"small-threads", abandon_small_thread},
        {"workers", start_worker},
        {"fork", go_on_in_a_child},
        {"pool", pool_thread},
        {"small-pool", pool_small_thread},
        {"libraries", load_copy},
        {"same-library", load_same},
        {"same-locales", switch_locale},
        {"locales", try_locale},
        {"domains", bind_domain},
        {"lookups", look_things_up},
        {"zones", set_zone},
        {"atexit", add_exit_handler},
        {"atfork", add_fork_handler},
        {"keys", add_key},
        {"streams", read_stream},
    };

    program = arguments[0];
    for (int i = 1; i + 1 < count; i += 2) {
        long times = strtol(arguments[i + 1], NULL, 10);
        size_t kind = 0;

        while (strcmp(kinds[kind].name, arguments[i]) != 0)
            if (++kind == sizeof(kinds) / sizeof(*kinds))
                return 2;
        for (int number = 0; number < times && number < MOST; number++)
            kinds[kind].run(number);
    }
    while (started)
        pthread_join(threads[--started], NULL);
    return 0;
}

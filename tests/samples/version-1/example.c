/* The program that the recordings beside it trace. Their figures follow from its numbers. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE static __attribute__((noinline))

static void *queued;

SITE void load_config(void)
{
    for (int i = 0; i < 10; i++)
        memset(malloc(1000), 1, 1000);
}

SITE void build_index(void)
{
    void *parts[3];

    for (int i = 0; i < 3; i++)
        parts[i] = malloc(50000);
    for (int i = 0; i < 3; i++)
        free(parts[i]);
}

SITE void map_table(void)
{
    const size_t size = 1 << 16;

    memset(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, size);
}

SITE void parse(void)
{
    free(malloc(100));
}

SITE void *open_buffer(void)
{
    return malloc(2000);
}

SITE void close_buffer(void *buffer)
{
    free(buffer);
}

/* The leak. */
SITE void remember(void)
{
    memset(malloc(500), 1, 500);
}

/* Its block outlives the request, and is freed by the next. */
SITE void enqueue(void)
{
    free(queued);
    queued = malloc(300);
}

SITE void serve(const char *method)
{
    void *buffer = open_buffer();

    parse();
    if (!strcmp(method, "put"))
        remember();
    close_buffer(buffer);
    enqueue();
}

SITE void fork_helper(void)
{
    if (!fork())
        _exit(0);
    wait(NULL);
}

/* Every other request is a put. */
SITE void serve_slowly(void)
{
    load_config();
    build_index();
    map_table();
    fork_helper();
    for (int i = 0; i < 80; i++) {
        serve(i % 2 ? "put" : "get");
        usleep(50000);
    }
}

/* One request in 16 is a put. */
SITE void *serve_busily(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    for (;;) {
        for (int i = 0; i < 256; i++)
            serve(i % 16 ? "get" : "put");
        usleep(1000);
    }
    return unused;
}

SITE void spin(void)
{
    for (volatile unsigned turns = 0;; turns++)
        continue;
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "slow";
    pthread_t worker;

    if (!strcmp(mode, "spin"))
        spin();
    if (!strcmp(mode, "slow")) {
        serve_slowly();
        return 0;
    }
    return pthread_create(&worker, NULL, serve_busily, NULL) || pthread_join(worker, NULL);
}

/* A busy server with a leak, and a thread that plays its client over a socket pair. For each byte
 * of input, it prints three figures for the time since the previous one: the requests a second, the
 * percentage of the time that slow spells have taken, and their mean length in milliseconds. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "slow_spells.h"

#define OWN_FRAME __attribute__((noinline))
#define CACHE_PAGES 256
#define PAGE_BYTES 2048
#define PRODUCTS 1000
#define BATCH 2000
#define SLICE_REQUESTS 4
#define LINE_BYTES 24

struct request {
    long product;
    char text[500];
};

struct server {
    int socket;
    char *cache[CACHE_PAGES];
    size_t oldest;
    long reply_bytes;
    struct slice_timer timer;
    _Atomic long served, spells, slow_ns;
};

static OWN_FRAME struct request *parse_request(const char *line)
{
    struct request *request = malloc(sizeof(*request));

    if (!request)
        err(1, "malloc");
    request->product = strtol(line + strlen("GET /product/"), NULL, 10);
    snprintf(request->text, sizeof(request->text), "%s", line);
    return request;
}

/* Holds much memory, but never more: the oldest page makes way. */
static OWN_FRAME const char *cache_page(struct server *server, long product)
{
    char **slot = &server->cache[server->oldest++ % CACHE_PAGES];

    free(*slot);
    *slot = malloc(PAGE_BYTES);
    if (!*slot)
        err(1, "malloc");
    snprintf(*slot, PAGE_BYTES, "all about product %ld", product);
    return *slot;
}

/* Allocates often, and keeps nothing. */
static OWN_FRAME void send_reply(struct server *server, int status, const char *body)
{
    char *reply;
    int length = asprintf(&reply, "%d %s", status, body);

    if (length < 0)
        err(1, "reply");
    server->reply_bytes += length;
    free(reply);
}

static OWN_FRAME void handle_request(struct server *server, const char *line)
{
    struct request *request = parse_request(line);

    if (request->product >= PRODUCTS) {
        send_reply(server, 404, "no such product");
        return; /* The leak: this path forgets to free the request. */
    }
    send_reply(server, 200, cache_page(server, request->product));
    free(request);
}

static OWN_FRAME void *serve(void *argument)
{
    static char batch[BATCH][LINE_BYTES];
    struct server *server = argument;

    while (recv(server->socket, batch, sizeof(batch), 0) == sizeof(batch)) {
        restart_slice(&server->timer);
        for (int i = 0; i < BATCH; i++) {
            handle_request(server, batch[i]);
            if ((i + 1) % SLICE_REQUESTS == 0)
                end_slice(&server->timer);
        }
        server->spells = (long)server->timer.sums[SPELL_SLOW].count;
        server->slow_ns = (long)server->timer.sums[SPELL_SLOW].lost_ns;
        server->served += BATCH;
    }
    err(1, "recv");
}

/* Keeps the socket full. Three requests in a thousand are for products that do not exist. */
static void *run_client(void *argument)
{
    static char batch[BATCH][LINE_BYTES];
    int socket = *(int *)argument;

    for (int i = 0; i < BATCH; i++)
        snprintf(batch[i], LINE_BYTES, "GET /product/%d", i * 37 % (PRODUCTS + 3));
    while (send(socket, batch, sizeof(batch), 0) > 0)
        continue;
    err(1, "send");
}

int main(void)
{
    static struct server server;
    int sockets[2];
    pthread_t thread;
    struct {
        long time_ns, served, spells, slow_ns;
    } before = {.time_ns = (long)slice_clock_ns()}, now;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets))
        err(1, "socketpair");
    server.socket = sockets[0];
    if (pthread_create(&thread, NULL, run_client, &sockets[1]) ||
        pthread_create(&thread, NULL, serve, &server))
        errx(1, "cannot start a thread");
    while (getchar() != EOF) {
        now =
            (__typeof__(now)){(long)slice_clock_ns(), server.served, server.spells, server.slow_ns};

        double taken_ns = (double)(now.time_ns - before.time_ns);
        double slow_ns = (double)(now.slow_ns - before.slow_ns);
        long spells = now.spells - before.spells;
        printf("%.0f %.2f %.1f\n", 1e9 * (double)(now.served - before.served) / taken_ns,
               100 * slow_ns / taken_ns, spells ? slow_ns / 1e6 / (double)spells : 0);
        fflush(stdout);
        before = now;
    }
    _exit(0);
}

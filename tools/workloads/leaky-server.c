/* A small server with a leak, and a thread that plays its client over a socket pair. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define OWN_FRAME __attribute__((noinline))
#define CACHE_PAGES 256
#define PAGE_BYTES 2048
#define PRODUCTS 1000

struct request {
    long product;
    char text[500];
};

struct server {
    int socket;
    char *cache[CACHE_PAGES];
    size_t oldest;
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
static OWN_FRAME void send_reply(const struct server *server, int status, const char *body)
{
    char *reply;
    int length = asprintf(&reply, "%d %s", status, body);

    if (length < 0 || send(server->socket, reply, length, 0) < 0)
        err(1, "reply");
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

static OWN_FRAME void serve(struct server *server)
{
    char line[128];
    ssize_t length;

    while ((length = recv(server->socket, line, sizeof(line) - 1, 0)) > 0) {
        line[length] = '\0';
        handle_request(server, line);
    }
}

/* One request in eleven is for a product that does not exist. */
static void *run_client(void *argument)
{
    int socket = *(int *)argument;
    char text[128];

    for (long i = 0;; i++) {
        int length = snprintf(text, sizeof(text), "GET /product/%ld", i * 37 % (PRODUCTS + 100));
        if (send(socket, text, length, 0) < 0 || recv(socket, text, sizeof(text), 0) <= 0)
            err(1, "client");
        usleep(200);
    }
    return NULL;
}

int main(void)
{
    int sockets[2];
    pthread_t client;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) ||
        pthread_create(&client, NULL, run_client, &sockets[1]))
        err(1, "start");
    struct server server = {.socket = sockets[0]};
    puts("ready");
    fflush(stdout);
    serve(&server);
    return 0;
}

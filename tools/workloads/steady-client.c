/* Sends SET requests to a Redis server at a fixed rate, whether or not the earlier ones have been
 * answered. A request's latency counts from when it was due, so a stall delays all that wait.
 * It prints the 99th and the 99.9th percentile in microseconds. */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define CONNECTIONS 50
#define KEYS 50000
#define REPLY_BYTES 5 /* "+OK" and a line end */

struct client {
    struct pollfd sockets[CONNECTIONS];
    long waiting_for[CONNECTIONS]; /* the number of its request plus one, or 0 while it is free */
    long sent, answered, count;
    double start, gap;
    double *latencies;
};

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double due(const struct client *client, long request)
{
    return client->start + (double)request * client->gap;
}

static int connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)))
        err(1, "%s", path);
    return fd;
}

/* Returns the seconds until it can send again, unless an answer comes first. */
static double send_due(struct client *client)
{
    for (int i = 0; i < CONNECTIONS && client->sent < client->count; i++) {
        double early = client->waiting_for[i] ? 0 : due(client, client->sent) - now();
        char request[80];

        if (early > 0)
            return early;
        if (client->waiting_for[i])
            continue;

        int length = snprintf(request, sizeof(request),
                              "*3\r\n$3\r\nSET\r\n$16\r\nkey:%012ld\r\n$3\r\nxxx\r\n",
                              client->sent * 7919 % KEYS);
        if (write(client->sockets[i].fd, request, length) != length)
            err(1, "write");
        client->waiting_for[i] = ++client->sent;
    }
    return 0.5;
}

static void take_answers(struct client *client, double seconds)
{
    if (ppoll(client->sockets, CONNECTIONS, &(struct timespec){0, (long)(seconds * 1e9)}, NULL) < 0)
        err(1, "ppoll");
    for (int i = 0; i < CONNECTIONS; i++) {
        char reply[REPLY_BYTES];

        if (!client->sockets[i].revents)
            continue;
        if (read(client->sockets[i].fd, reply, REPLY_BYTES) != REPLY_BYTES || reply[0] != '+')
            errx(1, "the server has not answered OK");
        client->latencies[client->answered++] = now() - due(client, client->waiting_for[i] - 1);
        client->waiting_for[i] = 0;
    }
}

static int by_value(const void *left, const void *right)
{
    double one = *(const double *)left, other = *(const double *)right;

    return (one > other) - (one < other);
}

int main(int count, char **arguments)
{
    static struct client client;

    if (count != 4)
        errx(2, "usage: steady-client SOCKET REQUESTS-A-SECOND SECONDS");
    client.gap = 1 / strtod(arguments[2], NULL);
    client.count = (long)(strtod(arguments[3], NULL) / client.gap);
    client.latencies = client.count > 0 ? calloc(client.count, sizeof(double)) : NULL;
    if (!client.latencies)
        errx(2, "the rate and the time must be positive");
    for (int i = 0; i < CONNECTIONS; i++)
        client.sockets[i] = (struct pollfd){connect_to(arguments[1]), POLLIN, 0};
    prctl(PR_SET_TIMERSLACK, 1);
    client.start = now();
    while (client.answered < client.count)
        take_answers(&client, send_due(&client));
    qsort(client.latencies, client.count, sizeof(double), by_value);
    printf("%.1f %.1f\n", 1e6 * client.latencies[client.count * 99 / 100],
           1e6 * client.latencies[client.count * 999 / 1000]);
    return 0;
}

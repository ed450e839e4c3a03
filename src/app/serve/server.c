#include "app/serve/server.h"
#include "app/serve/live_reader.h"
#include "app/serve/prometheus.h"
#include "app/serve/pusher.h"
#include "report/html/page.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define MOST_PROFILES 16
#define DEFAULT_CPU_SECONDS 30
#define MOST_SECONDS 3600
#define HTML "text/html; charset=utf-8"

struct server {
    struct watcher watcher;
    struct http_server *http;
    struct live_reader reader;
    struct watcher *pusher; /* or NULL */
    struct quota profiles;
    struct quota reports;
    /* As of the latest epoch. */
    _Atomic bool lacks_heap;
    _Atomic bool lacks_cpu;
    _Atomic bool lacks_scans;
    _Atomic bool has_interval;
};

/* An answer that is put together in memory, so that no lock waits for a client. */
struct response {
    FILE *out;
    char *text;
    size_t size;
};

static bool response_open(struct response *response, struct http_request *request)
{
    response->out = open_memstream(&response->text, &response->size);
    if (!response->out)
        http_request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "memtrace is out of memory");
    return response->out;
}

/* `failure` is NULL if all was written. */
static void response_send(struct response *response, struct http_request *request, const char *type,
                          const struct error *failure)
{
    bool whole = !ferror(response->out);

    whole &= !fclose(response->out);
    if (whole && !failure) {
        http_request_answer(request, type, response->text, response->size);
        return;
    }
    free(response->text);
    if (failure)
        http_request_refuse(request, MHD_HTTP_INTERNAL_SERVER_ERROR, "%s\n%s", failure->cause,
                            failure->remedy);
    else
        http_request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE, "memtrace is out of memory");
}

/* -1 if they are no good. */
static long seconds_asked(const struct http_request *request, enum view view)
{
    const char *text = http_request_argument(request, "seconds");

    if (!text)
        return view == VIEW_CPU ? DEFAULT_CPU_SECONDS : 0;

    long seconds = text[strspn(text, "0123456789")] ? 0 : strtol(text, NULL, 10);
    return seconds >= 1 && seconds <= MOST_SECONDS ? seconds : -1;
}

static void serve_profile(struct server *server, struct http_request *request, enum view view)
{
    long seconds = seconds_asked(request, view);
    struct pprof_bytes bytes;

    if (seconds < 0)
        http_request_refuse(request, MHD_HTTP_BAD_REQUEST,
                            "seconds must be a whole number from 1 to %d", MOST_SECONDS);
    else if (view == VIEW_CPU && server->lacks_cpu)
        http_request_refuse(request, MHD_HTTP_NOT_FOUND,
                            "the CPU is not being sampled: start memtrace without --cpu off");
    else if (view != VIEW_CPU && server->lacks_heap)
        http_request_refuse(request, MHD_HTTP_NOT_FOUND, "no heap has been traced%s",
                            server->lacks_scans ? ": start memtrace with --heap auto" : " so far");
    else if (!http_request_claim(request, &server->profiles))
        http_request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                            "%d profiles are being taken already: try again later", MOST_PROFILES);
    else if (!live_reader_profile(&server->reader, request, view, (unsigned)seconds, &bytes))
        http_request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                            "the trace has ended, or memtrace is too far behind to answer in time");
    else
        http_request_answer(request, "application/octet-stream", bytes.list.items,
                            bytes.list.count);
}

/* It is of the last scans, and so waits for no epoch. */
static void serve_scan(struct server *server, struct http_request *request, enum view view)
{
    struct pprof_bytes bytes;

    if (http_request_argument(request, "seconds"))
        http_request_refuse(request, MHD_HTTP_BAD_REQUEST,
                            "this profile is of the last scan: leave out seconds");
    else if (!http_request_claim(request, &server->profiles))
        http_request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                            "%d profiles are being taken already: try again later", MOST_PROFILES);
    else if (live_reader_scan_profile(&server->reader, view, &bytes))
        http_request_answer(request, "application/octet-stream", bytes.list.items,
                            bytes.list.count);
    else if (server->lacks_scans)
        http_request_refuse(request, MHD_HTTP_NOT_FOUND,
                            "no heap is being scanned: start memtrace with --scan auto");
    else
        http_request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                            "no scan so far can give the view '%s': try again later, or see the "
                            "report at /",
                            view_name(view));
}

static void serve_metrics(struct server *server, struct http_request *request)
{
    struct response response;

    if (!response_open(&response, request))
        return;
    prometheus_write_run(response.out, live_reader_lock(&server->reader), &server->reader.live);
    live_reader_unlock(&server->reader);
    if (server->pusher)
        prometheus_write_pushes(response.out, pusher_stats(server->pusher));
    response_send(&response, request, "text/plain; version=0.0.4; charset=utf-8", NULL);
}

/* It reads the file as `export` would, and so needs no lock. */
static void send_report(const struct live *live, struct http_request *request)
{
    struct selection selection = {.any_view = true, .suppressions = live->suppressions};
    struct replay replay;
    struct error error;
    struct response response;

    if (!response_open(&response, request))
        return;

    int result = replay_open(&replay, live->recording, &selection, &error);
    if (!result)
        result = html_write(response.out, &replay, &error);
    replay_close(&replay);
    malloc_trim(0);
    response_send(&response, request, HTML, result ? &error : NULL);
}

static void serve_report(struct server *server, struct http_request *request)
{
    const struct live *live = &server->reader.live;

    if (!live->recording || !strcmp(live->recording, "/dev/null"))
        http_request_refuse(
            request, MHD_HTTP_NOT_FOUND,
            "the report is made from the recording, and this run writes none: start "
            "memtrace with -o FILE, or see /debug/pprof/");
    else if (!server->has_interval)
        http_request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                            "the first interval of %g s has not ended: reload after it, or see "
                            "/debug/pprof/",
                            (double)live->interval_ns / NS_PER_S);
    else if (!http_request_claim(request, &server->reports))
        http_request_refuse(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                            "the report is being made for another request: reload in a moment");
    else
        send_report(live, request);
}

static void serve_index(struct server *server, struct http_request *request);

static const struct route {
    const char *path;
    void (*serve)(struct server *server, struct http_request *request); /* NULL for a profile */
    enum view view;                                                     /* of that profile */
    const char *about; /* NULL leaves it out of the index */
} routes[] = {
    {"/", serve_report, .about = "the report, up to the latest interval"},
    {"/metrics", serve_metrics, .about = "figures for Prometheus"},
    {"/debug/pprof/heap", NULL, VIEW_LIVE, "the live heap; with ?seconds=N, its change"},
    {"/debug/pprof/allocs", NULL, VIEW_ALLOC,
     "all allocations; with ?seconds=N, those of that time"},
    {"/debug/pprof/profile", NULL, VIEW_CPU, "CPU samples of the next 30 s, or of ?seconds=N"},
    {"/debug/pprof/scan/heap", NULL, VIEW_HEAP, "all blocks in use at the last scan"},
    {"/debug/pprof/scan/lost", NULL, VIEW_LOST, "those that nothing points to"},
    {"/debug/pprof/scan/holders", NULL, VIEW_HOLDERS, "the others, by what holds them"},
    {"/debug/pprof/", serve_index, .about = NULL},
    {"/debug/pprof", serve_index, .about = NULL},
};

static void serve_index(struct server *server, struct http_request *request)
{
    struct response response;

    (void)server;
    if (!response_open(&response, request))
        return;
    fputs("<!doctype html>\n<html lang=en>\n<meta name=color-scheme content=\"light dark\">\n"
          "<title>memtrace</title>\n<h1>memtrace</h1>\n<ul>\n",
          response.out);
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (route->about)
            fprintf(response.out, "<li><a href=\"%s\">%s</a>: %s\n", route->path, route->path,
                    route->about);
    fputs("</ul>\n<p>Read the profiles with <code>go tool pprof URL</code>.\n", response.out);
    response_send(&response, request, HTML, NULL);
}

static void serve(void *server, struct http_request *request, const char *path)
{
    const struct route *route = routes, *end = routes + COUNT_OF(routes);

    while (route < end && strcmp(route->path, path))
        route++;
    if (route == end)
        http_request_refuse(request, MHD_HTTP_NOT_FOUND, "no such page: /debug/pprof/ lists them");
    else if (route->serve)
        route->serve(server, request);
    else if (view_is_of_scan(route->view))
        serve_scan(server, request, route->view);
    else
        serve_profile(server, request, route->view);
}

static int server_start(struct watcher *watcher, const struct live *live, struct error *error)
{
    struct server *server = (struct server *)watcher;

    live_reader_start(&server->reader, live);
    return http_server_start(server->http, serve, server, error);
}

static int server_add(struct watcher *watcher, const struct aggregator *aggregator,
                      const struct epoch *epoch, struct error *error)
{
    struct server *server = (struct server *)watcher;

    (void)error;
    server->lacks_heap = !aggregator_has_heap(aggregator);
    server->lacks_cpu = !sampling_has(&aggregator->sampling, METRIC_CPU);
    server->lacks_scans = !aggregator->sampling.scans;
    if (epoch->ends_interval)
        server->has_interval = true;
    live_reader_add(&server->reader, aggregator, epoch);
    return 0;
}

static void server_close(struct watcher *watcher)
{
    struct server *server = (struct server *)watcher;

    live_reader_end(&server->reader);
    http_server_close(server->http);
    live_reader_free(&server->reader);
    free(server);
}

void server_show_pusher(struct watcher *server, struct watcher *pusher)
{
    ((struct server *)server)->pusher = pusher;
}

int server_open(const struct listen_options *options, struct watcher **out, struct error *error)
{
    struct http_server *http;
    int result = http_server_open(options, &http, error);

    if (result)
        return result;

    struct server *server = memory_new(1, sizeof(*server));
    *server = (struct server){.watcher = {server_start, server_add, server_close},
                              .http = http,
                              .profiles = {.most = MOST_PROFILES},
                              .reports = {.most = 1}};
    live_reader_init(&server->reader);
    *out = &server->watcher;
    return 0;
}

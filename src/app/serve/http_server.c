#include "app/serve/http_server.h"

#include "app/serve/secret.h"
#include "base/descriptors.h"
#include "base/format.h"
#include "base/library.h"
#include "base/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define SERVER_FUNCTIONS(X)                                 \
    X(MHD_, add_response_header)                            \
    X(MHD_, basic_auth_get_username_password)               \
    X(MHD_, create_response_from_buffer_with_free_callback) \
    X(MHD_, destroy_response)                               \
    X(MHD_, free)                                           \
    X(MHD_, get_connection_info)                            \
    X(MHD_, lookup_connection_value)                        \
    X(MHD_, queue_response)                                 \
    X(MHD_, start_daemon)                                   \
    X(MHD_, stop_daemon)

static struct {
    SERVER_FUNCTIONS(AS_FUNCTION_POINTER)
} mhd;

static const struct library library = {
    "libmicrohttpd.so.12", "libmicrohttpd12", "--listen",
    (const char *const[]){SERVER_FUNCTIONS(AS_FUNCTION_NAME) NULL}};

#define MOST_CONNECTIONS 64U
#define MOST_CONNECTIONS_OF_A_PEER 32U
#define MOST_REQUEST_BYTES ((size_t)32 << 10)
#define TIME_TO_ASK_NS (5 * NS_PER_S)
#define TIME_TO_READ_NS (30 * NS_PER_S)
#define TIME_AT_EXIT_NS NS_PER_S
#define SHORTEST_TOKEN 16
#define NEVER UINT64_MAX

struct http_request {
    struct http_server *http;
    struct MHD_Connection *connection;
    int socket; /* a duplicate, so that its number is ours until the connection has ended */
    enum MHD_Result queued;

    /* Under the server's lock. */
    uint64_t deadline_ns;
    bool under_way;
    struct quota *quota; /* or NULL */
};

struct http_server {
    union address address;
    int socket;  /* -1 once the daemon owns it */
    char *token; /* or NULL */
    size_t token_length;
    http_handler *handler;
    void *context;
    struct MHD_Daemon *daemon;
    pthread_t watchdog;
    bool has_watchdog;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    ARRAY(struct http_request *) requests;
    unsigned under_way;
    bool closing;
};

/* ---- Deadlines. The library's own time-out starts again at each byte. ---- */

static void *watch(void *context)
{
    struct http_server *http = context;

    pthread_mutex_lock(&http->lock);
    while (!http->closing) {
        uint64_t now = clock_now_ns(), next = NEVER;

        array_each (request, &http->requests) {
            if ((*request)->deadline_ns <= now)
                shutdown((*request)->socket, SHUT_RDWR);
            else
                next = MIN(next, (*request)->deadline_ns);
        }
        thread_wait_until(&http->changed, &http->lock, next);
    }
    pthread_mutex_unlock(&http->lock);
    return NULL;
}

static void set_deadline(struct http_request *request, uint64_t deadline_ns)
{
    struct http_server *http = request->http;

    pthread_mutex_lock(&http->lock);
    request->deadline_ns = deadline_ns;
    http->under_way += !request->under_way;
    request->under_way = true;
    pthread_cond_broadcast(&http->changed);
    pthread_mutex_unlock(&http->lock);
}

static struct http_request *request_new(struct http_server *http, struct MHD_Connection *connection)
{
    int socket = mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct http_request *request = memory_new(1, sizeof(*request));

    *request = (struct http_request){.http = http,
                                     .connection = connection,
                                     .socket = fcntl(socket, F_DUPFD_CLOEXEC, 0),
                                     .deadline_ns = clock_now_ns() + TIME_TO_ASK_NS};
    if (request->socket < 0)
        shutdown(socket, SHUT_RDWR);
    *array_add(&http->requests) = request;
    return request;
}

static void request_finish(struct http_request *request)
{
    if (request->quota)
        request->quota->used--;
    request->http->under_way -= request->under_way;
    request->quota = NULL;
    request->under_way = false;
}

static void request_free(struct http_request *request)
{
    struct http_server *http = request->http;

    request_finish(request);
    array_each (place, &http->requests)
        if (*place == request)
            *place = http->requests.items[--http->requests.count];
    close_if_open(request->socket);
    free(request);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **own,
                          enum MHD_ConnectionNotificationCode code)
{
    struct http_server *http = context;

    pthread_mutex_lock(&http->lock);
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *own = request_new(http, connection);
    else
        request_free(*own);
    pthread_cond_broadcast(&http->changed);
    pthread_mutex_unlock(&http->lock);
}

static struct http_request *request_of(struct MHD_Connection *connection)
{
    return mhd.get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void on_sent(void *context, struct MHD_Connection *connection, void **own,
                    enum MHD_RequestTerminationCode code)
{
    struct http_server *http = context;

    (void)own, (void)code;
    pthread_mutex_lock(&http->lock);
    request_finish(request_of(connection));
    pthread_cond_broadcast(&http->changed);
    pthread_mutex_unlock(&http->lock);
}

/* ---- Requests and answers ---- */

static const char *header(const struct http_request *request, const char *name)
{
    return mhd.lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *http_request_argument(const struct http_request *request, const char *name)
{
    return mhd.lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool http_request_is_abandoned(const struct http_request *request)
{
    struct pollfd peer = {.fd = request->socket, .events = POLLRDHUP};

    return poll(&peer, 1, 0) > 0;
}

bool http_request_claim(struct http_request *request, struct quota *quota)
{
    pthread_mutex_lock(&request->http->lock);
    bool has_room = quota->used < quota->most;
    if (has_room) {
        quota->used++;
        request->quota = quota;
    }
    pthread_mutex_unlock(&request->http->lock);
    return has_room;
}

static const struct {
    unsigned status; /* 0 for all */
    const char *name;
    const char *value;
} answer_headers[] = {
    {0, "Connection", "close"},
    {0, "Cache-Control", "no-store"},
    {0, "X-Content-Type-Options", "nosniff"},
    {0, "X-Frame-Options", "DENY"},
    {0, "X-Go-Pprof", "1"}, /* without it, `go tool pprof` does not show the text of a refusal */
    {MHD_HTTP_UNAUTHORIZED, "WWW-Authenticate", "Basic realm=\"memtrace\""},
    {MHD_HTTP_METHOD_NOT_ALLOWED, "Allow", "GET, HEAD"},
    {MHD_HTTP_SERVICE_UNAVAILABLE, "Retry-After", "5"},
};

static void queue(struct http_request *request, unsigned status, const char *type, void *body,
                  size_t size)
{
    struct MHD_Response *response =
        mhd.create_response_from_buffer_with_free_callback(size, body, free);

    set_deadline(request, clock_now_ns() + TIME_TO_READ_NS);
    if (!response) {
        free(body);
        return;
    }
    mhd.add_response_header(response, "Content-Type", type);
    for (size_t i = 0; i < COUNT_OF(answer_headers); i++)
        if (!answer_headers[i].status || answer_headers[i].status == status)
            mhd.add_response_header(response, answer_headers[i].name, answer_headers[i].value);
    request->queued = mhd.queue_response(request->connection, status, response);
    mhd.destroy_response(response);
}

void http_request_answer(struct http_request *request, const char *type, void *body, size_t size)
{
    queue(request, MHD_HTTP_OK, type, body, size);
}

void http_request_refuse(struct http_request *request, unsigned status, const char *format, ...)
{
    char line[1024];

    FORMAT_INTO(line, format);

    char *body = text_format("%s\n", line);
    queue(request, status, "text/plain; charset=utf-8", body, strlen(body));
}

static bool has_token(const struct http_request *request)
{
    static const char bearer[] = "Bearer ";
    const struct http_server *http = request->http;
    const char *given = header(request, "Authorization");

    if (given && !strncasecmp(given, bearer, strlen(bearer)))
        return secret_matches(http->token, http->token_length, given + strlen(bearer));

    char *password = NULL;
    char *user = mhd.basic_auth_get_username_password(request->connection, &password);
    bool matches = password && secret_matches(http->token, http->token_length, password);
    mhd.free(user);
    mhd.free(password);
    return matches;
}

static bool has_body(const struct http_request *request)
{
    const char *length = header(request, "Content-Length");

    return (length && strcmp(length, "0")) || header(request, "Transfer-Encoding");
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_size, void **own)
{
    struct http_server *http = context;
    struct http_request *request = request_of(connection);
    const char *host = header(request, "Host");

    (void)version, (void)upload, (void)upload_size, (void)own;
    set_deadline(request, NEVER);
    if (http->token && !has_token(request))
        http_request_refuse(request, MHD_HTTP_UNAUTHORIZED,
                            "give the token of --token-file, as a bearer token or as a password");
    /* A web page can point a name of its own at loopback, but its requests then carry that name. */
    else if (!http->token && host && !host_is_loopback(host))
        http_request_refuse(
            request, MHD_HTTP_FORBIDDEN,
            "without --token-file, the host must be localhost or a loopback address");
    else if (strcmp(method, "GET") && strcmp(method, "HEAD"))
        http_request_refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are served");
    else if (has_body(request))
        http_request_refuse(request, MHD_HTTP_CONTENT_TOO_LARGE, "a request cannot have a body");
    else
        http->handler(http->context, request, path);
    return request->queued;
}

/* ---- The server ---- */

static int read_token(struct http_server *http, const char *path, struct error *error)
{
    int result = secret_read(path, &http->token, error);

    if (result)
        return result;
    http->token_length = strlen(http->token);
    if (http->token_length >= SHORTEST_TOKEN)
        return 0;
    error_set(error, -EINVAL, "the token in %s has fewer than %d characters", path, SHORTEST_TOKEN);
    return error_remedy(error, -EINVAL, "`od -An -N24 -tx8 /dev/urandom | tr -d ' \\n'` makes one");
}

int http_server_open(const struct listen_options *options, struct http_server **out,
                     struct error *error)
{
    struct http_server *http = memory_new(1, sizeof(*http));
    int result = listen_check(options, error);

    *http = (struct http_server){
        .socket = -1, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    if (!result)
        result = library_load(&library, &mhd, error);
    if (!result)
        result = address_parse(options->address, &http->address, error);
    if (!result && options->token_file)
        result = read_token(http, options->token_file, error);
    if (!result && (http->socket = address_listen(&http->address, error)) < 0)
        result = http->socket;
    if (result)
        http_server_close(http);
    else
        *out = http;
    return result;
}

int http_server_start(struct http_server *http, http_handler *handler, void *context,
                      struct error *error)
{
    /* Not select: the probes can hold thousands of descriptors. */
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    int result = thread_start(&http->watchdog, watch, http, error);

    if (result)
        return result;
    http->has_watchdog = true;
    http->handler = handler;
    http->context = context;

    sigset_t before = threads_block_signals();
    // clang-format off
    http->daemon = mhd.start_daemon(flags, 0, NULL, NULL, on_request, http,
        MHD_OPTION_LISTEN_SOCKET, http->socket,
        MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS,
        MHD_OPTION_PER_IP_CONNECTION_LIMIT, MOST_CONNECTIONS_OF_A_PEER,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, MOST_REQUEST_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
        MHD_OPTION_NOTIFY_COMPLETED, on_sent, http,
        MHD_OPTION_END);
    // clang-format on
    threads_restore_signals(&before);
    http->socket = -1;
    if (!http->daemon)
        return error_set(error, -EIO, "cannot start the HTTP server: %s", strerror(errno));

    char *address = address_text(&http->address);
    log_line("listening on http://%s/", address);
    free(address);
    return 0;
}

void http_server_close(struct http_server *http)
{
    uint64_t deadline = clock_now_ns() + TIME_AT_EXIT_NS;

    pthread_mutex_lock(&http->lock);
    while (http->under_way && clock_now_ns() < deadline)
        thread_wait_until(&http->changed, &http->lock, deadline);
    http->closing = true;
    pthread_cond_broadcast(&http->changed);
    pthread_mutex_unlock(&http->lock);

    if (http->daemon)
        mhd.stop_daemon(http->daemon);
    if (http->has_watchdog)
        pthread_join(http->watchdog, NULL);
    close_if_open(http->socket);
    array_free(&http->requests);
    secret_free(http->token);
    free(http);
}

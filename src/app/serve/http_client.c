#include "app/serve/http_client.h"
#include "app/serve/secret.h"
#include "base/library.h"

#include <curl/curl.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define CONNECT_SECONDS 5L
#define REQUEST_SECONDS 30L
#define MOST_ANSWER_BYTES (64 << 10)
#define LONGEST_RETRY_AFTER_SECONDS 3600

#define CLIENT_FUNCTIONS(X) \
    X(curl_, easy_cleanup)  \
    X(curl_, easy_getinfo)  \
    X(curl_, easy_init)     \
    X(curl_, easy_perform)  \
    X(curl_, easy_setopt)   \
    X(curl_, easy_strerror) \
    X(curl_, slist_append)  \
    X(curl_, slist_free_all)

static struct {
    CLIENT_FUNCTIONS(AS_FUNCTION_POINTER)
} libcurl;

static const struct library library = {
    "libcurl.so.4", "libcurl4", "--push",
    (const char *const[]){CLIENT_FUNCTIONS(AS_FUNCTION_NAME) NULL}};

struct http_client {
    CURL *curl;
    struct curl_slist *headers;
    const _Atomic uint64_t *stop_ns;
    bool has_secret;
    char failure[CURL_ERROR_SIZE];
    char answer[200]; /* its start */
    size_t answer_bytes;
};

static size_t take_answer(char *bytes, size_t one, size_t size, void *context)
{
    struct http_client *client = context;
    size_t room = sizeof(client->answer) - 1;

    (void)one;
    if (client->answer_bytes < room)
        memcpy(client->answer + client->answer_bytes, bytes,
               MIN(size, room - client->answer_bytes));
    client->answer_bytes += size;
    return client->answer_bytes > MOST_ANSWER_BYTES ? 0 : size;
}

/* Runs at least once a second. */
static int must_stop(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    const struct http_client *client = context;

    (void)a, (void)b, (void)c, (void)d;
    return clock_now_ns() >= *client->stop_ns;
}

static bool add_header(struct http_client *client, const char *name, const char *value)
{
    char *line = text_format("%s:%s%s", name, *value ? " " : "", value);
    struct curl_slist *headers = libcurl.slist_append(client->headers, line);

    free(line);
    if (headers)
        client->headers = headers;
    return headers;
}

static bool configure(struct http_client *client, const char *tenant)
{
    CURL *curl = client->curl;

    /* An empty Expect keeps curl from waiting for leave to send a large body. */
    return add_header(client, "Content-Type", "application/octet-stream") &&
           add_header(client, "Expect", "") &&
           (!tenant || add_header(client, "X-Scope-OrgID", tenant)) &&
           !libcurl.easy_setopt(curl, CURLOPT_HTTPHEADER, client->headers) &&
           !libcurl.easy_setopt(curl, CURLOPT_USERAGENT, "memtrace/" MEMTRACE_VERSION) &&
           !libcurl.easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") &&
           !libcurl.easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 0L) &&
           !libcurl.easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) &&
           /* Or the end of the run would wait for a name that is being looked up. */
           !libcurl.easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L) &&
           !libcurl.easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS) &&
           !libcurl.easy_setopt(curl, CURLOPT_TIMEOUT, REQUEST_SECONDS) &&
           !libcurl.easy_setopt(curl, CURLOPT_ERRORBUFFER, client->failure) &&
           !libcurl.easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_answer) &&
           !libcurl.easy_setopt(curl, CURLOPT_WRITEDATA, client) &&
           !libcurl.easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, must_stop) &&
           !libcurl.easy_setopt(curl, CURLOPT_XFERINFODATA, client) &&
           !libcurl.easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

static bool authenticate(struct http_client *client, const char *secret)
{
    if (strchr(secret, ':'))
        return !libcurl.easy_setopt(client->curl, CURLOPT_USERPWD, secret);
    return !libcurl.easy_setopt(client->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) &&
           !libcurl.easy_setopt(client->curl, CURLOPT_XOAUTH2_BEARER, secret);
}

int http_client_open(const struct push_options *options, const _Atomic uint64_t *stop_ns,
                     struct http_client **out, struct error *error)
{
    char *secret = NULL;
    int result = library_load(&library, &libcurl, error);

    if (!result && options->auth_file)
        result = secret_read(options->auth_file, &secret, error);
    if (result)
        return result;
    if (secret && destination_is_exposed(options))
        log_line("--push sends its credentials unencrypted; use an https URL");

    struct http_client *client = memory_new(1, sizeof(*client));
    *client =
        (struct http_client){.curl = libcurl.easy_init(), .stop_ns = stop_ns, .has_secret = secret};
    if (client->curl && configure(client, options->tenant) &&
        (!secret || authenticate(client, secret))) {
        *out = client;
    } else {
        http_client_close(client);
        error_set(error, -ENOTSUP, "cannot set up libcurl for --push");
        result = error_remedy(error, -ENOTSUP, "it takes version 7.87 or later");
    }
    secret_free(secret);
    return result;
}

struct post_result http_client_post(struct http_client *client, const char *url,
                                    const struct pprof_bytes *body)
{
    struct post_result result = {0};
    CURL *curl = client->curl;
    curl_off_t seconds = 0;

    memset(client->answer, 0, sizeof(client->answer));
    client->answer_bytes = 0;
    client->failure[0] = '\0';
    libcurl.easy_setopt(curl, CURLOPT_URL, url);
    libcurl.easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->list.count);
    libcurl.easy_setopt(curl, CURLOPT_POSTFIELDS, body->list.items);

    CURLcode code = libcurl.easy_perform(curl);
    libcurl.easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &result.status);
    libcurl.easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
    result.retry_after_ns = (uint64_t)MIN(MAX(seconds, 0), LONGEST_RETRY_AFTER_SECONDS) * NS_PER_S;

    /* A server's words could repeat the credentials, in any encoding. */
    const char *answer = client->has_secret ? "" : client->answer;
    if (result.status)
        snprintf(result.words, sizeof(result.words), "status %ld%s%.*s", result.status,
                 *answer ? ", " : "", (int)strcspn(answer, "\r\n"), answer);
    else
        snprintf(result.words, sizeof(result.words), "%s",
                 client->failure[0] ? client->failure : libcurl.easy_strerror(code));
    return result;
}

void http_client_close(struct http_client *client)
{
    if (!client)
        return;
    libcurl.easy_cleanup(client->curl);
    libcurl.slist_free_all(client->headers);
    free(client);
}

#include "app/serve/post.h"
#include "app/serve/destination.h"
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

struct poster {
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
    struct poster *poster = context;
    size_t room = sizeof(poster->answer) - 1;

    (void)one;
    if (poster->answer_bytes < room)
        memcpy(poster->answer + poster->answer_bytes, bytes,
               MIN(size, room - poster->answer_bytes));
    poster->answer_bytes += size;
    return poster->answer_bytes > MOST_ANSWER_BYTES ? 0 : size;
}

/* Runs at least once a second. */
static int must_stop(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    const struct poster *poster = context;

    (void)a, (void)b, (void)c, (void)d;
    return clock_now_ns() >= *poster->stop_ns;
}

static bool add_header(struct poster *poster, const char *name, const char *value)
{
    char *line = text_format("%s:%s%s", name, *value ? " " : "", value);
    struct curl_slist *headers = libcurl.slist_append(poster->headers, line);

    free(line);
    if (headers)
        poster->headers = headers;
    return headers;
}

static bool configure(struct poster *poster, const char *tenant)
{
    CURL *curl = poster->curl;

    /* An empty Expect keeps curl from waiting for leave to send a large body. */
    return add_header(poster, "Content-Type", "application/octet-stream") &&
           add_header(poster, "Expect", "") &&
           (!tenant || add_header(poster, "X-Scope-OrgID", tenant)) &&
           !libcurl.easy_setopt(curl, CURLOPT_HTTPHEADER, poster->headers) &&
           !libcurl.easy_setopt(curl, CURLOPT_USERAGENT, "memtrace/" MEMTRACE_VERSION) &&
           !libcurl.easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https") &&
           !libcurl.easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 0L) &&
           !libcurl.easy_setopt(curl, CURLOPT_NOSIGNAL, 1L) &&
           /* Or the end of the run would wait for a name that is being looked up. */
           !libcurl.easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L) &&
           !libcurl.easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS) &&
           !libcurl.easy_setopt(curl, CURLOPT_TIMEOUT, REQUEST_SECONDS) &&
           !libcurl.easy_setopt(curl, CURLOPT_ERRORBUFFER, poster->failure) &&
           !libcurl.easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_answer) &&
           !libcurl.easy_setopt(curl, CURLOPT_WRITEDATA, poster) &&
           !libcurl.easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, must_stop) &&
           !libcurl.easy_setopt(curl, CURLOPT_XFERINFODATA, poster) &&
           !libcurl.easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

static bool authenticate(struct poster *poster, const char *secret)
{
    if (strchr(secret, ':'))
        return !libcurl.easy_setopt(poster->curl, CURLOPT_USERPWD, secret);
    return !libcurl.easy_setopt(poster->curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER) &&
           !libcurl.easy_setopt(poster->curl, CURLOPT_XOAUTH2_BEARER, secret);
}

int poster_open(const struct push_options *options, const _Atomic uint64_t *stop_ns,
                struct poster **out, struct error *error)
{
    char *secret = NULL;
    int result = library_load(&library, &libcurl, error);

    if (!result && options->auth_file)
        result = secret_read(options->auth_file, &secret, error);
    if (result)
        return result;
    if (secret && destination_is_exposed(options))
        notice("--push sends its credentials unencrypted; use an https URL");

    struct poster *poster = memory_new(1, sizeof(*poster));
    *poster =
        (struct poster){.curl = libcurl.easy_init(), .stop_ns = stop_ns, .has_secret = secret};
    if (poster->curl && configure(poster, options->tenant) &&
        (!secret || authenticate(poster, secret))) {
        *out = poster;
    } else {
        poster_close(poster);
        error_set(error, -ENOTSUP, "cannot set up libcurl for --push");
        result = error_remedy(error, -ENOTSUP, "it takes version 7.87 or later");
    }
    secret_free(secret);
    return result;
}

struct post_result poster_send(struct poster *poster, const char *url,
                               const struct pprof_bytes *body)
{
    struct post_result result = {0};
    CURL *curl = poster->curl;
    curl_off_t seconds = 0;

    memset(poster->answer, 0, sizeof(poster->answer));
    poster->answer_bytes = 0;
    poster->failure[0] = '\0';
    libcurl.easy_setopt(curl, CURLOPT_URL, url);
    libcurl.easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->list.count);
    libcurl.easy_setopt(curl, CURLOPT_POSTFIELDS, body->list.items);

    CURLcode code = libcurl.easy_perform(curl);
    libcurl.easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &result.status);
    libcurl.easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
    result.retry_after_ns = (uint64_t)MIN(MAX(seconds, 0), LONGEST_RETRY_AFTER_SECONDS) * NS_PER_S;

    /* A server's words could repeat the credentials, in any encoding. */
    const char *answer = poster->has_secret ? "" : poster->answer;
    if (result.status)
        snprintf(result.words, sizeof(result.words), "status %ld%s%.*s", result.status,
                 *answer ? ", " : "", (int)strcspn(answer, "\r\n"), answer);
    else
        snprintf(result.words, sizeof(result.words), "%s",
                 poster->failure[0] ? poster->failure : libcurl.easy_strerror(code));
    return result;
}

void poster_close(struct poster *poster)
{
    if (!poster)
        return;
    libcurl.easy_cleanup(poster->curl);
    libcurl.slist_free_all(poster->headers);
    free(poster);
}

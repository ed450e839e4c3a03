/* An HTTP server that lets in only who may come, and bounds requests in size, number and time.
 * Each connection has a thread and carries one request. */
#pragma once

#include "app/serve/serve.h"

#include <microhttpd.h>

struct http;
struct request;

/* How many of some costly requests may be under way. Only the server touches `used`. */
struct quota {
    unsigned most;
    unsigned used;
};

/* Gets each GET and HEAD that was let in, and answers it once. It may block. */
typedef void http_handler(void *context, struct request *request, const char *path);

/* Reads the token and binds the port. */
int http_open(const struct listen_options *options, struct http **out, struct error *error);
/* Prints the address. */
int http_start(struct http *http, http_handler *handler, void *context, struct error *error);
/* Gives the answers that are under way a moment, and waits for the handlers to return. */
void http_close(struct http *http);

/* Of the query; NULL if it is absent. */
const char *request_argument(const struct request *request, const char *name);
bool request_is_abandoned(const struct request *request);
/* Takes a place until the answer has been sent, if there is one. */
bool request_claim(struct request *request, struct quota *quota);
/* Takes over `body`, which is from malloc. */
void request_answer(struct request *request, const char *type, void *body, size_t size);
/* Answers with a line of text. */
void request_refuse(struct request *request, unsigned status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* An HTTP server that lets in only who may come, and bounds requests in size, number and time.
 * Each connection has a thread and carries one request. */
#pragma once

#include "app/serve/address.h"

#include <microhttpd.h>

struct http_server;
struct http_request;

/* How many of some costly requests may be under way. Only the server touches `used`. */
struct quota {
    unsigned most;
    unsigned used;
};

/* Gets each GET and HEAD that was let in, and answers it once. It may block. */
typedef void http_handler(void *context, struct http_request *request, const char *path);

/* Reads the token and binds the port. */
int http_server_open(const struct listen_options *options, struct http_server **out,
                     struct error *error);
/* Prints the address. */
int http_server_start(struct http_server *http, http_handler *handler, void *context,
                      struct error *error);
/* Gives the answers that are under way a moment, and waits for the handlers to return. */
void http_server_close(struct http_server *http);

/* Of the query; NULL if it is absent. */
const char *http_request_argument(const struct http_request *request, const char *name);
bool http_request_is_abandoned(const struct http_request *request);
/* Takes a place until the answer has been sent, if there is one. */
bool http_request_claim(struct http_request *request, struct quota *quota);
/* Takes over `body`, which is from malloc. */
void http_request_answer(struct http_request *request, const char *type, void *body, size_t size);
/* Answers with a line of text. */
void http_request_refuse(struct http_request *request, unsigned status, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Where --listen listens. Names are never looked up, so what was checked is what is bound. */
#pragma once

#include "base/base.h"

#include <netinet/in.h>

struct listen_options {
    const char *address;    /* NULL for none */
    const char *token_file; /* or NULL */
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Finds what is wrong usage, without touching a file or the network. 0 or -EINVAL. */
int listen_check(const struct listen_options *options, struct error *error);

/* -1 if the text is no port. */
long port_parse(const char *text);
/* Takes PORT, :PORT, IPV4:PORT, [IPV6]:PORT and localhost:PORT. */
int address_parse(const char *text, union address *out, struct error *error);
/* Whether HOST or HOST:PORT, as in a URL or a Host header, can only mean this machine. */
bool host_is_loopback(const char *text);
/* As HOST:PORT. The caller frees it. */
char *address_text(const union address *address);
/* Gives a listening socket, or a negative errno. A port of 0 is replaced by the one it got. */
int address_listen(union address *address, struct error *error);

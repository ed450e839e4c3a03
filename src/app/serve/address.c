#include "app/serve/address.h"
#include "base/descriptors.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BACKLOG 128

long port_parse(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    long port = digits && digits <= 5 && !text[digits] ? strtol(text, NULL, 10) : -1;

    return port <= UINT16_MAX ? port : -1;
}

static bool parse_host(const char *text, size_t length, union address *out)
{
    bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    char *host = text_format("%.*s", (int)length - 2 * bracketed, text + bracketed);
    bool valid;

    memset(out, 0, sizeof(*out));
    out->any.sa_family = bracketed ? AF_INET6 : AF_INET;
    if (bracketed)
        valid = inet_pton(AF_INET6, host, &out->v6.sin6_addr) == 1;
    else
        valid = inet_pton(AF_INET, strcasecmp(host, "localhost") ? host : "127.0.0.1",
                          &out->v4.sin_addr) == 1;
    free(host);
    return valid;
}

int address_parse(const char *text, union address *out, struct error *error)
{
    const char *colon = strrchr(text, ':');
    const char *host = !colon ? "localhost" : colon == text ? "0.0.0.0" : text;
    long port = port_parse(colon ? colon + 1 : text);

    if (!parse_host(host, host == text ? (size_t)(colon - text) : strlen(host), out) || port < 0) {
        error_set(error, -EINVAL, "--listen cannot use '%s'", text);
        return error_remedy(error, -EINVAL,
                            "give a port up to 65535, alone or after an IP address: 6060, "
                            "0.0.0.0:6060, [::1]:6060");
    }
    if (out->any.sa_family == AF_INET6)
        out->v6.sin6_port = htons((uint16_t)port);
    else
        out->v4.sin_port = htons((uint16_t)port);
    return 0;
}

static bool address_is_loopback(const union address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool host_is_loopback(const char *text)
{
    const char *colon = strrchr(text, ':');
    size_t length = colon && port_parse(colon + 1) >= 0 ? (size_t)(colon - text) : strlen(text);
    union address address;

    return parse_host(text, length, &address) && address_is_loopback(&address);
}

char *address_text(const union address *address)
{
    char host[INET6_ADDRSTRLEN];

    if (address->any.sa_family == AF_INET6)
        return text_format("[%s]:%u",
                           inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof(host)),
                           ntohs(address->v6.sin6_port));
    return text_format("%s:%u", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof(host)),
                       ntohs(address->v4.sin_port));
}

static int cannot_listen(const union address *address, int code, struct error *error)
{
    char *text = address_text(address);

    error_set(error, -code, "cannot listen on %s: %s", text, strerror(code));
    free(text);
    if (code == EADDRINUSE || code == EACCES)
        return error_remedy(error, -code, "choose another port, or 0 for any that is free");
    return error_remedy(error, -code, "`ip address` shows this machine's addresses");
}

int address_listen(union address *address, struct error *error)
{
    socklen_t size = address->any.sa_family == AF_INET6 ? sizeof(address->v6) : sizeof(address->v4);
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int on = 1;

    if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
        !bind(fd, &address->any, size) && !listen(fd, BACKLOG) &&
        !getsockname(fd, &address->any, &size))
        return fd;

    int code = errno;
    close_if_open(fd);
    return cannot_listen(address, code, error);
}

int listen_check(const struct listen_options *options, struct error *error)
{
    union address address;

    if (!options->address)
        return options->token_file ? error_set(error, -EINVAL, "--token-file needs --listen") : 0;
    if (address_parse(options->address, &address, error))
        return -EINVAL;
    if (options->token_file || address_is_loopback(&address))
        return 0;
    error_set(error, -EINVAL, "other machines can reach --listen %s, so it needs a token",
              options->address);
    return error_remedy(error, -EINVAL, "add --token-file FILE, or give only a port for loopback");
}

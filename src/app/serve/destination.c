#include "app/serve/destination.h"
#include "app/serve/address.h"
#include "base/units.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
#define IN_KEYS LETTERS DIGITS "_."
#define IN_NAMES IN_KEYS "-"
#define IN_TENANTS IN_NAMES "!*'()"
#define PART_LABEL "memtrace_part="
#define INGEST "/ingest"

static bool is_made_of(const char *text, const char *characters)
{
    return *text && !text[strspn(text, characters)];
}

/* What follows "http://" or "https://", or NULL. */
static const char *after_scheme(const char *url)
{
    if (!strncasecmp(url, "http://", strlen("http://")))
        return url + strlen("http://");
    return strncasecmp(url, "https://", strlen("https://")) ? NULL : url + strlen("https://");
}

/* HOST or HOST:PORT. The caller frees it. */
static char *authority_of(const char *rest)
{
    return text_format("%.*s", (int)strcspn(rest, "/"), rest);
}

/* curl takes an empty port, as from an unset variable, for the default: some other server's. */
static bool has_bad_port(const char *rest)
{
    char *authority = authority_of(rest);
    const char *colon = strrchr(authority, ':');
    bool bad = colon && !strchr(colon, ']') && port_parse(colon + 1) <= 0;

    free(authority);
    return bad;
}

/* No message repeats the URL: one that is refused may hold a password. */
static int check_url(const char *url, struct error *error)
{
    const char *rest = after_scheme(url);

    if (strpbrk(url, "@?#")) {
        error_set(error, -EINVAL, "the URL of --push cannot have a user, a password or a query");
        return error_remedy(error, -EINVAL,
                            "command lines are recorded and visible to all: use --push-auth-file, "
                            "--push-name and --push-label");
    }
    if (!rest || strchr("/:", *rest) || !is_made_of(rest, IN_NAMES "~:/[]%+"))
        error_set(error, -EINVAL, "--push needs an http or https URL");
    else if (has_bad_port(rest))
        error_set(error, -EINVAL, "the port in the URL of --push must be from 1 to 65535");
    else
        return 0;
    return error_remedy(error, -EINVAL, "give the server's address, as in http://localhost:4040");
}

static int check_label(const struct text_list *labels, size_t index, struct error *error)
{
    const char *label = labels->list.items[index];
    size_t length = strspn(label, IN_KEYS);
    char *printable = text_printable(label);
    bool is_text = !strcmp(printable, label);

    free(printable);
    if (!is_text || !length || label[length] != '=' || !label[length + 1] ||
        strpbrk(label, ",{}") || strspn(label, DIGITS) || text_starts_with(label, "__")) {
        error_set(error, -EINVAL, "--push-label cannot use '%s'", label);
        return error_remedy(error, -EINVAL,
                            "give KEY=VALUE: a key of letters, digits, _ and . that starts with no "
                            "digit or __, and a value without commas or braces");
    }
    if (text_starts_with(label, PART_LABEL))
        return error_set(error, -EINVAL, "--push-label cannot use '%s': memtrace sets that key",
                         label);
    for (size_t i = 0; i < index; i++)
        if (!strncmp(labels->list.items[i], label, length + 1))
            return error_set(error, -EINVAL, "--push-label has '%.*s' twice", (int)length, label);
    return 0;
}

int push_check(const struct push_options *options, struct error *error)
{
    if (!options->url) {
        const char *stray = options->name                ? "name"
                            : options->labels.list.count ? "label"
                            : options->auth_file         ? "auth-file"
                            : options->tenant            ? "tenant"
                                                         : NULL;
        return stray ? error_set(error, -EINVAL, "--push-%s needs --push", stray) : 0;
    }
    if (options->name && !is_made_of(options->name, IN_NAMES "/")) {
        error_set(error, -EINVAL, "--push-name cannot use '%s'", options->name);
        return error_remedy(error, -EINVAL, "use letters, digits and _ . - /");
    }
    if (options->tenant && !is_made_of(options->tenant, IN_TENANTS)) {
        error_set(error, -EINVAL, "--push-tenant cannot use '%s'", options->tenant);
        return error_remedy(error, -EINVAL, "use letters, digits and _ . - ! * ' ( )");
    }
    for (size_t i = 0; i < options->labels.list.count; i++)
        if (check_label(&options->labels, i, error))
            return -EINVAL;
    return check_url(options->url, error);
}

char *destination_endpoint(const struct push_options *options)
{
    const char *url = options->url, *rest = after_scheme(url), *end = url + strlen(url);

    while (end[-1] == '/')
        end--;
    if (end - rest > (ptrdiff_t)strlen(INGEST) &&
        !strncmp(end - strlen(INGEST), INGEST, strlen(INGEST)))
        end -= strlen(INGEST);
    return text_format("%.*s" INGEST, (int)(end - url), url);
}

bool destination_is_exposed(const struct push_options *options)
{
    char *host = authority_of(after_scheme(options->url));
    bool exposed = strncasecmp(options->url, "https", strlen("https")) && !host_is_loopback(host);

    free(host);
    return exposed;
}

struct url_text {
    ARRAY(char) list;
};

static void put_encoded(struct url_text *out, const char *text)
{
    for (; *text; text++) {
        char piece[sizeof("%FF")];

        snprintf(piece, sizeof(piece), strchr(IN_NAMES, *text) ? "%c" : "%%%02X",
                 (unsigned char)*text);
        for (const char *at = piece; *at; at++)
            *array_add(&out->list) = *at;
    }
}

char *destination_series(const struct push_options *options, const char *fallback, size_t part)
{
    struct url_text out = {0};

    if (options->name)
        put_encoded(&out, options->name);
    /* A process chooses its own name, and must not choose labels with it. */
    for (const char *at = *fallback ? fallback : "_"; !options->name && *at; at++)
        *array_add(&out.list) = strchr(IN_NAMES, *at) ? *at : '_';
    put_encoded(&out, "{");
    array_each (label, &options->labels.list) {
        put_encoded(&out, label == options->labels.list.items ? "" : ",");
        put_encoded(&out, *label);
    }
    if (part > 1)
        put_encoded(
            &out,
            words_of("%s" PART_LABEL "%zu", options->labels.list.count ? "," : "", part).text);
    put_encoded(&out, "}");
    array_add(&out.list);
    return out.list.items;
}

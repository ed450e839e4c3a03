#include "binary/symbol/debuginfod.h"

#include "base/library.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const struct library library = {
    "libdebuginfod.so.1", "libdebuginfod1", "--debuginfod",
    (const char *const[]){"debuginfod_begin", "debuginfod_find_debuginfo", "debuginfod_end", NULL}};

struct debuginfod {
    void *(*begin)(void);
    int (*find)(void *client, const unsigned char *id, int id_size, char **path);
    void (*end)(void *client);
    void *client;
};

int debuginfod_open(struct debuginfod **out, struct error *error)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    struct debuginfod servers = {0};

    if (!urls || !urls[strspn(urls, " ")]) {
        error_set(error, -EINVAL, "--debuginfod has no server to ask");
        return error_remedy(error, -EINVAL,
                            "set DEBUGINFOD_URLS; sudo passes it on only with "
                            "--preserve-env=DEBUGINFOD_URLS");
    }
    if (library_load(&library, &servers, error))
        return -ENOENT;
    servers.client = servers.begin();
    if (!servers.client) {
        error_set(error, -ENOMEM, "--debuginfod cannot set up its client");
        return error_remedy(error, -ENOMEM, "use --debug-dir");
    }
    *out = memory_copy(&servers, sizeof(servers));
    return 0;
}

void debuginfod_close(struct debuginfod *servers)
{
    if (servers)
        servers->end(servers->client);
    free(servers);
}

int debuginfod_fetch(struct debuginfod *servers, const char *id)
{
    /* A size of 0 says that the id is text. */
    return servers->find(servers->client, (const unsigned char *)id, 0, NULL);
}

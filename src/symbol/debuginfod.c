#include "debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libdebuginfod.so.1"

struct debuginfod {
    void *client;
    int (*find)(void *client, const unsigned char *id, int id_size, char **path);
    void (*end)(void *client);
};

int debuginfod_open(struct debuginfod **out, struct error *error)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    struct debuginfod servers = {0};
    void *(*begin)(void) = NULL;
    void *library;

    if (!urls || !urls[strspn(urls, " ")]) {
        error_set(error, -EINVAL, "--debuginfod has no server to ask");
        return error_remedy(error, -EINVAL,
                            "set DEBUGINFOD_URLS; sudo passes it on only with "
                            "--preserve-env=DEBUGINFOD_URLS");
    }
    /* It is never unloaded: the libraries that it brings leave handlers behind. */
    library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (library) {
        begin = (__typeof__(begin))dlsym(library, "debuginfod_begin");
        servers.find = (__typeof__(servers.find))dlsym(library, "debuginfod_find_debuginfo");
        servers.end = (__typeof__(servers.end))dlsym(library, "debuginfod_end");
    }
    if (begin && servers.find && servers.end)
        servers.client = begin();
    if (!servers.client) {
        error_set(error, -ENOENT, "--debuginfod cannot load " LIBRARY);
        return error_remedy(error, -ENOENT, "install it (libdebuginfod1), or use --debug-dir");
    }
    *out = memory_new(1, sizeof(**out));
    **out = servers;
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

#include "allocator/jemalloc/malloc_conf.h"

#include "process/proc.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_ENVIRONMENT (256U << 10)
/* A build with a prefix puts that in front. */
#define VARIABLE "MALLOC_CONF="

static bool lists(const char *options, const char *option)
{
    size_t length = strlen(option);

    for (const char *at = options; at; at = strchr(at, ',')) {
        at += *at == ',';
        if (!strncmp(at, option, length) && (!at[length] || at[length] == ','))
            return true;
    }
    return false;
}

static bool environment_has(pid_t thread, const char *option)
{
    char *text = memory_new(MAX_ENVIRONMENT + 1, 1);
    FILE *file = fdopen(proc_open(thread, "environ", O_RDONLY), "r");
    size_t size = file ? fread(text, 1, MAX_ENVIRONMENT, file) : 0;
    bool found = false;

    for (const char *entry = text; entry < text + size && !found; entry += strlen(entry) + 1) {
        const char *name = strstr(entry, VARIABLE);

        found = name && name < strchr(entry, '=') && lists(name + strlen(VARIABLE), option);
    }
    if (file)
        fclose(file);
    free(text);
    return found;
}

bool malloc_conf_has(const struct process_code *code, const char *option)
{
    char link[PATH_MAX] = "";

    return environment_has(code->thread, option) ||
           (readlinkat(code->root_fd, "etc/malloc.conf", link, sizeof(link) - 1) > 0 &&
            lists(link, option));
}

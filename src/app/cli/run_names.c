#include "app/cli/run_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define SAFE_IN_NAMES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._+-"
#define SAFE_IN_SHELLS SAFE_IN_NAMES "/,:=@%"
#define NAME_SIZE 64

static void read_process_name(pid_t pid, char name[NAME_SIZE])
{
    char *path = text_format("/proc/%d/comm", pid);
    FILE *file = fopen(path, "re");
    free(path);
    if (!file || !fgets(name, NAME_SIZE, file) || name[0] == '\n')
        snprintf(name, NAME_SIZE, "%d", pid);
    name[strcspn(name, "\n")] = '\0';
    if (file)
        fclose(file);
}

char *naming_recording(const struct arguments *arguments, time_t now)
{
    char name[NAME_SIZE];
    if (arguments->command)
        snprintf(name, sizeof(name), "%s", basename(arguments->command[0]));
    else if (!arguments->pids.list.count)
        snprintf(name, sizeof(name), "%s", arguments->cgroup ? "cgroup" : "all");
    else
        read_process_name(arguments->pids.list.items[0], name);
    /* A process chooses its own name, slashes and escapes included. */
    for (char *at = name; *at; at++)
        if (!strchr(SAFE_IN_NAMES, *at))
            *at = '_';

    struct tm fields;
    char stamp[32];
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &fields));
    char *path = text_format("memtrace.%s.%s.db", name, stamp);
    struct stat status;
    for (unsigned number = 2; lstat(path, &status) == 0; number++) {
        free(path);
        path = text_format("memtrace.%s.%s-%u.db", name, stamp, number);
    }
    return path;
}

char *naming_command_line(char *const *argv)
{
    ARRAY(char) line = {0};
    for (char *const *word = argv; *word; word++) {
        bool quoted = !**word || (*word)[strspn(*word, SAFE_IN_SHELLS)];
        if (word != argv)
            *array_add(&line) = ' ';
        if (quoted)
            *array_add(&line) = '\'';
        for (const char *at = *word; *at; at++) {
            for (const char *escape = *at == '\'' ? "'\\'" : ""; *escape; escape++)
                *array_add(&line) = *escape;
            *array_add(&line) = *at;
        }
        if (quoted)
            *array_add(&line) = '\'';
    }
    *array_add(&line) = '\0';
    return line.items;
}

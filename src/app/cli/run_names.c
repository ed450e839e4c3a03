#include "app/cli/run_names.h"
#include "base/units.h"
#include "process/proc.h"
#include "process/program_name.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define SAFE_IN_NAMES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._+-"
#define SAFE_IN_SHELLS SAFE_IN_NAMES "/,:=@%"
#define LONGEST_NAME 63

static struct words subject_name(const struct arguments *arguments)
{
    if (arguments->command)
        return words_of("%.*s", LONGEST_NAME, basename(arguments->command[0]));
    if (!arguments->pids.list.count)
        return words_of("%s", arguments->cgroup ? "cgroup" : "all");

    pid_t pid = arguments->pids.list.items[0];
    struct program_name own = program_name_read(pid, proc_live_thread(pid, 0));
    struct words name = *own.name ? words_of("%.*s", LONGEST_NAME, own.name) : words_of("%d", pid);
    program_name_free(&own);
    return name;
}

char *default_recording_path(const struct arguments *arguments, time_t now)
{
    struct words name = subject_name(arguments);
    /* A process chooses its own name, slashes and escapes included. */
    for (char *at = name.text; *at; at++)
        if (!strchr(SAFE_IN_NAMES, *at))
            *at = '_';

    struct tm fields;
    char stamp[32];
    strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &fields));
    char *path = text_format("memtrace.%s.%s.db", name.text, stamp);
    struct stat status;
    for (unsigned number = 2; lstat(path, &status) == 0; number++) {
        free(path);
        path = text_format("memtrace.%s.%s-%u.db", name.text, stamp, number);
    }
    return path;
}

char *quoted_command_line(char *const *argv)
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

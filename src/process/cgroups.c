#include "process/cgroups.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *open_in(const char *directory, const char *name)
{
    char *path = text_format("%s/%s", directory, name);
    FILE *file = fopen(path, "re");

    free(path);
    return file;
}

uint64_t file_number(const char *directory, const char *name, const char *key, uint64_t otherwise)
{
    FILE *file = open_in(directory, name);
    char line[256], *unit;

    if (!file)
        return otherwise;
    while (fgets(line, sizeof(line), file)) {
        if (!text_starts_with(line, key))
            continue;

        const char *digits = line + strlen(key) + strspn(line + strlen(key), " \t");
        if (isdigit((unsigned char)*digits)) {
            otherwise = strtoull(digits, &unit, 10);
            otherwise *= text_starts_with(unit, " kB") ? 1024 : 1;
        }
        break;
    }
    fclose(file);
    return otherwise;
}

/* Whether a list with commas has the word. An empty list has the empty word. */
static bool is_listed(const char *list, const char *word)
{
    for (const char *end;; list = end + 1) {
        end = strchrnul(list, ',');
        if ((size_t)(end - list) == strlen(word) && text_starts_with(list, word))
            return true;
        if (!*end)
            return false;
    }
}

/* NULL if there is none. The caller frees it. */
static char *own_cgroup(const char *root, const char *controller)
{
    FILE *file = open_in(root, "proc/self/cgroup");
    char *line = NULL, *path = NULL;
    size_t capacity = 0;

    if (!file)
        return NULL;
    while (!path && getline(&line, &capacity, file) > 0) {
        char *rest = line;

        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest && is_listed(controllers, controller))
            path = text_copy(strsep(&rest, "\n"));
    }
    free(line);
    fclose(file);
    return path;
}

/* The kernel writes a space or a backslash in a mount's paths as three octal digits. */
static char *unescape(char *path)
{
    char *out = path;

    for (const char *in = path; *in; in++) {
        bool is_escape = *in == '\\' && strspn(in + 1, "01234567") >= 3;

        *out++ = (char)(is_escape ? (in[1] & 3) << 6 | (in[2] & 7) << 3 | (in[3] & 7) : *in);
        in += is_escape ? 3 : 0;
    }
    *out = '\0';
    return path;
}

/* `line` is from mountinfo. A mount may show only the part of the hierarchy below some cgroup. */
static void add_mounted(const char *root, const char *controller, const char *cgroup, char *line,
                        struct cgroup_directories *out)
{
    char *fields[5], *rest = strstr(line, " - ");

    if (!rest)
        return;
    *rest = '\0';
    rest += strlen(" - ");
    const char *file_system = strsep(&rest, " ");
    strsep(&rest, " ");
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        fields[i] = strsep(&line, " ");
    if (!rest || !fields[4] || strcmp(file_system, *controller ? "cgroup" : "cgroup2") != 0 ||
        (*controller && !is_listed(strsep(&rest, "\n"), controller)))
        return;

    const char *top = strcmp(fields[3], "/") ? unescape(fields[3]) : "";
    size_t hidden = strlen(top);
    if (!text_starts_with(cgroup, top) || (cgroup[hidden] && cgroup[hidden] != '/'))
        return;

    char *directory = text_format("%s%s%s/", root, unescape(fields[4]), cgroup + hidden);
    char *below_mount = directory + strlen(root) + strlen(fields[4]);
    for (char *slash; (slash = strrchr(below_mount, '/'));) {
        *slash = '\0';
        *array_add(&out->list) = text_copy(directory);
    }
    free(directory);
}

struct cgroup_directories cgroups_own(const char *root, const char *controller)
{
    char *cgroup = own_cgroup(root, controller), *line = NULL;
    FILE *mounts = cgroup ? open_in(root, "proc/self/mountinfo") : NULL;
    struct cgroup_directories directories = {0};
    size_t capacity = 0;

    while (mounts && getline(&line, &capacity, mounts) > 0)
        add_mounted(root, controller, cgroup, line, &directories);
    if (mounts)
        fclose(mounts);
    free(line);
    free(cgroup);
    return directories;
}

void cgroups_free(struct cgroup_directories *directories)
{
    array_each (directory, &directories->list)
        free(*directory);
    array_free(&directories->list);
}

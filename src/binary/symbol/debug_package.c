#include "binary/symbol/debug_package.h"
#include "binary/elf/object.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A package may still list as /lib what is now in /usr/lib. */
static const char *without_usr(const char *path)
{
    return text_starts_with(path, "/usr/") ? path + strlen("/usr") : path;
}

static bool list_has(const char *list, const char *path)
{
    FILE *file = fopen(list, "re");
    char *line = NULL;
    size_t size = 0;
    bool found = false;

    while (file && !found && getline(&line, &size, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        found = !strcmp(without_usr(line), without_usr(path));
    }
    free(line);
    if (file)
        fclose(file);
    return found;
}

/* A list is called PACKAGE.list or PACKAGE:ARCHITECTURE.list. */
static char *owner_of(const char *lists, const char *path)
{
    char *pattern = text_format("%s/*.list", lists), *owner = NULL;
    glob_t found = {0};

    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (size_t i = 0; !owner && i < found.gl_pathc; i++) {
        if (!list_has(found.gl_pathv[i], path))
            continue;
        owner = text_copy(basename(found.gl_pathv[i]));
        *(strchr(owner, ':') ?: strrchr(owner, '.')) = '\0';
    }
    globfree(&found);
    free(pattern);
    return owner;
}

static bool has_build_id(const char *path, const char *build_id)
{
    struct object *object = NULL;
    bool same = !object_open(path, path, -1, &object) && !strcmp(object_build_id(object), build_id);

    object_release(object);
    return same;
}

/* Debian makes a -dbgsym package for each binary one, except where the source has a -dbg. */
static char *debug_name_of(const char *owner)
{
    const char *python = text_starts_with(owner, "lib") ? owner + strlen("lib") : owner;

    if (!strcmp(owner, "libc6") || !strcmp(owner, "libc-bin"))
        return text_copy("libc6-dbg");
    if (!fnmatch("python3.[0-9]*", python, 0))
        return text_format("%.*s-dbg", (int)strcspn(python, "-"), python);
    return text_format("%s-dbgsym", owner);
}

char *debug_package_of(const char *lists, const char *path, const char *build_id)
{
    char *owner = *build_id ? owner_of(lists, path) : NULL;
    char *name = owner && has_build_id(path, build_id) ? debug_name_of(owner) : NULL;

    free(owner);
    return name;
}

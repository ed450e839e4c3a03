#include "process/maps.h"
#include "base/units.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool maps_entry_parse(char *line, struct maps_entry *out)
{
    char *at;

    out->start = strtoull(line, &at, 16);
    if (*at != '-')
        return false;
    out->end = strtoull(at + 1, &at, 16);
    if (strnlen(at, 6) < 6 || out->end <= out->start)
        return false;
    out->is_readable = at[1] == 'r';
    out->is_writable = at[2] == 'w';
    out->is_executable = at[3] == 'x';
    out->is_shared = at[4] == 's';
    out->offset = strtoull(at + 5, &at, 16);
    at = *at ? strchr(at + 1, ' ') : NULL; /* past the device */
    if (!at)
        return false;
    out->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    at[strcspn(at, "\n")] = '\0';
    out->path = at;
    return true;
}

int maps_reader_open(pid_t thread, struct maps_reader *out)
{
    *out = (struct maps_reader){.file = fopen(words_of("/proc/%d/maps", thread).text, "re")};
    return out->file ? 0 : -errno;
}

bool maps_reader_next(struct maps_reader *reader, struct maps_entry *out)
{
    while (getline(&reader->line, &reader->capacity, reader->file) > 0) {
        if (maps_entry_parse(reader->line, out))
            return true;
    }
    return false;
}

void maps_reader_close(struct maps_reader *reader)
{
    free(reader->line);
    fclose(reader->file);
}

void path_drop_deleted_mark(char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path);

    if (length > strlen(mark) && !strcmp(path + length - strlen(mark), mark))
        path[length - strlen(mark)] = '\0';
}

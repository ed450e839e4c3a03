#include "base/output.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_database(int directory, const char *name)
{
    static const char magic[] = "SQLite format 3";
    char start[sizeof(magic)];
    struct stat status;

    if (fstatat(directory, name, &status, 0) || !S_ISREG(status.st_mode))
        return false;
    int fd = openat(directory, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool found = read(fd, start, sizeof(start)) == (ssize_t)sizeof(start) &&
                 !memcmp(start, magic, sizeof(magic));
    close(fd);
    return found;
}

static bool belongs_to_database(const struct safe_path *place)
{
    static const char *const suffixes[] = {"", "-wal", "-shm", "-journal"};
    size_t length = strlen(place->name);
    bool found = false;

    for (size_t i = 0; i < COUNT_OF(suffixes) && !found; i++) {
        size_t cut = strlen(suffixes[i]);

        if (length <= cut || strcmp(place->name + length - cut, suffixes[i]) != 0)
            continue;
        char *stem = text_format("%.*s", (int)(length - cut), place->name);
        found = is_database(place->directory, stem);
        free(stem);
    }
    return found;
}

static int refuse(const struct output *output, const char *reason, struct error *error)
{
    error_set(error, -EEXIST, "will not write to %s: %s", output->path, reason);
    return error_remedy(error, -EEXIST, "choose another name, or remove the file first");
}

/* Looks at the file through a handle that opens nothing, and then opens that very file. */
static int open_existing(const struct output *output, struct error *error)
{
    const struct safe_path *place = &output->place;
    int follow = place->kernel_link ? 0 : O_NOFOLLOW;
    int handle = openat(place->directory, place->name, O_PATH | O_CLOEXEC | follow);
    struct stat status;
    int result;

    if (handle < 0)
        return output_error(error, -errno, output->path);
    if (fstat(handle, &status)) {
        result = output_error(error, -errno, output->path);
    } else if (S_ISLNK(status.st_mode) || S_ISBLK(status.st_mode)) {
        result = refuse(output, "it is no file, pipe or terminal", error);
    } else if (!place->kernel_link && !S_ISCHR(status.st_mode) && !user_is_trusted(status.st_uid)) {
        result = refuse(output, "it belongs to another user", error);
    } else if (S_ISREG(status.st_mode) && status.st_nlink > 1) {
        result = refuse(output, "it is a hard link to another file", error);
    } else {
        result = open(words_of("/proc/self/fd/%d", handle).text, O_WRONLY | O_NOCTTY | O_CLOEXEC);
        if (result < 0)
            result = output_error(error, -errno, output->path);
    }
    close(handle);
    return result;
}

static int open_descriptor(struct output *output, struct error *error)
{
    const char *path = output->path;
    bool to_stderr = !strcmp(path, "/dev/stderr");

    /* Opening these by name would lose the shell's position in a file, and fail on a socket. */
    if (to_stderr || !strcmp(path, "-") || !strcmp(path, "/dev/stdout")) {
        int fd = fcntl(to_stderr ? STDERR_FILENO : STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);

        output->inherited = true;
        return fd < 0 ? output_error(error, -errno, path) : fd;
    }

    int result = safe_path_find(path, &output->place, error);
    if (result)
        return result;
    if (belongs_to_database(&output->place))
        return refuse(output, "it is a recording or another database, or part of one", error);
    result = safe_path_create(&output->place, "", 0666);
    if (result == -EEXIST)
        return open_existing(output, error);
    output->created = result >= 0;
    return result < 0 ? output_error(error, result, path) : result;
}

int output_open(const char *path, struct output *out, struct error *error)
{
    *out = (struct output){.path = text_copy(path)};

    int fd = open_descriptor(out, error);
    if (fd >= 0 && !fstat(fd, &out->status))
        out->file = fdopen(fd, "w");
    if (out->file)
        return 0;

    int result = fd < 0 ? fd : output_error(error, -errno, path);
    if (fd >= 0)
        close(fd);
    output_close(out, true);
    return result;
}

bool output_collides(const struct output *one, const struct output *other)
{
    return one->file && other->file && !S_ISCHR(one->status.st_mode) &&
           one->status.st_dev == other->status.st_dev && one->status.st_ino == other->status.st_ino;
}

static bool is_own_file(const struct output *output)
{
    return !output->inherited && S_ISREG(output->status.st_mode);
}

int output_begin(struct output *output, struct error *error)
{
    if (is_own_file(output) && ftruncate(fileno(output->file), 0))
        return output_error(error, -errno, output->path);
    return 0;
}

int stream_flush(FILE *stream, const char *name, struct error *error)
{
    if (!fflush(stream) && !ferror(stream))
        return 0;
    return output_error(error, errno ? -errno : -EIO, name);
}

int output_flush(struct output *output, struct error *error)
{
    const char *name = strcmp(output->path, "-") ? output->path : "standard output";
    int result = stream_flush(output->file, name, error);

    if (!is_own_file(output))
        return result;
    if (!result) {
        output->whole = ftello(output->file);
        return 0;
    }
    __fpurge(output->file);
    if (ftruncate(fileno(output->file), output->whole))
        log_line("%s ends in the middle of a line", name);
    return result;
}

void output_close(struct output *output, bool discard)
{
    if (output->file)
        fclose(output->file);
    if (discard && output->created)
        safe_path_remove(&output->place, "");
    safe_path_close(&output->place);
    free(output->path);
    *output = (struct output){0};
}

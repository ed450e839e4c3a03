#include "base/output_dir.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static int enter(struct output_dir *folder)
{
    const struct safe_path *place = &folder->place;
    int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC | (place->kernel_link ? 0 : O_NOFOLLOW);
    uint64_t token = clock_now_ns();

    folder->created = !mkdirat(place->directory, place->name, 0777);
    if (!folder->created && errno != EEXIST)
        return -errno;

    int directory = openat(place->directory, place->name, flags);
    if (directory < 0)
        return -errno;
    if (folder->created)
        safe_path_give(directory, folder->path);
    if (getrandom(&token, sizeof(token), GRND_NONBLOCK) < 0)
        token ^= (uint64_t)getpid() << 32;
    folder->draft =
        (struct safe_path){directory, text_format(".memtrace-%016" PRIx64, token), false};

    /* A directory that cannot be written to fails before anything is traced. */
    int fd = safe_path_create(&folder->draft, "", 0600);
    if (fd < 0)
        return fd;
    close(fd);
    return safe_path_remove(&folder->draft, "");
}

int output_dir_open(const char *path, const char *option, struct output_dir *out,
                    struct error *error)
{
    size_t length = strlen(path);

    while (length && path[length - 1] == '/')
        length--;
    *out = (struct output_dir){.path = length || !*path ? text_format("%.*s", (int)length, path)
                                                        : text_copy("/.")};

    int result = safe_path_find(out->path, &out->place, error);
    if (result)
        return result;
    result = enter(out);
    if (!result)
        return 0;
    error_set(error, result, "cannot write into %s: %s", path, strerror(-result));
    return error_remedy(error, result, "give %s a directory that you can write to", option);
}

int output_dir_begin(const struct output_dir *folder, FILE **draft)
{
    int fd = safe_path_create(&folder->draft, "", 0666);
    if (fd < 0)
        return fd;

    *draft = fdopen(fd, "w");
    if (!*draft)
        close(fd);
    return *draft ? 0 : -ENOMEM;
}

int output_dir_end(FILE *draft, struct stat *status)
{
    int result = 0;

    if (fflush(draft) || ferror(draft) || (status && fstat(fileno(draft), status)))
        result = errno ? -errno : -EIO;
    return fclose(draft) && !result ? -errno : result;
}

int output_dir_publish(const struct output_dir *folder, const char *name)
{
    const struct safe_path *draft = &folder->draft;

    if (!renameat2(draft->directory, draft->name, draft->directory, name, RENAME_NOREPLACE))
        return 0;
    /* NFS lacks the flag. */
    if (errno != EINVAL || linkat(draft->directory, draft->name, draft->directory, name, 0))
        return -errno;
    return safe_path_remove(draft, "");
}

int output_dir_fail(const struct output_dir *folder, int code, const char *name,
                    struct error *error)
{
    char *path = text_format("%s/%s", folder->path, name);

    safe_path_remove(&folder->draft, "");
    output_error(error, code, path);
    free(path);
    return code;
}

void output_dir_close(struct output_dir *folder, bool discard)
{
    if (discard && folder->created)
        unlinkat(folder->place.directory, folder->place.name, AT_REMOVEDIR);
    safe_path_close(&folder->draft);
    safe_path_close(&folder->place);
    free(folder->path);
    *folder = (struct output_dir){0};
}

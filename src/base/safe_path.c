/* Walks a path one component at a time, since the kernel would follow anybody's link. */
#include "base/safe_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_LINKS 40
#define NO_ID ((uid_t)-1)

static uid_t sudo_id(const char *variable)
{
    const char *text = getenv(variable);
    char *end;

    if (geteuid() != 0 || !text || *text < '0' || *text > '9')
        return NO_ID;
    unsigned long long id = strtoull(text, &end, 10);
    return *end || id >= NO_ID ? NO_ID : (uid_t)id;
}

bool user_is_trusted(uid_t user)
{
    return user == 0 || user == geteuid() || user == sudo_id("SUDO_UID");
}

struct walk {
    struct safe_path place;
    char *rest; /* of the path */
    unsigned links;
};

static int enter(struct walk *walk, const char *name, int flags)
{
    int next = openat(walk->place.directory, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

    if (next < 0)
        return -errno;
    if (walk->place.directory >= 0)
        close(walk->place.directory);
    walk->place.directory = next;
    return 0;
}

/* Puts a link's target before the rest of the path. */
static int expand(struct walk *walk, int link)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(link, "", target, sizeof(target) - 1);

    if (length < 0)
        return -errno;
    if (++walk->links > MAX_LINKS)
        return -ELOOP;

    char *rest = text_format("%.*s%s", (int)length, target, walk->rest);
    free(walk->rest);
    walk->rest = rest;
    return rest[0] == '/' ? enter(walk, "/", 0) : 0;
}

/* Returns 1 at the last component, 0 before it, and -EXDEV at a link that is not trusted. */
static int step(struct walk *walk)
{
    const char *start = walk->rest + strspn(walk->rest, "/");
    size_t length = strcspn(start, "/");
    bool last = !start[length];
    struct stat status;
    struct statfs system;

    if (!length)
        return -EISDIR;
    free(walk->place.name);
    walk->place.name = text_format("%.*s", (int)length, start);
    memmove(walk->rest, start + length, strlen(start + length) + 1);

    int fd = openat(walk->place.directory, walk->place.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return last && errno == ENOENT ? 1 : -errno;

    int result;
    if (fstat(fd, &status) || fstatfs(fd, &system)) {
        result = -errno;
    } else if (!S_ISLNK(status.st_mode)) {
        result = last ? 1 : enter(walk, walk->place.name, O_NOFOLLOW);
    } else if (!user_is_trusted(status.st_uid)) {
        result = -EXDEV;
    } else if (system.f_type == PROC_SUPER_MAGIC) {
        walk->place.kernel_link = last;
        result = last ? 1 : enter(walk, walk->place.name, 0);
    } else {
        result = expand(walk, fd);
    }
    close(fd);
    return result;
}

int output_error(struct error *error, int code, const char *path)
{
    error_set(error, code, "cannot write %s: %s", path, strerror(-code));
    switch (-code) {
    case ENOSPC:
    case EDQUOT:
        return error_remedy(error, code, "free some space, or write to another disk");
    case EFBIG:
        return error_remedy(error, code, "raise the limit on file size (ulimit -f)");
    case EPIPE:
        return error_remedy(error, code, "its reader has gone; write to a file to keep it all");
    case ENOENT:
        return error_remedy(error, code, "create the directory, or choose another path");
    default:
        return error_remedy(error, code, "choose a file in a directory that you can write to");
    }
}

int safe_path_find(const char *path, struct safe_path *out, struct error *error)
{
    struct walk walk = {.place.directory = AT_FDCWD, .rest = text_copy(path)};
    int result = *path ? enter(&walk, *path == '/' ? "/" : ".", 0) : -ENOENT;

    while (result == 0)
        result = step(&walk);
    free(walk.rest);
    if (result > 0) {
        *out = walk.place;
        return 0;
    }

    if (result == -EXDEV) {
        error_set(error, -EPERM, "cannot write %s: %s is another user's symbolic link", path,
                  walk.place.name);
        result = error_remedy(error, -EPERM, "remove the link, or choose another path");
    } else {
        output_error(error, result, path);
    }
    if (walk.place.directory >= 0)
        close(walk.place.directory);
    free(walk.place.name);
    return result;
}

void safe_path_give(int fd, const char *name)
{
    uid_t user = sudo_id("SUDO_UID");

    /* Some file systems have no owners. The file is of use all the same. */
    if (user != NO_ID && fchownat(fd, "", user, sudo_id("SUDO_GID"), AT_EMPTY_PATH))
        log_line("cannot give %s to user %u: %s", name, user, strerror(errno));
}

int safe_path_create(const struct safe_path *place, const char *suffix, mode_t mode)
{
    char *name = text_format("%s%s", place->name, suffix);
    int fd = openat(place->directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    int result = fd < 0 ? -errno : fd;

    if (fd >= 0)
        safe_path_give(fd, name);
    free(name);
    return result;
}

int safe_path_remove(const struct safe_path *place, const char *suffix)
{
    char *name = text_format("%s%s", place->name, suffix);
    int result = unlinkat(place->directory, name, 0) && errno != ENOENT ? -errno : 0;

    free(name);
    return result;
}

void safe_path_close(struct safe_path *place)
{
    if (place->name)
        close(place->directory);
    free(place->name);
    *place = (struct safe_path){0};
}

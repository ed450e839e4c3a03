#include "trace/kernel/tracefs.h"

#include "base/descriptors.h"
#include "trace/kernel/perf_event.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/random.h>
#include <unistd.h>

#define GROUP_PREFIX "memtrace_"
#define EVENT_NAME GROUP_PREFIX "%" PRIx64 "/site_%" PRIx64

/* Each owner and each flag is a lock on one byte of uprobe_events. All mounts share that file, so
 * unlike a pid it means the same in every namespace, and it ends with its holder. */
static int set_lock(const struct tracefs *tracefs, uint64_t byte, short type)
{
    struct flock lock = {.l_type = type, .l_start = (off_t)byte, .l_len = 1};

    return fcntl(tracefs->definitions, F_OFD_SETLK, &lock);
}

static bool others_have_lock(const struct tracefs *tracefs, uint64_t byte)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = (off_t)byte, .l_len = 1};

    return fcntl(tracefs->definitions, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK;
}

void tracefs_set_flag(const struct tracefs *tracefs, enum tracefs_flag flag, bool is_set)
{
    set_lock(tracefs, flag, is_set ? F_RDLCK : F_UNLCK);
}

bool tracefs_others_have_flag(const struct tracefs *tracefs, enum tracefs_flag flag)
{
    return others_have_lock(tracefs, flag);
}

static int mount_detached(void)
{
    int context = fsopen("tracefs", FSOPEN_CLOEXEC);
    int root = context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0)
                   ? -1
                   : fsmount(context, FSMOUNT_CLOEXEC, 0);
    int result = root < 0 ? -errno : root;

    close_if_open(context);
    return result;
}

int tracefs_open(struct tracefs *out)
{
    uint64_t random;

    if (getrandom(&random, sizeof(random), GRND_INSECURE) < 0)
        return -errno;
    out->owner = TRACEFS_FLAGS + (random >> 2);
    out->root = mount_detached();
    if (out->root < 0)
        return out->root;
    /* O_TRUNC would delete everyone's definitions. */
    out->definitions = openat(out->root, "uprobe_events", O_RDWR | O_CLOEXEC);
    if (out->definitions >= 0 && !set_lock(out, out->owner, F_WRLCK))
        return 0;

    int result = -errno;
    close_if_open(out->definitions);
    close(out->root);
    return result;
}

/* Frees the text. */
static int write_command(const struct tracefs *tracefs, char *command)
{
    int result = write(tracefs->definitions, command, strlen(command)) < 0 ? -errno : 0;

    free(command);
    return result;
}

static void delete_event(const struct tracefs *tracefs, uint64_t owner, uint64_t name)
{
    write_command(tracefs, text_format("-:" EVENT_NAME "\n", owner, name));
}

void tracefs_delete(const struct tracefs *tracefs, uint64_t name)
{
    delete_event(tracefs, tracefs->owner, name);
}

/* One event could have many sites, and would close as fast as one. But before Linux 6.1.194,
 * whoever deletes such an event while it is in use makes the kernel use freed memory. */
int tracefs_define(const struct tracefs *tracefs, uint64_t name, int file, uint64_t offset,
                   uint64_t semaphore)
{
    int result = write_command(tracefs, text_format("p:" EVENT_NAME " /proc/self/fd/%d:%" PRIu64
                                                    "(%" PRIu64 ")\n",
                                                    tracefs->owner, name, file, offset, semaphore));
    if (result)
        return result;

    char *path = text_format("/proc/self/fd/%d/events/" EVENT_NAME "/id", tracefs->root,
                             tracefs->owner, name);
    result = (int)kernel_file_number(path);
    free(path);
    if (result < 0)
        tracefs_delete(tracefs, name);
    return result;
}

struct event_name {
    uint64_t owner;
    uint64_t name;
};

static bool parse_definition(char *line, struct event_name *out)
{
    static const char group[] = "p:" GROUP_PREFIX, event[] = "/site_";

    if (strncmp(line, group, strlen(group)) != 0)
        return false;
    out->owner = strtoull(line + strlen(group), &line, 16);
    if (strncmp(line, event, strlen(event)) != 0)
        return false;
    out->name = strtoull(line + strlen(event), &line, 16);
    return *line == ' ';
}

/* The list is read by position, so it is read whole before anything is deleted. */
static void delete_unless_others_own(const struct tracefs *tracefs)
{
    int fd = openat(tracefs->root, "uprobe_events", O_RDONLY | O_CLOEXEC);
    FILE *list = fd < 0 ? NULL : fdopen(fd, "r");
    ARRAY(struct event_name) events = {0};
    struct event_name found;
    char *line = NULL;
    size_t size = 0;

    if (!list) {
        close_if_open(fd);
        return;
    }
    while (getline(&line, &size, list) > 0) {
        if (parse_definition(line, &found))
            *array_add(&events) = found;
    }
    free(line);
    fclose(list);
    array_each (event, &events) {
        if (!others_have_lock(tracefs, event->owner))
            delete_event(tracefs, event->owner, event->name);
    }
    array_free(&events);
}

void tracefs_close(struct tracefs *tracefs)
{
    delete_unless_others_own(tracefs);
    close(tracefs->definitions);
    close(tracefs->root);
}

#include "process/modules.h"

#include "base/descriptors.h"
#include "base/units.h"
#include "model/frame.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define VDSO "[vdso]"

void modules_init(struct modules *modules)
{
    *modules = (struct modules){.by_identity = TABLE_OF(struct loaded_module *)};
}

/* Finds or adds a module, and holds it. */
static struct loaded_module *hold(struct modules *modules, uint64_t identity, const char *path,
                                  bool *is_new)
{
    struct loaded_module **module = table_put(&modules->by_identity, identity);

    *is_new = !*module;
    if (*is_new) {
        *module = memory_new(1, sizeof(**module));
        (*module)->id = ++modules->last_id;
        (*module)->path = text_copy(path);
        path_drop_deleted_mark((*module)->path);
    }
    (*module)->users++;
    return *module;
}

/* Closes `fd`. Size and time are part of the identity, as a file can be rewritten in place. */
static struct loaded_module *hold_file(struct modules *modules, int fd, const struct stat *file,
                                       const char *path, int root_fd)
{
    uint64_t facts[] = {file->st_dev, file->st_ino, (uint64_t)file->st_size,
                        (uint64_t)file->st_mtim.tv_sec, (uint64_t)file->st_mtim.tv_nsec};
    bool is_new;
    struct loaded_module *module =
        hold(modules, hash_bytes(facts, sizeof(facts), 0), path, &is_new);

    if (is_new) {
        module->inode = file->st_ino;
        module->open_error = object_open(words_of("/proc/self/fd/%d", fd).text, module->path,
                                         root_fd, &module->object);
    }
    close(fd);
    return module;
}

/* Keeps `fd` if it is the mapped file. On overlayfs the inode may differ, and the name decides. */
static int keep_if_same(int fd, const struct maps_entry *entry, bool trust_name, struct stat *file)
{
    char name[PATH_MAX] = "";

    if (fd < 0)
        return -1;
    if (fstat(fd, file) == 0) {
        if (file->st_ino == entry->inode)
            return fd;
        if (trust_name &&
            readlink(words_of("/proc/self/fd/%d", fd).text, name, sizeof(name) - 1) > 0 &&
            !strcmp(name, entry->path))
            return fd;
    }
    close(fd);
    return -1;
}

/* The mapping itself reaches a file across namespaces and after deletion, but only while it lasts.
 * After that there is the path, which means something to the process or to us. */
static int open_mapped_file(pid_t pid, int root_fd, const struct maps_entry *entry,
                            struct stat *file)
{
    struct words link = words_of("/proc/%d/map_files/%lx-%lx", pid, entry->start, entry->end);
    int fd = keep_if_same(open(link.text, O_PATH | O_CLOEXEC), entry, true, file);

    if (fd < 0 && root_fd >= 0)
        fd = keep_if_same(open_in_root(root_fd, entry->path, 0), entry, false, file);
    return fd >= 0 ? fd : keep_if_same(open(entry->path, O_PATH | O_CLOEXEC), entry, false, file);
}

int mapped_file_open(pid_t pid, int root_fd, const struct maps_entry *entry)
{
    struct stat file;
    int path = open_mapped_file(pid, root_fd, entry, &file);
    int fd = path >= 0 && S_ISREG(file.st_mode)
                 ? open(words_of("/proc/self/fd/%d", path).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                 : -1;

    close_if_open(path);
    return fd;
}

struct loaded_module *modules_for_mapping(struct modules *modules, pid_t pid, int root_fd,
                                          const struct maps_entry *entry)
{
    bool is_vdso = strcmp(entry->path, VDSO) == 0;
    struct stat file;
    bool is_new;

    if (!is_vdso && (!entry->inode || entry->path[0] != '/'))
        return NULL;

    int fd = is_vdso ? -1 : open_mapped_file(pid, root_fd, entry, &file);
    if (fd >= 0)
        return hold_file(modules, fd, &file, entry->path, root_fd);

    uint64_t identity = hash_bytes(entry->path, strlen(entry->path), entry->inode);
    struct loaded_module *module = hold(modules, identity, entry->path, &is_new);
    if (is_new) {
        module->inode = entry->inode;
        module->open_error = is_vdso ? object_open_vdso(&module->object) : -ENOENT;
    }
    return module;
}

struct loaded_module *modules_for_kernel(struct modules *modules)
{
    bool is_new;

    return hold(modules, 0, KERNEL_MODULE_PATH, &is_new);
}

struct loaded_module *modules_for_path(struct modules *modules, const char *path)
{
    char *real = realpath(path, NULL);
    int fd = real ? open(real, O_PATH | O_CLOEXEC) : -1;
    struct loaded_module *module = NULL;
    struct stat file;

    if (fd >= 0 && fstat(fd, &file) == 0)
        module = hold_file(modules, fd, &file, real, -1);
    else
        close_if_open(fd);
    free(real);
    return module;
}

bool module_is_c_library(const struct loaded_module *module)
{
    const char *name = module ? strrchr(module->path, '/') : NULL;

    return name && (text_starts_with(name, "/libc.so") || text_starts_with(name, "/libc-") ||
                    text_starts_with(name, "/ld-"));
}

void module_release(struct loaded_module *module)
{
    if (module)
        module->users--;
}

static void module_free(struct loaded_module *module)
{
    object_release(module->object);
    free(module->jvm_roots);
    free(module->path);
    free(module);
}

struct drop_listener {
    void (*dropped)(struct loaded_module *, void *);
    void *context;
};

static bool keep_if_used(uint64_t identity, void *value, void *context)
{
    struct loaded_module *module = *(struct loaded_module **)value;
    const struct drop_listener *listener = context;

    (void)identity;
    if (module->users)
        return true;
    listener->dropped(module, listener->context);
    module_free(module);
    return false;
}

void modules_drop_unused(struct modules *modules,
                         void (*dropped)(struct loaded_module *, void *context), void *context)
{
    table_filter(&modules->by_identity, keep_if_used, &(struct drop_listener){dropped, context});
}

void modules_free(struct modules *modules)
{
    table_each (slot, &modules->by_identity)
        module_free(*(struct loaded_module **)table_value(&modules->by_identity, slot));
    table_free(&modules->by_identity);
}
